"""What a row of the comparison is made of."""

from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple, Protocol

from bench.peers import Setup, Stage
from bench.results import Result
from bench.setups import RECYCLED, UNSYNCED


class Work(Protocol):
    @property
    def name(self) -> str: ...

    def measure(self, stage: Stage, result: Result) -> None: ...


class Trial(NamedTuple):
    """Measured once, however many rows show it."""

    work: Work
    setup: Setup

    @property
    def key(self) -> str:
        return f"{self.setup.peer.name}/{self.setup.name}/{self.work.name}"


@dataclass(frozen=True)
class Row:
    name: str
    title: str
    work: Work
    target: Fraction | int | None = None
    """For Ramjet's figure over the rival's: the least for a rate, and otherwise the most."""
    metric: str = "rate"
    ramjet: Setup = RECYCLED
    rival: Setup | None = UNSYNCED
    rival_work: Work | None = None
    rival_metric: str = ""
    bound: float | None = None
    """In place of a target: what Ramjet's own figure must stay under."""
    plain: Trial | None = None
    """Ramjet's best case of the same kind of work."""
    limits: tuple[str, str] | None = None
    """The rows of the machine's limits that bear on Ramjet and on the rival."""

    @property
    def ours(self) -> Trial:
        return Trial(self.work, self.ramjet)

    @property
    def theirs(self) -> Trial | None:
        return Trial(self.rival_work or self.work, self.rival) if self.rival else None

    @property
    def trials(self) -> tuple[Trial, ...]:
        return (self.ours, self.theirs) if self.theirs else (self.ours,)


class Table(NamedTuple):
    name: str
    """That of its markers in docs/performance.md."""
    rival: str
    """The heading of the rival's figures; empty if there are none."""
    rows: tuple[Row, ...]
    ranked: bool = False
    """Whether the worst ratio comes first, with a column for the share of the plain case."""
