"""What STOMP subscribers cost: when a topic fans out to them, and when they are idle."""

import resource
import time
from contextlib import ExitStack
from dataclasses import dataclass

from bench import machine
from bench.load import BUSY_LOAD_PERCENT, RUN_SECONDS, Shape, run_perf
from bench.peers import Stage
from bench.results import Figures, Result
from harness.stomp import StompSession

_SHAPES = (Shape(1, 16), Shape(1, 128), Shape(1, 512))
_RUNS = 3
_SETTLE_SECONDS = 3
_BATCH = 100


@dataclass(frozen=True)
class FanOut:
    """Every run subscribes anew, which takes RabbitMQ seconds. So there are few, and each warms."""

    subscribers: int
    name: str = "fan-out"

    def _run(self, stage: Stage, shape: Shape) -> Figures:
        rig = stage.rig
        arguments = ["e2e", "--size=128", f"--topic={self.name}", *shape.arguments()]
        arguments += [f"--subscribers={max(rig.count(self.subscribers), 1)}", "--timeout=60s"]
        times = [f"--warmup={rig.seconds(1):.3f}", f"--duration={rig.seconds(RUN_SECONDS):.3f}"]
        figures = run_perf(stage, [*arguments, *times])
        figures.pop("cpu_us", None)  # It would count the subscribing and the warm-up.
        return figures

    def measure(self, stage: Stage, result: Result) -> None:
        result.sweep = {}
        for shape in _SHAPES:
            result.sweep[str(shape)] = self._run(stage, shape)["rate"]
        best = max(_SHAPES, key=lambda shape: result.sweep[str(shape)])
        result.shape = str(best)
        result.runs = [self._run(stage, best) for _ in range(min(_RUNS, stage.rig.effort.runs))]
        if (load_percent := result.median("load_cpu_percent") or 0) >= BUSY_LOAD_PERCENT:
            result.notes.append(f"kept the load generator {load_percent:.0f}% busy")


@dataclass(frozen=True)
class IdleSubscribers:
    """Each has a connection and a queue of its own, and has had one message, like a user of Spring.

    The figure is the growth of the broker's resident memory after the first fifth of them.
    """

    count: int
    name: str = "idle-subscribers"

    def measure(self, stage: Stage, result: Result) -> None:
        _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
        count = stage.rig.count(self.count)
        with ExitStack() as sessions:
            before = self._add(stage, sessions, range(count // 5))
            after = self._add(stage, sessions, rest := range(count // 5, count))
        result.runs.append({"each_kilobytes": (after - before) / len(rest) / 1000})

    def _add(self, stage: Stage, sessions: ExitStack, numbers: range) -> int:
        """Returns the broker's resident bytes."""
        broker = stage.broker
        for start in range(0, len(numbers), _BATCH):
            names = [f"/queue/idle-user{number}" for number in numbers[start : start + _BATCH]]
            batch = [sessions.enter_context(StompSession.to(broker)) for _ in names]
            for session, name in zip(batch, names, strict=True):
                session.write("SUBSCRIBE", {"id": "0", "destination": name})
                session.write("SEND", {"destination": name}, bytes(128))
            for session in batch:
                session.receive()
        time.sleep(stage.rig.seconds(_SETTLE_SECONDS))
        return machine.resident_bytes(broker.pids[-1])
