"""The loop that all boosting shares: fit a few trees to the rows' parabolas, step, and stop when held-out rows say."""

from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np

from optant._core import boosting, trees
from optant.supervised.features import Features
from optant.supervised.rows import Rows
from optant.support.progress import Report
from optant.support.seeds import key_for
from optant.support.types import Array, Floats, Integers

K = {}
_MISSING = trees.EDGE_COUNT
_MAX_HALVINGS = 4


@dataclass(frozen=True)
class Settings:
    trees: int
    learning_rate: float
    max_depth: int
    min_leaf_weight: float
    features_per_tree: int
    subsample: float
    patience: int
    seed: int
    threads: int


@dataclass(frozen=True)
class TreeSum:
    """Trees laid out as in `Grove`, with a number in each leaf."""

    nodes: Array
    first_node: Integers
    values: Floats

    @classmethod
    def join(cls, rounds: list[tuple[Array, Integers, Floats]]) -> Self:
        nothing = np.empty((0, 2), np.uint32), np.zeros(1, np.int64), np.empty(0)
        nodes, sizes, values = map(np.concatenate, zip(nothing, *rounds, strict=True))
        return cls(nodes, np.cumsum(sizes), values)

    def __len__(self) -> int:
        return len(self.first_node) - 1

    def __call__(self, codes: Array, threads: int, report: Report) -> Floats:
        if not len(self):
            return np.zeros(len(codes))
        # A tree has one more leaf than it has branches.
        first_leaf = (self.first_node + np.arange(len(self) + 1)) // 2
        means = trees.average(self.nodes, self.first_node, first_leaf, codes, self.values[:, None], threads, report)
        return means[:, 0] * len(self)


@dataclass(frozen=True)
class Parabolas:
    """Each training row's loss after a step of unit * t, as slope * t + curvature * t² / 2. Curvatures average 1."""

    slopes: Floats
    curvatures: Floats
    unit: float
    max_step: float


class Objective(Protocol):
    def losses(self, position: Floats) -> Floats:
        """The loss of every row."""

    def parabolas(self, position: Floats, losses: Floats) -> Parabolas | None:
        """From the positions and losses of the training rows. None if there is nothing to gain."""


class Rounds:
    """Boosts on the first `taught` of `rows`, and validates on the rest.

    `lengths` records the rounds that each named descent kept. Given from an earlier fit, it stands in for validation.
    """

    def __init__(
        self, rows: Rows, taught: int, codes: Array, slots: int, settings: Settings, lengths: dict[str, int]
    ) -> None:
        self.rows, self.taught, self.settings, self.lengths = rows, taught, settings, lengths
        self.weights = rows.weights[:taught]
        self._columns, self._slots = np.ascontiguousarray(codes.T), slots
        self._shares = self.weights / self.weights.sum()
        self._held_shares = rows.weights[taught:] / (rows.weights[taught:].sum() or 1)

    def mean(self, values: Floats) -> float:
        """Over the training rows."""
        return float(np.einsum("r,r", values[: self.taught], self._shares))

    def held_mean(self, values: Floats) -> float:
        return float(np.einsum("r,r", values[self.taught :], self._held_shares))

    def descend(
        self, name: str, objective: Objective, position: Floats, settings: Settings, tolerance: float, report: Report
    ) -> tuple[Floats, TreeSum]:
        """The last or best position, and the trees that lead there. A smaller gain than `tolerance` is no progress."""
        # The trees of a round share their parabolas, and together go about halfway to the bottom.
        count = min(int(np.clip(K.get("reach", 0.5) / settings.learning_rate, 1, 25)), settings.trees)
        most = self.lengths.get(name, -(-settings.trees // count))
        validates, key = self.taught < len(self.rows), key_for(settings.seed, name)
        losses = objective.losses(position)
        grown: list[tuple[Array, Integers, Floats]] = []
        best, kept, since_best, since_progress, idle = position, 0, 0.0, 0.0, 0
        for number in range(most):
            report(number / most)
            parabolas = objective.parabolas(position[: self.taught], losses[: self.taught])
            if parabolas is None:
                break
            steps, nodes, sizes, values = self._grow(
                parabolas, min(count, settings.trees - number * count), settings, key, number
            )
            # A parabola can be far off beside a cliff, so a step must lower the true loss.
            for unit in parabolas.unit * 0.25 ** np.arange(_MAX_HALVINGS):
                moved = position + unit * steps
                new_losses = objective.losses(moved)
                gains = losses - new_losses
                if self.mean(gains) > 0:
                    position, losses, gain = moved, new_losses, self.held_mean(gains)
                    grown.append((nodes, sizes, unit * values))
                    since_best, since_progress = since_best + gain, since_progress + gain
                    if since_best > 0 or not validates:
                        best, kept, since_best = position, len(grown), 0.0
                    if since_progress > tolerance or not validates:
                        since_progress, idle = 0.0, -count
                    break
            idle += count
            if idle >= settings.patience:
                break
        self.lengths[name] = kept
        return best, TreeSum.join(grown[:kept])

    def _grow(
        self, parabolas: Parabolas, count: int, settings: Settings, key: int, number: int
    ) -> tuple[Floats, Array, Integers, Floats]:
        return boosting.grow(
            self._columns,
            parabolas.slopes,
            parabolas.curvatures,
            self.weights,
            count=count,
            depth=settings.max_depth,
            slots=self._slots,
            features_per_tree=settings.features_per_tree,
            subsample=settings.subsample,
            min_leaf_weight=settings.min_leaf_weight,
            ridge=K.get("ridge", 1.0),
            max_step=parabolas.max_step,
            learning_rate=settings.learning_rate,
            key=key,
            round=number,
            threads=settings.threads,
        )


def coarsen(features: Features, codes: Array, slots: int) -> tuple[Features, Array]:
    """Merge neighbouring bins until each feature has fewer than `slots`: small histograms are quick to search."""
    edges, merged = np.full_like(features.edges, np.inf), np.empty_like(codes, order="F")
    for feature, fine in enumerate(features.edges):
        bins = np.searchsorted(fine, np.inf) + 1
        recode = np.full(_MISSING + 1, _MISSING, np.uint8)
        recode[:bins] = np.arange(bins) * min(slots - 1, bins) // bins
        kept = fine[: bins - 1][recode[1:bins] > recode[: bins - 1]]
        edges[feature, : len(kept)], merged[:, feature] = kept, recode.take(codes[:, feature])
    return replace(features, edges=edges), merged
