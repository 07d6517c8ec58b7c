"""A boosted forecast of y and of its spread, which costs no evaluation of the loss and starts the descent.

A kinked loss shows little but the side of the decision that a row lies on, so y teaches the broad shape sooner.
"""

from dataclasses import dataclass, replace

import numpy as np

from optant.supervised.boosting.rounds import Parabolas, Rounds, Settings, TreeSum
from optant.support.progress import Report, part_of
from optant.support.types import Array, Floats

# Rows whose levels differ by more than this factor are each forecast relative to their own magnitude.
_WIDE = 20
# No row's spread counts as more than this many times above or below the typical one, in the weights of a forecast.
_MAX_TRUST = 5
_MAX_OPTIMISM = 1.5
# The least gains that count as progress, as shares of the error.
_TOLERANCE, _ROUGH_TOLERANCE, _SPREAD_TOLERANCE, _MAGNITUDE_TOLERANCE = 3e-4, 0.02, 3e-3, 1e-3


@dataclass(frozen=True)
class Pilot:
    """forecast = m (level + forecasts) and spread = m exp(spreads), with the magnitude m = exp(magnitudes)."""

    magnitudes: TreeSum
    forecasts: TreeSum
    spreads: TreeSum
    level: float

    def __call__(self, codes: Array, threads: int, report: Report) -> tuple[Floats, Floats]:
        magnitude = np.exp(self.magnitudes(codes, threads, part_of(report, 0, 0.1)))
        forecast = self.level + self.forecasts(codes, threads, part_of(report, 0.1, 0.7))
        return magnitude * forecast, magnitude * np.exp(self.spreads(codes, threads, part_of(report, 0.8, 0.2)))


class PilotTraining:
    """A rough first look gives each row a spread. `fit` then trusts the quiet rows more."""

    def __init__(self, outcomes: Floats, rounds: Rounds, settings: Settings, report: Report) -> None:
        self._settings = settings
        self._rough = replace(
            settings,
            learning_rate=min(2 * settings.learning_rate, 1),
            max_depth=min(settings.max_depth, 3),
            features_per_tree=len(rounds.columns),
            patience=settings.patience // 4 + 1,
        )
        self._optimism = 1.0
        y = np.einsum("rk->r", outcomes)
        self.y = y = y / (rounds.mean(np.abs(y)) or 1)
        flat = np.zeros(len(y))
        objective = _Forecast(rounds, y, flat, _ROUGH_TOLERANCE)
        forecast, _ = rounds.descend("rough", objective, flat + objective.level, self._rough, part_of(report, 0, 0.4))
        errors = np.abs(y - forecast)
        self._log_spread, self._spreads = self._spread(rounds, "rough spread", errors, flat, part_of(report, 0.4, 0.2))
        self._magnitude, self._magnitudes = flat + 1, TreeSum.join()

        spread = np.exp(self._log_spread)
        levels = np.abs(forecast) + spread * rounds.mean(errors / spread)
        if _is_wide(levels, y, rounds.weights):
            self._divide_by_magnitude(rounds, part_of(report, 0.6, 0.4))

    def fit(self, rounds: Rounds, report: Report) -> tuple[Pilot, Floats, Floats]:
        """The pilot, and each row's forecast and spread, as they would be for a row that it had not seen."""
        y, limit = self.y / self._magnitude, np.log(_MAX_TRUST)
        objective = _Forecast(
            rounds, y, np.clip(self._log_spread - rounds.mean(self._log_spread), -limit, limit), _TOLERANCE
        )
        start = np.full(len(y), objective.level)
        forecast, forecasts = rounds.descend("forecast", objective, start, self._settings, part_of(report, 0, 0.9))
        errors = y - forecast
        log_spread, spreads = self._spread(
            rounds, "spread", np.abs(errors), self._log_spread, part_of(report, 0.9, 0.1)
        )
        spread = np.exp(log_spread)
        # The training rows lie too near their forecasts, which would leave too small a margin for new rows.
        relative = np.abs(errors) / spread
        if rounds.validates and len(forecasts) and (seen := rounds.mean(relative)):
            self._optimism = min(max(rounds.held_mean(relative) / seen, 1), _MAX_OPTIMISM)
        honest = forecast.copy()
        honest[: rounds.taught] -= (self._optimism - 1) * errors[: rounds.taught]
        pilot = Pilot(self._magnitudes, forecasts, TreeSum.join(self._spreads, spreads), objective.level)
        return pilot, honest * self._magnitude, spread * self._magnitude

    def _divide_by_magnitude(self, rounds: Rounds, report: Report) -> None:
        """A sum of trees that fits supermarkets errs by more than a kiosk sells, but a product does not."""
        sizes, flat = np.abs(self.y), np.zeros(len(self.y))
        settings = replace(self._rough, max_depth=self._settings.max_depth)
        objective = _Size(sizes, _MAGNITUDE_TOLERANCE)
        logarithm, self._magnitudes = rounds.descend("magnitude", objective, flat, settings, part_of(report, 0, 0.7))
        self._magnitude = np.exp(logarithm)
        y = self.y / self._magnitude
        errors = np.abs(y - rounds.mean(y))
        self._log_spread, self._spreads = self._spread(rounds, "rough spread", errors, flat, part_of(report, 0.7, 0.3))

    def _spread(
        self, rounds: Rounds, name: str, errors: Floats, start: Floats, report: Report
    ) -> tuple[Floats, TreeSum]:
        spread = np.exp(start)
        # Without a floor, the spread of rows that are forecast exactly would shrink for ever.
        sizes = errors / (rounds.mean(errors / spread) or 1) + 0.02 * spread
        settings = replace(self._rough, max_depth=min(self._rough.max_depth, 2))
        return rounds.descend(name, _Size(sizes, _SPREAD_TOLERANCE), start, settings, report)


def _is_wide(levels: Floats, y: Floats, weights: Floats) -> bool:
    """Compares the sizes of y at the lowest and the highest levels, which are too rough to be compared themselves."""
    share = min(max(0.01, 20 / weights.sum()), 0.5)
    uneven = weights if weights.min() < weights.max() else None
    low, high = np.quantile(levels, [share, 1 - share], weights=uneven, method="inverted_cdf")
    small, large = (np.average(np.abs(y[end]), weights=weights[end]) for end in (levels <= low, levels >= high))
    return bool(large > _WIDE * small)


class _Forecast:
    """Squared error, in units of each row's spread."""

    def __init__(self, rounds: Rounds, y: Floats, log_spread: Floats, tolerance: float) -> None:
        self._rounds, self._y, self._tolerance = rounds, y, tolerance
        self._precision = np.exp(-2 * log_spread)
        self._precision /= rounds.mean(self._precision)
        self.level = rounds.mean(self._precision * y)

    def losses(self, position: Floats) -> Floats:
        return self._precision * np.square(position - self._y)

    def parabolas(self, position: Floats, losses: Floats) -> Parabolas:
        curvatures = self._precision[: len(position)]
        return Parabolas(curvatures * (position - self._y[: len(position)]), curvatures)

    def negligible(self, losses: Floats) -> float:
        return self._tolerance * self._rounds.mean(losses)


@dataclass(frozen=True)
class _Size:
    """size / m + log m, by log m: it is least where m is the mean size, and is alike at every scale.

    A size of zero, such as a closed shop's, says nothing of scale and is left out.
    """

    sizes: Floats
    tolerance: float

    def losses(self, position: Floats) -> Floats:
        return self.sizes * np.exp(-position) + position * (self.sizes > 0)

    def parabolas(self, position: Floats, losses: Floats) -> Parabolas:
        counted = self.sizes[: len(position)] > 0
        ratios = losses - position * counted
        # The true curvature is the ratio, which would send a leaf of tiny sizes far past its bottom.
        return Parabolas(counted - ratios, (counted + ratios) / 2)

    def negligible(self, losses: Floats) -> float:
        return self.tolerance
