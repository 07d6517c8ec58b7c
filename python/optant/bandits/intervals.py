"""Policies that pull the arm whose belief reaches highest.

The prior stands in for first trials. Pending choices narrow a belief as if their rewards were just what it expects.
"""

from dataclasses import dataclass

from optant._core.bandits import Rule
from optant._core.bandits import index as native
from optant.bandits.base import Arena, BanditPolicy, Rewards
from optant.bandits.indices import LARGEST_CONSTANT
from optant.bandits.joint import Joint, joint_rule, own_belief, rewards_of
from optant.bandits.priors import native_priors
from optant.beliefs.conjugate import Beta, Conjugate, Gamma, Normal, NormalGamma
from optant.support.checks import real_number
from optant.support.types import Floats

_FAMILIES = {Beta: "beta", Normal: "normal", NormalGamma: "normalgamma"}


def _priors(belief: Conjugate, arena: Arena) -> tuple[str, Floats]:
    """The core's name for the family, and the priors' parts. Raises if they do not fit the arms."""
    native_priors(belief, arena)
    if isinstance(belief, Gamma):
        return belief.rewards, belief._parts()
    return next(name for kind, name in _FAMILIES.items() if isinstance(belief, kind)), belief._parts()


@dataclass(frozen=True)
class _OverBelief(BanditPolicy):
    belief: "Conjugate | Joint"

    def __post_init__(self) -> None:
        object.__setattr__(self, "belief", own_belief(self.belief))

    def _rewards(self) -> Rewards:
        return rewards_of(self.belief)


@dataclass(frozen=True)
class BayesUCB(_OverBelief):
    """At step t, pull the arm whose belief about its mean has the highest quantile at 1 - 1/t; the median at t = 1.

    The rule is Kaufmann, Cappé and Garivier's (2012). `belief` is the prior: one for all arms, one for each, or a joint
    one such as `beliefs.CorrelatedNormal`.
    """

    def _rule(self, arena: Arena) -> Rule:
        if isinstance(self.belief, Conjugate):
            return native.bayes_ucb(*_priors(self.belief, arena))
        return joint_rule(self.belief, "bayes_ucb", arena)


@dataclass(frozen=True)
class IntervalEstimation(_OverBelief):
    """Pull the arm whose belief about its mean has the highest mean + z standard deviations (Kaelbling, 1993).

    `belief` is the prior, as in `BayesUCB`. An arm whose belief has no finite variance comes first.
    The bonus does not grow with time, so an unlucky best arm can be dropped for good: tune `z` for the horizon.
    """

    z: float = 2.0

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "z", real_number("z", self.z, 0, LARGEST_CONSTANT))

    def _rule(self, arena: Arena) -> Rule:
        if isinstance(self.belief, Conjugate):
            return native.interval_estimation(*_priors(self.belief, arena), self.z)
        return joint_rule(self.belief, "interval", arena, z=self.z)
