"""Adding candidate decisions where a model needs them, for every estimator that tabulates the loss."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from optant.supervised.candidates import Candidates, Minima
from optant.supervised.loss import MAX_LOSS, Loss
from optant.supervised.optima import Optima
from optant.supervised.rows import Rows
from optant.support.progress import Report
from optant.support.types import Floats, Integers

_SAMPLE_ROWS = 1024
_MAX_ROUNDS = 6
_GAIN_SHARE = 4
# Refinement stops at 256 candidates or at a table of this many cells, but not before 48: a million rows fit in 2 GB.
_MAX_CELLS = 2**24


@dataclass(frozen=True)
class Refinement:
    """The training rows, and the sample of them on which candidates are placed and judged."""

    loss: Loss
    rows: Rows
    picked: Integers
    sample: Rows

    @classmethod
    def of(cls, loss: Loss, rows: Rows) -> Self:
        picked, weights = rows.sample(_SAMPLE_ROWS)
        return cls(loss, rows, picked, replace(rows.take(picked), weights=weights))

    def refined(
        self,
        candidates: Candidates,
        losses: Floats,
        optima: Optima,
        locate: Callable[[Candidates, Floats], Minima],
        tolerance: float,
        threads: int,
        report: Report,
    ) -> tuple[Candidates, Floats]:
        """Candidates whose spacing costs about `tolerance` of the regret, and their losses as (rows, candidates).

        `locate` gives the model's choice for each sampled row, from such a table of losses.
        """
        most = int(np.clip(_MAX_CELLS / self.rows.weights.sum(), 48, 256))
        shares = self.sample.weights / self.sample.weights.sum()
        for _ in range(_MAX_ROUNDS):
            minima, sampled = locate(candidates, losses), losses[self.picked]
            chosen = sampled[np.arange(len(sampled)), minima.best]
            regrets = np.maximum(chosen - optima.losses, 0)
            # Where noise dwarfs the signal, the spacing must be fine against what the features gain instead.
            gain = np.einsum("r,rd->d", shares, sampled).min() - shares @ chosen
            regrets *= np.clip(_GAIN_SHARE * gain / (shares @ regrets or 1), 1 / 16, 1)
            finer = candidates.refined(minima, regrets, self.sample.weights, optima, tolerance, most)
            if len(finer.values) == len(candidates.values):
                break
            losses = self.loss.tabulate(finer.values, self.rows, threads, report, (candidates.values, losses))
            candidates = finer
        return candidates, losses

    def interpolating(self, candidates: Candidates, minima: Minima) -> Candidates:
        """A parabola helps a smooth expected loss and harms one with cliffs, so the sample may veto it."""
        options = candidates, replace(candidates, interpolate=True)
        plain, smooth = (np.minimum(self.loss(option.decide(minima), self.sample), MAX_LOSS) for option in options)
        gains, weights = plain - smooth, self.sample.weights
        return options[bool(gains @ weights > -0.5 * np.sqrt(np.square(gains) @ weights))]
