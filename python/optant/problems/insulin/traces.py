"""Recorded glucose traces, with a value for the minutes that a failure cut off."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from optant.experiments.runs import Runs
from optant.problems.insulin.patients import SURVIVABLE
from optant.support.types import Floats


class Traces:
    """Glucose at the end of each minute. From a failure on, it is the limit that it crossed.

    Attributes:
        failed: Whether each replication failed.
    """

    def __init__(self, recorded: Floats) -> None:
        self._recorded = recorded
        self.replications, self.minutes = recorded.shape
        # A failure in the last few minutes leaves no NaN, but a trace that ends at a limit.
        self.failed = ~((recorded[:, -1] > SURVIVABLE[0]) & (recorded[:, -1] < SURVIVABLE[1]))
        self._limits = np.zeros((self.replications, 1))
        for row in np.flatnonzero(self.failed):
            last = recorded[row, np.isnan(recorded[row]).argmax() - 1]
            self._limits[row] = SURVIVABLE[0] if last < np.mean(SURVIVABLE) else SURVIVABLE[1]

    def part(self, rows: slice = slice(None), columns: slice = slice(None)) -> Floats:
        recorded = self._recorded[rows, columns]
        return np.where(np.isnan(recorded), self._limits[rows], recorded)


def named_traces(runs: Runs | Mapping[str, Runs]) -> dict[str, Traces]:
    named: Mapping[str, Any] = runs if isinstance(runs, Mapping) else {"policy": runs}
    if not named or not all(isinstance(one, Runs) for one in named.values()):
        raise TypeError(f"runs must come from simulate or compare, or be a dict of runs, not {type(runs).__name__}")
    if not all("trace" in one.paths for one in named.values()):
        raise ValueError("These runs have no glucose trace: run an Insulin problem with record='trace'")
    return {name: Traces(one.paths["trace"]) for name, one in named.items()}
