"""MOLTE's nine test surfaces. Each truth is max g - g over a grid, with g's coefficients drawn afresh."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy import cos, exp, log10, pi, sin, sqrt

from optant.support.types import Floats

_Axis = tuple[float, float, int]


@dataclass(frozen=True)
class Surface:
    """A function `height(x, y, *coefficients)` to minimise, on axes given as (first, last, points).

    Each coefficient is uniform between its two ends. Along the alternatives, y varies fastest.
    """

    height: Callable[..., Floats]
    coefficients: tuple[tuple[float, float], ...] = ()
    x_axis: _Axis = (-3, 3, 13)
    y_axis: _Axis = (-3, 3, 13)

    @property
    def shape(self) -> tuple[int, int]:
        return self.x_axis[2], self.y_axis[2]

    @property
    def points(self) -> Floats:
        """The alternatives' (x, y), as an array (alternatives, 2)."""
        return np.stack(np.broadcast_arrays(*self._axes()), axis=-1).reshape(-1, 2)

    def draw(self, generator: np.random.Generator, count: int) -> Floats:
        """Truths (count, alternatives). Higher is better, and the worst of each is 0."""
        drawn = [generator.uniform(low, high, (count, 1, 1)) for low, high in self.coefficients]
        heights = np.broadcast_to(self.height(*self._axes(), *drawn), (count, *self.shape)).reshape(count, -1)
        return np.asarray(heights.max(axis=1, keepdims=True) - heights)

    def _axes(self) -> tuple[Floats, Floats]:
        return np.linspace(*self.x_axis)[:, None], np.linspace(*self.y_axis)


def _ackley(x: Floats, y: Floats, a: Floats, b: Floats, c: Floats) -> Floats:
    return np.asarray(-a * exp(-b * sqrt((x**2 + y**2) / 2)) - exp((cos(c * x) + cos(c * y)) / 2))


def _ellipsoid(x: Floats, y: Floats, a: Floats) -> Floats:
    return x**2 + a * y**2


def _branin(x: Floats, y: Floats, a: Floats) -> Floats:
    return np.asarray(a * (y - 5.1 * x**2 / (4 * pi**2) + 5 * x / pi - 6) ** 2 + 10 * (1 - 1 / (8 * pi)) * cos(x) + 10)


def _camel_back(x: Floats, y: Floats) -> Floats:
    return (4 - 2.1 * x**2 + x**4 / 3) * x**2 + x * y + 4 * (y**2 - 1) * y**2


def _easom(x: Floats, y: Floats) -> Floats:
    return np.asarray(-cos(x) * cos(y) * exp(-((x - pi) ** 2) - (y - pi) ** 2))


def _goldstein(x: Floats, y: Floats) -> Floats:
    first = 1 + (x + y + 1) ** 2 * (19 - 14 * x + 3 * x**2 - 14 * y + 6 * x * y + 3 * y**2)
    return first * (30 + (2 * x - 3 * y) ** 2 * (18 - 32 * x + 12 * x**2 + 48 * y - 36 * x * y + 27 * y**2))


def _griewank(x: Floats, y: Floats, a: Floats) -> Floats:
    return np.asarray((x**2 + y**2) / a - cos(x) * cos(y / sqrt(2)) + 2)


def _pinter(x: Floats, y: Floats) -> Floats:
    waves = 20 * sin(y * sin(x) - x + sin(y)) ** 2 + 40 * sin(x * sin(y) - y + sin(x)) ** 2
    along_x = log10(1 + (y**2 - 2 * x + 3 * y - cos(x) + 1) ** 2)
    along_y = 2 * log10(1 + 2 * (x**2 - 2 * y + 3 * x - cos(y) + 1) ** 2)
    return np.asarray(x**2 + 2 * y**2 + waves + along_x + along_y + 1)


def _rastrigin(x: Floats, y: Floats, a: Floats) -> Floats:
    return np.asarray(2 * a + x**2 - 10 * cos(2 * pi * x) + y**2 - a * cos(2 * pi * y))


SURFACES = {
    "Ackley": Surface(_ackley, ((10, 30), (0.1, 0.2), (1.5 * pi, 2.5 * pi))),
    "APhyper_ellipsoid": Surface(_ellipsoid, ((1.5, 2.5),)),
    "Branin": Surface(_branin, ((0.5, 2.5),), (-5, 10, 16), (0, 15, 16)),
    "CamelBack": Surface(_camel_back, (), (-2, 2, 11), (-1, 1, 11)),
    "Easom": Surface(_easom, (), (1, 5, 11), (1, 5, 11)),
    "Goldstein": Surface(_goldstein),
    "Griewank": Surface(_griewank, ((30, 50),)),
    "Pinter": Surface(_pinter),
    "Rastrigin": Surface(_rastrigin, ((5, 15),)),
}
