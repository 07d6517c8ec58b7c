"""A random decision: a softmax over the decisions that have a grid, and a Gaussian for each number that has none."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from optant.model.spaces import Real, Space
from optant.rl.task import grid_rows, grid_size
from optant.support.types import Array, Floats

MAX_CHOICES = 2000
# In units of half the range: the first standard deviation, and the least.
_FIRST_SPREAD, _LEAST_SPREAD = 0.5, 1e-4
# Far enough below any real preference to have no chance, yet finite, so that 0 times it is 0.
_FORBIDDEN = -1e30


class Drawn(NamedTuple):
    """The number of a grid point (rows,), and the free numbers (count, rows) in units of half their range."""

    choices: Array
    numbers: Floats


class Odds:
    """The distributions of the decision at some states, from a policy's outputs (width, rows).

    The outputs are a preference per grid point, then each free number's mean, then the logarithms of their spreads.
    """

    def __init__(self, layout: "Layout", outputs: Floats, allowed: Array | None) -> None:
        self.layout, self.outputs, self.allowed = layout, outputs, allowed
        choices, count = layout.choices, layout.count
        logs = outputs[:choices] if allowed is None else np.where(allowed, outputs[:choices], _FORBIDDEN)
        self.logs = logs - logs.max(axis=0)
        # Subnormal chances would slow every product.
        self.chances = np.exp(np.maximum(self.logs, -80))
        if allowed is not None:
            self.chances *= allowed
        sums = self.chances.sum(axis=0)
        self.chances /= sums
        self.logs -= np.log(sums)
        self.means = outputs[choices : choices + count]
        self.spreads = _FIRST_SPREAD * np.exp(outputs[layout.spreads].clip(layout.narrowest, layout.widest))

    def draw(self, generator: np.random.Generator) -> Drawn:
        sums = self.chances.cumsum(axis=0)
        choices = (sums < (1 - generator.random(size=sums.shape[1])) * sums[-1]).sum(axis=0)
        return Drawn(choices, self.means + self.spreads * generator.standard_normal(size=self.means.shape))

    def likeliest(self) -> Drawn:
        return Drawn(self.logs.argmax(axis=0), self.means)

    def chance_of(self, choices: Array) -> Floats:
        return np.asarray(self.chances[choices, np.arange(len(choices))])

    def scores(self, drawn: Drawn) -> Floats:
        """The gradient of the log density of what was drawn, with respect to the outputs."""
        errors = (drawn.numbers - self.means) / self.spreads
        scores = np.concatenate([-self.chances, errors / self.spreads, errors**2 - 1])
        scores[drawn.choices, np.arange(len(drawn.choices))] += 1
        return scores

    def moved(self, change: Floats) -> "Odds":
        return Odds(self.layout, self.outputs + change, self.allowed)

    def curvature(self, change: Floats) -> Floats:
        """`divergence` from `moved(change)` for a small change: the Fisher information's quadratic form, per row."""
        choices, count = self.layout.choices, self.layout.count
        weighted = self.chances * change[:choices]
        variance = np.einsum("ar,ar->r", weighted, change[:choices]) - weighted.sum(axis=0) ** 2
        numbers = (change[choices : choices + count] / self.spreads) ** 2 + 2 * change[choices + count :] ** 2
        return np.asarray((variance + numbers.sum(axis=0)) / 2)

    def divergence(self, other: "Odds") -> Floats:
        """The mean of the Kullback-Leibler divergences each way, per row."""
        grid = np.einsum("ar,ar->r", self.chances - other.chances, self.logs - other.logs)
        ratios = (self.spreads / other.spreads) ** 2
        numbers = ratios + 1 / ratios - 2 + (self.means - other.means) ** 2 * (self.spreads**-2 + other.spreads**-2)
        return np.asarray(grid / 2 + numbers.sum(axis=0) / 4)


class Layout:
    """Which of a policy's outputs belong to which decision.

    Attributes:
        choices, count: The number of grid points, and of free numbers.
        spreads: The outputs that are log spreads.
    """

    def __init__(self, decision: Mapping[str, Space]) -> None:
        self._names = list(decision)
        self.free = {name: space for name, space in decision.items() if isinstance(space, Real) and space.size is None}
        gridded = {name: space for name, space in decision.items() if name not in self.free}
        self.choices = grid_size(gridded)
        if self.choices > MAX_CHOICES:
            raise ValueError(
                f"the grid of {list(gridded)} has {self.choices:,} points, and a softmax takes at most "
                f"{MAX_CHOICES:,}: coarsen it, or make a decision a Real without points"
            )
        self._grid = grid_rows(gridded) if gridded else {}
        components = [space for space in self.free.values() for _ in range(math.prod(space.shape))]
        self.count = len(components)
        self.width = self.choices + 2 * self.count
        self.spreads = slice(self.choices + self.count, self.width)
        self.unbounded = np.array([math.isinf(space.high - space.low) for space in components], bool)
        # Without a range, the spread has to find the decision's scale.
        self.narrowest = np.where(self.unbounded, -25, math.log(_LEAST_SPREAD / _FIRST_SPREAD))[:, None]
        self.widest = np.where(self.unbounded, 25, 0.7)[:, None]

    def outputs(self, weights: Floats, features: Floats) -> Floats:
        """A spread is the same at every state, as one that extrapolates runs away: it has one weight, its first."""
        outputs: Floats = weights @ features.T
        outputs[self.spreads] = weights[self.spreads, :1]
        return outputs

    def decisions(self, drawn: Drawn) -> dict[str, Array]:
        """Arrays (rows, *shape). A number drawn beyond its range becomes the edge."""
        decisions = {name: grid.take(drawn.choices, axis=0) for name, grid in self._grid.items()}
        start = 0
        for name, space in self.free.items():
            units = drawn.numbers[start : (start := start + math.prod(space.shape))].T.reshape(-1, *space.shape)
            if math.isfinite(reach := (space.high - space.low) / 2):
                numbers = space.low + reach * (1 + units)
            else:
                numbers = min(max(0, space.low + 1), space.high - 1) + 2 * units
            decisions[name] = numbers.clip(space.low, space.high)
        return {name: decisions[name] for name in self._names}
