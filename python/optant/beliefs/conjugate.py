"""Conjugate beliefs about the mean rewards of alternatives. `Independent` gives their shapes and methods."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np
from numpy.typing import ArrayLike

from optant._core.bandits import knowledge
from optant._core.bandits import sampling as native
from optant.beliefs.independent import Independent, Limits, Parameter, Support
from optant.support.checks import whole_number
from optant.support.types import Array, Floats

# Within these sizes no product, square or sum over a simulation leaves the range of a float.
LARGEST = 1e50
SMALLEST = 1e-50

_SIGNED = (-LARGEST, LARGEST)
_SCALE = (SMALLEST, LARGEST)
_SQUARE = (SMALLEST**2, LARGEST**2)
_COUNT = (1e-6, 1e9)

# A Beta belief's value is a sum over every number of successes, and the search for the best number takes many sums.
_MOST_TRIALS = 10**6
_MOST_TRIALS_SEARCHED = 10**4

_USE_NORMAL = "Use beliefs.Normal(mean, variance, noise_sd)."
_ANY = Support(*_SIGNED, False, f"A belief needs rewards of a size up to {LARGEST:g}", "Use a larger unit.")


@dataclass(frozen=True, eq=False, repr=False)
class Beta(Independent):
    """The chance p of a reward of 1 has a density proportional to p^(alpha - 1) (1 - p)^(beta - 1).

    After s rewards of 1 and f of 0 the belief is Beta(alpha + s, beta + f). It takes no other rewards.
    The default is uniform. Both parameters lie in [1e-6, 1e9], and are numbers or have one for each arm.
    """

    alpha: Parameter = 1.0
    beta: Parameter = 1.0

    _LIMITS: ClassVar[dict[str, Limits]] = {"alpha": _COUNT, "beta": _COUNT}

    @property
    def mean(self) -> Parameter:
        return self.alpha / (self.alpha + self.beta)

    @property
    def variance(self) -> Parameter:
        both = self.alpha + self.beta
        return self.alpha * self.beta / (both**2 * (both + 1))

    def knowledge_gradient(self, log: bool = False, measurements: ArrayLike = 1) -> Floats:
        """The expected rise of the highest mean from that many trials of each arm, or its logarithm.

        The sum over the numbers of successes is exact. It is 0 for an arm whose trials cannot change which arm is
        best, and with one trial that is often every arm: see `best_repeats`. `measurements` is a whole number up
        to a million, or has one for each arm.
        """
        counts = self._measurements(measurements, 1, _MOST_TRIALS)
        if (broken := counts[counts != np.floor(counts)]).size:
            raise ValueError(f"a Beta belief needs a whole number of measurements, not {broken[0]:g}")
        return _from_logs(self._each_arm(knowledge.beta_log_value, counts), log)

    def _best_repeats(self, most: float | None) -> Floats:
        most = _MOST_TRIALS_SEARCHED if most is None else whole_number("most", most, 1, _MOST_TRIALS_SEARCHED)
        return self._each_arm(knowledge.beta_best_repeats, most)

    def _family(self) -> Callable[[ArrayLike], native.Priors]:
        return native.beta

    def _support(self) -> Support:
        return Support(0, 1, True, "A Beta belief needs rewards of 0 or 1", _USE_NORMAL)

    def _draw(self, rng: np.random.Generator, axes: tuple[int, ...]) -> Floats:
        return rng.beta(self.alpha, self.beta, size=axes)


@dataclass(frozen=True, eq=False, repr=False)
class Gamma(Independent):
    """A rate λ has a density proportional to λ^(shape - 1) exp(-rate λ). Take n rewards that add up to s.

    With `rewards="poisson"` they are counts with the mean λ, and the belief becomes Gamma(shape + s, rate + n).
    With `rewards="exponential"` they are waits with the mean 1 / λ, and it becomes Gamma(shape + n, rate + s).
    `mean`, `variance` and `sample` are of the mean reward: λ, or 1 / λ. `shape` lies in [1e-6, 1e9].
    Both parameters are numbers or have one for each arm.
    """

    shape: Parameter
    rate: Parameter
    rewards: Literal["poisson", "exponential"] = "poisson"

    _LIMITS: ClassVar[dict[str, Limits]] = {"shape": _COUNT, "rate": _SCALE}

    def __post_init__(self, n_arms: int | None, batch: int | None) -> None:
        if not isinstance(self.rewards, str) or self.rewards not in ("poisson", "exponential"):
            raise ValueError(f"rewards must be 'poisson' or 'exponential', not {self.rewards!r}")
        super().__post_init__(n_arms, batch)

    @property
    def mean(self) -> Parameter:
        """For waits it is infinite until `shape` passes 1."""
        return self.shape / self.rate if self._counts else _ratio(self.rate, self.shape - 1)

    @property
    def variance(self) -> Parameter:
        """For waits it is infinite until `shape` passes 2."""
        return self.mean / self.rate if self._counts else _ratio(self.mean**2, self.shape - 2)

    @property
    def _counts(self) -> bool:
        return self.rewards == "poisson"

    def _family(self) -> Callable[[ArrayLike], native.Priors]:
        return native.gamma_counts if self._counts else native.gamma_waits

    def _support(self) -> Support:
        if not self._counts:
            return Support(0, LARGEST, False, f"A Gamma belief needs rewards from 0 to {LARGEST:g}", _USE_NORMAL)
        advice = "For waits, give it rewards='exponential'. For other rewards, use beliefs.Normal."
        return Support(0, LARGEST, True, "A Gamma belief about Poisson rewards needs counts", advice)

    def _draw(self, rng: np.random.Generator, axes: tuple[int, ...]) -> Floats:
        rates: Floats = rng.standard_gamma(self.shape, size=axes) / self.rate
        return rates if self._counts else np.asarray(_ratio(1.0, rates))


@dataclass(frozen=True, eq=False, repr=False)
class Normal(Independent):
    """The mean reward is N(mean, variance), and each reward adds normal noise with standard deviation `noise_sd`.

    With w = noise_sd² / variance, after n rewards that add up to s the belief is
    N((w mean + s) / (w + n), noise_sd² / (w + n)). There are no defaults, since none suits every unit of reward.
    The parameters are numbers or have one for each arm.
    """

    mean: Parameter
    variance: Parameter
    noise_sd: Parameter

    _LIMITS: ClassVar[dict[str, Limits]] = {"mean": _SIGNED, "variance": _SQUARE, "noise_sd": _SCALE}

    def knowledge_gradient(self, log: bool = False, measurements: ArrayLike = 1) -> Floats:
        """The expected rise of the highest mean from that many measurements of each arm, or its logarithm.

        It is s f(-gap / s), where f(z) = z Φ(z) + φ(z), gap is the distance to the highest mean of the other arms,
        and s = variance / sqrt(variance + noise_sd² / measurements). The logarithm stays exact where the value is too
        small for a float. `measurements` is a positive number, or has one for each arm.
        """
        return _from_logs(self._each_arm(knowledge.normal_log_value, self._measurements(measurements, *_SCALE)), log)

    def expected_improvement(self, log: bool = False) -> Floats:
        """E max(the arm's true mean - the highest mean, 0) = sd f((mean - the highest mean) / sd). It ignores noise."""
        return _from_logs(self._each_arm(knowledge.log_expected_improvement), log)

    def kriging(self, log: bool = False) -> Floats:
        """The expected improvement over the mean of the arm with the highest mean + sd."""
        return _from_logs(self._each_arm(knowledge.log_kriging), log)

    def _best_repeats(self, most: float | None) -> Floats:
        return self._each_arm(knowledge.normal_best_repeats, LARGEST if most is None else most)

    def _family(self) -> Callable[[ArrayLike], native.Priors]:
        return native.normal

    def _support(self) -> Support:
        return _ANY

    def _draw(self, rng: np.random.Generator, axes: tuple[int, ...]) -> Floats:
        return np.asarray(self.mean + np.sqrt(self.variance) * rng.standard_normal(size=axes))

    # The core holds the standard deviation.
    def _parts(self, positions: Array | slice = slice(None)) -> Floats:
        parts = super()._parts(positions)
        parts[:, 1] **= 0.5
        return parts

    def _parameters_of(self, parts: Floats) -> Floats:
        parts[:, 1] **= 2
        return parts


@dataclass(frozen=True, eq=False, repr=False)
class NormalGamma(Independent):
    """Rewards are normal, with a precision τ that is Gamma(shape, rate) and a mean that is N(mean, 1 / (weight τ)).

    So `mean` is worth `weight` rewards, and the noise's variance, about rate / shape, is worth 2 shape. A reward y
    adds 1 to `weight`, 1/2 to `shape`, weight (y - mean)² / (2 (weight + 1)) to `rate`, and (y - mean) / (weight + 1)
    to `mean`. `shape` lies in [0.1, 1e9]. The parameters are numbers or have one for each arm.
    """

    mean: Parameter
    weight: Parameter
    shape: Parameter
    rate: Parameter

    _LIMITS: ClassVar[dict[str, Limits]] = {"mean": _SIGNED, "weight": _SCALE, "shape": (0.1, 1e9), "rate": _SQUARE}

    @property
    def variance(self) -> Parameter:
        """Of the mean reward, which has Student's distribution. It is infinite until `shape` passes 1."""
        return _ratio(self.rate / self.weight, self.shape - 1)

    def _family(self) -> Callable[[ArrayLike], native.Priors]:
        return native.normal_gamma

    def _support(self) -> Support:
        return _ANY

    def _draw(self, rng: np.random.Generator, axes: tuple[int, ...]) -> Floats:
        scale = np.sqrt(self.rate / (self.weight * self.shape))
        return np.asarray(self.mean + scale * rng.standard_t(2 * self.shape, size=axes))


Conjugate = Beta | Gamma | Normal | NormalGamma


def _from_logs(logs: Floats, log: bool) -> Floats:
    if not isinstance(log, bool | np.bool_):
        raise TypeError(f"log must be True or False, not {log!r}")
    with np.errstate(under="ignore"):
        return logs if log else np.exp(logs)


def _ratio(over: Parameter, under: Parameter) -> Parameter:
    """Infinite where `under` is not positive."""
    with np.errstate(divide="ignore", over="ignore"):
        ratio = over / np.maximum(under, 0.0)
    return ratio if np.ndim(ratio) else float(ratio)
