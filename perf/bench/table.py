"""Judges each row against its target, and prints the comparison."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction

from bench.peers import APACHE, RAMJET
from bench.results import Result
from bench.rows import Row


@dataclass(frozen=True)
class Line:
    row: str
    title: str
    metric: str
    ramjet: float | None
    apache: float | None
    ratio: float | None
    target: float | None
    verdict: str
    """`met`, `missed` or `failed`; empty when there is no target or only one side."""


def meets(metric: str, ratio: float, target: float) -> bool:
    return ratio >= target if metric == "rate" else ratio <= target


def judge(row: Row, results: Mapping[str, Result], *, smoke: bool = False) -> Line:
    """A row fails if a side broke down or has no figure, or if Ramjet got any request wrong."""
    sides = [results.get(trial.key) for trial in row.trials]
    ramjet, apache = (side.median(row.metric) if side else None for side in sides)
    ratio = ramjet / apache if ramjet is not None and apache else None
    target = None if row.target is None else float(row.target)
    verdict = ""
    broken = any(side and (side.failure or side.median(row.metric) is None) for side in sides)
    no_rate = row.metric == "rate" and 0 in (ramjet, apache)
    if broken or no_rate or (sides[0] and sides[0].errors):
        verdict = "failed"
    elif ramjet is not None and row.limit is not None and not smoke:
        verdict = "met" if ramjet < row.limit else "missed"
    elif ratio is not None and target is not None and not smoke:
        verdict = "met" if meets(row.metric, ratio, target) else "missed"
    return Line(row.name, row.title, row.metric, ramjet, apache, ratio, target, verdict)


def _digits(value: float) -> str:
    """Three significant digits, with no exponent."""
    decimals = 2 - math.floor(math.log10(value)) if value > 0 else 0
    return f"{round(value, decimals):,.{max(decimals, 0)}f}"


_UNITS = {
    "rate": (1, "/s"),
    "us": (1, " µs"),
    "seconds": (1, " s"),
    "bytes": (1e6, " MB"),
    "kilobytes": (1, " KB"),
    "percent": (1, "%"),
}


def format_figure(metric: str, value: float | None) -> str:
    """The metric's name ends in its unit."""
    if value is None:
        return ""
    size, unit = _UNITS[metric.rpartition("_")[2]]
    if unit == " µs" and value >= 1000:
        size, unit = 1000, " ms"
    return _digits(value / size) + unit


def format_ratio(ratio: float | None) -> str:
    return "" if ratio is None else _digits(ratio)


def format_target(metric: str, target: Fraction | float | None) -> str:
    bound = "≥" if metric == "rate" else "≤"
    return "" if target is None else f"{bound} {float(target):g}"


def markdown(cells: Sequence[Sequence[str]], right: Iterable[int]) -> list[str]:
    widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
    aligns = [">" if index in right else "<" for index in range(len(widths))]
    columns = list(zip(aligns, widths, strict=True))
    rule = ["-" * (width - 1) + (":" if align == ">" else "-") for align, width in columns]
    return [
        "| "
        + " | ".join(f"{cell:{a}{w}}" for cell, (a, w) in zip(line, columns, strict=True))
        + " |"
        for line in (cells[0], rule, *cells[1:])
    ]


def _cells(row: Row, line: Line, results: Mapping[str, Result]) -> list[str]:
    figures = []
    for trial, value in zip(row.trials, (line.ramjet, line.apache), strict=True):
        result = results.get(trial.key, Result())
        best = f" ({result.shape})" if result.sweep and line.metric == "rate" else ""
        figures.append(format_figure(line.metric, value) + best)
    target = format_target(line.metric, line.target)
    if row.limit is not None:
        target = f"< {format_figure(line.metric, row.limit)}"
    return [line.title, *figures, format_ratio(line.ratio), target, line.verdict]


def remarks(key: str, result: Result) -> list[str]:
    notes = [f"{key} {note}." for note in result.notes]
    if result.errors:
        codes = "".join(f", {count:,} with code {code}" for code, count in result.refusals.items())
        notes.append(f"{key} had {result.errors:,} errors{codes}, which count in no figure.")
    if result.failure:
        notes.append(f"{key} failed: {result.failure.splitlines()[0]}")
    return notes


def render(rows: Sequence[Row], results: Mapping[str, Result], *, smoke: bool = False) -> str:
    """Markdown that also reads well as plain text, with a table for each rival."""
    tables = []
    # A row that compares clients has Ramjet's broker on both sides.
    rivals = [APACHE if row.apache.peer is RAMJET else row.apache.peer for row in rows]
    for rival in dict.fromkeys(rivals):
        heading = ["Work", RAMJET.title, rival.title, "Ratio", "Target", "Result"]
        own = [row for row, each in zip(rows, rivals, strict=True) if each is rival]
        body = [_cells(row, judge(row, results, smoke=smoke), results) for row in own]
        tables += [*markdown([heading, *body], right=range(1, 5)), ""]
    notes = ["This was a smoke test: the figures mean nothing."] if smoke else []
    notes.append("Figures are medians. In brackets: the best connections × window of a sweep.")
    for trial in dict.fromkeys(trial for row in rows for trial in row.trials):
        if result := results.get(trial.key):
            notes.append(f"{trial.setup.peer.title}: {result.conditions}.")
    for key in dict.fromkeys(trial.key for row in rows for trial in row.trials):
        notes += remarks(key, results.get(key, Result()))
    return "\n".join([*tables, *(f"- {note}" for note in dict.fromkeys(notes))])
