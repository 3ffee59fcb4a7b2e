"""Holds a running process under a cap on its memory, page cache included."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from harness import HarnessError

_ROOT = Path("/sys/fs/cgroup")


def locate(memberships: str) -> tuple[Path, Path, str]:
    """From /proc/self/cgroup: our own group, where a new one goes, and the file of its cap."""
    paths = {
        controller: path.lstrip("/")
        for _, controllers, path in (line.split(":", 2) for line in memberships.splitlines())
        for controller in controllers.split(",")
    }
    if "memory" in paths:
        own = _ROOT / "memory" / paths["memory"]
        return own, own, "memory.limit_in_bytes"
    # In version 2, only the root may have both processes and children with caps.
    own = _ROOT / paths.get("", "")
    return own, own if own == _ROOT else own.parent, "memory.max"


@contextmanager
def memory_cap(pid: int, cap_bytes: int) -> Iterator[None]:
    """What the process had touched before does not count."""
    own, parent, cap_file = locate(Path("/proc/self/cgroup").read_text())
    group = parent / f"ramjet-bench-{os.getpid()}"
    try:
        try:
            group.mkdir()
            (group / cap_file).write_text(str(cap_bytes))
            (group / "cgroup.procs").write_text(str(pid))
        except OSError as error:
            raise HarnessError(f"cannot cap memory, which takes root: {error}") from None
        yield
    finally:
        with suppress(OSError):
            if (group / "cgroup.procs").read_text():
                (own / "cgroup.procs").write_text(str(pid))
        with suppress(OSError):
            group.rmdir()
