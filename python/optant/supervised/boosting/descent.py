"""Descending the user's loss without its derivative."""

from dataclasses import dataclass

import numpy as np

from optant.supervised.boosting.rounds import Parabolas, Rounds
from optant.supervised.loss import MAX_LOSS, Loss
from optant.supervised.rows import Rows
from optant.support.threads import map_in_order
from optant.support.types import Floats

# The loss's temporary arrays stay in the cache.
_BLOCK_ROWS = 8192
# A probe to either side should raise the mean loss by this share of the regret. Wider ones blur the optimum, and
# narrower ones see the kinks of too few rows.
_RISE = 0.05
_MAX_PROBES = 8
# In widths of a probe.
_MAX_STEP = 4
_MAX_SLOPE = 1e6
_TOLERANCE = 2e-4


@dataclass(frozen=True)
class BoundedLoss:
    """The loss of decisions that are first brought within their bounds, capped so that differences stay finite."""

    loss: Loss
    bounds: tuple[float, float]
    threads: int

    def __call__(self, decisions: Floats, rows: Rows) -> Floats:
        """`decisions` and the losses are (tries, rows)."""
        losses = np.empty(decisions.shape)

        def fill(start: int) -> None:
            block = slice(start, start + _BLOCK_ROWS)
            part = rows.take(block)
            for tried, to in zip(decisions[:, block].clip(*self.bounds), losses[:, block], strict=True):
                np.minimum(self.loss(tried, part), MAX_LOSS, out=to)

        threads = self.threads if decisions.size > 16 * _BLOCK_ROWS else 1
        list(map_in_order(fill, range(0, len(rows), _BLOCK_ROWS), threads))
        return losses


@dataclass(frozen=True)
class Line:
    """The decisions base + unit * position of some rows."""

    loss: BoundedLoss
    rows: Rows
    base: Floats
    unit: Floats

    def head(self, count: int) -> "Line":
        return Line(self.loss, self.rows.take(slice(count)), self.base[:count], self.unit[:count])

    def losses(self, position: Floats | float, shifts: Floats) -> Floats:
        """As (shifts, rows). They are per unit, so that a kiosk has as much say as a supermarket.

        The unit depends on the features alone, so this moves no row's best decision.
        """
        losses = self.loss(self.base + self.unit * (position + shifts[:, None]), self.rows)
        losses /= self.unit
        return losses

    def best_shift(self, position: Floats | float, shifts: Floats, halvings: int) -> float:
        """The best of the rising `shifts`, or of finer ones around it. Among ties, the smallest."""
        losses = self.losses(position, shifts)
        least = losses.min(axis=0)

        def summed(losses: Floats) -> Floats:
            return np.asarray(np.einsum("sr,r->s", losses - least, self.rows.weights))

        totals = dict(zip(shifts.tolist(), summed(losses).tolist(), strict=True))
        while True:
            tried = sorted(totals)
            best = min(sorted(tried, key=abs), key=totals.__getitem__)
            if not halvings:
                return float(best)
            at, halvings = tried.index(best), halvings - 1
            finer = np.array([best + tried[max(at - 1, 0)], best + tried[min(at + 1, len(tried) - 1)]]) / 2
            totals.update(zip(finer.tolist(), summed(self.losses(position, finer)).tolist(), strict=True))


class Descent:
    """Each row's parabola passes through its loss at the current decision, and at `width` to either side of it.

    `regret` is how much more a typical row loses than at its own best decision.
    """

    def __init__(self, line: Line, rounds: Rounds, regret: float, width: float) -> None:
        self._line, self._taught, self._rounds = line, line.head(rounds.taught), rounds
        self._regret, self.width = regret, width

    def losses(self, position: Floats) -> Floats:
        losses: Floats = self._line.losses(position, np.zeros(1))[0]
        return losses

    def parabolas(self, position: Floats, losses: Floats) -> Parabolas:
        wanted = 2 * _RISE * self._regret
        for _ in range(_MAX_PROBES):
            width = self.width
            before, after = self._taught.losses(position, np.array([-width, width])) - losses
            # A rare, huge penalty must not set the width for all.
            bends = np.clip(before + after, -1000 * wanted, 1000 * wanted)
            bend = self._rounds.mean(bends)
            change = np.sqrt(wanted / np.clip(bend, wanted / 16, wanted * 16))
            self.width *= change
            if 1 / 2 < change < 2:
                break
        # Most rows of a kinked loss are straight, and some of a non-convex one bend down, so all share half the mean.
        upward = np.maximum(bends, 0)
        curvatures = 0.5 + upward * (0.5 / (self._rounds.mean(upward) or 1))
        slopes = np.clip((after - before) / (2 * max(bend, wanted / 4)), -_MAX_SLOPE, _MAX_SLOPE)
        return Parabolas(slopes, curvatures, width, _MAX_STEP)

    def negligible(self, losses: Floats) -> float:
        return _TOLERANCE * self._regret
