"""The exact Bayes-optimal policy for two Bernoulli arms and a short horizon: a yardstick for other policies."""

import functools
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from optant._core import gittins as native
from optant._core.bandits import Rule
from optant.bandits.base import Arena, BanditPolicy, Rewards
from optant.bandits.gittins import weighed_priors
from optant.bandits.priors import own_prior, rewards_of
from optant.beliefs.conjugate import Beta
from optant.dp.solver import solve
from optant.model.problem import Problem
from optant.model.spaces import Integer
from optant.support.checks import whole_number
from optant.support.types import Array

# The values take 8 horizon^4 bytes.
MAX_HORIZON = 60
_TIE = 1e-11


@dataclass(frozen=True)
class BayesOptimal(BanditPolicy):
    """Pull whichever of two arms gives the highest expected total over the horizon, under a Beta prior.

    `op.solve` finds the plan from `problem(horizon)`, for up to 60 steps. No policy earns more on average when the
    arms' chances are drawn from the prior, both arms are always on offer, and rewards are seen at once.

    Pending choices, and outcomes that the policy did not choose, use up the horizon; beyond it the policy is greedy.
    Pending choices count as the whole number of wins that is nearest to what is expected.
    """

    belief: Beta = field(default_factory=Beta)

    def __post_init__(self) -> None:
        if not isinstance(self.belief, Beta):
            raise TypeError(f"BayesOptimal needs beliefs.Beta(...), not {self.belief!r}")
        if self.belief._arms not in (None, 2):
            raise ValueError(f"BayesOptimal plans for two arms, but the belief has {self.belief._arms}")
        object.__setattr__(self, "belief", own_prior(self.belief))

    def problem(self, horizon: int) -> Problem:
        """Learning as a `Problem`, whose state is what has been seen and whose decision is the `arm`, 0 or 1.

        By step t, arm 0 has had `pulls` pulls and `wins_0` wins, and arm 1 the other t - pulls and `wins_1` wins.
        """
        from scipy import stats

        horizon = whole_number("horizon", horizon, low=1)
        if horizon > MAX_HORIZON:
            raise ValueError(
                f"BayesOptimal plans for up to {MAX_HORIZON} steps, not {horizon:,}. For more, use bandits.Gittins."
            )
        alpha, beta = np.broadcast_to(self.belief.alpha, 2), np.broadcast_to(self.belief.beta, 2)

        # The grid also holds counts that cannot come about, which the limits keep harmless.
        def chance(t: int, arm: Array, pulls: Array, wins_0: Array, wins_1: Array) -> Any:
            tried = np.where(arm == 0, pulls, np.maximum(t - pulls, 0))
            won = np.minimum(np.where(arm == 0, wins_0, wins_1), tried)
            return (alpha[arm] + won) / (alpha[arm] + beta[arm] + tried)

        return Problem(
            state=dict.fromkeys(("pulls", "wins_0", "wins_1"), Integer(0, horizon)),
            decision={"arm": Integer(0, 1)},
            derived={"chance": chance},
            noise={"win": lambda chance: stats.bernoulli(chance)},
            initial={"pulls": 0, "wins_0": 0, "wins_1": 0},
            transition={
                "pulls": lambda pulls, arm: np.minimum(pulls + 1 - arm, horizon),
                "wins_0": lambda wins_0, arm, win: np.minimum(wins_0 + (1 - arm) * win, horizon),
                "wins_1": lambda wins_1, arm, win: np.minimum(wins_1 + arm * win, horizon),
            },
            reward=lambda chance: chance,
            horizon=horizon,
        )

    def _rule(self, arena: Arena) -> Rule:
        if arena.n_arms != 2:
            raise ValueError(f"BayesOptimal plans for two arms, not {arena.n_arms}. For more, use bandits.Gittins.")
        if arena.horizon is None:
            raise ValueError("BayesOptimal plans by the horizon, so give the agent horizon=")
        return _plan(self, arena.horizon)

    def _rewards(self) -> Rewards:
        return rewards_of(self.belief)


@functools.lru_cache(maxsize=4)
def _plan(policy: BayesOptimal, horizon: int) -> Rule:
    """From the Q-values and not the solution's decisions, which would give every tie to the first arm."""
    solution = solve(policy.problem(horizon))
    leanings = np.zeros((horizon,) * 4, dtype=np.int8)
    for t in range(horizon):
        pulls, wins_0, wins_1 = np.ogrid[: t + 1, : t + 1, : t + 1]
        possible = np.nonzero((wins_0 <= pulls) & (wins_1 <= t - pulls))
        worth = solution.q_values(t, pulls=possible[0], wins_0=possible[1], wins_1=possible[2])
        gain = worth[:, 1] - worth[:, 0]
        leanings[t][possible] = np.sign(gain) * (np.abs(gain) > _TIE * worth[:, 0])
    return native.two_armed_plan(weighed_priors(policy.belief, Arena(2, horizon)), leanings, horizon)
