"""The seam between `simulate` and a problem: a problem runs one block of replications at a time."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from optant.support.progress import Report
from optant.support.types import Array, Floats, Integers

MAX_CHECKPOINTS = 1000


@dataclass(frozen=True)
class Settings:
    """What the user asked of a simulation. The problem checks the names in `replay` and `record`."""

    seed: int
    horizon: int | None = None  # None is the problem's own
    replay: Mapping[str, Array] = field(default_factory=dict)
    record: tuple[str, ...] = ()


@dataclass(frozen=True)
class Moments:
    """A running total at each checkpoint: its mean over replications, and the sum of squared deviations from it."""

    mean: Floats
    squares: Floats


@dataclass(frozen=True)
class Block:
    """The outcome of consecutive replications.

    measures: arrays (count,). "total" is always there.
    curves: "total" is always there. They may stop early, once every replication has ended.
    paths: arrays (count, steps, ...), for the names in `record`.
    """

    measures: dict[str, Array]
    curves: dict[str, Moments]
    paths: dict[str, Array] = field(default_factory=dict)


class Runner(Protocol):
    """One policy on one problem, checked and ready."""

    @property
    def block_size(self) -> int:
        """Replications a block. It must not depend on threads or on the number of replications."""

    @property
    def least_block(self) -> int:
        """The fewest replications that are worth a block of their own."""

    @property
    def steps(self) -> Integers:
        """The number of steps taken at each checkpoint of the curves."""

    @property
    def native(self) -> bool:
        """Whether `run` makes use of `threads`. If not, several blocks may run at once."""

    def run(self, first: int, count: int, threads: int, progress: Report) -> Block:
        """Run `count` replications from `first` on. An exception from `progress` must stop the work."""


class Simulable(Protocol):
    @property
    def maximize(self) -> bool:
        """True if totals are rewards, and False if they are costs."""

    def runner(self, policy: Any, settings: Settings) -> Runner: ...


def checkpoints(horizon: int) -> Integers:
    """Every step of a short horizon; evenly spread steps of a long one, the last included."""
    count = min(horizon, MAX_CHECKPOINTS)
    return np.arange(1, count + 1, dtype=np.int64) * horizon // count
