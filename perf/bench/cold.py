"""A backlog far larger than the broker's memory, read while producers and consumers run."""

import os
import signal
import time
from contextlib import ExitStack
from dataclasses import dataclass

from bench import machine
from bench.cgroup import memory_cap
from bench.load import Backlog, Load, Shape, fill, perf_command, prime, read_report, run_perf
from bench.peers import Stage
from bench.results import Figures, Result
from bench.rig import await_load

CAP_BYTES = 2 * 2**30
_TOPIC_MESSAGES = 1_600_000
"""Each run reads a topic of its own."""
_LATER_MESSAGES = 2_000_000
"""These follow, and push the last of those topics out of memory."""
_FILL = ("--batch=32", "--window=16")
_READ_SECONDS = 2
_LEAD_SECONDS = 0.2
# Much more would leave a JVM no time for the reader.
_LIVE = ("e2e", "--topic=live", "--rate=2500")
_HOT = Load("hot", "pull", (Shape(8, 1),), backlog=Backlog("hot", 50_000, " ".join(_FILL)))
_WARM_LIVE = Load("live", "e2e --rate=10k", (Shape(1, 4096),), "p50_us")
# The live load shares the reader's CPU, and must not wait for it.
_WHEN_IDLE = ("chrt", "--idle", "0")


def _run(stage: Stage, topic: str) -> Figures:
    rig = stage.rig
    lead = rig.seconds(_LEAD_SECONDS)
    live = [*_LIVE, f"--warmup={lead}"]
    quiet = run_perf(stage, [*live, f"--duration={rig.seconds(1)}"])
    pull = ["pull", f"--topic={topic}", "--connections=8", "--timeout=1m"]
    pull += [f"--count={rig.count(_TOPIC_MESSAGES)}", f"--duration={_READ_SECONDS}"]
    with rig.start_load(perf_command(stage, [*live, "--duration=10m", "--quiet"])) as traffic:
        while traffic.poll() is None and not machine.catches(traffic.pid, signal.SIGINT):
            time.sleep(0.01)  # It does once it is under way.
        time.sleep(lead)
        reading = run_perf(stage, pull, _WHEN_IDLE)
        if not rig.effort.warms:
            time.sleep(0.5)  # The read is too short to measure anything beside it.
        traffic.send_signal(signal.SIGINT)
        beside = read_report(await_load(traffic))
    reading["errors"] += quiet["errors"] + beside["errors"]
    for name, figures in (("quiet_p99_us", quiet), ("live_p99_us", beside)):
        if "p99_us" in figures:
            reading[name] = figures["p99_us"]
    return reading


@dataclass(frozen=True)
class ColdBacklog:
    name: str = "cold"

    def measure(self, stage: Stage, result: Result) -> None:
        rig = stage.rig
        with ExitStack() as stack:
            if rig.effort.warms:  # A smoke test needs no root.
                stack.enter_context(memory_cap(stage.broker.pids[-1], CAP_BYTES))
            prime(stage)
            for warming in (_HOT, _WARM_LIVE):
                warming.tune(stage, Result(notes=result.notes))
            topics = [f"cold-{run}" for run in range(rig.effort.runs)]
            for topic in topics:
                fill(stage, [f"--topic={topic}", *_FILL], rig.count(_TOPIC_MESSAGES))
            fill(stage, ["--topic=later", *_FILL], rig.count(_LATER_MESSAGES))
            if rig.effort.warms:
                os.sync()
                time.sleep(stage.setup.peer.settle_seconds)
            result.runs += [_run(stage, topic) for topic in topics]
