"""Policies that pull the arm whose belief reaches highest.

The prior stands in for first trials. Pending choices narrow a belief as if their rewards were just what it expects.
"""

from dataclasses import dataclass

from optant._core.bandits import Rule
from optant._core.bandits import index as native
from optant.bandits.base import Arena, BanditPolicy, Rewards
from optant.bandits.indices import LARGEST_CONSTANT
from optant.bandits.priors import native_priors, own_prior, rewards_of
from optant.beliefs.conjugate import Beta, Conjugate, Gamma, Normal, NormalGamma
from optant.support.checks import real_number
from optant.support.types import Floats

_FAMILIES = {Beta: "beta", Normal: "normal", NormalGamma: "normalgamma"}


@dataclass(frozen=True)
class _OverBelief(BanditPolicy):
    belief: Conjugate

    def __post_init__(self) -> None:
        object.__setattr__(self, "belief", own_prior(self.belief))

    def _priors(self, arena: Arena) -> tuple[str, Floats]:
        """The core's name for the family, and the priors' parts. Raises if they do not fit the arms."""
        native_priors(self.belief, arena)
        if isinstance(self.belief, Gamma):
            return self.belief.rewards, self.belief._parts()
        return next(name for kind, name in _FAMILIES.items() if isinstance(self.belief, kind)), self.belief._parts()

    def _rewards(self) -> Rewards:
        return rewards_of(self.belief)


@dataclass(frozen=True)
class BayesUCB(_OverBelief):
    """At step t, pull the arm whose belief about its mean has the highest quantile at 1 - 1/t; the median at t = 1.

    The rule is Kaufmann, Cappé and Garivier's (2012). `belief` is the prior: one for all arms, or one for each.
    """

    def _rule(self, arena: Arena) -> Rule:
        return native.bayes_ucb(*self._priors(arena))


@dataclass(frozen=True)
class IntervalEstimation(_OverBelief):
    """Pull the arm whose belief about its mean has the highest mean + z standard deviations (Kaelbling, 1993).

    `belief` is the prior: one for all arms, or one for each. An arm whose belief has no finite variance comes first.
    The bonus does not grow with time, so an unlucky best arm can be dropped for good: tune `z` for the horizon.
    """

    z: float = 2.0

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "z", real_number("z", self.z, 0, LARGEST_CONSTANT))

    def _rule(self, arena: Arena) -> Rule:
        return native.interval_estimation(*self._priors(arena), self.z)
