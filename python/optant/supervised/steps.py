"""Loss curves as targets that a regressor can learn well, and its predictions as curves."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from optant.supervised.loss import MAX_LOSS
from optant.supervised.optima import first_least
from optant.support.types import Array, Floats


@dataclass(frozen=True)
class Steps:
    """The changes in loss from decision to decision, standardised.

    The column `anchor` is the loss of the decision that is best for all rows together. Each other column is its
    decision's loss less the anchor's or, if the decisions are `ordered`, less its neighbour's towards the anchor.
    Columns that are the same for every row are not `learned`.
    """

    anchor: int
    ordered: bool
    learned: Array
    centres: Floats
    scales: Floats
    lowest: Floats
    highest: Floats

    @classmethod
    def learn(cls, losses: Floats, decisions: Floats | None, weights: Floats) -> tuple[Self, Floats]:
        if (forbidden := losses >= MAX_LOSS).any():
            # Still enough for one forbidden row to outweigh all the rest, but sums keep their digits.
            allowed = losses[~forbidden]
            losses = np.where(forbidden, allowed.max() + (np.ptp(allowed) or 1) * weights.sum(), losses)
        anchor = int(first_least(np.einsum("r,rd->d", weights, losses)))
        each = np.arange(losses.shape[1])
        inner = np.full(len(each), anchor) if decisions is None else each + np.sign(anchor - each)
        steps = losses - losses[:, inner]
        steps[:, anchor] = losses[:, anchor]
        rounding = 1e-13 * (np.abs(losses) + np.abs(losses[:, inner]))
        learned = (each == anchor) | ((steps - rounding).max(axis=0) > (steps + rounding).min(axis=0))
        lowest, highest = steps.min(axis=0), steps.max(axis=0)
        centres = np.average(steps, axis=0, weights=weights)
        steps -= centres
        scales = np.sqrt(np.average(np.square(steps), axis=0, weights=weights))
        # As slopes, steps compare. One that varies in a few rows only must not count as much as the typical one.
        widths = np.ones(len(each)) if decisions is None else np.abs(decisions - decisions[inner])
        varied = (each != anchor) & learned
        if varied.any():
            scales = np.maximum(scales, np.median(scales[varied] / widths[varied]) * widths)
        scales = np.where(scales > 0, scales, 1)
        return cls(anchor, decisions is not None, learned, centres, scales, lowest, highest), (steps / scales)[
            :, learned
        ]

    def curves(self, targets: Floats) -> Floats:
        """The loss of each decision, less the anchor's."""
        steps = self._steps(targets)
        steps[:, self.anchor] = 0
        if self.ordered:
            for outwards in (steps[:, self.anchor :], steps[:, self.anchor :: -1]):
                outwards[:] = outwards.cumsum(axis=1)
        return steps

    def level(self, targets: Floats) -> Floats:
        """The anchor's loss, as (rows, 1)."""
        return self._steps(targets)[:, [self.anchor]]

    def _steps(self, targets: Floats) -> Floats:
        steps = np.zeros((len(targets), len(self.learned)))
        steps[:, self.learned] = targets
        # No mean lies outside its values' range. A stray slope over a wide gap would make a false optimum.
        return np.clip(steps * self.scales + self.centres, self.lowest, self.highest)
