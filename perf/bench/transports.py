"""Runs one core of Ramjet on io_uring and on DPDK in turn, with the load on another CPU, and prints
their figures and ratios as Markdown. All rows take about two minutes."""

import argparse
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import groupby

from bench.compare import add_common_options, check_common_options
from bench.load import Shape
from bench.paths import PATHS, Route, leave_host_network, open_route
from bench.results import Figures, Result, save_results
from bench.rig import FULL, SMOKE, Rig, open_rig, say
from bench.transport_rows import ROWS, Row, Sends, key_of, render, verdict_of
from harness import HarnessError

_EPILOG = """rows:
{rows}

The exit status is 1 if a target is missed or a row fails. Without root, the paths over a veth pair
are left out."""
TITLES = {name: path.title for name, path in PATHS.items()}
_SWEEP_SHARE = 0.4
_FULL = replace(FULL, disk_bytes=8 * 10**9)


def _run(route: Route, sends: Sends, shape: Shape, seconds: float) -> Figures:
    arguments = ["send", f"--topic={sends.name}", f"--size={sends.body_bytes}", *shape.arguments()]
    if sends.load_polls:
        arguments.append("--dpdk-spin=1s")
    return route.run([*arguments, f"--duration={route.rig.seconds(seconds):.3f}"])


def _tune(route: Route, sends: Sends, result: Result) -> Shape:
    if route.rig.effort.warms and len(sends.shapes) > 1:
        for shape in sends.shapes:
            figures = _run(route, sends, shape, _SWEEP_SHARE * sends.seconds)
            result.sweep[str(shape)] = figures["rate"]
    best = max(sends.shapes, key=lambda shape: result.sweep.get(str(shape), 0))
    result.shape = str(best)
    return best


def _measure(rig: Rig, rows: Sequence[Row], paths: Sequence[str]) -> dict[str, Result]:
    """The paths take turns, run by run, so that a drift of the machine falls on all alike."""
    loads = dict.fromkeys(row.sends for row in rows)
    results = {key_of(path, sends): Result() for sends in loads for path in paths}
    with ExitStack() as stack:
        routes = {path: stack.enter_context(open_route(rig, path)) for path in paths}
        for route in routes.values():
            if rig.effort.warms and not route.path.lossy:  # Loss leaves the disk idle.
                route.fill_store()
        for sends in loads:
            trials = [(routes[path], results[key_of(path, sends)]) for path in paths]
            shapes = [_tune(route, sends, result) for route, result in trials]
            for _ in range(rig.effort.runs):
                for (route, result), shape in zip(trials, shapes, strict=True):
                    result.runs.append(_run(route, sends, shape, sends.seconds))
            say(f"measured {sends.name}")
    return results


def _parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="perf/transports",
        description=__doc__,
        epilog=_EPILOG.format(rows="\n".join(f"  {row.name:17}{row.title}" for row in ROWS)),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--path", action="append", choices=PATHS, help="default: all")
    add_common_options(parser)
    options = parser.parse_intermixed_args(arguments)
    check_common_options(parser, options, [row.name for row in ROWS])
    return options


def _compare(options: argparse.Namespace) -> bool:
    rows = [row for row in ROWS if row.name in options.rows or not options.rows]
    isolated = leave_host_network()
    wanted = options.path or list(PATHS)
    possible = [path for path in wanted if isolated or not PATHS[path].over_veth]
    results: dict[str, Result] = {}
    with open_rig(options, SMOKE if options.smoke else _FULL) as rig:
        swapped = replace(rig, broker_cpu=rig.load_cpu, load_cpu=rig.broker_cpu)
        for (needed, polls), group in groupby(rows, lambda row: (row.paths, row.sends.load_polls)):
            paths = [path for path in needed if path in possible]
            results |= _measure(swapped if polls else rig, list(group), paths)
        conditions = rig.describe()

    print(render(rows, TITLES, results, smoke=options.smoke))
    print(f"- {conditions}.")
    if any(row.sends.load_polls for row in rows):
        print("- For lone sends the two change CPUs, and over memif the load polls.")
    if possible != wanted:
        print("- The paths over a veth pair need root, and were left out.")
    if options.json:
        save_results(options.json, results, smoke=options.smoke)
    return all(verdict_of(row, results, smoke=options.smoke) in ("met", "") for row in rows)


def main(arguments: Sequence[str] | None = None) -> int:
    try:
        return 0 if _compare(_parse(arguments)) else 1
    except (HarnessError, OSError) as error:
        say(f"perf/transports: {error}")
        return 1
