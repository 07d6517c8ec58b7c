"""The steps of a fit: choose candidates, tabulate the loss, grow trees, refine the candidates, fill the leaves."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from optant._core import trees
from optant.supervised import responses
from optant.supervised.candidates import Candidates
from optant.supervised.features import Features
from optant.supervised.grove import Grove
from optant.supervised.loss import MAX_LOSS, Loss
from optant.supervised.model import Model
from optant.supervised.optima import Optima, find_optima
from optant.supervised.rows import Rows
from optant.support.progress import Report, part_of
from optant.support.types import Array, Floats

CRITERIA = ("slope", "loss", "squared_error")

_SAMPLE_ROWS = 1024
_SCOUT_TREES = 4
_MAX_REFINEMENTS = 6
_GAIN_SHARE = 4
# Refinement stops at 256 candidates or at a table of this many cells, but not before 64.
_MAX_CELLS = 2**24


@dataclass(frozen=True)
class Settings:
    trees: int
    sample_size: int
    max_depth: int
    features_per_split: int
    min_leaf_weight: float
    criterion: str
    tolerance: float
    key: int
    threads: int
    honest: bool = False


class Training:
    def __init__(self, loss: Loss, table: Any, rows: Rows, settings: Settings, report: Report) -> None:
        self._loss, self._table, self._rows, self._settings, self._report = loss, table, rows, settings, report
        self._picked, weights = rows.sample(_SAMPLE_ROWS)
        self._sample = replace(rows.take(self._picked), weights=weights)

    def choose(self, decisions: Array | None, bounds: tuple[float, float]) -> Model:
        return self.choose_between(*bounds) if decisions is None else self.choose_among(decisions)

    def choose_among(self, decisions: Array) -> Model:
        self._loss.probe(decisions, self._sample)
        self._start(decisions)
        grove = self._grow(responses.contrasts(self._losses, self._picked, self._sample.weights))
        return Model(self._features, grove, Candidates(decisions), self._fill_leaves(grove))

    def choose_between(self, low: float, high: float) -> Model:
        optima = find_optima(self._loss, self._sample, low, high)
        first = Candidates.around(optima, self._sample.weights, low, high)
        self._start(first.values)
        slopes = responses.slopes(self._losses, first.values, optima.decisions.min(), optima.decisions.max())
        grove = self._grow(slopes)
        candidates = self._refine(first, grove.head(_SCOUT_TREES), optima)
        if self._settings.criterion == "loss" and candidates is not first:
            grove = self._grow(slopes)
            candidates = self._refine(candidates, grove.head(_SCOUT_TREES), optima)
        # The leaves are the peak of memory.
        del slopes
        curves = self._fill_leaves(grove)
        # A parabola helps a smooth expected loss and harms one with cliffs, so the sample may veto it.
        minima = grove.minimise(self._codes[self._picked], curves, self._settings.threads)
        options = candidates, replace(candidates, interpolate=True)
        plain, smooth = (self._sample_losses(option.decide(minima)) for option in options)
        gains, weights = plain - smooth, self._sample.weights
        helps = gains @ weights > -0.5 * np.sqrt(np.square(gains) @ weights)
        return Model(self._features, grove, options[bool(helps)], curves)

    def out_of_bag(self, model: Model) -> tuple[Array, Array]:
        """The rows that some tree has not seen, and their decisions by such trees alone."""
        settings = self._settings
        sampled = trees.samples(len(self._rows), settings.trees, settings.sample_size, settings.key, settings.threads)
        unseen = np.flatnonzero(~sampled.all(axis=0))
        return unseen, model.decide(self._codes[unseen], settings.threads, skipped=sampled.take(unseen, axis=1))

    def _start(self, decisions: Array) -> None:
        settings = self._settings
        self._losses = self._loss.tabulate(decisions, self._rows, settings.threads, part_of(self._report, 0, 0.1))
        self._features, self._codes = Features.learn(
            self._table, self._rows, self._losses, settings.min_leaf_weight, settings.threads
        )

    def _grow(self, shapes: Floats) -> Grove:
        settings, weights = self._settings, self._rows.weights
        if settings.criterion == "squared_error":
            shapes = responses.outcomes(self._rows.outcomes(), self._picked, self._sample.weights)
        regrets = self._losses - self._losses.min(axis=1, keepdims=True) if settings.criterion == "loss" else None
        arrays = trees.grow(
            self._codes,
            weights,
            responses.pack(shapes, self._picked, weights.sum()),
            regrets,
            count=settings.trees,
            sample_size=settings.sample_size,
            max_depth=settings.max_depth,
            features_per_split=settings.features_per_split,
            min_leaf_weight=settings.min_leaf_weight,
            key=settings.key,
            threads=settings.threads,
            progress=part_of(self._report, 0.1, 0.75),
            honest=settings.honest,
        )
        return Grove(*arrays)

    def _refine(self, candidates: Candidates, scouts: Grove, optima: Optima) -> Candidates:
        """Add candidates around the decisions that a few trees take, until their spacing costs next to nothing."""
        settings, weights = self._settings, self._rows.weights
        most = int(np.clip(_MAX_CELLS / weights.sum(), 64, 256))
        for _ in range(_MAX_REFINEMENTS):
            curves = scouts.curves(self._losses, weights, settings.threads)
            minima = scouts.minimise(self._codes[self._picked], curves, settings.threads)
            regrets = np.maximum(self._losses[self._picked, minima.best] - optima.losses, 0)
            # Where noise dwarfs the signal, the spacing must be fine against what the features gain instead.
            sampled, shares = self._losses[self._picked], self._sample.weights / self._sample.weights.sum()
            gain = np.einsum("r,rd->d", shares, sampled).min() - shares @ sampled[np.arange(len(sampled)), minima.best]
            regrets *= np.clip(_GAIN_SHARE * gain / (shares @ regrets or 1), 1 / 16, 1)
            finer = candidates.refined(minima, regrets, self._sample.weights, optima, settings.tolerance, most)
            if len(finer.values) == len(candidates.values):
                break
            known, candidates = (candidates.values, self._losses), finer
            report = part_of(self._report, 0.85, 0)
            self._losses = self._loss.tabulate(finer.values, self._rows, settings.threads, report, known)
        return candidates

    def _fill_leaves(self, grove: Grove) -> Array:
        return grove.curves(self._losses, self._rows.weights, self._settings.threads, part_of(self._report, 0.85, 0.15))

    def _sample_losses(self, decisions: Floats) -> Floats:
        return np.minimum(self._loss(decisions, self._sample), MAX_LOSS)
