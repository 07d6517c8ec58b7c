"""Policies that pull the arms in turn, and narrow them down on a schedule."""

import math
from dataclasses import dataclass

import numpy as np

from optant._core.bandits import Rule
from optant._core.bandits import schedules as native
from optant.bandits.base import Arena, BanditPolicy
from optant.support.checks import whole_number

_MOST_PULLS = 2**52


@dataclass(frozen=True)
class ExploreThenCommit(BanditPolicy):
    """Pull the arms in turn, `pulls` times each. Then always pull the one with the highest mean, and stop learning.

    By default `pulls` is (horizon / arms)^(2/3), rounded, for a regret of the order of horizon^(2/3) whatever the
    gaps. Outcomes that it did not choose count as trials. A new arm gets its own trials, and may then take over.
    """

    pulls: int | None = None

    def __post_init__(self) -> None:
        if self.pulls is not None:
            object.__setattr__(self, "pulls", whole_number("pulls", self.pulls, 1, _MOST_PULLS))

    def _rule(self, arena: Arena) -> Rule:
        if self.pulls is not None:
            return native.explore_then_commit(self.pulls)
        if not arena.horizon:
            raise ValueError("ExploreThenCommit needs a horizon, or the trials of each arm as its pulls=...")
        return native.explore_then_commit(max(round(math.pow(arena.horizon / arena.n_arms, 2 / 3)), 1))


@dataclass(frozen=True)
class SuccessiveRejects(BanditPolicy):
    """Find the best of K arms within a budget of N pulls (Audibert, Bubeck and Munos, 2010).

    Phase k = 1, ..., K - 1 brings each survivor to ceil((N - K) / (L (K + 1 - k))) pulls, with
    L = 1/2 + 1/2 + 1/3 + ... + 1/K, and then drops the one with the lowest mean. The last survivor is recommended,
    and gets every later pull. `budget` is N, by default the horizon, and must exceed K.

    A phase waits for late rewards. An arm is not judged before it has as many rewards as the first phase gives.
    """

    budget: int | None = None

    def __post_init__(self) -> None:
        if self.budget is not None:
            object.__setattr__(self, "budget", whole_number("budget", self.budget, 2, _MOST_PULLS))

    def _rule(self, arena: Arena) -> Rule:
        budget, arms = self.budget or arena.horizon, arena.n_arms
        if not budget:
            raise ValueError("SuccessiveRejects needs a horizon, or the number of pulls to spend as its budget=...")
        if arms == 1:
            return native.successive_rejects([], 1)
        if budget <= arms:
            raise ValueError(f"SuccessiveRejects needs more pulls than the {arms} arms, but has {budget}")
        survivors = np.arange(arms, 1, -1)
        shares = (budget - arms) / ((0.5 + np.sum(1 / survivors)) * survivors)
        # Rounding must not lift a whole number to the next.
        pulls = np.ceil(shares * (1 - 1e-14)).astype(np.int64)
        phase_ends = np.cumsum(np.diff(pulls, prepend=0) * survivors)
        return native.successive_rejects(phase_ends.tolist(), int(pulls[0]))
