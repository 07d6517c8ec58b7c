"""Thompson sampling, and its top-two form for finding the best arm."""

import copy
from dataclasses import dataclass

from optant._core.bandits import Rule
from optant.bandits.base import Arena, BanditPolicy, Rewards
from optant.bandits.joint import Joint, joint_rule, own_belief, rewards_of
from optant.bandits.linear_policies import linear_thompson
from optant.bandits.priors import native_priors, own_prior
from optant.beliefs.conjugate import Conjugate
from optant.beliefs.linear import Linear
from optant.support.checks import positive_number


@dataclass(frozen=True)
class Thompson(BanditPolicy):
    """Draw a mean from each arm's belief, and pull the arm with the highest draw.

    `belief` is the prior: one for all arms, one for each, or a `beliefs.Linear` where there are contexts.
    Under a joint belief, such as `beliefs.CorrelatedNormal`, the means are drawn together.
    """

    belief: "Conjugate | Linear | Joint"

    def __post_init__(self) -> None:
        linear = isinstance(self.belief, Linear)
        own = copy.copy(self.belief) if linear else own_belief(self.belief, others=", Linear(...)")
        object.__setattr__(self, "belief", own)

    def _rule(self, arena: Arena) -> Rule:
        if isinstance(self.belief, Linear):
            return linear_thompson(self.belief, arena)
        if isinstance(self.belief, Conjugate):
            return native_priors(self.belief, arena).thompson()
        return joint_rule(self.belief, "thompson", arena)

    def _rewards(self) -> Rewards:
        return Rewards() if isinstance(self.belief, Linear) else rewards_of(self.belief)


@dataclass(frozen=True)
class TopTwoThompson(BanditPolicy):
    """With the chance `leader_share` pull Thompson's arm. Otherwise draw again until another arm is highest.

    This is the rule of Russo (2016). It gives up reward to find the best arm sooner. Once the other arms' chances of
    beating the leader add up to under 1%, redrawing could take for ever, so after six tries it picks among them in
    proportion to those chances, found by Laplace's method.
    """

    belief: Conjugate
    leader_share: float = 0.5

    def __post_init__(self) -> None:
        object.__setattr__(self, "belief", own_prior(self.belief))
        object.__setattr__(self, "leader_share", positive_number("leader_share", self.leader_share, high=1))

    def _rule(self, arena: Arena) -> Rule:
        return native_priors(self.belief, arena).top_two(self.leader_share)

    def _rewards(self) -> Rewards:
        return rewards_of(self.belief)
