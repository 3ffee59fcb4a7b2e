"""A load on so many connections that opening and closing them would outweigh a run."""

import re
import signal
from collections.abc import Iterable, Iterator
from itertools import islice

from bench.load import (
    MAX_SLICES,
    Load,
    is_flat,
    note_busy_load,
    perf_command,
    prime,
    read_report,
)
from bench.peers import Stage
from bench.results import Figures, Result
from bench.rig import await_load
from harness import HarnessError


def read_progress(lines: Iterable[str]) -> Iterator[Figures]:
    """ramjet-perf prints a line each second, or else what has gone wrong."""
    for line in lines:
        if not (found := re.search(r"(\d+) msg/s +([\d.]+) MB/s", line)):
            raise HarnessError(line.strip())
        yield {"rate": float(found[1]), "byte_rate": float(found[2]) * 1e6}


class Crowd(Load):
    """It connects once. Each second is a slice of the warm-up, and then a run."""

    def measure(self, stage: Stage, result: Result) -> None:
        if not stage.rig.effort.warms:
            super().measure(stage, result)
            return
        prime(stage)
        arguments = [*self.arguments_for(stage, self.shapes[0]), "--duration=10m"]
        with stage.rig.start_load(perf_command(stage, arguments)) as load:
            seconds = read_progress(load.stderr or ())
            for second in islice(seconds, MAX_SLICES):
                result.warm_up.append(second["rate"])
                if is_flat(result.warm_up):
                    break
            else:
                result.notes.append("was still speeding up after its warm-up")
            result.runs += islice(seconds, stage.rig.effort.runs)
            load.send_signal(signal.SIGINT)
            whole = read_report(await_load(load))
        result.runs.append({name: whole[name] for name in ("errors", "load_cpu_percent")})
        note_busy_load(result)
