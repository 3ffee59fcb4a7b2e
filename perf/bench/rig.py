"""Where a benchmark runs and how thoroughly, and the options that say so."""

import argparse
import math
import os
import resource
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

CHECKOUT = Path(__file__).resolve().parents[2]
BUILD = CHECKOUT / "build"
_LOAD_TIMEOUT_SECONDS = 900


@dataclass(frozen=True)
class Effort:
    runs: int
    scale: float
    """Multiplies every duration and count."""
    warms: bool
    """Whether it warms brokers and sweeps every window, without which figures mean nothing."""
    disk_bytes: int


FULL = Effort(runs=5, scale=1, warms=True, disk_bytes=45 * 10**9)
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
        return math.ceil(full * self.effort.scale)

    @contextmanager
    def start_load(
        self, command: Sequence[str], output: int = subprocess.PIPE
    ) -> Iterator[subprocess.Popen[str]]:
        """Starts a client on the load's CPU. It is killed if it outlasts the block."""
        confined = ["setpriv", "--pdeathsig", "KILL", "taskset", "-c", str(self.load_cpu)]
        with subprocess.Popen(
            [*confined, *command], stdout=output, stderr=subprocess.PIPE, text=True
        ) as client:
            try:
                yield client
            finally:
                client.kill()

    def run_load(
        self, command: Sequence[str], output: int = subprocess.PIPE
    ) -> subprocess.CompletedProcess[str]:
        """Runs such a client to its end."""
        with self.start_load(command, output) as client:
            return await_load(client)

    def describe(self) -> str:
        interrupts = machine.disk_interrupts(self.directory)
        busy = [str(cpu) for cpu, n in sorted(interrupts.items()) if n > interrupts.total() / 100]
        text = f"{machine.describe()}; broker on CPU {self.broker_cpu}, load on CPU {self.load_cpu}"
        return text + (f", disk interrupts on CPU {','.join(busy)}" if busy else "")


def await_load(client: subprocess.Popen[str]) -> subprocess.CompletedProcess[str]:
    try:
        output, errors = client.communicate(timeout=_LOAD_TIMEOUT_SECONDS)
    except subprocess.TimeoutExpired as error:
        raise HarnessError(str(error)) from None
    return subprocess.CompletedProcess(client.args, client.returncode, output, errors)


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
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    for ending in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, lambda number, _frame: sys.exit(128 + number))
    with tempfile.TemporaryDirectory(prefix="ramjet-bench-", dir=options.dir) as directory:
        yield Rig(Path(directory).resolve(), *cpus, effort, dict(options.set))
