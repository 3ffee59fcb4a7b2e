"""The frame of a benchmark that passes or fails by bounds of its own."""

import argparse
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace

from bench.peers import RAMJET, Setup, Stage, open_stage
from bench.rig import FULL, SMOKE, Rig, add_rig_options, open_rig, say
from harness import HarnessError, RamjetBroker


def new_parser(name: str, description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog=f"perf/{name}",
        description=description,
        epilog="The exit status is 1 if a bound is missed or a request fails.",
    )
    parser.add_argument("--smoke", action="store_true", help="only check that it all works")
    add_rig_options(parser)
    return parser


def run_check(
    parser: argparse.ArgumentParser, check: Callable[[Rig, argparse.Namespace], bool], disk_gb: int
) -> int:
    options = parser.parse_args()
    effort = SMOKE if options.smoke else replace(FULL, disk_bytes=disk_gb * 10**9)
    try:
        with open_rig(options, effort) as rig:
            print(f"{rig.describe()}\n", flush=True)
            met = check(rig, options)
    except (HarnessError, OSError) as error:
        say(f"{parser.prog}: {error}")
        return 1
    if options.smoke:
        print("\nThis was a smoke test: the figures mean nothing.")
    return 0 if met or options.smoke else 1


@contextmanager
def open_ramjet(rig: Rig, settings: Mapping[str, str]) -> Iterator[tuple[Stage, RamjetBroker]]:
    with open_stage(rig, Setup(RAMJET, "check", settings)) as stage:
        assert isinstance(stage.broker, RamjetBroker)
        yield stage, stage.broker


class Table:
    """Markdown that is printed a line at a time. The first column is the widest."""

    def __init__(self, heading: Sequence[str], first_width: int = 0) -> None:
        self._widths = [max(len(heading[0]), first_width), *(max(len(h), 8) for h in heading[1:])]
        self.add(*heading)
        self.add(*("-" * width for width in self._widths))

    def add(self, first: str, *others: str) -> None:
        cells = (cell.rjust(width) for cell, width in zip(others, self._widths[1:], strict=True))
        print(f"| {' | '.join([first.ljust(self._widths[0]), *cells])} |", flush=True)

    def judge(self, *cells: str, ratio: float, bound: float) -> bool:
        """Adds a line that ends in the columns of `VERDICT`."""
        met = ratio <= bound
        self.add(*cells, f"{ratio:.3f}", f"≤ {bound:.3g}", "met" if met else "missed")
        return met


VERDICT = ("Ratio", "Target", "Result")
