"""A boosted forecast of y and of its spread. It costs no evaluation of the loss, and tells the descent where to start.

A kinked loss shows each row's side of the decision and little else, so y itself teaches the broad shape sooner.
"""

from dataclasses import dataclass, replace

import numpy as np

from optant.supervised.boosting_rounds import K, Parabolas, Rounds, TreeSum
from optant.support.progress import Report, part_of
from optant.support.types import Floats


@dataclass(frozen=True)
class Pilot:
    """forecast = the sum of `forecasts`, and spread = exp(the sum of `spreads`), each up to a constant."""

    forecasts: list[TreeSum]
    spreads: list[TreeSum]
    forecast: Floats
    spread: Floats
    target: Floats


class _Forecast:
    """Squared error in units of each row's spread."""

    def __init__(self, rounds: Rounds, y: Floats, spread: Floats) -> None:
        self._rounds, self._y, self._precision = rounds, y, spread**-2
        self._curvatures = self._precision[: rounds.taught] / rounds.mean(self._precision)

    def losses(self, position: Floats) -> Floats:
        return self._precision * np.square(position - self._y)

    def parabolas(self, position: Floats, losses: Floats) -> Parabolas | None:
        return Parabolas(self._curvatures * (position - self._y[: len(position)]), self._curvatures, 1.0, np.inf)


class _Spread:
    """Minus the log likelihood of Laplace errors, by the log of their scale."""

    def __init__(self, errors: Floats) -> None:
        self._errors = errors

    def losses(self, position: Floats) -> Floats:
        return self._errors * np.exp(-position) + position

    def parabolas(self, position: Floats, losses: Floats) -> Parabolas | None:
        ratios = losses - position
        return Parabolas(1 - ratios, (1 + ratios) / 2, 1.0, 2.0)


def fit_pilot(rounds: Rounds, report: Report) -> Pilot:
    outcomes, settings = rounds.rows.outcomes(), rounds.settings
    forecast, log_spread = np.zeros((2, len(outcomes)))
    y = np.einsum("rk->r", outcomes) / max(outcomes.shape[1], 1)
    y = y - rounds.mean(y)
    y = y / (rounds.mean(np.abs(y)) or 1)
    forecasts, spreads = [], []
    quick = replace(
        settings, learning_rate=min(K.get("quick", 2) * settings.learning_rate, 1), patience=settings.patience // 3
    )
    passes = K.get("passes", 2)
    for number in range(passes):
        part = part_of(report, number / passes, 1 / passes)
        objective = _Forecast(rounds, y, np.exp(log_spread))
        last = number == passes - 1
        tol = K.get("tol", 1e-4) if last else K.get("tol0", 1e-2)
        level = rounds.mean(objective.losses(forecast))
        forecast, grown = rounds.descend(
            f"forecast {number}", objective, forecast, settings if last else quick, tol * level, part
        )
        forecasts.append(grown)
        errors = np.abs(y - forecast)
        typical = rounds.mean(errors * np.exp(-log_spread))
        if not typical:
            break
        errors = errors / typical + 1e-3 * np.exp(log_spread)
        log_spread, grown = rounds.descend(
            f"spread {number}",
            _Spread(errors),
            log_spread,
            replace(quick, max_depth=min(quick.max_depth, K.get("sdepth", 2))),
            K.get("stol", 1e-3),
            part,
        )
        spreads.append(grown)
    return Pilot(forecasts, spreads, forecast, np.exp(log_spread), y)
