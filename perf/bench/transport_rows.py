"""The rows of perf/transports, and how they are judged and printed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction

from bench.load import Shape
from bench.results import Result
from bench.table import format_figure, format_ratio, format_target, markdown, meets, remarks


@dataclass(frozen=True)
class Sends:
    name: str
    body_bytes: int
    shapes: tuple[Shape, ...]
    """Each path gets the best of these."""
    seconds: float
    """Of one run."""
    load_polls: bool = False
    """The load's naps would count as latency. So it changes CPUs with the broker on every path,
    away from the disk's interrupts, and on DPDK it never naps."""


CONNECTIONS = Sends("connections", 1024, (Shape(256, 1),), 1)
PIPELINED = Sends("pipelined", 1024, (Shape(4, 2048), Shape(1, 4096), Shape(8, 1024)), 1)
LONE = {
    size: Sends(f"lone-{size}", size, (Shape(1, 1),), 0.3, load_polls=True)
    for size in (100, 1500, 64000)
}
LOSSY = Sends("lossy", 1024, (Shape(8, 256),), 2)


@dataclass(frozen=True)
class Row:
    name: str
    title: str
    metric: str
    sends: Sends
    target: Fraction | int | None = None
    """For the figure of the first DPDK path over io_uring's. The others stand beside it."""
    paths: tuple[str, ...] = ("uring", "memif", "af_xdp")


# fmt: off
ROWS = (
    Row("connections", "256 connections, one send of 1 KiB in flight on each", "rate",
        CONNECTIONS, 3),
    Row("cpu-connections", "Broker's busy time per send there", "busy_us", CONNECTIONS,
        Fraction(1, 4)),
    Row("pipelined", "Pipelined sends of 1 KiB", "rate", PIPELINED, 1),
    Row("cpu-pipelined", "Broker's busy time per send there", "busy_us", PIPELINED),
    Row("lone-100", "Median of a lone send of 100 B", "p50_us", LONE[100], 1),
    Row("lone-1500", "Median of a lone send of 1,500 B", "p50_us", LONE[1500], 1),
    Row("lone-64k", "Median of a lone send of 64 KB", "p50_us", LONE[64000], 1),
    Row("loss", "Sends of 1 KiB with 2% loss each way", "rate", LOSSY, Fraction(1, 2),
        ("uring-lossy", "af_xdp-lossy")),
)
# fmt: on

Results = Mapping[str, Result]


def key_of(path: str, sends: Sends) -> str:
    return f"{path}/{sends.name}"


def _figure(row: Row, path: str, results: Results) -> float | None:
    return results.get(key_of(path, row.sends), Result()).median(row.metric)


def ratio_of(row: Row, path: str, results: Results) -> float | None:
    figure, base = _figure(row, path, results), _figure(row, row.paths[0], results)
    return figure / base if figure is not None and base else None


def verdict_of(row: Row, results: Results, *, smoke: bool = False) -> str:
    """`met`, `missed` or `failed`; empty without a target, or when a side was left out."""
    for path in row.paths:
        result = results.get(key_of(path, row.sends))
        if result and (result.errors or not result.median(row.metric)):
            return "failed"
    ratio = ratio_of(row, row.paths[1], results)
    if smoke or ratio is None or row.target is None:
        return ""
    return "met" if meets(row.metric, ratio, float(row.target)) else "missed"


def _table(
    rows: Sequence[Row], titles: Mapping[str, str], results: Results, smoke: bool
) -> list[str]:
    base, judged, *beside = rows[0].paths
    lines = [["Work", titles[base], titles[judged], "Ratio", "Target", "Result"]]
    lines[0] += [cell for path in beside for cell in (titles[path], "Ratio")]

    def cells(row: Row, path: str) -> list[str]:
        result = results.get(key_of(path, row.sends), Result())
        best = f" ({result.shape})" if result.sweep and row.metric == "rate" else ""
        figure = format_figure(row.metric, result.median(row.metric))
        return [figure + best, format_ratio(ratio_of(row, path, results))]

    for row in rows:
        target = format_target(row.metric, row.target)
        line = [row.title, cells(row, base)[0], *cells(row, judged), target]
        line.append(verdict_of(row, results, smoke=smoke))
        lines.append(line + [cell for path in beside for cell in cells(row, path)])
    return [*markdown(lines, right=set(range(1, len(lines[0]))) - {5}), ""]


def render_tables(
    rows: Sequence[Row], titles: Mapping[str, str], results: Results, *, smoke: bool = False
) -> list[str]:
    """One for each set of paths."""
    return [
        line
        for paths in dict.fromkeys(row.paths for row in rows)
        for line in _table([row for row in rows if row.paths == paths], titles, results, smoke)
    ]


def render(
    rows: Sequence[Row], titles: Mapping[str, str], results: Results, *, smoke: bool = False
) -> str:
    """The tables in Markdown, and a list of what went wrong."""
    lines = render_tables(rows, titles, results, smoke=smoke)
    if smoke:
        lines.append("- This was a smoke test: the figures mean nothing.")
    lines.append("- Figures are medians. In brackets: the best connections × window of a sweep.")
    for key, result in results.items():
        lines += [f"- {note}" for note in remarks(key, result)]
    return "\n".join(lines)
