"""Descending the user's loss without its derivative."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from optant.supervised.boosting_rounds import K, Parabolas, Rounds
from optant.supervised.loss import MAX_LOSS, Loss
from optant.supervised.optima import Optima, first_least, weighted_quantiles
from optant.supervised.rows import Rows
from optant.support.threads import map_in_order
from optant.support.types import Floats

_BLOCK_ROWS = 16_384


@dataclass(frozen=True)
class BoundedLoss:
    """The loss of decisions that are first brought within their bounds, capped so that differences stay finite."""

    loss: Loss
    bounds: tuple[float, float]
    threads: int

    def __call__(self, decisions: Floats, rows: Rows) -> Floats:
        """The last axis of `decisions` runs along the rows."""
        if decisions.ndim == 2 and decisions.size <= _BLOCK_ROWS:
            repeated = rows.take(np.tile(np.arange(len(rows)), len(decisions)))
            return self(decisions.ravel(), repeated).reshape(decisions.shape)
        losses = np.empty(decisions.shape)

        def fill(start: int) -> None:
            block = slice(start, start + _BLOCK_ROWS)
            part = rows if len(rows) <= _BLOCK_ROWS else rows.take(block)
            for tried, to in zip(np.atleast_2d(decisions[..., block]), np.atleast_2d(losses[..., block]), strict=True):
                np.minimum(self.loss(tried.clip(*self.bounds), part), MAX_LOSS, out=to)

        list(map_in_order(fill, range(0, len(rows), _BLOCK_ROWS), self.threads if len(rows) > 2 * _BLOCK_ROWS else 1))
        return losses


@dataclass(frozen=True)
class Formula:
    """decision = intercept + slope * forecast + spread ** power * (shift + the sum of the trees)."""

    intercept: float
    slope: float
    power: float
    shift: float

    def __call__(self, forecast: Floats, spread: Floats, total: Floats | float) -> Floats:
        return self.intercept + self.slope * forecast + spread**self.power * (self.shift + total)


def best_shift(
    losses_at: Callable[[Floats], Floats], weights: Floats, points: Floats, zooms: int, count: int
) -> tuple[float, Floats]:
    """The best of `points`, and then of finer ones around it, with each row's loss there."""
    for _ in range(zooms + 1):
        losses = losses_at(points[:, None])
        best = int(first_least(np.einsum("pr,r->p", losses - losses.min(axis=0), weights)))
        shift, around = points[best], points[max(best - 1, 0) : best + 2]
        points = np.interp(np.linspace(0, len(around) - 1, count), np.arange(len(around)), around)
    return float(shift), losses[best]


def choose_start(
    loss: BoundedLoss, sample: Rows, optima: Optima, y: Floats, forecast: Floats, spread: Floats
) -> tuple[Formula, Floats]:
    """The better of a constant and a line through the forecast, since a decision need not follow y or have its units."""
    weights, own = sample.weights, optima.decisions
    formulas = [Formula(0, 0, 0, 0)]
    if np.ptp(y) > 0:
        precision = weights / spread**2
        y_mean, own_mean = (np.average(part, weights=precision) for part in (y, own))
        slope = float(np.sum(precision * (y - y_mean) * (own - own_mean)) / np.sum(precision * (y - y_mean) ** 2))
        formulas.append(Formula(float(own_mean - slope * y_mean), slope, 1, 0))
    results = []
    for formula in formulas:
        base, unit = formula(forecast, spread, 0), spread**formula.power
        points = weighted_quantiles((own - base) / unit, weights, 16)
        if not formula.power:
            points = np.union1d(points, optima.grid[max(optima.centre - 1, 0) : optima.centre + 2])
        shift, losses = best_shift(lambda t, base=base, unit=unit: loss(base + unit * t, sample), weights, points, 2, 7)
        results.append((replace(formula, shift=shift), losses))
    return results[-1] if (results[-1][1] - results[0][1]) @ weights < 0 else results[0]


class Descent:
    """Each row's parabola passes through its loss at the current decision and a little to either side."""

    def __init__(
        self,
        loss: BoundedLoss,
        rounds: Rounds,
        base: Floats,
        unit: Floats,
        emphasis: Floats,
        regret: float,
        width: float,
    ) -> None:
        self._loss, self._rounds, self._base, self._unit, self._emphasis = loss, rounds, base, unit, emphasis
        self._taught = rounds.rows.take(slice(rounds.taught))
        self._regret, self.width = regret, width

    def losses(self, position: Floats) -> Floats:
        return self._loss(self._base + self._unit * position, self._rounds.rows) * self._emphasis

    def parabolas(self, position: Floats, losses: Floats) -> Parabolas | None:
        count, wanted = len(position), K.get("rise", 0.05) * self._regret
        unit = self._unit[:count]
        decisions = self._base[:count] + unit * position
        for _ in range(12):
            width = self.width
            sides = self._loss(decisions + np.array([[-width], [width]]) * unit, self._taught)
            sides *= self._emphasis[:count]
            sides -= losses
            bends = sides[0] + sides[1]
            rise = self._rounds.mean(bends) / 2
            change = np.sqrt(wanted / max(rise, wanted / 16))
            self.width *= max(change, 1 / 4)
            if 1 / 2 < change < 2:
                break
        mix = K.get("mix", 0.5)
        np.maximum(bends, 0, out=bends)
        bend = 2 * max(rise, wanted / 4)
        curvatures = (1 - mix) + bends * (mix / (self._rounds.mean(bends) or 1))
        return Parabolas((sides[1] - sides[0]) / (2 * bend), curvatures, width, K.get("step", 4))
