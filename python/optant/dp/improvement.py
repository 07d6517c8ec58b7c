"""Better and better policies, without a discount."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from optant.dp.equations import Equations
from optant.dp.graphs import can_reach, closed_classes
from optant.dp.mdp import MDP
from optant.dp.pairs import EPSILON, Pairs
from optant.dp.stationary import class_distributions
from optant.dp.tabular import solve_at_discount
from optant.support.progress import Report, part_of
from optant.support.types import Array, Floats

POLICY_ITERATION = "policy_iteration"
# The backups by the policy alone that follow each backup over all pairs.
POLICY_SWEEPS = {"value_iteration": 0, "modified_policy_iteration": 20}
STALLED_AFTER = 5000
LOOKAHEAD = 30
GUESSED_ABOVE = 400
GUESS_DISCOUNT, GUESS_TOLERANCE = 1 - 1e-6, 1e-8


class UnboundedError(Exception):
    """Some states, given by name, lie on a loop that earns more each time round."""

    def __init__(self, states: Array) -> None:
        self.states = states


@dataclass
class Search:
    """The settings of one solution, and the method that it has come to."""

    tolerance: float
    method: str
    progress: Report
    _rounds: int = field(default=0, init=False)
    _last: Equations | None = field(default=None, init=False)

    def values_of(self, chain: Pairs, start: Floats | None = None) -> Floats:
        """The totals of a chain that ends. A certificate asks about the final policy again, with other rewards."""
        self._last = (self._last and self._last.paying(chain)) or Equations(chain)
        return self._last.values(start)

    def tick(self) -> None:
        # The number of rounds is not known beforehand.
        self._rounds += 1
        self.progress(self._rounds / (self._rounds + 100))

    def allowed(self, values: Floats) -> float:
        return self.tolerance * max(1.0, float(np.abs(values).max(initial=0)))

    def refusal(self, bound: float, values: Floats) -> ValueError:
        if not np.isfinite(bound):
            return ValueError(
                "no error bound can be proven: a best policy takes so many steps that rounding swamps its rewards. "
                "Give a discount or a horizon."
            )
        possible = 2 * bound / max(1.0, float(np.abs(values).max(initial=0)))
        return ValueError(f"rounding allows a tolerance of about {possible:.1e} here, not {self.tolerance:g}")

    def sweep(
        self, pairs: Pairs, policy: Array, values: Floats, settled: Callable[[Floats, Floats], bool], pace: float = 1
    ) -> tuple[Array, Floats]:
        """Value iteration or its modified form, if asked for, until `settled(change, values)` or a stall."""
        if self.method == POLICY_ITERATION:
            return policy, values
        extra = POLICY_SWEEPS[self.method]
        for _ in range(STALLED_AFTER // (1 + extra)):
            self.tick()
            policy, backed_up = greedy(pairs, policy, values)
            if settled(backed_up - values, values):
                return policy, values
            values = values + pace * (backed_up - values)
            if extra:
                chain = pairs.take(policy)
                for _ in range(extra):
                    values += pace * (chain.backup(values) - values)
        self.method = POLICY_ITERATION
        return policy, values


def first_guess(mdp: MDP, method: str | None, threads: int, progress: Report) -> Floats | None:
    """The values under a slight discount, which the native solver finds for less than one factorisation costs.

    They only pick the policy to start from, so nothing that is proven rests on them.
    """
    if method is not None or mdp.n_states <= GUESSED_ABOVE:
        return None
    values = solve_at_discount(mdp, GUESS_DISCOUNT, GUESS_TOLERANCE, None, threads, part_of(progress, 0, 0)).values
    return values if np.isfinite(values[~mdp.unknown]).all() else None


def greedy(pairs: Pairs, policy: Array, values: Floats, slack: float = 0) -> tuple[Array, Floats]:
    """The best pairs and their backups. A state keeps its pair unless another beats it by more than rounding."""
    totals = pairs.backup(values)
    best = pairs.best(totals)
    noise = 8 * EPSILON * (np.abs(values).max() + np.abs(totals[best]))
    policy = np.where(totals[best] > totals[policy] + np.maximum(noise, slack), best, policy)
    return policy, totals[policy]


def look_ahead(pairs: Pairs, policy: Array, values: Floats, slack: float = 0) -> Array:
    """Improve on a policy whose values are known. A few backups carry good news further than one would."""
    for _ in range(LOOKAHEAD):
        better, values = greedy(pairs, policy, values, slack)
        if np.array_equal(better, policy):
            break
        policy = better
    return policy


def improve(pairs: Pairs, policy: Array, search: Search, slack: float = 0) -> tuple[Array, Floats]:
    """Policy iteration on the total reward, from a policy that ends for sure and through such policies only."""
    seen, values = set[int](), np.zeros(pairs.n_states)
    # Rounding may lead round in a circle. Whether the result is good enough is for the certificate to say.
    while (key := hash(policy.tobytes())) not in seen:
        seen.add(key)
        search.tick()
        evaluated, values = policy, search.values_of(pairs.take(policy), values)
        policy = kept_ending(pairs, policy, look_ahead(pairs, policy, values, slack))
    return evaluated, values


def kept_ending(pairs: Pairs, old: Array, new: Array) -> Array:
    """The improved policy, with the old one's pairs wherever it would never end.

    Raises:
        UnboundedError: If that is because of a loop that pays, as it always is but for rounding.
    """
    if np.array_equal(old, new):
        return old
    chain = pairs.take(new)
    ends = can_reach(chain, chain.ending > 0)
    if ends.all():
        return new
    classes = closed_classes(chain)
    members = np.flatnonzero(classes >= 0)
    at_least = chain.rewards - chain.doubt - 16 * chain.precision * np.abs(chain.rewards)
    earned = np.bincount(classes[members], (class_distributions(chain, classes) * at_least)[members])
    if (earned > 0).any():
        raise UnboundedError(pairs.names[members[earned[classes[members]] > 0]])
    return np.where(ends, new, old)
