"""Runs Ramjet, Apache RocketMQ, Apache Kafka, RabbitMQ and NATS in turn, each confined to the same
CPU with the load on another, and prints their figures and ratios as Markdown."""

import argparse
import time
from collections.abc import Callable, Collection, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from pathlib import Path

from bench.footprint import Footprint
from bench.peers import PEERS, Setup, Stage, open_stage
from bench.results import Result, read_results, save_results
from bench.rig import FULL, SMOKE, Rig, add_rig_options, open_rig, say
from bench.row import Row, Trial
from bench.rows import ROWS, TABLES
from bench.table import format_figure, judge, render
from harness import HarnessError

_EPILOG = """tables and their rows:
{rows}

The exit status is 1 if a target is missed or a row fails. To tune Ramjet, measure Apache once:
  perf/compare --peer apache --json apache.json
  perf/compare --peer ramjet --reuse apache.json send-1k p99"""


def plan(
    rows: Iterable[Row], peers: Collection[str], leave_out: Collection[str] = ()
) -> dict[Setup, list[Trial]]:
    """The trials that the rows need, each once, by the start of a broker that they share. The two
    sides of a row mostly follow each other, since a machine's speed may drift."""
    stages: dict[Setup, list[Trial]] = {}
    for trial in dict.fromkeys(trial for row in rows for trial in row.trials):
        if trial.setup.peer.name in peers and trial.key not in leave_out:
            stages.setdefault(trial.setup, []).append(trial)
    for trials in stages.values():
        trials.sort(key=lambda trial: not isinstance(trial.work, Footprint))
    return stages


def _run_trial(stage: Stage, trial: Trial, result: Result) -> None:
    started = time.monotonic()
    try:
        trial.work.measure(stage, result)
    except (HarnessError, OSError) as error:
        result.failure = str(error)
    result.seconds = time.monotonic() - started
    metrics = dict.fromkeys(row.metric for row in ROWS if trial in row.trials)
    figures = ", ".join(format_figure(metric, result.median(metric)) for metric in metrics)
    say(f"{trial.key}: {result.failure or figures} ({result.seconds:.0f} s)")


def _run_stage(
    rig: Rig, setup: Setup, trials: Sequence[Trial]
) -> Generator[tuple[str, Result], None, None]:
    """A broker that breaks down fails the trials that it has left, or else its last one."""
    conditions = rig.describe()
    conditions += "".join(f"; {key} = {value}" for key, value in rig.ramjet_settings.items())
    results = [Result(conditions=conditions) for _ in trials]
    done = 0
    try:
        with open_stage(rig, setup) as stage:
            for trial, result in zip(trials, results, strict=True):
                _run_trial(stage, trial, result)
                done += 1
                yield trial.key, result
    except (HarnessError, OSError) as error:
        say(f"{setup.peer.name}/{setup.name}: {error}")
        for index in range(min(done, len(trials) - 1), len(trials)):
            results[index].failure = results[index].failure or str(error)
            yield trials[index].key, results[index]


def measure(
    rig: Rig, stages: dict[Setup, list[Trial]], keep: Callable[[str, Result], None]
) -> None:
    """Hands over each result as soon as it has it."""
    started = time.monotonic()
    for setup, trials in stages.items():
        with closing(_run_stage(rig, setup, trials)) as results:
            for key, result in results:
                keep(key, result)
        minutes = (time.monotonic() - started) / 60
        say(f"{setup.peer.name}/{setup.name} is done, {minutes:.1f} minutes into the run")


def choose_rows(names: Collection[str]) -> list[Row]:
    """By their own names or their tables'. With none, all."""
    return [
        row
        for table in TABLES
        for row in table.rows
        if not names or row.name in names or table.name in names
    ]


def choose_peers(names: Sequence[str] | None, *, smoke: bool = False) -> list[str]:
    if names:
        return list(dict.fromkeys(names))
    usual = {name: peer.lack() for name, peer in PEERS.items() if peer.in_smoke_test or not smoke}
    for name, lack in usual.items():
        if lack:
            say(f"{name} is left out, since it needs {lack}")
    return [name for name, lack in usual.items() if not lack]


NAMES = [name for table in TABLES for name in (table.name, *(row.name for row in table.rows))]


def _listing() -> Iterator[str]:
    for table in TABLES:
        yield f"  {table.name}"
        yield from (f"    {row.name:19}{row.title}" for row in table.rows)


def add_common_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("rows", nargs="*", metavar="ROW", help="default: all")
    parser.add_argument("--json", type=Path, metavar="FILE", help="save every run here, as it ends")
    parser.add_argument("--smoke", action="store_true", help="only check that it all works")
    add_rig_options(parser)


def check_rows(parser: argparse.ArgumentParser, given: Sequence[str], rows: Sequence[str]) -> None:
    if unknown := set(given) - set(rows):
        parser.error(f"no row {min(unknown)!r}; there are {', '.join(rows)}")


def check_common_options(
    parser: argparse.ArgumentParser, options: argparse.Namespace, rows: Sequence[str]
) -> None:
    check_rows(parser, options.rows, rows)
    if options.json and (options.json.is_dir() or not options.json.parent.is_dir()):
        parser.error(f"--json: cannot write a file at {options.json}")


def _parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="perf/compare",
        description=__doc__,
        epilog=_EPILOG.format(rows="\n".join(_listing())),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument(
        "--peer",
        action="append",
        choices=PEERS,
        help="default: all, or with --smoke those that start quickly",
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
    check_common_options(parser, options, NAMES)
    return options


def _compare(options: argparse.Namespace) -> bool:
    rows = choose_rows(options.rows)
    results = {key: each for path in options.reuse for key, each in read_results(path).items()}
    peers = choose_peers(options.peer, smoke=options.smoke)

    def keep(key: str, result: Result) -> None:
        results[key] = result
        if options.json:
            save_results(options.json, results, smoke=options.smoke)

    with open_rig(options, SMOKE if options.smoke else FULL) as rig:
        measure(rig, plan(rows, peers), keep)
    print(render(rows, results, smoke=options.smoke))
    verdicts = {judge(row, results, smoke=options.smoke).verdict for row in rows}
    return not verdicts & {"missed", "failed"}


def main(arguments: Sequence[str] | None = None) -> int:
    try:
        return 0 if _compare(_parse(arguments)) else 1
    except (HarnessError, OSError) as error:
        say(f"perf/compare: {error}")
        return 1
