"""The arms' means: fixed, or drawn afresh for each replication."""

from typing import Any

import numpy as np

from optant.beliefs.conjugate import LARGEST
from optant.model.sampling import Family, Outcomes, as_distribution, describe, is_distribution
from optant.support.checks import whole_number
from optant.support.types import Floats

MAX_ARMS = 100_000


class FixedMeans:
    def __init__(self, given: Any, n_arms: int | None, low: float, high: float) -> None:
        values = _numbers(given)
        if values.ndim != 1 or not 1 <= len(values) <= MAX_ARMS:
            raise ValueError(f"means must list from 1 to {MAX_ARMS:,} arms, but its shape is {values.shape}")
        if n_arms not in (None, len(values)):
            raise ValueError(f"n_arms is {n_arms}, but means lists {len(values)} arms")
        self.n_arms = len(values)
        self.values = _within(values[None], low, high)

    def draw(self, key: int, first: int, count: int) -> Floats:
        """One row, which serves every replication."""
        return self.values


class DrawnMeans:
    def __init__(self, given: Any, n_arms: int | None, low: float, high: float) -> None:
        self._distribution = as_distribution(given, "means")
        self._range = low, high
        shape = self._distribution.shape
        if n_arms is None and not shape:
            raise ValueError(f"means drawn from {describe(given)} need n_arms, the number of arms")
        self.n_arms = whole_number("n_arms", shape[0] if n_arms is None else n_arms, 1, MAX_ARMS)
        if shape not in ((), (self.n_arms,)):
            raise ValueError(f"a draw of means has the shape {shape}, but there are {self.n_arms} arms")
        # Checked now, since otherwise a rare draw would end a long simulation.
        least, most = self._support()
        if not low <= least <= most <= high:
            raise ValueError(
                f"means must lie in [{low:g}, {high:g}], but {describe(given)} ranges from {least:g} to {most:g}"
            )

    def draw(self, key: int, first: int, count: int) -> Floats:
        """An array (count, n_arms)."""
        return _within(self._distribution.draw(key, first, count, shape=(self.n_arms,)).astype(float), *self._range)

    def _support(self) -> tuple[float, float]:
        """The least and the greatest possible mean. A multivariate distribution does not say, and passes."""
        source = self._distribution
        if isinstance(source, Outcomes):
            return source.values.min(), source.values.max()
        if isinstance(source, Family):
            least, most = (
                source.loc + source.scale * np.where(source.scale > 0, end, 0)
                for end in source.standard.support(*source.shapes)
            )
            return np.min(least), np.max(most)
        return self._range


def read_means(given: Any, n_arms: int | None, low: float, high: float) -> FixedMeans | DrawnMeans:
    """Check means that must lie in [low, high]."""
    if n_arms is not None:
        n_arms = whole_number("n_arms", n_arms, 1, MAX_ARMS)
    return (DrawnMeans if is_distribution(given) else FixedMeans)(given, n_arms, low, high)


def _numbers(given: Any) -> Floats:
    try:
        return np.array(given, dtype=float)
    except (TypeError, ValueError):
        raise TypeError(f"means must be a list of numbers or a SciPy distribution, not {given!r}") from None


def _within(means: Floats, low: float, high: float) -> Floats:
    low, high = max(low, -LARGEST), min(high, LARGEST)
    if not low <= means.min() <= means.max() <= high:
        row, arm = np.argwhere(~((low <= means) & (means <= high)))[0]
        raise ValueError(f"means must lie in [{low:g}, {high:g}], but arm {arm} has {means[row, arm]}")
    return means
