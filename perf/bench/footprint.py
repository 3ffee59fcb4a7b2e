"""What a broker costs before it does any work."""

import shutil
import time
from dataclasses import dataclass

from bench import machine
from bench.peers import Stage
from bench.results import Result

IDLE_SECONDS = 2


def time_starts(stage: Stage) -> list[float]:
    """The broker's latest start, and further ones with an empty store."""
    broker = stage.broker
    times = [broker.ready_seconds]
    for _ in range(stage.rig.effort.runs - 1):
        broker.kill()
        shutil.rmtree(broker.store_directory)
        broker.start()
        times.append(broker.ready_seconds)
    return times


@dataclass(frozen=True)
class Footprint:
    """Must be the first work on its setup.

    The start includes the name server's, since clients need both. Memory and idle CPU are those of
    the broker's process alone.
    """

    name: str = "footprint"

    def measure(self, stage: Stage, result: Result) -> None:
        broker, rig = stage.broker, stage.rig
        result.runs += [{"start_seconds": seconds} for seconds in time_starts(stage)]

        pid = broker.pids[-1]
        time.sleep(rig.seconds(stage.setup.peer.settle_seconds))
        for _ in range(rig.effort.runs):
            started, cpu_before = time.monotonic(), machine.cpu_seconds(pid)
            time.sleep(rig.seconds(IDLE_SECONDS))
            busy = (machine.cpu_seconds(pid) - cpu_before) / (time.monotonic() - started)
            memory = machine.resident_bytes(pid)
            result.runs.append({"idle_cpu_percent": 100 * busy, "memory_bytes": memory})
