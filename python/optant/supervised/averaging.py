"""What the estimators share that average the losses of rows like the new one: neighbours, or rows in its leaves."""

from abc import abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from optant.supervised.base import TaskEstimator
from optant.supervised.blas import one_blas_thread
from optant.supervised.candidates import Candidates, Minima, read_decisions
from optant.supervised.loss import MAX_LOSS, Loss
from optant.supervised.optima import find_optima, first_least
from optant.supervised.rows import Rows
from optant.support.progress import Progress, Report, part_of
from optant.support.threads import map_in_order, thread_count
from optant.support.types import Array, Floats, Integers

# From the training rows' losses, as (rows, decisions), to the expected losses of a few rows.
Pilot = Callable[[Floats], Floats]

_SAMPLE_ROWS = 1024
_MAX_REFINEMENTS = 6
_MAX_CELLS = 2**24


class AveragingEstimator(TaskEstimator):
    def expected_loss(self, X: Any, decisions: Iterable[Any]) -> Floats:
        """The expected loss of each decision for each row, as (rows, decisions).

        The loss is evaluated on the training rows at these very decisions, so nothing is interpolated.
        """
        table, threads = self._read_new(X), thread_count(self.n_jobs)
        with Progress("Averaging the loss") as progress:
            report = part_of(progress, 0, 0.5)
            losses = Loss(self.loss).tabulate(read_decisions(decisions), self.rows_, threads, report, capped=False)
            return self._average(table, losses, part_of(progress, 0.5, 0.5))

    def _tabulate(
        self, loss: Loss, rows: Rows, pilot_for: Callable[[Integers], Pilot], tolerance: float, report: Report
    ) -> tuple[Candidates, Floats]:
        """Candidates whose spacing costs about `tolerance` of the regret, and each row's loss above its least."""
        (decisions, bounds), threads = self._decision_space(), thread_count(self.n_jobs)
        picked, weights = rows.sample(_SAMPLE_ROWS)
        sample = replace(rows.take(picked), weights=weights)
        if decisions is not None:
            loss.probe(decisions, sample)
            return Candidates(decisions), above_least(loss.tabulate(decisions, rows, threads, report))

        optima, pilot = find_optima(loss, sample, *bounds), pilot_for(picked)
        candidates = Candidates.around(optima, weights, *bounds)
        losses = loss.tabulate(candidates.values, rows, threads, report)
        minima = minima_of(pilot(losses))
        most = int(np.clip(_MAX_CELLS / rows.weights.sum(), 64, 256))
        for _ in range(_MAX_REFINEMENTS):
            regrets = np.maximum(losses[picked, minima.best] - optima.losses, 0)
            finer = candidates.refined(minima, regrets, weights, optima, tolerance, most)
            if len(finer.values) == len(candidates.values):
                break
            losses = loss.tabulate(finer.values, rows, threads, part_of(report, 1, 0), (candidates.values, losses))
            candidates, minima = finer, minima_of(pilot(losses))
        # A parabola helps a smooth expected loss and harms one with cliffs.
        options = candidates, replace(candidates, interpolate=True)
        plain, smooth = (np.minimum(loss(option.decide(minima), sample), MAX_LOSS) for option in options)
        return options[bool((plain - smooth) @ weights > 0)], above_least(losses)

    @abstractmethod
    def _average(self, table: Any, losses: Floats, report: Report) -> Floats:
        """For each row of the table, its mean of the training rows' losses."""


def above_least(losses: Floats) -> Floats:
    """Takes each row's least loss off in place, so that an offset costs later sums no digits."""
    losses -= losses.min(axis=1, keepdims=True)
    return losses


def minima_of(curves: Array) -> Minima:
    """The lowest point of each row of (rows, candidates)."""
    best, each, last = first_least(curves), np.arange(len(curves)), curves.shape[1] - 1
    before, least, after = (curves[each, np.clip(best + side, 0, last)].astype(np.float64) for side in (-1, 0, 1))
    return Minima(best, np.maximum(before - least, 0), np.maximum(after - least, 0))


def by_blocks(function: Callable[[Array], Array], rows: Array, size: int, threads: int, report: Report) -> Array:
    """`function` on `size` rows at a time, which bounds its memory and the wait after Ctrl-C."""
    blocks = [rows[start : start + size] for start in range(0, max(len(rows), 1), size)]
    answers = []
    with one_blas_thread():
        for answer in map_in_order(function, blocks, min(threads, len(blocks))):
            answers.append(answer)
            report(len(answers) / len(blocks))
    return np.concatenate(answers)
