"""Bandit problems."""

import math
from abc import abstractmethod
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

from optant._core.bandits import Environment
from optant._core.bandits import arms as native
from optant.bandits.bandit import Bandit
from optant.bandits.base import Arena, Rewards
from optant.bandits.means import DrawnMeans, FixedMeans, read_means
from optant.beliefs.conjugate import LARGEST
from optant.support.checks import real_number
from optant.support.seeds import key_for
from optant.support.types import Floats


@dataclass(frozen=True)
class Armed(Bandit):
    """Arms that each have a mean reward.

    The n-th reward of an arm depends only on the seed, the replication, the arm and n: policies meet the same luck.

    Attributes:
        means: Each arm's mean reward, or a SciPy distribution from which each replication draws them.
        n_arms: How many means to draw from a distribution of single numbers.
    """

    means: Any
    _: KW_ONLY
    n_arms: int | None = None

    _mean_range: ClassVar[tuple[float, float]]

    def __post_init__(self) -> None:
        super().__post_init__()
        means = self._means
        object.__setattr__(self, "n_arms", means.n_arms)
        if isinstance(means, FixedMeans):
            object.__setattr__(self, "means", tuple(means.values[0].tolist()))

    def replace(self, **changes: Any) -> Self:
        """A copy with some parts changed. A new list of means brings its own number of arms."""
        if hasattr(changes.get("means"), "__len__"):
            changes.setdefault("n_arms", None)
        return super().replace(**changes)

    @cached_property
    def _means(self) -> FixedMeans | DrawnMeans:
        return read_means(self.means, self.n_arms, *self._mean_range)

    def _arena(self, horizon: int) -> Arena:
        return Arena(self._means.n_arms, horizon)

    def _environment(self, seed: int, first: int, count: int) -> Environment:
        return self._with_means(self._means.draw(key_for(seed, "means"), first, count), first)

    @abstractmethod
    def _with_means(self, means: Floats, first: int) -> Environment: ...


@dataclass(frozen=True)
class Bernoulli(Armed):
    """Arm k pays 1 with chance means[k], and otherwise 0.

    `means` is a list, or a SciPy distribution from which each replication draws `n_arms` of them.
    """

    _pays = Rewards(0, 1, whole=True)
    _mean_range = (0.0, 1.0)

    def _with_means(self, means: Floats, first: int) -> Environment:
        return native.bernoulli(means, first)


@dataclass(frozen=True, kw_only=True)
class Gaussian(Armed):
    """Arm k pays means[k] + noise_sd Z, where Z is standard normal.

    `means` is a list, or a SciPy distribution from which each replication draws `n_arms` of them.
    """

    noise_sd: float

    _mean_range = (-math.inf, math.inf)

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "noise_sd", real_number("noise_sd", self.noise_sd, 0, LARGEST))

    def _with_means(self, means: Floats, first: int) -> Environment:
        return native.gaussian(means, first, self.noise_sd)

    @property
    def _label(self) -> str:
        return f"a Gaussian problem with noise_sd={self.noise_sd:g}"
