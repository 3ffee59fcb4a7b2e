"""What STOMP subscribers cost: when a topic fans out to them, while idle, and once gone."""

import secrets
import time
from contextlib import ExitStack
from dataclasses import dataclass

from bench import machine
from bench.load import Shape, note_busy_load, prime, run_perf
from bench.peers import Stage
from bench.results import Figures, Result
from harness.stomp import StompSession

_SHAPES = (Shape(1, 16), Shape(1, 256))
_SETTLE_SECONDS = 3
_BATCH = 100


@dataclass(frozen=True)
class FanOut:
    """A run subscribes anew, which takes RabbitMQ seconds, so the sweep's best run counts too."""

    subscribers: int
    messages: int
    name: str = "fan-out"

    def _run(self, stage: Stage, shape: Shape) -> Figures:
        # RabbitMQ drops a sender to a topic whose earlier subscribers it is still removing.
        arguments = ["e2e", "--stomp", "--size=128", f"--topic={self.name}-{secrets.token_hex(4)}"]
        arguments += [f"--subscribers={stage.rig.count(self.subscribers)}", *shape.arguments()]
        arguments += [f"--count={stage.rig.count(self.messages)}", "--timeout=60s"]
        return run_perf(stage, arguments)

    def measure(self, stage: Stage, result: Result) -> None:
        prime(stage)
        tried = {shape: self._run(stage, shape) for shape in _SHAPES}
        result.sweep = {str(shape): figures["rate"] for shape, figures in tried.items()}
        best = max(_SHAPES, key=lambda shape: tried[shape]["rate"])
        result.shape, result.runs = str(best), [tried[best]]
        while len(result.runs) < stage.rig.effort.runs:
            result.runs.append(self._run(stage, best))
        note_busy_load(result)


def _prepare(stage: Stage) -> None:
    # The log's cache has a fixed size, and would otherwise seem to grow with the users.
    if filling := stage.rig.count(stage.setup.fill_bytes) // 2**16:
        run_perf(stage, ["send", "--stomp", "--size=64KiB", "--window=4", f"--count={filling}"])


def _add_users(stage: Stage, sessions: ExitStack, count: int) -> None:
    """As in Spring, each has a connection and a queue of its own. It gets one message."""
    for start in range(0, count, _BATCH):
        names = [f"/queue/inbox-user{secrets.token_hex(8)}" for _ in range(start, count)[:_BATCH]]
        batch = [sessions.enter_context(StompSession.to(stage.broker)) for _ in names]
        for session, name in zip(batch, names, strict=True):
            session.write("SUBSCRIBE", {"id": "0", "destination": name})
            headers = {"destination": name, "simpOrigDestination": "/user/queue/inbox"}
            session.write("SEND", headers, bytes(128))
        for session in batch:
            session.receive()


def _settled_kilobytes(stage: Stage) -> float:
    time.sleep(stage.rig.seconds(_SETTLE_SECONDS))
    return machine.resident_bytes(stage.broker.pids[-1]) / 1000


@dataclass(frozen=True)
class IdleSubscribers:
    """The growth of the broker's resident memory after the first fifth of them."""

    count: int
    name: str = "idle-subscribers"

    def measure(self, stage: Stage, result: Result) -> None:
        _prepare(stage)
        fifth = stage.rig.count(self.count) // 5
        with ExitStack() as sessions:
            _add_users(stage, sessions, fifth)
            before = _settled_kilobytes(stage)
            _add_users(stage, sessions, 4 * fifth)
            growth = _settled_kilobytes(stage) - before
        result.runs.append({"each_kilobytes": growth / (4 * fifth)})


@dataclass(frozen=True)
class DroppedSessions:
    """What they leave behind. A heap seldom shrinks, so it is what the last of three waves adds."""

    count: int
    name: str = "dropped-sessions"

    def measure(self, stage: Stage, result: Result) -> None:
        _prepare(stage)
        count, levels = stage.rig.count(self.count), []
        for _ in range(3):
            with ExitStack() as sessions:
                _add_users(stage, sessions, count)
            levels.append(_settled_kilobytes(stage))
        result.runs.append({"each_kilobytes": max(levels[-1] - levels[-2], 0) / count})
