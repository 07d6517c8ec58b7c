"""Conjugate beliefs about the mean reward of an alternative."""

from dataclasses import dataclass

from optant._core.bandits import sampling as native
from optant.support.checks import positive_number, real_number

# Within these sizes no product, square or sum over a simulation leaves the range of a float.
LARGEST = 1e50
SMALLEST = 1e-50


@dataclass(frozen=True)
class Beta:
    """The chance p of a reward of 1 has a density proportional to p^(alpha - 1) (1 - p)^(beta - 1).

    After s rewards of 1 and f of 0 the belief is Beta(alpha + s, beta + f). It takes no other rewards.
    The default is uniform. Both parameters lie in [1e-6, 1e9].
    """

    alpha: float = 1.0
    beta: float = 1.0

    def __post_init__(self) -> None:
        for name in ("alpha", "beta"):
            object.__setattr__(self, name, _size(name, getattr(self, name), 1e-6, 1e9))

    def _native(self) -> native.Priors:
        return native.beta([[self.alpha, self.beta]])


@dataclass(frozen=True)
class Normal:
    """The mean reward is N(mean, variance), and each reward adds normal noise with standard deviation `noise_sd`.

    With w = noise_sd² / variance, after n rewards that add up to s the belief is
    N((w mean + s) / (w + n), noise_sd² / (w + n)). There are no defaults, since none suits every unit of reward.
    """

    mean: float
    variance: float
    noise_sd: float

    def __post_init__(self) -> None:
        object.__setattr__(self, "mean", real_number("mean", self.mean, -LARGEST, LARGEST))
        object.__setattr__(self, "variance", _size("variance", self.variance, SMALLEST**2, LARGEST**2))
        object.__setattr__(self, "noise_sd", _size("noise_sd", self.noise_sd, SMALLEST, LARGEST))

    def _native(self) -> native.Priors:
        return native.normal([[self.mean, self.variance**0.5, self.noise_sd]])


def _size(name: str, value: object, low: float, high: float) -> float:
    return real_number(name, positive_number(name, value), low, high)
