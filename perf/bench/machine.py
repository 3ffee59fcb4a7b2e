"""What Linux tells about the machine and its processes."""

import os
import platform
import re
import time
from collections import Counter
from collections.abc import Collection
from pathlib import Path


def count_interrupts(table: str, numbers: Collection[str]) -> Counter[int]:
    """For each CPU, how many of these interrupts it has taken. `table` is /proc/interrupts."""
    heading, *lines = table.splitlines()
    cpus = [int(name.removeprefix("CPU")) for name in heading.split()]
    counts: Counter[int] = Counter()
    for line in lines:
        number, _, columns = line.partition(":")
        if number.strip() in numbers:
            counts.update(dict(zip(cpus, map(int, columns.split()), strict=False)))
    return +counts


def disk_interrupts(directory: Path) -> Counter[int]:
    """The same for the disk that holds `directory`; empty when that cannot be told."""
    device = directory.stat().st_dev
    disk = Path(f"/sys/dev/block/{os.major(device)}:{os.minor(device)}").resolve()
    for controller in disk.parents:
        if (controller / "msi_irqs").is_dir():
            numbers = set(os.listdir(controller / "msi_irqs"))
            return count_interrupts(Path("/proc/interrupts").read_text(), numbers)
    return Counter()


def choose_cpus(
    allowed: Collection[int], interrupts: Counter[int], broker: int | None, load: int | None
) -> tuple[int, int]:
    """Fills in the CPUs that the user left open, and returns the broker's and the load's.

    A busy thread on the CPU that takes the disk's interrupts delays the kernel's completion work,
    so the broker keeps away from it. The load sleeps whenever it waits, and may share it.
    """
    if outside := {broker, load} - {None, *allowed}:
        raise ValueError(f"CPU {outside.pop()} is not one of {sorted(allowed)}")
    if len(allowed) < 2 or (broker is not None and broker == load):
        raise ValueError("the broker and the load need a CPU each")
    free = sorted(set(allowed) - {broker, load}, key=lambda cpu: (interrupts[cpu], cpu))
    return free.pop(0) if broker is None else broker, free.pop(0) if load is None else load


def describe() -> str:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return (
        f"{model[1] if model else platform.machine()}, {os.cpu_count()} CPUs, "
        f"{memory / 2**30:.0f} GiB, Linux {platform.release().partition('-')[0]}"
    )


def cpu_seconds(pid: int) -> float:
    """The time that all threads of a process have run, to the nanosecond."""
    return time.clock_gettime(~pid << 3 | 2)  # The clock that clock_getcpuclockid(3) names.


def catches(pid: int, number: int) -> bool:
    """Whether a process has a handler for that signal."""
    mask = re.search(r"^SigCgt:\s*(\w+)", Path(f"/proc/{pid}/status").read_text(), re.MULTILINE)
    return mask is not None and bool(int(mask[1], 16) >> number - 1 & 1)


def resident_bytes(pid: int) -> int:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
