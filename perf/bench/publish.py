"""Measures every row of perf/compare and of perf/transports, and rewrites the tables of
docs/performance.md, the chart and the README's figures. It takes about 45 minutes, on an idle
machine."""

import argparse
import subprocess
from collections.abc import Sequence
from pathlib import Path

from bench import chart, compare, page
from bench.peers import PEERS
from bench.results import Result, read_results, save_results
from bench.rig import CHECKOUT, FULL, add_rig_options, open_rig, say
from bench.rows import ROWS
from bench.table import judge
from harness import HarnessError

TRANSPORTS = "transports"
SAVED = CHECKOUT / "perf" / "published"
_PAGE = CHECKOUT / "docs" / "performance.md"
_README = CHECKOUT / "README.md"
_CHART = CHECKOUT / "docs" / "performance.svg"
_EPILOG = f"""Every result is saved in perf/published as it comes. A whole run empties that first.
  perf/publish --missing                   goes on after a break, and repeats what failed
  perf/publish --peer ramjet shapes sql    measures our side of a table and of a row again
  perf/publish {TRANSPORTS}                  runs perf/transports alone
  perf/publish --write-only                measures nothing
`perf/compare --help` lists the rows. The exit status is 1 if one of them has failed."""


def _parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="perf/publish",
        description=__doc__,
        epilog=_EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("rows", nargs="*", metavar="ROW", help="or a table; default: all")
    parser.add_argument("--peer", action="append", choices=PEERS, help="default: all")
    parser.add_argument("--missing", action="store_true", help="only what has no good result")
    parser.add_argument("--write-only", action="store_true", help="use the saved results")
    add_rig_options(parser)
    options = parser.parse_intermixed_args(arguments)
    compare.check_rows(parser, options.rows, [*compare.NAMES, TRANSPORTS])
    return options


def _saved(path: Path) -> dict[str, Result]:
    return read_results(path) if path.exists() else {}


def _compare(options: argparse.Namespace, path: Path) -> None:
    known = {trial.key for row in ROWS for trial in row.trials}
    results = {key: result for key, result in _saved(path).items() if key in known}
    good = {key for key, result in results.items() if not result.failure}
    stages = compare.plan(
        compare.choose_rows(options.rows),
        compare.choose_peers(options.peer),
        leave_out=good if options.missing else (),
    )

    def keep(key: str, result: Result) -> None:
        results[key] = result
        save_results(path, results, smoke=False)

    if stages:
        with open_rig(options, FULL) as rig:
            compare.measure(rig, stages, keep)


def _transports(options: argparse.Namespace, path: Path) -> None:
    """In a process of its own, since it leaves the host's network."""
    chosen = TRANSPORTS in options.rows or not (options.rows or options.peer)
    if not chosen or (options.missing and path.exists()):
        return
    command = [str(CHECKOUT / "perf" / TRANSPORTS), f"--json={path}", f"--dir={options.dir}"]
    command += [f"--set={key}={value}" for key, value in options.set]
    for name, cpu in (("broker", options.broker_cpu), ("load", options.load_cpu)):
        command += [] if cpu is None else [f"--{name}-cpu={cpu}"]
    subprocess.run(command, stdout=subprocess.DEVNULL, check=False)


def _publish(options: argparse.Namespace) -> bool:
    compared, transports = SAVED / "compare.json", SAVED / "transports.json"
    SAVED.mkdir(exist_ok=True)
    if not (options.rows or options.peer or options.missing or options.write_only):
        compared.unlink(missing_ok=True)
        transports.unlink(missing_ok=True)
    try:
        if not options.write_only:
            _compare(options, compared)
            _transports(options, transports)
    finally:
        results = _saved(compared)
        parts = page.parts(results, _saved(transports))
        for path, made in ((_PAGE, parts), (_README, page.readme_parts(results))):
            path.write_text(page.splice(path.read_text(encoding="utf-8"), made), encoding="utf-8")
        _CHART.write_text(chart.draw(results), encoding="utf-8")
    print("\n".join(parts["shortfalls"]))
    say(f"Wrote {', '.join(str(path.relative_to(CHECKOUT)) for path in (_PAGE, _CHART, _README))}.")
    return all(judge(row, results).verdict != "failed" for row in ROWS)


def main(arguments: Sequence[str] | None = None) -> int:
    try:
        return 0 if _publish(_parse(arguments)) else 1
    except (HarnessError, OSError) as error:
        say(f"perf/publish: {error}")
        return 1
