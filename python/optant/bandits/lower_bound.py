"""The least regret that a policy can have in the long run."""

import numpy as np

from optant.bandits.armed import Armed, NoBoundError
from optant.bandits.bandit import Bandit
from optant.support.types import Floats


def lai_robbins(problem: Bandit) -> float:
    """The constant c of Lai and Robbins's (1985) bound: the sum over the worse arms of gap / KL(arm, best arm).

    A policy whose regret grows more slowly than any power of t, whatever the means, has regret(t) / ln t >= c in the
    limit. At a finite horizon it may well lie below c ln t.

    The problem is `Bernoulli`, `Gaussian`, `Poisson` or `Exponential`, with fixed means and every arm always on offer.
    Any other raises a ValueError. For `Gaussian` the noise counts as known, so KL = gap^2 / (2 noise_sd^2) with the
    worse arm's own noise_sd.
    """
    if not isinstance(problem, Bandit):
        raise TypeError(f"problem must be a bandit problem, such as bandits.Bernoulli(...), not {problem!r}")
    if not isinstance(problem, Armed):
        raise NoBoundError(f"The Lai-Robbins bound is not known for {problem._label}")
    return problem._lai_robbins()


def poisson_divergence(means: Floats, gaps: Floats) -> Floats:
    """KL from each mean to mean + gap. Gaps come apart from the means, so that tiny ones keep their digits."""
    return np.where(means > 0, means * _excess(means + gaps, means, gaps), gaps)


def exponential_divergence(means: Floats, gaps: Floats) -> Floats:
    return _excess(means, means + gaps, -gaps)


def _excess(top: Floats, bottom: Floats, difference: Floats) -> Floats:
    """r - 1 - ln r for r = top / bottom, by its series where the terms would cancel."""
    x = difference / bottom
    return np.where(np.abs(x) < 1e-4, x * x * (1 / 2 - x / 3 + x * x / 4), x - np.log(top / bottom))
