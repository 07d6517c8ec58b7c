"""Fitting a normal prior to a few values on a grid, for many trials at once.

The values are taken to have a constant mean and the covariance variance exp(-sum_d decay_d (i_d - j_d)^2).
Given the decays, the likeliest mean and variance have closed forms, so only the decays are searched for.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np

from optant.support.types import Floats, Integers

# By the number of axes.
_LEAST_DECAY = {1: 1e-8, 2: 1e-4}
_COARSE_POINTS = {1: 22, 2: 7}
# Neighbours are then all but unrelated.
_MOST_DECAY = 10.0
_FIRST_DECAY = 0.2
_LAST_STEP = 0.02
# Lets a nearly singular correlation matrix be factored.
_JITTER = 1e-10
_LEAST_GAIN = 1e-6


class Fit(NamedTuple):
    """`mean` and `variance` are (trials,), and `decay` is (trials, axes)."""

    mean: Floats
    variance: Floats
    decay: Floats


def latin_design(generator: np.random.Generator, shape: tuple[int, ...], count: int) -> Integers:
    """The flat indices of `count` different grid points, spread over each axis by a Latin hypercube."""
    along = []
    for length in shape:
        edges = np.arange(count + 1) * length // count
        along.append(generator.permutation(edges[:-1] + (generator.random(count) * np.diff(edges)).astype(np.int64)))
    points = np.unique(np.ravel_multi_index(along, shape))
    if missing := count - len(points):
        unused = np.setdiff1d(np.arange(math.prod(shape)), points)
        points = np.concatenate([points, generator.choice(unused, missing, replace=False)])
    return points


def fit_process(shape: tuple[int, ...], points: Integers, values: Floats) -> Fit:
    """Maximise the likelihood of `values` at the flat indices `points`, both (trials, design points).

    The best decays of a coarse grid start a pattern search over their logarithms.
    """
    axes, trials = len(shape), len(values)
    places = np.stack(np.unravel_index(points, shape), axis=1).astype(float)
    distances = (places[..., None] - places[..., None, :]) ** 2
    centre, scale = values.mean(axis=1), np.ptp(values, axis=1)
    # Equal values fit any decay. A stand-in keeps the logarithms finite, and the variance still comes out as 0.
    standard = np.tile(np.linspace(0, 1, values.shape[1]), (trials, 1))
    np.divide(values - centre[:, None], scale[:, None], out=standard, where=scale[:, None] > 0)

    low, high = math.log(_LEAST_DECAY[axes]), math.log(_MOST_DECAY)
    logs = np.full((trials, axes), math.log(_FIRST_DECAY))
    lowest = _profile(distances, standard, logs[:, None])[0][:, 0]

    def improve(which: Integers, candidates: Floats) -> Integers:
        """Move those trials to their best candidates, and return the ones that had no better."""
        deviances = _profile(distances[which], standard[which], candidates)[0]
        best, least = deviances.argmin(axis=1), deviances.min(axis=1)
        moved = least < lowest[which] - _LEAST_GAIN
        logs[which[moved]], lowest[which[moved]] = candidates[moved, best[moved]], least[moved]
        return np.asarray(which[~moved])

    ladder, spacing = np.linspace(low, high, _COARSE_POINTS[axes], retstep=True)
    coarse = np.array(list(itertools.product(ladder, repeat=axes)))
    improve(np.arange(trials), np.broadcast_to(coarse, (trials, *coarse.shape)))
    steps, compass = np.full(trials, spacing / 2), np.concatenate([np.eye(axes), -np.eye(axes)])
    while (active := np.flatnonzero(steps > _LAST_STEP)).size:
        steps[improve(active, (logs[active, None] + steps[active, None, None] * compass).clip(low, high))] /= 2

    _, mean, variance = _profile(distances, standard, logs[:, None])
    return Fit(centre + scale * mean[:, 0], scale**2 * variance[:, 0], np.exp(logs))


def covariances(shape: tuple[int, ...], variance: Floats, decays: Floats) -> Floats:
    """Each trial's covariance over the whole grid, as (trials, alternatives, alternatives)."""
    result = variance[:, None, None]
    for length, decay in zip(shape, decays.T, strict=True):
        places, size = np.arange(length), result.shape[1] * length
        exponents = decay[:, None, None] * (places[:, None] - places) ** 2
        # Far smaller correlations change nothing, and their products would be slow subnormal numbers.
        along = np.where(exponents < 50, np.exp(-exponents), 0.0)
        result = (result[:, :, None, :, None] * along[:, None, :, None, :]).reshape(-1, size, size)
    return result


def _profile(distances: Floats, values: Floats, logs: Floats) -> tuple[Floats, Floats, Floats]:
    """-2 ln likelihood up to a constant, and the best mean and variance, for logs (trials, candidates, axes)."""
    count = values.shape[1]
    exponents = sum(np.exp(logs[:, :, axis, None, None]) * distances[:, None, axis] for axis in range(logs.shape[2]))
    # With the ones and the values as two more rows, one factorisation also solves for both.
    bordered = np.zeros((*logs.shape[:2], count + 2, count + 2))
    bordered[..., :count, :count] = np.exp(-np.minimum(exponents, 50)) + _JITTER * np.eye(count)
    bordered[..., count, :count], bordered[..., count + 1, :count] = 1, values[:, None]
    bordered[..., count:, count:] = 1e30 * np.eye(2)
    factor = np.linalg.cholesky(bordered)
    ones, whitened = factor[..., count, :count], factor[..., count + 1, :count]
    mean = np.sum(ones * whitened, axis=-1) / np.sum(ones**2, axis=-1)
    variance = np.mean((whitened - mean[..., None] * ones) ** 2, axis=-1)
    diagonal = np.diagonal(factor, axis1=-2, axis2=-1)[..., :count]
    return count * np.log(variance) + 2 * np.log(diagonal).sum(axis=-1), mean, variance
