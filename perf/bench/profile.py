"""Runs one of perf/compare's loads against Ramjet under `perf record`, writes a flame graph, and
prints the functions that take the most time."""

import argparse
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from bench import flame
from bench.load import Load, Shape
from bench.peers import open_stage
from bench.results import Result
from bench.rig import BUILD, FULL, SMOKE, add_rig_options, open_rig, say
from bench.rows import ROWS
from bench.table import format_figure
from harness import HarnessError

SAMPLES_PER_SECOND = 4999
_LOADS = {
    row.name: (row.work, row.ramjet)
    for row in ROWS
    if isinstance(row.work, Load) and row.metric != "cpu_us"
}


def _shape(text: str) -> Shape:
    connections, _, window = text.lower().partition("x")
    if not (connections.isdecimal() and window.isdecimal()):
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form 4x512")
    return Shape(int(connections), int(window))


def _parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="perf/profile", description=__doc__)
    parser.add_argument(
        "row", nargs="?", choices=_LOADS, default="send-1k", metavar="ROW", help="default: send-1k"
    )
    parser.add_argument(
        "--shape", type=_shape, metavar="CxW", help="connections and window (default: the best)"
    )
    parser.add_argument("--seconds", type=float, default=5, help="default: %(default)s")
    parser.add_argument(
        "--of",
        choices=("broker", "broker-cpu", "load-cpu"),
        default="broker",
        help="sample the broker's process (the default), or all that runs on one of the two CPUs",
    )
    parser.add_argument("--top", type=int, default=30, metavar="N", help="functions to list")
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        metavar="FILE",
        help="default: build/ROW.svg; perf's own file goes beside it, with .data added",
    )
    parser.add_argument("--smoke", action="store_true", help="skip the warm-up and most of the run")
    add_rig_options(parser)
    options = parser.parse_args(arguments)
    if not 0 < options.seconds <= 600:
        parser.error("--seconds must be above 0 and at most 600")
    return options


def _read_stacks(data: Path) -> flame.Stacks:
    command = [
        "perf",
        "script",
        f"--input={data}",
        f"--fields={flame.SCRIPT_FIELDS}",
        "--no-inline",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, errors="replace") as script:
        stacks = flame.fold(script.stdout or ())
    if script.returncode != 0 or not stacks:
        raise HarnessError(f"perf found no samples in {data}")
    return stacks


def _profile(options: argparse.Namespace) -> None:
    if shutil.which("perf") is None:
        raise HarnessError("perf is not installed; on Debian it is the package linux-perf")
    load, setup = _LOADS[options.row]
    if options.shape:
        load = replace(load, shapes=(options.shape,))
    output = options.output or BUILD / f"{options.row}.svg"
    data = output.with_name(output.name + ".data")

    with (
        open_rig(options, SMOKE if options.smoke else FULL) as rig,
        open_stage(rig, setup) as stage,
    ):
        data.write_bytes(b"")  # Fails early, and keeps perf from saving the old one.
        shape = load.tune(stage, Result())
        subject = {
            "broker": f"--pid={stage.broker.pids[-1]}",
            "broker-cpu": f"--cpu={rig.broker_cpu}",
            "load-cpu": f"--cpu={rig.load_cpu}",
        }[options.of]
        record = ["perf", "record", "-g", f"--freq={SAMPLES_PER_SECOND}", "--no-buildid-cache"]
        record += [subject, f"--output={data}", "--"]
        # A backlog is read again and again, but a store with no cap would fill the disk.
        if load.cold_count:
            figures = load.run(stage, shape, options.seconds, record)
        else:
            figures = load.run_for(stage, shape, rig.seconds(options.seconds), record)

    rate, cpu, p50, p99 = (
        format_figure(name, figures.get(name)) for name in ("rate", "cpu_us", "p50_us", "p99_us")
    )
    title = (
        f"{options.row} at {shape}: {rate}, {cpu} of CPU each, p50 {p50}, p99 {p99}, "
        f"{figures['errors']} errors"
    )
    stacks = _read_stacks(data)
    output.write_text(flame.draw(stacks, title), encoding="utf-8")
    print(title, flame.top_symbols(stacks, options.top), f"Flame graph: {output}", sep="\n")


def main(arguments: Sequence[str] | None = None) -> int:
    try:
        _profile(_parse(arguments))
    except (HarnessError, OSError) as error:
        say(f"perf/profile: {error}")
        return 1
    return 0
