"""Damages a store's files."""


def overwrite(path, at, data):
    with path.open("r+b") as file:
        file.seek(at)
        file.write(data)
