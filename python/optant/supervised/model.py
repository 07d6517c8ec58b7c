"""Fitted trees with what their leaves hold, and how those add up to a decision."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from optant.supervised.candidates import Candidates
from optant.supervised.features import Features
from optant.supervised.grove import Grove
from optant.support.progress import Report
from optant.support.types import Array


@dataclass(frozen=True)
class Model:
    features: Features
    grove: Grove
    candidates: Candidates
    # For each leaf, a cost for each candidate, of which the least is 0. With `averaged`, just the leaf's decision.
    curves: Array
    averaged: bool = False

    def decide(self, codes: Array, threads: int, report: Report | None = None, skipped: Array | None = None) -> Array:
        """Each row's decision, by the trees for which skipped[tree, row] is not true."""
        if not self.averaged:
            minima = self.grove.minimise(codes, self.curves, self.candidates.preferred, threads, report, skipped)
            return self.candidates.decide(minima)
        means = self.grove.mean(codes, self.curves, threads, report, skipped)[:, 0]
        # Rounding can carry a mean past a bound.
        return np.asarray(np.clip(means, *self.candidates.values[[0, -1]]))

    def averaging_decisions(self) -> Self:
        """The model that takes the mean of its leaves' own decisions."""
        decisions = replace(self.candidates, interpolate=False).decide_by(self.curves)
        return replace(self, curves=decisions[:, None], averaged=True)

    def voting(self) -> Self:
        """The model that takes the decision that most of its leaves would."""
        against = self.curves.argmin(axis=1)[:, None] != np.arange(self.curves.shape[1])
        return replace(self, curves=against.astype(np.float32))

    def saved(self) -> dict[str, Any]:
        return vars(self) | {name: vars(getattr(self, name)) for name in ("features", "grove", "candidates")}

    @classmethod
    def restored(cls, state: dict[str, Any]) -> Self:
        parts = Features(**state["features"]), Grove(**state["grove"]), Candidates(**state["candidates"])
        return cls(*parts, state["curves"], state["averaged"])
