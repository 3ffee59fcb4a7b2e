"""A Java application in drivers/ that runs on its own, and prints `got WHO WHAT` lines."""

import re
from collections import defaultdict
from contextlib import contextmanager
from pathlib import Path

from harness.apache import QUICK_JVM
from harness.process import Process
from harness.toolchains import java_class_path, maven_class_path
from support.waiting import eventually

_DRIVERS = Path(__file__).resolve().parents[1] / "drivers"


@contextmanager
def program(name, artifacts, directory, arguments, prefix=()):
    """`artifacts` have spaces between them.

    `arguments` are the JVM's options, the main class and its own arguments.
    """
    libraries = maven_class_path(f"{name}-libraries", artifacts.split())
    class_path = java_class_path(name, sorted((_DRIVERS / name).glob("*.java")), libraries)
    java = ["java", *QUICK_JVM, f"-Duser.home={directory}", "-cp", class_path]
    process = Process([*prefix, *java, *arguments], directory / name)
    try:
        yield process
    finally:
        process.kill()


def wait_for_deliveries(process, expected):
    """Returns what each consumer got, once that is at least as much as `expected` lists for it."""
    got = defaultdict(list)

    def enough():
        got.clear()
        for who, what in re.findall(r"^got (\S+) (\S+)\n", process.stdout(), re.MULTILINE):
            got[who].append(what)
        if not process.running:
            raise process.failure("exited")
        return all(len(got[who]) >= len(wanted) for who, wanted in expected.items())

    eventually(enough, lambda: process.failure(f"to get {expected}"))
    return dict(got)
