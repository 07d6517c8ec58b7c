"""The best total reward of a model in which every state can end for sure, with a certificate.

If U has reward + E[U(s')] <= U(s) at every pair, no policy that ends earns more than U. If L has
reward + E[L(s')] >= L(s) at the pairs of one policy that ends, that policy earns at least L. Both are built around the
computed values, and both inequalities are checked with rounding counted against them.
"""

from typing import NamedTuple

import numpy as np

from optant.dp.equations import Equations
from optant.dp.graphs import approach, end_components
from optant.dp.improvement import POLICY_ITERATION, Search, UnboundedError, improve, kept_ending
from optant.dp.pairs import EPSILON, Pairs
from optant.support.types import Array, Floats

# The room left for rounding at each step, in units of the residual. A wide one is quick to verify; a narrow one is
# needed where tied policies take very long.
MARGINS = (4.0, 2.0**-12, 2.0**-28)


class Totals(NamedTuple):
    """The optimal values, and those of the policy, lie within `bound` of `values`."""

    values: Floats
    policy: Array
    bound: float


def best_total(pairs: Pairs, search: Search) -> Totals:
    """Loops that pay nothing become single states first: U could not fall strictly along them."""
    labels, inside = end_components(pairs, pairs.rewards >= 0)
    if (earning := inside & (pairs.rewards > 0)).any():
        raise UnboundedError(pairs.names[pairs.owner[earning]])
    if not inside.any():
        return _without_free_loops(pairs, search)
    alone = labels < 0
    labels[alone] = labels.max() + 1 + np.arange(np.count_nonzero(alone))
    merged = pairs.regroup(~inside, labels)
    values, chosen, bound = _without_free_loops(merged, search)
    # Within a loop, walk to the state that has the way out.
    exits, walks = merged.origin[chosen], np.flatnonzero(inside)
    policy = walks[approach(pairs.take(walks), pairs.owners(exits))]
    policy[pairs.owner[exits]] = exits
    return Totals(values[labels], policy, bound)


def _without_free_loops(pairs: Pairs, search: Search) -> Totals:
    policy = approach(pairs, np.zeros(pairs.n_states, bool), _costs(pairs))
    if search.method != POLICY_ITERATION:
        # From a policy's own values, backups only rise, and never come to prefer a loop that loses.
        start = Equations(pairs.take(policy)).values()
        swept, _ = search.sweep(pairs, policy, start, lambda change, values: change.max() <= search.allowed(values))
        policy = kept_ending(pairs, policy, swept)
    policy, values = improve(pairs, policy, search)

    advantages, errors = pairs.advantages(values)
    residual = float(max((advantages + errors).max(), (errors - advantages)[policy].max()))
    above, below = pairs.paying(advantages + errors), pairs.paying(errors - advantages).take(policy)
    bound = 0.0 if residual == 0 else np.inf
    for margin in MARGINS:
        if bound > search.allowed(values) / 2 and np.isfinite(
            over := _ceiling(above, policy, margin * residual, search)
        ):
            under = _ceiling(below, np.arange(pairs.n_states), margin * residual, search)
            bound = min(bound, max(over, under))
    if np.isfinite(bound):
        return Totals(values, policy, bound)

    # Rewards of both signs that cancel round a loop: measured against the values, it is a loop that pays nothing.
    noise = 64 * pairs.precision * max(np.abs(values).max(), np.abs(pairs.rewards[policy]).max())
    inside = end_components(pairs, advantages >= -noise)[1]
    if residual > noise + pairs.doubt.max() or not inside.any():
        return Totals(values, policy, np.inf)
    shaped = pairs.paying(np.where(inside, 0, advantages), errors + np.abs(advantages[inside]).max())
    rest, policy, bound = best_total(shaped, search)
    return Totals(values + rest, policy, bound + EPSILON * float(np.abs(values + rest).max()))


def _costs(pairs: Pairs) -> Floats:
    """Positive lengths under which, if only the last step can earn, the shortest path is the best one."""
    prize = pairs.rewards[pairs.ending == 1].max(initial=0)
    costs: Floats = np.maximum(prize * pairs.ending - pairs.rewards, 0)
    return costs + (1e-9 * float(np.median(costs[costs > 0])) if costs.any() else 1)


def _ceiling(pairs: Pairs, policy: Array, margin: float, search: Search) -> float:
    """A proven upper bound on the total reward from any state, or infinity if none is found."""
    try:
        ceiling = improve(pairs.paying(pairs.rewards + margin), policy, search, slack=margin / 2)[1]
    except UnboundedError:
        return np.inf
    advantages, errors = pairs.advantages(ceiling)
    return float(ceiling.max(initial=0)) if (advantages + errors <= 0).all() else np.inf
