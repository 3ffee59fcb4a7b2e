"""What was measured, in the form that is saved as JSON and read back."""

import json
import statistics
from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path

from harness import HarnessError

Figures = dict[str, float]
"""One run, by metric."""
REFUSED = "refused_with_"
"""Starts the name of a figure that counts one reply code."""


def is_rate(metric: str) -> bool:
    """Whether more is better. A metric's name ends in its unit."""
    return metric.endswith("rate")


@dataclass
class Result:
    """One kind of work on one setup."""

    runs: list[Figures] = field(default_factory=list)
    shape: str = ""
    """The connections and window of the runs."""
    sweep: dict[str, float] = field(default_factory=dict)
    """The score of each shape that was tried."""
    warm_up: list[float] = field(default_factory=list)
    """The score of each slice."""
    notes: list[str] = field(default_factory=list)
    failure: str = ""
    conditions: str = ""
    seconds: float = 0
    """How long it took, with any warming."""

    def median(self, metric: str) -> float | None:
        values = [run[metric] for run in self.runs if metric in run]
        return statistics.median(values) if values else None

    @property
    def errors(self) -> int:
        return int(sum(run.get("errors", 0) for run in self.runs))

    @property
    def refusals(self) -> Counter[str]:
        """The errors that were the broker's answers, by their code."""
        counts: Counter[str] = Counter()
        for run in self.runs:
            for name, count in run.items():
                if name.startswith(REFUSED):
                    counts[name.removeprefix(REFUSED)] += int(count)
        return counts


def save_results(path: Path, results: Mapping[str, Result], *, smoke: bool) -> None:
    """One line for each, so that a diff shows what was measured again. It is never half written."""
    lines = []
    for key, result in sorted(results.items()):
        short = json.loads(json.dumps(asdict(result)), parse_float=_five_digits)
        lines.append(f"{json.dumps(key)}: {json.dumps(short, ensure_ascii=False)}")
    body = ",\n".join(lines)
    partial = path.with_name(f"{path.name}.partial")
    text = f'{{"smoke": {json.dumps(smoke)}, "results": {{\n{body}\n}}}}\n'
    partial.write_text(text, encoding="utf-8")
    partial.replace(path)


def _five_digits(number: str) -> float:
    return float(f"{float(number):.5g}")


def read_results(path: Path) -> dict[str, Result]:
    """The results in a file that `save_results` wrote."""
    try:
        saved = json.loads(path.read_bytes())
        if saved["smoke"]:
            raise HarnessError(f"{path} is from a smoke test, whose figures mean nothing")
        results = {key: Result(**members) for key, members in saved["results"].items()}
        for result in results.values():
            result.runs = [{name: float(n) for name, n in run.items()} for run in result.runs]
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise HarnessError(f"{path} is not from perf/compare --json: {error!r}") from None
    return results
