"""A conjugate belief as the prior of a policy."""

import copy
import math

from optant._core.bandits.sampling import Priors
from optant.bandits.base import Arena, Rewards
from optant.beliefs.conjugate import LARGEST, Conjugate


def own_prior(belief: object, others: str = "") -> Conjugate:
    """A copy of the belief, so that updating the original leaves the policy as it was."""
    if not isinstance(belief, Conjugate):
        kinds = f"beliefs.Beta(...), Gamma(...), Normal(...){others} or NormalGamma(...)"
        raise TypeError(f"belief must be {kinds}, not {belief!r}")
    if belief._rows is not None:
        raise ValueError("a policy's belief takes no batch=, since each replication gets its own copy")
    return copy.copy(belief)


def native_priors(belief: Conjugate, arena: Arena) -> Priors:
    """Raises if the belief does not fit the arms."""
    if belief._arms not in (None, arena.n_arms):
        raise ValueError(f"the belief has priors for {belief._arms} arms, but here there are {arena.n_arms}")
    return belief._native()


def rewards_of(belief: Conjugate) -> Rewards:
    """Problems and agents bound the size of their rewards themselves."""
    low, high, whole, needs, advice = belief._support()
    return Rewards(low if low > -LARGEST else -math.inf, high if high < LARGEST else math.inf, whole, needs, advice)
