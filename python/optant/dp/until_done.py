"""The total reward until `done`, without a discount.

The value is the best expected total, `final` included, among the policies that end with probability 1. So a free loop
is never a way to dodge the cost of finishing, and where it ties with the way to the goal the policy takes the way.
A state from which nothing can ever be earned, paid or finished counts as an end worth 0.

A state has no value if it can reach a loop that earns more each time round, or if no policy ends from it for sure.
That raises if `initial` can start there, and is NaN otherwise.

The optimal values, and the returned policy's own, are within `error_bound` of the returned ones at every state,
rounding included. One thing is assumed: rewards of both signs that cancel round a loop to within rounding are taken
to cancel exactly.
"""

from typing import TYPE_CHECKING

import numpy as np

from optant.dp.gains import best_gains
from optant.dp.graphs import can_reach, end_components, reachable, sure_pairs
from optant.dp.improvement import POLICY_ITERATION, Search, UnboundedError, first_guess
from optant.dp.pairs import Pairs, numbered
from optant.dp.solved import Solved
from optant.dp.states import points_at
from optant.dp.totals import Totals, best_total
from optant.support.progress import Report
from optant.support.types import Array

if TYPE_CHECKING:
    from optant.dp.mdp import MDP


@np.errstate(over="ignore", invalid="ignore")
def solve_until_done(mdp: "MDP", tolerance: float, method: str | None, threads: int, progress: Report) -> Solved:
    """Every method ends with the exact values of its policy, and with any improvement that they show."""
    search = Search(tolerance, method or POLICY_ITERATION, progress)
    pairs = Pairs.of_mdp(mdp)
    done = np.zeros(mdp.n_states, bool) if mdp.done is None else mdp.done
    idle = ~(mdp.unknown | can_reach(pairs, done | pairs.owners(pairs.rewards != 0)))
    values = np.where(done, mdp.final_gains, np.where(idle, 0, np.nan))
    choices = np.where(idle, (mdp.gains > -np.inf).argmax(axis=1), -1).astype(np.int32)

    sure = sure_pairs(pairs, done | idle)
    active = pairs.owners(sure) & ~idle
    endless = ~(active | done | idle | mdp.unknown)
    unbounded = _reaching(mdp, pairs, _earning_for_ever(pairs, endless, search))
    if (starts := np.flatnonzero(endless & (mdp.initial > 0))).size:
        raise ValueError(
            f"no policy is sure to reach `done` from {_name(mdp, starts[0])}, where `initial` can start. "
            "Give a horizon or a discount, or another `initial`."
        )
    found, guess = Totals(np.zeros(0), np.zeros(0, int), 0.0), first_guess(mdp, method, threads, progress)
    while (active := active & ~unbounded).any():
        inner = pairs.regroup(sure, numbered(active), np.where(done, values, 0))
        try:
            found = best_total(inner, search, guess=guess)
        except UnboundedError as loop:
            unbounded |= _reaching(mdp, pairs, loop.states)
        else:
            values[active] = found.values
            choices[active] = pairs.origin[inner.origin[found.policy]] % mdp.n_actions
            break
    known = values[~np.isnan(values)]
    if not found.bound <= search.allowed(known):
        raise search.refusal(found.bound, known)
    return Solved(values, choices, found.bound, search.method)


def _earning_for_ever(pairs: Pairs, endless: Array, search: Search) -> Array:
    """The states that cannot end, and lie on a loop that pays."""
    labels, inside = end_components(pairs, endless[pairs.owner])
    if not (pairs.rewards[inside] > 0).any():
        return np.zeros(0, int)
    found = best_gains(pairs, labels, inside, search)
    return np.flatnonzero((labels >= 0) & (found.gain > found.bound)[labels])


def _reaching(mdp: "MDP", pairs: Pairs, loop: Array) -> Array:
    """The states that can reach a loop that pays. Raises if `initial` can."""
    on_loop = np.zeros(mdp.n_states, bool)
    on_loop[loop] = True
    unbounded = can_reach(pairs, on_loop)
    if mdp.initial[unbounded].any():
        culprit = (on_loop & reachable(pairs, mdp.initial > 0)).argmax()
        effect = "earns more" if mdp.maximize else "lowers the cost"
        raise ValueError(
            f"the total is unbounded: a loop through {_name(mdp, culprit)} {effect} each time round, and need never "
            "reach `done`. Give a horizon or a discount."
        )
    return unbounded


def _name(mdp: "MDP", state: int | np.integer) -> str:
    point = points_at(mdp.state, np.array([state]))
    if list(point) == ["state"]:
        return f"state {point['state'].tolist()[0]}"
    return "the state " + ", ".join(f"{name}={value.tolist()[0]!r}" for name, value in point.items())
