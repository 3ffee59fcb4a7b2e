"""Work on timers: how fast they are delivered, and how late when many are pending."""

from dataclasses import dataclass

from bench import machine
from bench.load import prime, run_perf
from bench.peers import Stage
from bench.results import Result

_COMMON = ("--size=128", "--queues=8", "--timeout=2m")


@dataclass(frozen=True)
class TimerBurst:
    """Timers that all fall due at once, timed from the first that a consumer gets to the last."""

    count: int
    delay_seconds: float
    """Long enough for the broker to have taken them all in."""
    name: str = "timer-burst"

    def measure(self, stage: Stage, result: Result) -> None:
        prime(stage)
        rig = stage.rig
        arguments = [f"--topic={self.name}", f"--count={rig.count(self.count)}", "--window=4096"]
        delay = f"--delay={rig.seconds(self.delay_seconds):.3f}"
        for _ in range(rig.effort.runs):
            result.runs.append(
                run_perf(stage, ["e2e", *_COMMON, *arguments, delay, "--together", "--batch=256"])
            )


@dataclass(frozen=True)
class TimerLateness:
    """Timers with random delays fire at `rate`, while `pending` others wait for an hour or two."""

    pending: int
    rate: int
    name: str = "timer-lateness"

    def measure(self, stage: Stage, result: Result) -> None:
        prime(stage)
        rig = stage.rig
        waiting = [f"--count={rig.count(self.pending)}", "--delay=1h", "--spread=1h"]
        run_perf(stage, ["send", *_COMMON, "--topic=timers-waiting", "--window=4096", *waiting])
        times = {"delay": 1, "spread": 1, "duration": 2}
        arguments = [f"--{name}={rig.seconds(seconds):.3f}" for name, seconds in times.items()]
        arguments += [f"--topic={self.name}", f"--rate={self.rate if rig.effort.warms else 1000}"]
        for _ in range(rig.effort.runs):
            figures = run_perf(stage, ["e2e", *_COMMON, *arguments, "--batch=256"])
            memory = machine.resident_bytes(stage.broker.pids[-1])
            result.runs.append(figures | {"memory_bytes": memory})
