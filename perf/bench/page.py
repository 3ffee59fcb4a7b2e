"""The parts of docs/performance.md and of the README that are made from results."""

import re
from collections.abc import Iterator, Mapping, Sequence

from bench import capacity, transport_rows
from bench.peers import APACHE
from bench.results import is_rate
from bench.row import Row
from bench.rows import OWN, ROW, ROWS, TABLES
from bench.table import (
    Results,
    all_conditions,
    all_remarks,
    format_figure,
    judge,
    limit_shares,
    markdown,
    plain_share,
    remarks,
    render_table,
)
from bench.transports import TITLES
from harness import HarnessError

_FURTHEST = 5
_HEADLINES = {
    "send-1k": "Pipelined sends of 1 KiB",
    "replicated": "The same on three replicas, against a master and a slave",
    "backlog": "Reading a backlog of 1 KiB messages",
    "p99": "p99 at 20,000 sends/s",
    "memory": "Memory once started",
}


def _names(names: Sequence[str]) -> str:
    return ", ".join(f"`{name}`" for name in names) or "none"


def _peer_wins(row: Row, results: Results) -> bool:
    ratio = judge(row, results).ratio
    if ratio is None or row.theirs is None or row in OWN.rows:
        return False
    return ratio < 1 if is_rate(row.metric) else ratio > 1


def _shortfalls(results: Results, transports: Results) -> Iterator[str]:
    verdicts = {row.name: judge(row, results).verdict for row in ROWS}
    for each in transport_rows.ROWS:
        verdicts[f"perf/transports {each.name}"] = transport_rows.verdict_of(each, transports)

    def having(verdict: str) -> list[str]:
        return [name for name, each in verdicts.items() if each == verdict]

    yield f"- **Targets missed:** {_names(having('missed'))}."
    wins = [row.name for row in ROWS if _peer_wins(row, results)]
    yield f"- **The peer wins:** {_names(wins)}."
    for row in ROWS:
        shares = limit_shares(row, results)
        if row.limits and shares and (judge(row, results).ratio or 0) < 2:
            yield (
                f"- In `{row.name}`, which is under twice its peer, Ramjet runs at {shares[0]:.0%} "
                f"of `{row.limits[0]}` and the peer at {shares[1]:.0%} of `{row.limits[1]}`."
            )
    own = sorted((share, row.name) for row in ROWS if (share := plain_share(row, results)))
    furthest = [name for _, name in own[:_FURTHEST]]
    yield f"- **Furthest from Ramjet's own plain case,** worst first: {_names(furthest)}."
    if failed := having("failed"):
        yield f"- **Failed:** {_names(failed)}."
    if absent := [row.name for row in ROWS if any(t.key not in results for t in row.trials)]:
        yield f"- **Not measured:** {_names(absent)}."


def parts(results: Results, transports: Results) -> dict[str, list[str]]:
    """The lines that go between each pair of markers."""
    notes = all_remarks(ROWS, results)
    notes += [note for key, result in transports.items() for note in remarks(key, result)]
    return {
        "machine": [f"- {conditions}." for conditions in all_conditions(results)],
        "shortfalls": list(_shortfalls(results, transports)),
        **{table.name: render_table(table, results) for table in TABLES},
        "transports": transport_rows.render_tables(transport_rows.ROWS, TITLES, transports)[:-1],
        "capacity": capacity.render(results),
        "notes": [f"- {note}" for note in notes],
    }


def readme_parts(results: Results) -> dict[str, list[str]]:
    cells = [["Work", "Ramjet", f"Apache {APACHE.title}"]]
    for name, title in _HEADLINES.items():
        line, metric = judge(ROW[name], results), ROW[name].metric
        cells.append([title, format_figure(metric, line.ramjet), format_figure(metric, line.rival)])
    return {"headlines": markdown(cells, right=(1, 2))}


def splice(text: str, made: Mapping[str, Sequence[str]]) -> str:
    """Replaces what stands between `<!-- NAME -->` and `<!-- /NAME -->`."""
    for name, lines in made.items():
        found = re.search(rf"<!-- {name} -->\n(.*?)<!-- /{name} -->", text, re.DOTALL)
        if found is None:
            raise HarnessError(f"the page has no markers <!-- {name} --> and <!-- /{name} -->")
        body = "".join(f"{line}\n" for line in ("", *lines, ""))
        text = text[: found.start(1)] + body + text[found.end(1) :]
    return text
