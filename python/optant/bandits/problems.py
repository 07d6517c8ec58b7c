"""Bandit problems whose rewards follow a law."""

import math
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from numbers import Real
from typing import Any, Self

import numpy as np

from optant._core.bandits import arms as native
from optant.bandits.armed import Armed, NoBoundError, Truth
from optant.bandits.base import Arena, Rewards
from optant.bandits.lower_bound import exponential_divergence, poisson_divergence
from optant.bandits.means import Drawn, Fixed, Range, is_multinormal, per_arm
from optant.bandits.offers import offers_all
from optant.beliefs.conjugate import LARGEST
from optant.support.checks import on_offer, real_number
from optant.support.seeds import key_for
from optant.support.types import Floats

_NOISES = {"student": native.student, "pareto": native.pareto}


@dataclass(frozen=True)
class Parametric(Armed):
    """Arms that a law and their means describe.

    Attributes:
        means: Each arm's mean reward, or a SciPy distribution from which each replication draws them.
        n_arms: How many means to draw from a distribution of single numbers.
    """

    means: Any
    _: KW_ONLY
    n_arms: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        means = self._means
        object.__setattr__(self, "n_arms", means.n_arms)
        if isinstance(means, Fixed):
            object.__setattr__(self, "means", tuple(means.values.tolist()))

    def replace(self, **changes: Any) -> Self:
        """A copy with some parts changed. A new list of means brings its own number of arms."""
        if hasattr(changes.get("means"), "__len__") or is_multinormal(changes.get("means")):
            changes.setdefault("n_arms", None)
        return super().replace(**changes)

    def saved_state(self) -> dict[str, Any]:
        state = super().saved_state()
        if is_multinormal(self.means):
            state |= {"means": self.means.mean, "covariance": self.means.cov}
        return state

    @classmethod
    def from_saved(cls, state: dict[str, Any]) -> Self:
        if "covariance" in state:
            from scipy import stats

            state = dict(state)
            state["means"] = stats.multivariate_normal(state["means"], state.pop("covariance"), allow_singular=True)
        return super().from_saved(state)

    @cached_property
    def _means(self) -> Fixed | Drawn:
        return per_arm("means", self.means, self.n_arms, self._starting_means)

    def _arena(self, horizon: int) -> Arena:
        return Arena(self._means.n_arms, horizon)

    def _truth(self, seed: int, first: int, count: int) -> Truth:
        return Truth(self._means.draw(key_for(seed, "means"), first, count))

    def _divergences(self, means: Floats, gaps: Floats) -> Floats:
        """The Kullback-Leibler divergence from each arm to one whose mean is higher by its gap."""
        raise NoBoundError(f"The Lai-Robbins bound is not known for {self._label}")

    def _lai_robbins(self) -> float:
        if not isinstance(self._means, Fixed):
            raise NoBoundError("The Lai-Robbins bound needs fixed means, but these are drawn for each replication")
        if self.drift:
            raise NoBoundError("The Lai-Robbins bound needs means that stay, but these drift")
        if not offers_all(self.available, self.arrivals, self._means.n_arms):
            raise NoBoundError("The Lai-Robbins bound needs every arm on offer at every step")
        means = self._means.values
        gaps = means.max() - means
        # An infinite divergence is right for an arm that a few pulls tell from the best for certain.
        with np.errstate(all="ignore"):
            return float(np.sum(gaps / self._divergences(means, gaps), where=gaps > 0))


@dataclass(frozen=True)
class Bernoulli(Parametric):
    """Arm k pays 1 with chance means[k], and otherwise 0.

    `means` is a list, or a SciPy distribution from which each replication draws `n_arms` of them.
    """

    _pays = Rewards(0, 1, whole=True)
    _possible_means = Range(0.0, 1.0)

    def _law(self) -> native.Law:
        return native.bernoulli()

    def _divergences(self, means: Floats, gaps: Floats) -> Floats:
        return poisson_divergence(means, gaps) + poisson_divergence(1 - means, -gaps)


@dataclass(frozen=True)
class Poisson(Parametric):
    """Arm k pays a Poisson count whose mean is means[k], from 0 to 1e15.

    `means` is a list, or a SciPy distribution from which each replication draws `n_arms` of them.
    """

    _pays = Rewards(0, math.inf, whole=True)
    _possible_means = Range(0.0, 1e15)

    def _law(self) -> native.Law:
        return native.poisson()

    def _divergences(self, means: Floats, gaps: Floats) -> Floats:
        return poisson_divergence(means, gaps)


@dataclass(frozen=True)
class Exponential(Parametric):
    """Arm k pays means[k] E, where E is exponential with mean 1. These are means, not rates.

    `means` is a list, or a SciPy distribution from which each replication draws `n_arms` of them.
    """

    _pays = Rewards(0, math.inf)
    _possible_means = Range(0.0, LARGEST)

    def _law(self) -> native.Law:
        return native.exponential()

    def _divergences(self, means: Floats, gaps: Floats) -> Floats:
        return exponential_divergence(means, gaps)


@dataclass(frozen=True)
class Noisy(Parametric):
    """Arms that pay their mean plus noise. The field named by `_spread_name` holds the noise's scale."""

    _spread_name = "scale"

    def __post_init__(self) -> None:
        super().__post_init__()
        name = self._spread_name
        if isinstance(given := getattr(self, name), Real):
            object.__setattr__(self, name, real_number(name, given, 0, LARGEST))
        elif isinstance(self._spread, Fixed):
            object.__setattr__(self, name, tuple(self._spread.values.tolist()))

    @cached_property
    def _spread(self) -> Fixed | Drawn:
        name, allowed = self._spread_name, Range(0.0, LARGEST)
        given = getattr(self, name)
        return (
            Fixed(name, [given], 1, allowed) if isinstance(given, Real) else per_arm(name, given, self.n_arms, allowed)
        )

    def _truth(self, seed: int, first: int, count: int) -> Truth:
        return Truth(super()._truth(seed, first, count).means, self._spread.draw(key_for(seed, "spread"), first, count))


@dataclass(frozen=True, kw_only=True)
class Gaussian(Noisy):
    """Arm k pays means[k] + noise_sd Z, where Z is standard normal.

    `means` is a list, or a SciPy distribution from which each replication draws `n_arms` of them. So is `noise_sd`,
    unless it is one number for all arms.
    """

    noise_sd: Any

    _spread_name = "noise_sd"

    def _law(self) -> native.Law:
        return native.gaussian()

    def _divergences(self, means: Floats, gaps: Floats) -> Floats:
        if not isinstance(self._spread, Fixed):
            raise NoBoundError("The Lai-Robbins bound needs a fixed noise_sd, but it is drawn for each replication")
        return (gaps / self._spread.values) ** 2 / 2

    @property
    def _label(self) -> str:
        detail = f" with noise_sd={self.noise_sd:g}" if isinstance(self.noise_sd, float) else ""
        return f"a Gaussian problem{detail}"


@dataclass(frozen=True, kw_only=True)
class HeavyTailed(Noisy):
    """Arm k pays means[k] + scale X, where X has mean 0 and P(|X| > x) falls as x^-tail_index.

    `means` and `scale` are as `means` and `noise_sd` of `Gaussian`.

    Attributes:
        tail_index: Above 1, so that the mean exists. Up to 2 the variance is infinite.
        noise: "student" for Student's t with `tail_index` degrees of freedom. "pareto" for a Pareto draw on
            [1, infinity) less its mean: many small losses and rare large gains.
    """

    tail_index: float = 3.0
    scale: Any = 1.0
    noise: str = "student"

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "tail_index", real_number("tail_index", self.tail_index, high=1_000_000))
        if self.tail_index <= 1:
            raise ValueError(f"tail_index must be above 1, or rewards have no mean, but is {self.tail_index:g}")
        if not isinstance(self.noise, str) or self.noise not in _NOISES:
            raise ValueError(f"There is no noise {self.noise!r}. {on_offer(self.noise, _NOISES)}")

    def _law(self) -> native.Law:
        return _NOISES[self.noise](self.tail_index)
