"""What STOMP subscribers cost: when a topic fans out to them, and when they are idle."""

import resource
import secrets
import time
from contextlib import ExitStack
from dataclasses import dataclass

from bench import machine
from bench.load import BUSY_LOAD_PERCENT, Shape, prime, run_perf
from bench.peers import Stage
from bench.results import Figures, Result
from harness.stomp import StompSession

_SHAPES = (Shape(1, 16), Shape(1, 256))
_RUNS = 3
_SETTLE_SECONDS = 3
_BATCH = 100


@dataclass(frozen=True)
class FanOut:
    """A run subscribes anew, which takes RabbitMQ seconds, so there are few of them."""

    subscribers: int
    messages: int
    name: str = "fan-out"

    def _run(self, stage: Stage, shape: Shape) -> Figures:
        # RabbitMQ drops a sender to a topic whose earlier subscribers it is still removing.
        arguments = ["e2e", "--size=128", f"--topic={self.name}-{secrets.token_hex(4)}"]
        arguments += [f"--subscribers={stage.rig.count(self.subscribers)}", *shape.arguments()]
        arguments += [f"--count={stage.rig.count(self.messages)}", "--timeout=60s"]
        return run_perf(stage, arguments)

    def measure(self, stage: Stage, result: Result) -> None:
        prime(stage)
        tried = {shape: self._run(stage, shape) for shape in _SHAPES}
        result.sweep = {str(shape): figures["rate"] for shape, figures in tried.items()}
        best = max(_SHAPES, key=lambda shape: tried[shape]["rate"])
        result.shape, result.runs = str(best), [tried[best]]
        while len(result.runs) < min(_RUNS, stage.rig.effort.runs):
            result.runs.append(self._run(stage, best))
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
