"""A belief about the coefficients of a reward that is linear in a context."""

from dataclasses import dataclass

import numpy as np

from optant.beliefs.conjugate import LARGEST, SMALLEST
from optant.support.checks import positive_number, real_number

Coefficients = float | tuple[float, ...]


@dataclass(frozen=True)
class Linear:
    """A reward is x'β plus normal noise with standard deviation `noise_sd`, and β is N(mean, noise_sd² / ridge I).

    After rewards y at contexts X, with A = ridge I + X'X, the belief is N(A⁻¹ (ridge mean + X'y), noise_sd² A⁻¹).
    So `ridge` is the number of rewards that the prior is worth. `mean` is one number, or one for each feature.
    """

    ridge: float = 1.0
    noise_sd: float = 1.0
    mean: Coefficients = 0.0

    def __post_init__(self) -> None:
        for name in ("ridge", "noise_sd"):
            object.__setattr__(self, name, scale(name, getattr(self, name)))
        object.__setattr__(self, "mean", coefficients("mean", self.mean))


def scale(name: str, value: object) -> float:
    """Return `value` as a positive float whose square neither overflows nor vanishes."""
    return real_number(name, positive_number(name, value), SMALLEST, LARGEST)


def coefficients(name: str, value: object) -> Coefficients:
    """Return `value` as one float for all features, or a tuple with one for each."""
    given = np.asarray(value, dtype=object)
    if given.ndim == 0:
        return real_number(name, given.item(), -LARGEST, LARGEST)
    if given.ndim > 1 or given.size == 0:
        raise ValueError(f"{name} must be a number or have one for each feature, but its shape is {given.shape}")
    return tuple(real_number(f"{name}[{at}]", entry, -LARGEST, LARGEST) for at, entry in enumerate(given))
