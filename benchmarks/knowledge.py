"""Correlated knowledge gradients beside vectorised NumPy, and Numba with the prefilter of Frazier's own code.

Each belief has had some measurements. Times are for one thread, through the public methods.
"""

import math

import numpy as np
from numba import njit
from scipy.special import ndtr

from benchmarks.timing import race, report
from optant.beliefs import CorrelatedNormal


def make_belief(kind, size):
    rng, steps = np.random.default_rng(0), np.arange(size)
    width = 10 if size <= 100 else 40
    places = {
        "rough": steps[:, None] * 0.02**0.5,
        "curve": steps[:, None] * 10 / size,
        "surface": np.c_[steps % width / width, steps // width * width / size] * 4,
        "scattered": rng.random((size, 6)) * 2,
        "linear": rng.standard_normal((size, 10)),
    }[kind]
    if kind == "linear":
        belief = CorrelatedNormal(places @ rng.standard_normal(10) / 2, places @ places.T, 2)
    else:
        covariance = np.exp(-0.5 * np.square(places[:, None] - places).sum(axis=2))
        mean, noise_sd = (rng.standard_normal(size), 0.6) if kind == "rough" else (0, 0.1**0.5)
        belief = CorrelatedNormal(mean, covariance, noise_sd)
    arms = rng.choice(size, 5 if kind == "linear" else 20)
    belief.update(arms, rng.normal(belief.sample(rng)[arms], belief.noise_sd[arms]))
    return belief


def with_numpy(mean, covariance, noise):
    """Sorts every row by slope, drops dominated lines, then peels lines off all the unfinished rows at once."""
    slopes = covariance / np.sqrt(covariance.diagonal() + noise)[:, None]
    order = slopes.argsort(axis=1)
    slopes, heights = np.take_along_axis(slopes, order, axis=1), mean[order]
    from_left, from_right = np.maximum.accumulate(heights, 1), np.maximum.accumulate(heights[:, ::-1], 1)[:, ::-1]
    kept = (heights >= from_left) | (heights >= from_right)
    rows, slopes, heights, values = kept.nonzero()[0], slopes[kept], heights[kept], np.zeros(len(mean))
    while rows.size:
        joined, turns, rises = rows[1:] == rows[:-1], np.diff(slopes), np.diff(heights)
        hidden = np.zeros(rows.size, dtype=bool)
        if (parallel := joined & (turns == 0)).any():
            hidden[np.flatnonzero(parallel) + (rises[parallel] < 0)] = True
            kept = ~hidden
        else:
            with np.errstate(all="ignore"):
                corners = -rises / turns
            hidden[1:-1] = joined[1:] & joined[:-1] & (corners[1:] <= corners[:-1])
            unfinished = np.zeros(len(mean), dtype=bool)
            unfinished[rows[hidden]] = True
            done = joined & ~unfinished[rows[1:]]
            z = np.minimum(np.abs(corners[done]), 40)
            losses = np.exp(-z * z / 2) / math.sqrt(2 * math.pi) - z * ndtr(-z)
            values += np.bincount(rows[1:][done], turns[done] * losses, len(mean))
            kept = ~hidden & unfinished[rows]
        rows, slopes, heights = rows[kept], slopes[kept], heights[kept]
    return values


@njit(error_model="numpy")
def with_numba(mean, covariance, noise):
    """Sorts only the lines that beat the flattest, the steepest and the leader's somewhere."""
    size, lead = len(mean), mean.argmax()
    values, corners = np.zeros(size), np.empty(size)
    heights, slopes, hull = np.empty(size), np.empty(size), np.empty(size, np.int64)
    for arm in range(size):
        row, count = covariance[arm], 0
        low, high, scale = row.argmin(), row.argmax(), 1 / math.sqrt(row[arm] + noise[arm])
        for line in range(size):
            end = low if row[line] <= row[lead] else high
            if (mean[line] - mean[end]) * abs(row[lead] - row[end]) >= (mean[lead] - mean[end]) * abs(
                row[line] - row[end]
            ):
                heights[count], slopes[count] = mean[line], row[line] * scale
                count += 1
        kept = 0
        for line in np.argsort(slopes[:count]):
            if kept and slopes[line] == slopes[hull[kept - 1]]:
                if heights[line] <= heights[hull[kept - 1]]:
                    continue
                kept -= 1
            corner = -np.inf
            while kept:
                corner = (heights[hull[kept - 1]] - heights[line]) / (slopes[line] - slopes[hull[kept - 1]])
                if kept == 1 or corner > corners[kept - 1]:
                    break
                kept -= 1
            hull[kept], corners[kept] = line, corner
            kept += 1
        for at in range(1, kept):
            z = abs(corners[at])
            if z < 38.5:
                loss = math.exp(-z * z / 2) * 0.3989422804014327 - z / 2 * math.erfc(z * 0.7071067811865476)
                values[arm] += (slopes[hull[at]] - slopes[hull[at - 1]]) * loss
    return values


def compare(kind, size):
    belief = make_belief(kind, size)
    arrays = belief.mean.copy(), belief.covariance.copy(), belief.noise_sd**2
    ours, best, numpy, numba = race(
        lambda: belief.knowledge_gradient(n_jobs=1),
        lambda: belief.next_experiments(n_jobs=1),
        lambda: with_numpy(*arrays),
        lambda: with_numba(*arrays),
        rounds=3000 // size + 2,
    )
    for rival, name in (numpy, "NumPy"), (numba, "Numba"):
        np.testing.assert_allclose(ours.answer, rival.answer, atol=1e-10)
        report(f"all gradients, {kind}, {size:,}", ours, rival, name)
    assert numba.answer[best.answer[0]] > numba.answer.max() - 1e-10
    report(f"the best alone, {kind}, {size:,}", best, numba, "Numba")


if __name__ == "__main__":
    for size in 100, 1000:
        for kind in "rough", "linear", "curve", "surface", "scattered":
            compare(kind, size)
