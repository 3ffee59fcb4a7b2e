"""Runs Ramjet, Apache RocketMQ, Apache Kafka and RabbitMQ in turn, each confined to the same CPU
with the load on another, and prints their figures and ratios as Markdown. All rows take about 21
minutes."""

import argparse
import json
import time
from collections.abc import Collection, Iterable, Sequence
from dataclasses import asdict
from pathlib import Path

from bench.footprint import Footprint
from bench.peers import PEERS, RABBITMQ, RAMJET, Setup, Stage, open_stage
from bench.results import Result, read_results
from bench.rig import FULL, SMOKE, Rig, add_rig_options, open_rig, say
from bench.rows import ROWS, Row, Trial
from bench.table import format_figure, judge, render
from harness import HarnessError

_EPILOG = """rows:
{rows}

The exit status is 1 if a target is missed or a row fails. To tune Ramjet, measure Apache once:
  perf/compare --peer apache --json apache.json
  perf/compare --peer ramjet --reuse apache.json send-1k p99"""


def plan(rows: Iterable[Row], peers: Collection[str]) -> dict[Setup, list[Trial]]:
    """The trials that the rows need, each once, by the start of a broker that they share."""
    trials = dict.fromkeys(trial for row in rows for trial in row.trials)
    stages: dict[Setup, list[Trial]] = {}
    for peer in peers:
        for trial in sorted(trials, key=lambda trial: not isinstance(trial.work, Footprint)):
            if trial.setup.peer.name == peer:
                stages.setdefault(trial.setup, []).append(trial)
    return stages


def _run_trial(stage: Stage, trial: Trial, result: Result) -> None:
    started = time.monotonic()
    try:
        trial.work.measure(stage, result)
    except (HarnessError, OSError) as error:
        result.failure = str(error)
    metrics = dict.fromkeys(row.metric for row in ROWS if trial in row.trials)
    figures = ", ".join(format_figure(metric, result.median(metric)) for metric in metrics)
    say(f"{trial.key}: {result.failure or figures} ({time.monotonic() - started:.0f} s)")


def _measure(rig: Rig, setup: Setup, trials: Sequence[Trial]) -> dict[str, Result]:
    """A broker that breaks down fails its own trials, and leaves the others standing."""
    conditions = rig.describe()
    if setup.peer is RAMJET:
        conditions += "".join(f"; {key} = {value}" for key, value in rig.ramjet_settings.items())
    results = {trial.key: Result(conditions=conditions) for trial in trials}
    try:
        with open_stage(rig, setup) as stage:
            for trial in trials:
                _run_trial(stage, trial, results[trial.key])
    except (HarnessError, OSError) as error:
        say(f"{setup.peer.name}/{setup.name}: {error}")
        for result in results.values():
            result.failure = result.failure or str(error)
    return results


def add_common_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("rows", nargs="*", metavar="ROW", help="default: all")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also save every run here")
    parser.add_argument("--smoke", action="store_true", help="only check that it all works")
    add_rig_options(parser)


def check_common_options(
    parser: argparse.ArgumentParser, options: argparse.Namespace, rows: Sequence[str]
) -> None:
    if unknown := set(options.rows) - set(rows):
        parser.error(f"no row {min(unknown)!r}; there are {', '.join(rows)}")
    if options.json and (options.json.is_dir() or not options.json.parent.is_dir()):
        parser.error(f"--json: cannot write a file at {options.json}")


def _parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="perf/compare",
        description=__doc__,
        epilog=_EPILOG.format(rows="\n".join(f"  {row.name:15}{row.title}" for row in ROWS)),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument(
        "--peer", action="append", choices=PEERS, help="default: all, but with --smoke not rabbitmq"
    )
    parser.add_argument(
        "--reuse",
        type=Path,
        action="append",
        default=[],
        metavar="FILE",
        help="take what is not measured now from an earlier --json; repeatable",
    )
    add_common_options(parser)
    options = parser.parse_intermixed_args(arguments)
    check_common_options(parser, options, [row.name for row in ROWS])
    return options


def _compare(options: argparse.Namespace) -> bool:
    rows = [row for row in ROWS if row.name in options.rows or not options.rows]
    results = {key: each for path in options.reuse for key, each in read_results(path).items()}
    usual = [name for name in PEERS if not (options.smoke and name == RABBITMQ.name)]
    with open_rig(options, SMOKE if options.smoke else FULL) as rig:
        for setup, trials in plan(rows, dict.fromkeys(options.peer or usual)).items():
            results |= _measure(rig, setup, trials)

    print(render(rows, results, smoke=options.smoke))
    lines = [judge(row, results, smoke=options.smoke) for row in rows]
    if options.json:
        saved = {
            "smoke": options.smoke,
            "rows": [asdict(line) for line in lines],
            "results": {key: asdict(result) for key, result in results.items()},
        }
        options.json.write_text(json.dumps(saved, indent=1) + "\n")
    return all(line.verdict in ("met", "") for line in lines)


def main(arguments: Sequence[str] | None = None) -> int:
    try:
        return 0 if _compare(_parse(arguments)) else 1
    except (HarnessError, OSError) as error:
        say(f"perf/compare: {error}")
        return 1
