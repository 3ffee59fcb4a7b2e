"""Work that ramjet-perf drives: warmed until flat, swept for the best window, and repeated."""

import json
import statistics
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from bench import machine
from bench.peers import Stage
from bench.results import REFUSED, Figures, Result, is_rate
from bench.rig import BUILD
from harness import HarnessError

RUN_SECONDS = 1
FLAT_GAIN = 1.03
MAX_SLICES = 12
BUSY_LOAD_PERCENT = 95
SMOKE_CONNECTIONS = 64


class Shape(NamedTuple):
    connections: int
    window: int

    def __str__(self) -> str:
        return f"{self.connections} × {self.window}"

    def arguments(self) -> list[str]:
        return [f"--connections={self.connections}", f"--window={self.window}"]


def perf_command(stage: Stage, arguments: Sequence[str]) -> list[str]:
    """ramjet-perf, aimed at the stage's port for the protocol that `arguments` name."""
    broker = stage.broker
    address = broker.remoting  # A server of NATS has its one port there.
    if "--kafka" in arguments or "--stomp" in arguments:
        address = broker.kafka if "--kafka" in arguments else broker.stomp
    command = [str(BUILD / "ramjet-perf"), *arguments, f"--broker={address}", "--json"]
    if "--tls" in arguments:
        command.append(f"--tls-authority={stage.rig.authority.path}")
    if stage.credentials:
        command.append(f"--credentials={stage.credentials}")
    return command


def run_perf(stage: Stage, arguments: Sequence[str], wrapper: Sequence[str] = ()) -> Figures:
    """One run of ramjet-perf. `arguments` start with its command, and `wrapper` runs it."""
    cpu_before = machine.cpu_seconds(stage.broker.pids[-1])
    done = stage.rig.run_load([*wrapper, *perf_command(stage, arguments), "--quiet"])
    figures = read_report(done)
    if figures["messages"]:
        cpu_seconds = machine.cpu_seconds(stage.broker.pids[-1]) - cpu_before
        figures["cpu_us"] = cpu_seconds * 1e6 / figures["messages"]
    return figures


def read_report(done: subprocess.CompletedProcess[str]) -> Figures:
    report = json.loads(done.stdout or "{}")
    if not report or "problem" in report:
        raise HarnessError(done.stderr.strip() or f"ramjet-perf exited with {done.returncode}")
    flow = report[report["mode"]]
    figures = {
        "messages": flow["messages"],
        "errors": sum(
            report[name]["errors"] for name in {"send", report["mode"]} if name in report
        ),
        "rate": flow["messages_per_second"],
        "byte_rate": flow["body_bytes_per_second"],
        "load_cpu_percent": report["load_cpu_percent"],
    }
    for refusal in flow.get("refusals", ()):
        figures[f"{REFUSED}{refusal['code']}"] = refusal["count"]
    if flow["passed_over"]:
        searched = flow["messages"] + flow["passed_over"]
        figures["search_rate"] = searched * 1e9 / flow["elapsed_ns"]
    if flow["messages"]:
        figures |= {f"{name}_us": flow["latency_ns"][name] / 1e3 for name in ("p50", "p99")}
    return figures


def is_flat(scores: Sequence[float]) -> bool:
    """Whether the last two scores are no real gain on the two before. Higher is better."""
    if len(scores) < 4:
        return False
    return 0 < statistics.mean(scores[-2:]) <= FLAT_GAIN * statistics.mean(scores[-4:-2])


def prime(stage: Stage) -> None:
    """Once for each start: gets a JIT compiler going, and a capped store recycling."""
    if stage.primed or not stage.rig.effort.warms:
        return
    stage.primed = True
    peer = stage.setup.peer
    run_perf(stage, ["send", *peer.warm_up_arguments, f"--duration={peer.warm_up_seconds}"])
    stage.warmed.add("send")
    if count := stage.setup.fill_bytes // 2**16:
        run_perf(stage, ["send", "--size=64KiB", f"--count={count}"])


def fill(stage: Stage, arguments: Sequence[str], count: int) -> None:
    """Sends that many messages, and again those that were refused."""
    while count > 0:
        sent = run_perf(stage, ["send", "-w1024", "--timeout=1m", *arguments, f"--count={count}"])
        if not sent["messages"]:
            raise HarnessError("the broker refused the whole backlog")
        count -= int(sent["messages"])


def note_busy_load(result: Result) -> None:
    if (load_percent := result.median("load_cpu_percent") or 0) >= BUSY_LOAD_PERCENT:
        result.notes.append(f"kept the load generator {load_percent:.0f}% busy")


class Backlog(NamedTuple):
    """Messages that are sent once, for all the work on a stage that reads them."""

    topic: str
    messages: int
    arguments: str = ""
    """For sending them."""


@dataclass(frozen=True)
class Load:
    name: str
    arguments: str
    """Those of ramjet-perf, with spaces between."""
    shapes: tuple[Shape, ...]
    """The candidates, the same for every peer. The first one warms."""
    judged_by: str = "rate"
    """The metric that warming and the sweep watch: a rate, or else a latency."""
    backlog: Backlog | None = None
    """Each run reads it once."""
    rereads: bool = False
    """Whether a run instead goes over the backlog again and again, for the usual time."""
    drains: bool = False
    """Whether a run uses the backlog up, so that each needs a new one."""
    cold_count: int = 0
    """If set, nothing is warmed, and each run sends this many messages."""
    scaled: tuple[tuple[str, int], ...] = ()
    """Options, such as `--groups`, whose numbers a smoke test scales down."""
    path: str = ""
    """Names the code that it runs in a broker, if other work warms that too."""

    def arguments_for(self, stage: Stage, shape: Shape) -> list[str]:
        command, *own = self.arguments.split()
        if not stage.rig.effort.warms:
            shape = Shape(min(shape.connections, SMOKE_CONNECTIONS), shape.window)
        topic = self.backlog.topic if self.backlog else self.name
        common = [command, f"--topic={topic}", "--timeout=1m", *self._scaled(stage)]
        return [*common, *shape.arguments(), *own]

    def _scaled(self, stage: Stage) -> list[str]:
        return [f"{option}={stage.rig.count(number)}" for option, number in self.scaled]

    def _fill(self, stage: Stage, backlog: Backlog) -> int:
        count = stage.rig.count(backlog.messages)
        queues = [each for each in self._scaled(stage) if each.startswith("--queues")]
        fill(stage, [f"--topic={backlog.topic}", *queues, *backlog.arguments.split()], count)
        return count

    def run_for(
        self, stage: Stage, shape: Shape, seconds: float, wrapper: Sequence[str] = ()
    ) -> Figures:
        arguments = self.arguments_for(stage, shape)
        if self.backlog and self.drains:
            arguments.append(f"--count={self._fill(stage, self.backlog)}")
        else:
            arguments.append(f"--duration={seconds:.3f}")
        return run_perf(stage, arguments, wrapper)

    def run(
        self, stage: Stage, shape: Shape, seconds: float, wrapper: Sequence[str] = ()
    ) -> Figures:
        """A run that is scored. It takes `seconds` unless the work has a size of its own."""
        if self.rereads or self.drains or not (self.backlog or self.cold_count):
            return self.run_for(stage, shape, stage.rig.seconds(seconds), wrapper)
        count = [f"--count={stage.rig.count(self.cold_count)}"] if self.cold_count else []
        return run_perf(stage, [*self.arguments_for(stage, shape), *count], wrapper)

    def _score(self, figures: Figures) -> float:
        if is_rate(self.judged_by):
            return figures.get(self.judged_by, 0)
        return 1e6 / figures[self.judged_by] if figures["messages"] else 0

    def warm(self, stage: Stage, result: Result) -> None:
        """Without a JIT compiler one slice does. On a path that is warm, slices are short."""
        peer = stage.setup.peer
        known = self.path in stage.warmed
        seconds = min(peer.slice_seconds, RUN_SECONDS) if known else peer.slice_seconds
        while not (is_flat(result.warm_up) if peer.compiles else result.warm_up):
            if len(result.warm_up) == MAX_SLICES:
                result.notes.append("was still speeding up after its warm-up")
                break
            result.warm_up.append(self._score(self.run_for(stage, self.shapes[0], seconds)))
        stage.warmed.add(self.path or self.name)

    def tune(self, stage: Stage, result: Result) -> Shape:
        """Gets the broker ready for this work, and returns its best shape."""
        warms = stage.rig.effort.warms
        if not self.cold_count:
            prime(stage)
        if self.backlog and not self.drains and self.backlog.topic not in stage.filled:
            self._fill(stage, self.backlog)
            stage.filled.add(self.backlog.topic)
        if warms and not self.cold_count:
            self.warm(stage, result)
        if warms and len(self.shapes) > 1:
            seconds = min(2 * stage.setup.peer.slice_seconds, RUN_SECONDS)
            for shape in self.shapes:
                result.sweep[str(shape)] = self._score(self.run(stage, shape, seconds))
        best = max(self.shapes, key=lambda shape: result.sweep.get(str(shape), 0))
        result.shape = str(best)
        return best

    def measure(self, stage: Stage, result: Result) -> None:
        shape = self.tune(stage, result)
        for _ in range(stage.rig.effort.runs):
            result.runs.append(self.run(stage, shape, RUN_SECONDS))
        note_busy_load(result)
