"""A belief that is known by equally likely draws of the alternatives' means: a table (draws, alternatives)."""

import numpy as np

from optant.support.types import Array, Floats

# The outcomes of a measurement that are tried, in standard deviations, and their chances.
_OUTCOMES = np.linspace(-6, 6, 61)
_CHANCES = np.exp(-(_OUTCOMES**2) / 2) / np.exp(-(_OUTCOMES**2) / 2).sum()
_MOST_RIVALS = 128
_ARMS_AT_ONCE = 1024


def narrowed(draws: Floats, counts: Floats, noise_sd: float) -> Floats:
    """The draws after `counts` measurements of each alternative that came out as expected.

    With deviations D and P = D[:, measured] sqrt(counts) / noise_sd, (I + PP'/n)^(-1/2) D has Kalman's covariance.
    """
    if not (measured := np.flatnonzero(counts)).size:
        return draws
    mean = draws.mean(axis=0)
    deviations = draws - mean
    seen = deviations[:, measured] * np.sqrt(counts[measured] / len(draws)) / noise_sd
    axes, sizes, _ = np.linalg.svd(seen, full_matrices=False)
    shrunk: Floats = draws - (axes * (1 - 1 / np.hypot(1, sizes))) @ (axes.T @ deviations)
    return shrunk


def log_gradients(draws: Floats, noise_sd: float, choices: Array) -> Floats:
    """The log knowledge gradient of each of `choices`, over which the best is taken; -inf for the others.

    A measurement of x that comes out z standard deviations high moves the means by z cov(., x) / sd(measurement).
    Weighing the draws by their likelihood instead would let any precise measurement single one out, and so tell all.
    The rivals of x are the best so far, and the 128 alternatives with the highest mean + 3 sd.
    """
    mean = draws[:, choices].mean(axis=0)
    deviations = (draws[:, choices] - mean) / np.sqrt(len(draws))
    variance, best = np.square(deviations).sum(axis=0), mean.argmax()
    rivals = np.union1d(np.argsort(mean + 3 * np.sqrt(variance))[-_MOST_RIVALS:], [best])
    gains = np.zeros(len(choices))
    for first in range(0, len(choices), _ARMS_AT_ONCE):
        part = slice(first, first + _ARMS_AT_ONCE)
        # Measured from the line of the best, whose expected rise is 0, no outcome has a negative gain.
        covariances = np.vstack([deviations[:, rivals].T @ deviations[:, part], variance[part]])
        slopes = (covariances - deviations[:, best] @ deviations[:, part]) / np.sqrt(variance[part] + noise_sd**2)
        leads = np.vstack([np.broadcast_to(mean[rivals, None], slopes[1:].shape), mean[part]]) - mean[best]
        # The best has the slope 0 against itself, whatever rounding says.
        slopes[leads == 0] *= np.abs(slopes[leads == 0]) > 1e-12 * np.sqrt(variance.max())
        for outcome, chance in zip(_OUTCOMES, _CHANCES, strict=True):
            gains[part] += chance * (leads + outcome * slopes).max(axis=0, initial=0)
    logs = np.full(draws.shape[1], -np.inf)
    logs[choices[gains > 0]] = np.log(gains[gains > 0])
    return logs
