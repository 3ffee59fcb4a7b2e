"""tools/links names each thing that a page refers to and the tree lacks, and nothing else."""

import subprocess
from pathlib import Path

import pytest

LINKS = Path(__file__).parents[2] / "tools/links"

TREE = {
    "store/log/writer.c": "",
    "docs/other.md": "# Other\n\n## The `[http]` keys, again\n\n```sh\n# A comment\n```\n",
    "build/gone.c": "",
}


def check(root, line):
    for name, text in {**TREE, "docs/page.md": f"# Page\n{line}\n"}.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    done = subprocess.run([LINKS, root], capture_output=True, text=True, check=False)
    return done.returncode, done.stdout


@pytest.mark.parametrize(
    ("line", "fault"),
    [
        ("[a](gone.md)", "the link gone.md leads to no file"),
        ("[a](other.md#a-comment)", "the link other.md#a-comment leads to no heading"),
        ("[a](#other)", "the link #other leads to no heading"),
        ("    tools/gone --help", "there is no tools/gone"),
        ("`queue/writer.c`", "there is no queue/writer.c"),
        ("`riter.c`", "there is no riter.c"),
        ("`gone.c`", "there is no gone.c"),
        ("`gone/`", "there is no gone/"),
    ],
)
def test_each_fault_is_named_with_its_line(tmp_path, line, fault):
    assert check(tmp_path, line) == (1, f"docs/page.md:2: {fault}\n")


def test_what_exists_passes(tmp_path):
    line = (
        "[a](other.md#the-http-keys-again) [b](#page) [c](../store/log) [d](https://a.test/#x) "
        "`writer.c` `log/writer.c` `log/` `/var/lib/store/data` `store.dir` in store/log/writer.c."
    )
    assert check(tmp_path, line) == (0, "")
