"""The long-run average reward.

Every policy comes to stay in an end component, and within one the best average is a single number. So each component
is solved alone, and the choice of where to stay is a total-reward problem that pays those numbers. Periodic chains,
transient states and several recurrent classes need no special care.

The optimal gain, and the returned policy's own, are within `error_bound` of the returned gain at every state,
rounding included. The values are the bias of the returned policy: gain + h(s) = reward + E[h(s')], with a long-run
mean of 0. `error_bound` does not cover them: their rounding grows with the time that the chain takes to mix, and
they are NaN where it takes over 1e12 steps to settle. Another optimal policy may have another bias.
"""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from scipy.sparse import csr_array, vstack

from optant.dp.equations import Equations
from optant.dp.gains import Gains, best_gains
from optant.dp.graphs import approach, end_components
from optant.dp.improvement import POLICY_ITERATION, Search, first_guess, improve
from optant.dp.pairs import EPSILON, Pairs, numbered
from optant.dp.solved import Solved
from optant.dp.totals import Totals, best_total
from optant.support.progress import Report
from optant.support.types import Array, Floats

if TYPE_CHECKING:
    from optant.dp.mdp import MDP


@np.errstate(over="ignore", invalid="ignore")
def solve_average(mdp: "MDP", tolerance: float, method: str | None, threads: int, progress: Report) -> Solved:
    """`gain` has an entry per state. Every method ends with exact evaluation, and any improvement that it shows."""
    search = Search(tolerance, method or POLICY_ITERATION, progress)
    whole, known = Pairs.of_mdp(mdp), ~mdp.unknown
    everything = np.ones(len(whole.owner), bool)
    pairs = whole.regroup(everything, numbered(known))
    labels, inside = end_components(pairs, everything)
    within = best_gains(pairs, labels, inside, search, first_guess(mdp, method, threads, progress))
    used, search.method = search.method, POLICY_ITERATION

    spread = float(np.ptp(within.gain))
    if alike := spread <= 2 * within.bound.max():
        staying = labels >= 0
        gain = np.where(staying, within.gain[labels], within.gain.max())
        policy = within.policy if staying.all() else approach(pairs, staying)
        bound = spread * (1 + EPSILON)
    else:
        (gain, policy, bound), staying = _where_to_stay(pairs, labels, within, search)
    policy, bias = np.where(staying, within.policy, policy), within.bias
    inherited = float(within.bound.max())
    if not bound + inherited <= search.allowed(gain):
        raise search.refusal(bound + inherited, gain)

    if not staying.all():
        better = _best_way_there(pairs, staying, policy, gain, bias, bound + inherited, search)
        if alike or np.array_equal(better, policy):
            policy = better
        else:
            # What looked like a tie in gain must be shown to be one.
            earned = best_total(_on_the_way(pairs.paying(0 * pairs.rewards), better, staying, gain), search)
            missed = float(np.abs(earned.values - gain[~staying]).max() + earned.bound) * (1 + 4 * EPSILON) + bound
            if missed + inherited <= search.allowed(gain):
                policy, bound = better, missed
        surplus = pairs.paying(pairs.rewards - gain[pairs.owner])
        way = Equations(_on_the_way(surplus, policy, staying, bias))
        bias[~staying] = np.where(way.too_long(), np.nan, way.values())

    values, gains, choices = np.full(len(known), np.nan), np.full(len(known), np.nan), np.full(len(known), -1, np.int32)
    values[known], gains[known], choices[known] = bias, gain, whole.origin[pairs.origin[policy]] % mdp.n_actions
    return Solved(values, choices, bound + inherited, used, gains)


def _where_to_stay(pairs: Pairs, labels: Array, within: Gains, search: Search) -> tuple[Totals, Array]:
    """The best gain from each state, with a way to it, and the states of the components that are not left."""
    members = np.flatnonzero(labels >= 0)
    seats = members[np.unique(labels[members], return_index=True)[1]]
    count, stops = len(pairs.owner), len(seats)
    # Each component gets one more pair, which ends the episode and pays its gain.
    extended = replace(
        pairs,
        owner=np.append(pairs.owner, seats),
        moves=vstack([pairs.moves, csr_array((stops, pairs.n_states))], format="csr"),
        ending=np.append(np.zeros(count), np.ones(stops)),
        rewards=np.append(np.zeros(count), within.gain),
        doubt=np.zeros(count + stops),
    )
    stopping = extended.take(np.argsort(extended.owner, kind="stable"))
    gain, chosen, bound = best_total(stopping, search)
    policy = stopping.origin[chosen]
    return Totals(gain, policy, bound), (labels >= 0) & (policy[seats] >= count)[labels]


def _on_the_way(pairs: Pairs, policy: Array, staying: Array, worth: Floats) -> Pairs:
    """The policy's chain until it reaches a state where it stays."""
    return pairs.take(policy).regroup(~staying, numbered(~staying), worth)


def _best_way_there(
    pairs: Pairs, staying: Array, policy: Array, gain: Floats, bias: Floats, bound: float, search: Search
) -> Array:
    """Among the ways that lose no gain, the one that earns the most before it comes to stay."""
    drift, errors = pairs.paying(np.zeros(len(pairs.owner))).advantages(gain)
    keeping = drift + errors >= -2 * bound
    keeping[policy] = True
    # Charging the most that the gain can be leaves no loop that pays.
    surplus = pairs.paying(pairs.rewards - gain[pairs.owner] - 4 * bound)
    ways = surplus.regroup(keeping, numbered(~staying), bias)
    better = policy.copy()
    better[~staying] = ways.origin[improve(ways, np.searchsorted(ways.origin, policy[~staying]), search)[0]]
    return better
