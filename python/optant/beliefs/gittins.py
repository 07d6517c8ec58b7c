"""Gittins indices: the sure reward per step that is worth as much as an arm which one may leave at any time.

index = max over stopping times τ ≥ 1 of E[Σ_{t<τ} discount^t reward_t] / E[Σ_{t<τ} discount^t] (Gittins, 1979).
"""

import functools

import numpy as np
from numpy.typing import ArrayLike

from optant._core.gittins import Table
from optant.beliefs.conjugate import Beta, Normal
from optant.beliefs.independent import checked_values
from optant.support.checks import real_number
from optant.support.threads import thread_count
from optant.support.types import Floats

# The work for one index grows as (1 - discount)^-1.5, and a policy needs many.
MAX_BERNOULLI_DISCOUNT = 0.9999
MAX_DISCOUNT = 0.999


def gittins_bernoulli(alpha: ArrayLike, beta: ArrayLike, *, discount: float, n_jobs: int | None = -1) -> Floats | float:
    """The Gittins index of an arm that pays 0 or 1, whose chance is Beta(alpha, beta). It is right to 1e-7.

    `alpha` and `beta` lie in [1e-6, 1e9] and broadcast; numbers give a number. `discount` lies in [0, 0.9999].
    The result does not depend on `n_jobs`, the number of threads.
    """
    table = table_at(checked_discount(discount, MAX_BERNOULLI_DISCOUNT))
    wins, losses = _broadcast(Beta, alpha=alpha, beta=beta)
    weights = wins + losses
    return _shaped(table.bernoulli(wins / weights, weights, thread_count(n_jobs)).reshape(wins.shape))


def gittins_normal(mean: ArrayLike, variance: ArrayLike, noise_sd: ArrayLike, *, discount: float) -> Floats | float:
    """The Gittins index of an arm whose mean is N(mean, variance), and whose rewards add normal noise.

    It is mean + noise_sd Γ(noise_sd² / variance, discount), and right to 1e-6 of the belief's standard deviation.
    The arguments are those of `Normal`, and broadcast; numbers give a number. `discount` lies in [0, 0.999].
    """
    table = table_at(checked_discount(discount, MAX_DISCOUNT))
    means, variances, noise = _broadcast(Normal, mean=mean, variance=variance, noise_sd=noise_sd)
    return _shaped(means + noise * table.normal_bonus(noise**2 / variances, 1).reshape(means.shape))


def checked_discount(discount: object, most: float) -> float:
    number = real_number("discount", discount, low=0)
    if number > most:
        reason = "without one there is no Gittins index" if number >= 1 else "nearer to 1 an index takes too long"
        raise ValueError(f"discount must be at most {most}, not {discount}: {reason}")
    return number


@functools.lru_cache(maxsize=8)
def table_at(discount: float) -> Table:
    """Indices are computed as they are needed, and kept for later calls."""
    return Table(discount)


def _broadcast(family: type[Beta | Normal], **given: ArrayLike) -> tuple[Floats, ...]:
    arrays = {
        name: checked_values(name, value, *family._LIMITS[name]) if np.size(value) else np.empty(np.shape(value))
        for name, value in given.items()
    }
    try:
        return tuple(np.broadcast_arrays(*arrays.values()))
    except ValueError:
        shapes = ", ".join(f"{name} has {array.shape}" for name, array in arrays.items())
        raise ValueError(f"the shapes do not broadcast: {shapes}") from None


def _shaped(indices: Floats) -> Floats | float:
    return indices if np.ndim(indices) else float(indices)
