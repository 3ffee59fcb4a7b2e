"""Work that ramjet-perf drives: warmed until flat, swept for the best window, and repeated."""

import json
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from bench import machine
from bench.peers import Stage
from bench.results import REFUSED, Figures, Result
from bench.rig import BUILD
from harness import HarnessError

RUN_SECONDS = 2
SWEEP_SECONDS = 1
FLAT_GAIN = 1.03
MAX_SLICES = 12
BUSY_LOAD_PERCENT = 95


class Shape(NamedTuple):
    connections: int
    window: int

    def __str__(self) -> str:
        return f"{self.connections} × {self.window}"

    def arguments(self) -> list[str]:
        return [f"--connections={self.connections}", f"--window={self.window}"]


def run_perf(stage: Stage, arguments: Sequence[str], wrapper: Sequence[str] = ()) -> Figures:
    """One run of ramjet-perf. `arguments` start with its command, and `wrapper` runs it."""
    command = [str(BUILD / "ramjet-perf"), *arguments]
    if stage.setup.kafka:
        command += ["--kafka", f"--broker={stage.broker.kafka}"]
    elif stage.setup.stomp:
        command += ["--stomp", f"--broker={stage.broker.stomp}"]
    else:
        command.append(f"--broker={stage.broker.remoting}")
    if "--tls" in arguments:
        command.append(f"--tls-authority={stage.rig.authority.path}")
    if stage.credentials:
        command.append(f"--credentials={stage.credentials}")
    cpu_before = machine.cpu_seconds(stage.broker.pids[-1])
    done = stage.rig.run_load([*wrapper, *command, "--json", "--quiet"])
    report = json.loads(done.stdout or "{}")
    if not report or "problem" in report:
        raise HarnessError(done.stderr.strip() or f"ramjet-perf exited with {done.returncode}")
    cpu_seconds = machine.cpu_seconds(stage.broker.pids[-1]) - cpu_before

    flow = report[report["mode"]]
    figures = {
        "messages": flow["messages"],
        "errors": sum(
            report[name]["errors"] for name in {"send", report["mode"]} if name in report
        ),
        "rate": flow["messages_per_second"],
        "load_cpu_percent": report["load_cpu_percent"],
    }
    for refusal in flow.get("refusals", ()):
        figures[f"{REFUSED}{refusal['code']}"] = refusal["count"]
    if flow["messages"]:
        figures["cpu_us"] = cpu_seconds * 1e6 / flow["messages"]
        figures |= {f"{name}_us": flow["latency_ns"][name] / 1e3 for name in ("p50", "p99")}
    return figures


def is_flat(scores: Sequence[float]) -> bool:
    """Whether the last two scores are no real gain on the two before. Higher is better."""
    return len(scores) >= 4 and statistics.mean(scores[-2:]) <= FLAT_GAIN * statistics.mean(
        scores[-4:-2]
    )


def prime(stage: Stage) -> None:
    """Once for each start: gets a JIT compiler going, and a capped store recycling."""
    if stage.primed or not stage.rig.effort.warms:
        return
    stage.primed = True
    shape = Shape(64, 5) if stage.setup.kafka else Shape(1, 256)
    run_perf(stage, ["send", *shape.arguments(), f"--duration={stage.setup.peer.warm_up_seconds}"])
    if count := stage.setup.fill_bytes // 2**16:
        run_perf(stage, ["send", "--size=64KiB", f"--count={count}"])


@dataclass(frozen=True)
class Load:
    name: str
    arguments: tuple[str, ...]
    shapes: tuple[Shape, ...]
    """The candidates, the same for every peer. The first one warms."""
    judged_by: str = "rate"
    """The metric that warming and the sweep watch: the rate, or else a latency."""
    backlog: int = 0
    """Messages of 1 KiB that are sent first, and that each run reads once."""
    backlog_arguments: tuple[str, ...] = ()
    """For sending those."""
    cold_count: int = 0
    """If set, nothing is warmed, and each run sends this many messages."""
    rereads: bool = False
    """Whether a run goes over the backlog again and again, for the usual time."""

    def _arguments(self, shape: Shape) -> list[str]:
        return [*self.arguments, f"--topic={self.name}", *shape.arguments()]

    def run_for(
        self, stage: Stage, shape: Shape, seconds: float, wrapper: Sequence[str] = ()
    ) -> Figures:
        return run_perf(stage, [*self._arguments(shape), f"--duration={seconds:.3f}"], wrapper)

    def run(
        self, stage: Stage, shape: Shape, seconds: float, wrapper: Sequence[str] = ()
    ) -> Figures:
        """A run that is scored. It takes `seconds` unless the work has a size of its own."""
        if self.rereads or not (self.backlog or self.cold_count):
            return self.run_for(stage, shape, stage.rig.seconds(seconds), wrapper)
        count = [f"--count={stage.rig.count(self.cold_count)}"] if self.cold_count else []
        return run_perf(stage, [*self._arguments(shape), *count], wrapper)

    def _score(self, figures: Figures) -> float:
        if self.judged_by == "rate":
            return figures["rate"]
        return 1e6 / figures[self.judged_by] if figures["messages"] else 0

    def _warm(self, stage: Stage, result: Result) -> None:
        while not is_flat(result.warm_up):
            if len(result.warm_up) == MAX_SLICES:
                result.notes.append("was still speeding up after its warm-up")
                return
            figures = self.run_for(stage, self.shapes[0], stage.setup.peer.slice_seconds)
            result.warm_up.append(self._score(figures))

    def _fill_backlog(self, stage: Stage) -> None:
        missing = stage.rig.count(self.backlog)
        while missing:
            send = ["send", *self.backlog_arguments, f"--topic={self.name}", "-w1024"]
            sent = run_perf(stage, [*send, f"--count={missing}"])
            if not sent["messages"]:
                raise HarnessError("the broker refused the whole backlog")
            missing -= min(int(sent["messages"]), missing)

    def tune(self, stage: Stage, result: Result) -> Shape:
        """Gets the broker ready for this work, and returns its best shape."""
        warms = stage.rig.effort.warms
        if not self.cold_count:
            prime(stage)
        self._fill_backlog(stage)
        if warms and not self.cold_count:
            self._warm(stage, result)
        shapes = self.shapes if warms else self.shapes[:2]
        if len(shapes) > 1:
            for shape in shapes:
                result.sweep[str(shape)] = self._score(self.run(stage, shape, SWEEP_SECONDS))
        best = max(shapes, key=lambda shape: result.sweep.get(str(shape), 0))
        result.shape = str(best)
        return best

    def measure(self, stage: Stage, result: Result) -> None:
        shape = self.tune(stage, result)
        for _ in range(stage.rig.effort.runs):
            result.runs.append(self.run(stage, shape, RUN_SECONDS))
        if (load_percent := result.median("load_cpu_percent") or 0) >= BUSY_LOAD_PERCENT:
            result.notes.append(f"kept the load generator {load_percent:.0f}% busy")
