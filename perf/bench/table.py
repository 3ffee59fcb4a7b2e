"""Judges each row against its target, and prints the comparison."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction

from bench.results import Result, is_rate
from bench.row import Row, Table, Trial
from bench.rows import ROW, TABLES

Results = Mapping[str, Result]
NEAR_LIMIT = 0.8
"""The share of a limit of the machine from which a broker stands at it."""


@dataclass(frozen=True)
class Line:
    ramjet: float | None
    rival: float | None
    ratio: float | None
    verdict: str
    """`met`, `missed`, `at a limit` or `failed`; empty with no target or only one side."""


def meets(metric: str, ratio: float, target: float) -> bool:
    return ratio >= target if is_rate(metric) else ratio <= target


def _median(trial: Trial | None, metric: str, results: Results) -> float | None:
    result = results.get(trial.key) if trial else None
    return result.median(metric) if result else None


def _ratio(above: float | None, below: float | None) -> float | None:
    return above / below if above is not None and below else None


def limit_shares(row: Row, results: Results) -> list[float]:
    """How near each side is to the limit that bears on it. Empty unless both are known."""
    shares = [
        _ratio(_median(trial, "byte_rate", results), judge(ROW[limit], results).ramjet)
        for trial, limit in zip(row.trials, row.limits or (), strict=False)
    ]
    return [] if None in shares else [share or 0 for share in shares]


def plain_share(row: Row, results: Results) -> float | None:
    """Of Ramjet's plain case: in messages or in bytes, whichever is more."""
    pairs = ((row.metric, "rate"), ("byte_rate", "byte_rate"))
    shares = [
        _ratio(_median(row.ours, own, results), _median(row.plain, plain, results))
        for own, plain in pairs
    ]
    return max((share for share in shares if share is not None), default=None)


def judge(row: Row, results: Results, *, smoke: bool = False) -> Line:
    """A row fails if a side broke down or has no figure, or if Ramjet got any request wrong."""
    ramjet = _median(row.ours, row.metric, results)
    rival = _median(row.theirs, row.rival_metric or row.metric, results)
    ratio = _ratio(ramjet, rival)
    sides = zip((results.get(trial.key) for trial in row.trials), (ramjet, rival), strict=False)
    broken = any(side and (side.failure or figure is None) for side, figure in sides)
    no_rate = is_rate(row.metric) and 0 in (ramjet, rival)
    verdict = ""
    if broken or no_rate or results.get(row.ours.key, Result()).errors:
        verdict = "failed"
    elif ramjet is not None and row.bound is not None and not smoke:
        verdict = "met" if ramjet < row.bound else "missed"
    elif ratio is not None and row.target is not None and not smoke:
        at_limit = min(limit_shares(row, results), default=0) >= NEAR_LIMIT
        short = "at a limit" if at_limit else "missed"
        verdict = "met" if meets(row.metric, ratio, float(row.target)) else short
    return Line(ramjet, rival, ratio, verdict)


def _digits(value: float) -> str:
    """Three significant digits, with no exponent."""
    decimals = 2 - math.floor(math.log10(value)) if value > 0 else 0
    return f"{round(value, decimals):,.{max(decimals, 0)}f}"


_UNITS: dict[str, tuple[float, str]] = {
    "rate": (1, "/s"),
    "ns": (1, " ns"),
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
    if metric.endswith("byte_rate"):
        size, unit = 10**9, " GB/s"
    elif unit == " s" and value < 1:
        size, unit = 0.001, " ms"
    elif unit == " µs" and value >= 1000:
        size, unit = 1000, " ms"
    return _digits(value / size) + unit


def format_ratio(ratio: float | None) -> str:
    return "" if ratio is None else _digits(ratio)


def format_target(metric: str, target: Fraction | float | None) -> str:
    bound = "≥" if is_rate(metric) else "≤"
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


def _side(trial: Trial, metric: str, value: float | None, results: Results) -> str:
    result = results.get(trial.key, Result())
    best = f" ({result.shape})" if result.sweep and is_rate(metric) else ""
    return format_figure(metric, value) + best


def _cells(table: Table, row: Row, results: Results, smoke: bool) -> list[str]:
    line = judge(row, results, smoke=smoke)
    cells = [f"`{row.name}`", row.title, _side(row.ours, row.metric, line.ramjet, results)]
    if not row.theirs:
        return cells
    cells += [_side(row.theirs, row.metric, line.rival, results), format_ratio(line.ratio)]
    if table.ranked:
        share = plain_share(row, results)
        return [*cells, "" if share is None else f"{share:,.0%}", line.verdict]
    if row.bound is not None:
        return [*cells, f"< {format_figure(row.metric, row.bound)}", line.verdict]
    return [*cells, format_target(row.metric, row.target), line.verdict]


def render_table(table: Table, results: Results, *, smoke: bool = False) -> list[str]:
    heading, rows = ["Row", "Work", "Figure"], list(table.rows)
    if table.rival:
        extra = "Of the plain case" if table.ranked else "Target"
        heading = ["Row", "Work", "Ramjet", table.rival, "Ratio", extra, "Result"]
    if table.ranked:
        rows.sort(key=lambda row: judge(row, results).ratio or 0)
    body = [_cells(table, row, results, smoke) for row in rows]
    return markdown([heading, *body], right=range(2, 6))


def remarks(key: str, result: Result) -> list[str]:
    notes = [f"`{key}` {note}." for note in result.notes]
    if result.errors:
        codes = "".join(f", {count:,} with code {code}" for code, count in result.refusals.items())
        notes.append(f"`{key}` had {result.errors:,} errors{codes}, which count in no figure.")
    if result.failure:
        notes.append(f"`{key}` failed: {result.failure.splitlines()[0]}")
    return notes


def all_remarks(rows: Iterable[Row], results: Results) -> list[str]:
    keys = dict.fromkeys(trial.key for row in rows for trial in row.trials)
    return [note for key in keys for note in remarks(key, results.get(key, Result()))]


def all_conditions(results: Results) -> list[str]:
    return list(dict.fromkeys(each.conditions for each in results.values() if each.conditions))


def render(rows: Sequence[Row], results: Results, *, smoke: bool = False) -> str:
    """Markdown that also reads well as plain text."""
    lines = []
    for table in TABLES:
        if chosen := tuple(row for row in table.rows if row in rows):
            lines += [*render_table(table._replace(rows=chosen), results, smoke=smoke), ""]
    notes = ["This was a smoke test: the figures mean nothing."] if smoke else []
    notes.append("Figures are medians. In brackets: the best connections × window of a sweep.")
    notes += [f"{conditions}." for conditions in all_conditions(results)]
    return "\n".join([*lines, *(f"- {note}" for note in notes + all_remarks(rows, results))])
