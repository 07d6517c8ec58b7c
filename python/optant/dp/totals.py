"""The best total reward of a model in which every state can end for sure, with a certificate.

If U has reward + E[U(s')] <= U(s) at every pair, no policy that ends earns more than U. If L has
reward + E[L(s')] >= L(s) at the pairs of one policy that ends, that policy earns at least L. Both are built around the
computed values, and both inequalities are checked with rounding counted against them.
"""

from typing import NamedTuple

import numpy as np

from optant.dp.graphs import approach, end_components
from optant.dp.improvement import POLICY_ITERATION, Search, UnboundedError, greedy, improve, kept_ending
from optant.dp.pairs import EPSILON, Pairs
from optant.support.types import Array, Floats

# The room left for rounding at each step, in units of the residual. A wide one is quick to verify; a narrow one is
# needed where tied policies take very long.
MARGINS = (4.0, 2.0**-12)
# Values that differ by less than these shares of the largest may be taken for a plateau.
PLATEAUS = (1e-13, 1e-11, 1e-9, 1e-7)


class Totals(NamedTuple):
    """The optimal values, and those of the policy, lie within `bound` of `values`."""

    values: Floats
    policy: Array
    bound: float


def best_total(
    pairs: Pairs, search: Search, plateaus: tuple[float, ...] = PLATEAUS, guess: Floats | None = None
) -> Totals:
    """Loops that pay nothing become single states first: U could not fall strictly along them.

    `guess` has a rough value for each of the user's states.
    """
    labels, inside = end_components(pairs, pairs.rewards >= 0)
    if (earning := inside & (pairs.rewards > 0)).any():
        raise UnboundedError(pairs.names[pairs.owner[earning]])
    if not inside.any():
        return _without_free_loops(pairs, search, plateaus, guess)
    alone = labels < 0
    labels[alone] = labels.max() + 1 + np.arange(np.count_nonzero(alone))
    merged = pairs.regroup(~inside, labels)
    values, chosen, bound = _without_free_loops(merged, search, plateaus, guess)
    # Within a loop, walk to the state that has the way out.
    exits, walks = merged.origin[chosen], np.flatnonzero(inside)
    policy = walks[approach(pairs.take(walks), pairs.owners(exits))]
    policy[pairs.owner[exits]] = exits
    return Totals(values[labels], policy, bound)


def _without_free_loops(pairs: Pairs, search: Search, plateaus: tuple[float, ...], guess: Floats | None) -> Totals:
    policy = approach(pairs, np.zeros(pairs.n_states, bool), _costs(pairs))
    if guess is not None:
        policy = kept_ending(pairs, policy, greedy(pairs, policy, guess[pairs.names])[0])
    if search.method != POLICY_ITERATION:
        # From a policy's own values, backups only rise, and never come to prefer a loop that loses.
        start = search.values_of(pairs.take(policy))
        swept, _ = search.sweep(pairs, policy, start, lambda change, values: change.max() <= search.allowed(values))
        policy = kept_ending(pairs, policy, swept)
    policy, values = improve(pairs, policy, search)

    allowed = search.allowed(values) / 2
    advantages, errors = pairs.advantages(values)
    over = _ceiling(pairs.paying(advantages + errors), policy, allowed, search)
    if over == np.inf and (shaped := _with_loops_cancelled(pairs, policy, values)) is not None:
        rest, policy, over = best_total(shaped, search, plateaus)
        values = values + rest
        over += EPSILON * float(np.abs(values).max())
    for gap in plateaus:
        if over > allowed:
            over = min(over, _ceiling_by_merging(pairs, values, gap, search))

    chain = pairs.take(policy)
    advantages, errors = chain.advantages(values)
    under = _ceiling(chain.paying(errors - advantages), np.arange(pairs.n_states), allowed, search)
    return Totals(values, policy, max(over, under))


def _costs(pairs: Pairs) -> Floats:
    """Positive lengths under which, if only the last step can earn, the shortest path is the best one."""
    prize = pairs.rewards[pairs.ending == 1].max(initial=0)
    costs: Floats = np.maximum(prize * pairs.ending - pairs.rewards, 0)
    return costs + (1e-9 * float(np.median(costs[costs > 0])) if costs.any() else 1)


def _ceiling(pairs: Pairs, policy: Array, allowed: float, search: Search) -> float:
    """A proven upper bound on the total reward from any state, or infinity if none is found."""
    if (pairs.rewards <= 0).all():
        return 0.0
    residual, bound = max(pairs.rewards.max(), -pairs.rewards[policy].min()), np.inf
    for margin in residual * np.array(MARGINS):
        try:
            ceiling = improve(pairs.paying(pairs.rewards + margin), policy, search, slack=margin / 2)[1]
        except UnboundedError:
            continue
        advantages, errors = pairs.advantages(ceiling)
        if (advantages + errors <= 0).all() and (bound := min(bound, float(ceiling.max(initial=0)))) <= allowed:
            break
    return bound


def _with_loops_cancelled(pairs: Pairs, policy: Array, values: Floats) -> Pairs | None:
    """The model measured against its values, where a loop whose rewards cancel pays nothing; None without one."""
    advantages, errors = pairs.advantages(values)
    noise = 64 * pairs.precision * max(np.abs(values).max(), np.abs(pairs.rewards[policy]).max())
    inside = end_components(pairs, advantages >= -noise)[1]
    if advantages.max() > noise or not inside.any():
        return None
    return pairs.paying(np.where(inside, 0, advantages), errors + np.abs(advantages[inside]).max())


def _ceiling_by_merging(pairs: Pairs, values: Floats, gap: float, search: Search) -> float:
    """How far the optimum can lie above the values, by a model that moves freely between states of nearly one value.

    That can only help a policy. It removes the plateaus on which tied policies linger too long for any margin.
    """
    order, labels = np.argsort(values), np.zeros(len(values), int)
    labels[order[1:]] = np.cumsum(np.diff(values[order]) > gap * np.abs(values).max())
    if labels.max() + 1 == len(values):
        return np.inf
    try:
        relaxed = best_total(pairs.regroup(np.ones(len(pairs.owner), bool), labels), search, plateaus=())
    except UnboundedError:
        return np.inf
    return (float((relaxed.values[labels] - values).max(initial=0)) + relaxed.bound) * (1 + 4 * EPSILON)
