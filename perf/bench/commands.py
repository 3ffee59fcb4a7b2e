"""How long a command takes to send a file of lines and to print them again, its start included."""

import os
import re
import select
import subprocess
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bench import requests
from bench.load import prime
from bench.peers import Stage
from bench.results import Result
from bench.rig import BUILD, await_load
from harness import HarnessError
from harness.remoting import Connection

_QUEUES = 8
_PATIENCE_SECONDS = 300
# The time begins after the programs that confine a client, which outlast a short command.
_STAMPED = ["bash", "-c", 'echo "${EPOCHREALTIME/[.,]/}" >&2; exec "$@"', "bash"]


def _await_exit(pid: int) -> bool:
    """Unlike `Popen.wait` with a timeout, which polls, it returns as soon as the process ends."""
    handle = os.pidfd_open(pid)
    try:
        watch = select.poll()
        watch.register(handle, select.POLLIN)
        return bool(watch.poll(1000 * _PATIENCE_SECONDS))
    finally:
        os.close(handle)


def _time(stage: Stage, command: Sequence[str]) -> float:
    with stage.rig.start_load([*_STAMPED, *command], subprocess.DEVNULL) as client:
        if not _await_exit(client.pid):
            raise HarnessError(f"{command[0]} did not end in {_PATIENCE_SECONDS} s")
        ended = time.time()
        done = await_load(client)
    stamp = re.search(r"^\d{16}$", done.stderr, re.MULTILINE)
    if done.returncode != 0 or stamp is None:
        raise HarnessError(f"{command[0]} failed: {done.stderr[-2000:]}")
    return ended - int(stamp[0]) / 1e6


@dataclass(frozen=True)
class CommandLine:
    name: str
    lines: int
    line_bytes: int
    kcat: bool
    """Whether kcat does it, in Kafka's protocol, or else `ramjet`."""

    def _commands(self, stage: Stage, topic: str, file: Path) -> tuple[list[str], list[str]]:
        count = str(stage.rig.count(self.lines))
        if self.kcat:
            kcat = ["kcat", "-q", "-b", str(stage.broker.kafka), "-t", topic]
            # With the default wait, a partition that has ended holds up the others.
            reading = ["-C", "-o", "beginning", "-c", count, "-X", "fetch.wait.max.ms=1"]
            # By default it pauses for a second whenever it has fetched enough.
            reading += ["-X", "queued.min.messages=10000000"]
            reading += ["-X", "queued.max.messages.kbytes=2000000"]
            return [*kcat, "-P", "-l", str(file)], [*kcat, *reading]
        ramjet, where = str(BUILD / "ramjet"), [topic, f"--nameserver={stage.broker.nameserver}"]
        return (
            [ramjet, "send", *where, f"--file={file}", "--quiet"],
            [ramjet, "tail", *where, "--from=start", f"--count={count}"],
        )

    def measure(self, stage: Stage, result: Result) -> None:
        prime(stage)
        file = stage.broker.directory / "lines"
        file.write_bytes((b"x" * self.line_bytes + b"\n") * stage.rig.count(self.lines))
        for run in range(stage.rig.effort.runs):
            topic = f"{self.name}-{run}"
            with Connection(stage.broker.remoting, stage.broker.new_socket()) as connection:
                requests.must(connection, requests.create_topic(topic, _QUEUES))
            send, tail = (_time(stage, each) for each in self._commands(stage, topic, file))
            result.runs.append({"send_seconds": send, "tail_seconds": tail})
        file.unlink()
