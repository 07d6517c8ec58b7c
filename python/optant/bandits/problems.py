"""Bandit problems."""

import dataclasses
import math
from abc import ABC, abstractmethod
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self

from optant._core import bandits as native
from optant.bandits.means import DrawnMeans, FixedMeans, read_means
from optant.bandits.policies import BanditPolicy
from optant.bandits.runner import BanditRunner
from optant.beliefs.conjugate import LARGEST
from optant.model.blocks import Settings
from optant.model.sampling import as_data, from_data
from optant.support.checks import on_offer, real_number, whole_number
from optant.support.seeds import MAX_COUNT


@dataclass(frozen=True)
class Bandit(ABC):
    """At each of `horizon` steps a policy pulls one arm, and sees that arm's reward alone.

    The n-th reward of an arm depends only on the seed, the replication, the arm and n: policies meet the same luck.

    Attributes:
        means: Each arm's mean reward, or a SciPy distribution from which each replication draws them.
        horizon: The number of steps.
        n_arms: How many means to draw from a distribution of single numbers.
    """

    means: Any
    _: KW_ONLY
    horizon: int
    n_arms: int | None = None

    maximize: ClassVar[bool] = True
    _mean_range: ClassVar[tuple[float, float]]

    def __post_init__(self) -> None:
        object.__setattr__(self, "horizon", whole_number("horizon", self.horizon, 1, MAX_COUNT))
        means = self._read_means()
        object.__setattr__(self, "n_arms", means.n_arms)
        if isinstance(means, FixedMeans):
            object.__setattr__(self, "means", tuple(means.values[0].tolist()))

    def replace(self, **changes: Any) -> Self:
        """A copy with some parts changed. A new list of means brings its own number of arms."""
        names = [field.name for field in dataclasses.fields(self)]
        for name in changes.keys() - names:
            raise TypeError(f"{type(self).__name__} has no part {name!r}. {on_offer(name, names)}")
        if hasattr(changes.get("means"), "__len__"):
            changes.setdefault("n_arms", None)
        return dataclasses.replace(self, **changes)

    def saved_state(self) -> dict[str, Any]:
        state = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        return state | {"means": as_data(self.means)}

    @classmethod
    def from_saved(cls, state: dict[str, Any]) -> Self:
        return cls(**state | {"means": from_data(state["means"])})

    def runner(self, policy: Any, settings: Settings) -> BanditRunner:
        """What `simulate` calls."""
        if not isinstance(policy, BanditPolicy):
            raise TypeError(f"policy must be a bandit policy, such as bandits.UCB1(), not {policy!r}")
        return BanditRunner(
            self._law(policy), policy._rule(), self._read_means(), settings.horizon or self.horizon, settings
        )

    def _read_means(self) -> FixedMeans | DrawnMeans:
        return read_means(self.means, self.n_arms, *self._mean_range)

    @abstractmethod
    def _law(self, policy: BanditPolicy) -> native.Law:
        """The law of the rewards. Raises if they do not suit the policy."""


@dataclass(frozen=True)
class Bernoulli(Bandit):
    """Arm k pays 1 with chance means[k], and otherwise 0.

    `means` is a list, or a SciPy distribution from which each replication draws `n_arms` of them.
    """

    _mean_range = (0.0, 1.0)

    def _law(self, policy: BanditPolicy) -> native.Law:
        return native.bernoulli()


@dataclass(frozen=True, kw_only=True)
class Gaussian(Bandit):
    """Arm k pays means[k] + noise_sd Z, where Z is standard normal.

    `means` is a list, or a SciPy distribution from which each replication draws `n_arms` of them.
    """

    noise_sd: float

    _mean_range = (-math.inf, math.inf)

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "noise_sd", real_number("noise_sd", self.noise_sd, 0, LARGEST))

    def _law(self, policy: BanditPolicy) -> native.Law:
        policy._check_unbounded_rewards(f"a Gaussian problem with noise_sd={self.noise_sd:g}")
        return native.gaussian(self.noise_sd)
