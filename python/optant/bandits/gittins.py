"""The policy with the highest expected discounted reward under its prior."""

from dataclasses import KW_ONLY, dataclass

import numpy as np

from optant._core import gittins as native
from optant._core.bandits import Rule
from optant.bandits.base import Arena, BanditPolicy, Rewards
from optant.bandits.priors import native_priors, own_prior, rewards_of
from optant.beliefs.conjugate import Beta, Normal
from optant.beliefs.gittins import MAX_DISCOUNT, checked_discount, table_at
from optant.support.types import Floats


@dataclass(frozen=True)
class Gittins(BanditPolicy):
    """Pull the arm with the highest Gittins index, which maximises E[Σ discount^t reward_t] over an endless run.

    The policy may settle on a poor arm for good. For the plain total of N steps, 1 - 1 / N is a fair first discount.
    Pending choices narrow a belief as if their rewards were just what it expects.

    Attributes:
        belief: The prior, `Beta` or `Normal`: one for all arms, or one for each.
        discount: The weight of each reward against the one before, from 0, which is greedy, to 0.999.
    """

    belief: Beta | Normal
    _: KW_ONLY
    discount: float

    def __post_init__(self) -> None:
        if not isinstance(self.belief, Beta | Normal):
            raise TypeError(f"Gittins indices need beliefs.Beta(...) or beliefs.Normal(...), not {self.belief!r}")
        object.__setattr__(self, "belief", own_prior(self.belief))
        object.__setattr__(self, "discount", checked_discount(self.discount, MAX_DISCOUNT))

    def _rule(self, arena: Arena) -> Rule:
        return native.policy(weighed_priors(self.belief, arena), table_at(self.discount))

    def _rewards(self) -> Rewards:
        return rewards_of(self.belief)


def weighed_priors(belief: Beta | Normal, arena: Arena) -> Floats:
    """A row for each prior: the sum and number of rewards that it is worth, and the noise. Raises on a misfit."""
    native_priors(belief, arena)
    if isinstance(belief, Beta):
        parts = belief.alpha, belief.alpha + belief.beta, 0.0
    else:
        weight = belief.noise_sd**2 / belief.variance
        parts = weight * belief.mean, weight, belief.noise_sd
    return np.column_stack(np.broadcast_arrays(*parts))
