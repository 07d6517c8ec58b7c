"""Noise as finitely many outcomes: discrete noise is enumerated, and continuous noise is cut into cells."""

import functools
import math
from collections.abc import Mapping

import numpy as np

from optant.model.sampling import Distribution, Family, Outcomes
from optant.support.checks import on_offer, whole_number
from optant.support.types import Array, Floats

# Cells per continuous noise, by how many share one expectation. Each count puts E(Z - 2)+ within 2%.
_DEFAULT_CELLS = (200, 64, 36, 28)
_DISCRETE_TAIL = 1e-13
_MOST_OUTCOMES = 2**22


class NoisePoints:
    """The user's `noise_points`: one count for all continuous noise, or a count per name."""

    def __init__(self, given: int | Mapping[str, int] | None, noise: Mapping[str, object]) -> None:
        self.named: dict[str, int] = {}
        self._common = None
        if isinstance(given, Mapping):
            for name, count in given.items():
                if name not in noise:
                    raise ValueError(f"noise_points has {name!r}, which is no noise. {on_offer(name, noise)}")
                self.named[name] = whole_number(f"noise_points[{name!r}]", count, 1, _MOST_OUTCOMES)
        elif given is not None:
            self._common = whole_number("noise_points", given, 1, _MOST_OUTCOMES)

    def count(self, name: str, sharing: int) -> int:
        """The cells of a continuous noise that is one of `sharing` in its expectation."""
        default = _DEFAULT_CELLS[min(max(sharing, 1), len(_DEFAULT_CELLS)) - 1]
        return self.named.get(name, self._common or default)


def continuous_components(distribution: Distribution) -> int:
    return math.prod(distribution.shape) if isinstance(distribution, Family) and not distribution.discrete else 0


def cells_of(distribution: Distribution, label: str, count: int, merge: bool = False) -> tuple[Array, Floats]:
    """Outcomes (rows, cells, *shape) and chances (rows, cells); `rows` is 1 where all rows share them.

    `count` is for continuous noise and, with `merge`, for a table of numbers too. Invalid rows have NaN chances.
    """
    if isinstance(distribution, Outcomes):
        values, chances = distribution.values, distribution.chances
        if merge and len(values) > count:
            values, chances = _merged(values, chances, count, label)
        return values[None], chances[None]
    if not isinstance(distribution, Family):
        raise TypeError(
            f"solve cannot cut {label}, a multivariate distribution, into cells: give an array of draws from it, "
            "or build it in `derived` from independent noises"
        )
    outcomes, odds = _enumerated(distribution, label) if distribution.discrete else _cut(distribution, count)
    if not (valid := distribution.valid()).all():
        odds = np.where(valid[..., None], odds, np.nan)
    return _jointly(outcomes, odds, distribution.shape, label)


@functools.cache
def _normal_edges(count: int) -> Floats:
    """Cells are equally wide in normal scores, so their chances shrink towards the tails."""
    reach = min(1 + 0.8 * math.log(count), 6.0)
    return np.concatenate([[-np.inf], np.linspace(-reach, reach, count + 1)[1:-1], [np.inf]])


@functools.cache
def _quadrature(count: int) -> tuple[Floats, Floats, Array, Floats]:
    """Gauss-Legendre nodes in normal scores, their weights, each cell's first node, and each cell's chance."""
    from scipy.special import ndtr

    edges = _normal_edges(count).clip(-8, 8)
    # Wide cells, the two unbounded ones above all, are integrated in pieces.
    pieces = np.ceil(np.diff(edges) / 0.25).astype(int)
    cuts = np.interp(np.arange(pieces.sum() + 1), np.concatenate([[0], pieces.cumsum()]), edges)
    nodes, weights = np.polynomial.legendre.leggauss(3)
    half = np.diff(cuts)[:, None] / 2
    scores = (cuts[:-1, None] + half * (1 + nodes)).ravel()
    masses = (half * weights).ravel() * np.exp(-(scores**2) / 2)
    firsts = 3 * (pieces.cumsum() - pieces)
    lower = np.diff(ndtr(_normal_edges(count)))
    chances = np.where(edges[1:] <= 0, lower, lower[::-1])  # by symmetry, to keep the upper tail's digits
    return scores, masses / np.add.reduceat(masses, firsts).repeat(3 * pieces), firsts, chances / chances.sum()


def _cut(family: Family, count: int) -> tuple[Array, Floats]:
    """Each cell's conditional mean, on a new last axis."""
    if not family.scale.any():
        return family.loc[..., None].astype(float), np.ones(1)
    if family.shapes:
        shapes = np.stack(np.broadcast_arrays(*family.shapes), axis=-1)
        distinct, which = np.unique(shapes.reshape(-1, shapes.shape[-1]), axis=0, return_inverse=True)
        means = _standard_means(family, list(distinct.T), count)[which.reshape(shapes.shape[:-1])]
    else:
        means = _standard_means(family, [], count)
    return family.loc[..., None] + family.scale[..., None] * means, _quadrature(count)[3]


def _standard_means(family: Family, shapes: list[Array], count: int) -> Floats:
    from scipy.special import ndtr

    scores, weights, firsts, _ = _quadrature(count)
    spare = (1,) * (1 if shapes else np.ndim(family.standard.support()[0]))
    lower, upper = (ndtr(-np.abs(part)).reshape(-1, *spare) for part in (scores[scores < 0], scores[scores >= 0]))
    quantiles = np.concatenate([family.standard.ppf(lower, *shapes), family.standard.isf(upper, *shapes)])
    return np.add.reduceat(np.moveaxis(quantiles, 0, -1) * weights, firsts, axis=-1)


def _enumerated(family: Family, label: str) -> tuple[Array, Floats]:
    """Each row's likely outcomes on a new last axis, padded with its highest at a chance of 0."""
    standard, shapes = family.standard, family.shapes
    lowest = np.asarray(standard.support(*shapes)[0])
    low = np.nan_to_num(np.maximum(standard.ppf(_DISCRETE_TAIL, *shapes), lowest))
    high = np.maximum(np.nan_to_num(standard.isf(_DISCRETE_TAIL, *shapes)), low)
    width = int(np.max(high - low)) + 1
    _check_count(width, label)
    steps = np.arange(width).reshape(-1, *[1] * low.ndim)
    outcomes = np.minimum(low + steps, high).astype(np.int64)
    chances = np.where(low + steps <= high, standard.pmf(outcomes, *shapes), 0)
    return np.moveaxis(outcomes, 0, -1) + family.loc[..., None], np.moveaxis(chances / chances.sum(axis=0), 0, -1)


def _jointly(values: Array, chances: Floats, shape: tuple[int, ...], label: str) -> tuple[Array, Floats]:
    """Every combination of the independent components' outcomes."""
    components, width = math.prod(shape), values.shape[-1]
    _check_count(width**components, label)

    def by_component(array: Array) -> Array:
        full = np.broadcast_to(array, np.broadcast_shapes(array.shape, (*shape, width)))
        return full.reshape(-1, components, width)

    if not shape:
        return by_component(values)[:, 0], by_component(chances)[:, 0]
    choice = (slice(None), np.arange(components), np.indices([width] * components).reshape(components, -1).T)
    return by_component(values)[choice].reshape(-1, width**components, *shape), by_component(chances)[choice].prod(-1)


def _merged(values: Array, chances: Floats, count: int, label: str) -> tuple[Array, Floats]:
    from scipy.special import ndtr

    if values.ndim > 1 or values.dtype.kind not in "iuf":
        raise ValueError(f"noise_points cannot merge the outcomes of {label}, which are not single numbers")
    order = np.argsort(values)
    values, chances = values[order], chances[order]
    cell = np.searchsorted(ndtr(_normal_edges(count)[1:-1]), chances.cumsum() - chances / 2)
    mass, moment = np.bincount(cell, chances), np.bincount(cell, chances * values)
    return moment[mass > 0] / mass[mass > 0], mass[mass > 0].astype(float)


def _check_count(outcomes: int, label: str) -> None:
    if outcomes > _MOST_OUTCOMES:
        raise ValueError(
            f"{label} has {outcomes:,} outcomes, and solve takes at most {_MOST_OUTCOMES:,}: "
            "lower noise_points, or give an array of draws from it"
        )
