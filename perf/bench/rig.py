"""Where a benchmark runs and how thoroughly, and the options that say so."""

import argparse
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from bench import machine
from harness import HarnessError, certificates
from harness.ramjet import add_set_option

BUILD = Path(__file__).resolve().parents[2] / "build"


@dataclass(frozen=True)
class Effort:
    runs: int
    scale: float
    """Multiplies every duration and count."""
    warms: bool
    """Whether it warms brokers and sweeps every window, without which figures mean nothing."""
    disk_bytes: int


FULL = Effort(runs=5, scale=1, warms=True, disk_bytes=30 * 10**9)
SMOKE = Effort(runs=1, scale=0.004, warms=False, disk_bytes=4 * 10**9)


@dataclass(frozen=True)
class Rig:
    directory: Path
    broker_cpu: int
    load_cpu: int
    effort: Effort
    ramjet_settings: Mapping[str, str]

    @cached_property
    def authority(self) -> certificates.Certificate:
        return certificates.authority(self.directory)

    def seconds(self, full: float) -> float:
        return max(full * self.effort.scale, 0.05)

    def count(self, full: int) -> int:
        return round(full * self.effort.scale)

    def run_load(self, command: Sequence[str]) -> subprocess.CompletedProcess[str]:
        """Runs a client on the load's CPU, to its end."""
        confined = ["setpriv", "--pdeathsig", "KILL", "taskset", "-c", str(self.load_cpu)]
        try:
            return subprocess.run(
                [*confined, *command], capture_output=True, text=True, timeout=900, check=False
            )
        except subprocess.TimeoutExpired as error:
            raise HarnessError(str(error)) from None

    def describe(self) -> str:
        interrupts = machine.disk_interrupts(self.directory)
        busy = [str(cpu) for cpu, n in sorted(interrupts.items()) if n > interrupts.total() / 100]
        text = f"{machine.describe()}; broker on CPU {self.broker_cpu}, load on CPU {self.load_cpu}"
        return text + (f", disk interrupts on CPU {','.join(busy)}" if busy else "")


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def add_rig_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("where it runs")
    group.add_argument(
        "--broker-cpu", type=int, metavar="CPU", help="default: one that takes no disk interrupts"
    )
    group.add_argument("--load-cpu", type=int, metavar="CPU", help="default: another one")
    group.add_argument(
        "--dir",
        type=Path,
        default=Path("/var/tmp"),
        help="a folder on the disk to measure, left as it was found (default: %(default)s)",
    )
    add_set_option(group)


@contextmanager
def open_rig(options: argparse.Namespace, effort: Effort) -> Iterator[Rig]:
    """Its directory is removed at the end, also after SIGINT, SIGTERM or SIGHUP."""
    if not (BUILD / "ramjet-perf").is_file():
        raise HarnessError(f"{BUILD}/ramjet-perf does not exist; `tools/run --check` builds it")
    if (free := shutil.disk_usage(options.dir).free) < effort.disk_bytes:
        raise HarnessError(
            f"{options.dir} has {free / 1e9:.1f} GB free, and the stores need "
            f"{effort.disk_bytes / 1e9:.0f}; choose another with --dir"
        )
    interrupts = machine.disk_interrupts(options.dir)
    try:
        cpus = machine.choose_cpus(
            os.sched_getaffinity(0), interrupts, options.broker_cpu, options.load_cpu
        )
    except ValueError as error:
        raise HarnessError(str(error)) from None
    for ending in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, lambda number, _frame: sys.exit(128 + number))
    with tempfile.TemporaryDirectory(prefix="ramjet-bench-", dir=options.dir) as directory:
        yield Rig(Path(directory).resolve(), *cpus, effort, dict(options.set))
