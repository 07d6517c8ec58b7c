"""Policies over a belief that is a set of models: `Sampled` or `Ensemble`."""

import functools
import math

import numpy as np

from optant._core.bandits import Rule
from optant._core.bandits import models as native
from optant.bandits.base import Arena
from optant.beliefs.draws import log_gradients, narrowed
from optant.beliefs.ensemble import Ensemble
from optant.beliefs.sampled import Sampled
from optant.support.types import Array, Floats

_SCORES = (
    "knowledge_gradient",
    "expected_improvement",
    "kriging",
    "interval",
    "bayes_ucb",
    "thompson",
    "greedy",
    "uniform",
)
_MOST_REPEATS = 64


def model_rule(
    belief: Sampled | Ensemble,
    score: str,
    arena: Arena,
    *,
    online: bool = False,
    repeated: bool = False,
    z: float = 0.0,
    power: float = 0.0,
    **others: object,
) -> Rule:
    """The rule that pulls the arm with the highest score. The scores and settings are those of `joint.normal_rule`.

    Improvements and quantiles are taken over the models themselves, not over a normal law with their moments.
    """
    if score not in _SCORES:
        raise ValueError(
            f"This policy's bonus counts each arm's own pulls, which says nothing of what a {type(belief).__name__} "
            "belief knows. Use IntervalEstimation or BayesUCB."
        )
    for name in filter(others.get, others):
        raise TypeError(f"A {type(belief).__name__} belief does not go with the setting {name}")
    if belief.n_arms != arena.n_arms:
        raise ValueError(f"the belief is about {belief.n_arms} alternatives, but here there are {arena.n_arms} arms")
    if online and arena.horizon is None:
        raise ValueError("the online knowledge gradient counts the steps that are left: give the agent a horizon")
    log_rarity = power * math.log(math.log(max(arena.horizon or 0, math.e)))
    setting = math.exp(min(max(log_rarity, -500), 500)) if score == "bayes_ucb" else z
    scoring = native.Scoring(f"online_{score}" if online else score, setting, _MOST_REPEATS if repeated else 1)
    if isinstance(belief, Sampled):
        return belief._models.rule(belief._logs, scoring)
    return native.refitted(_Refits(belief), arena.n_arms, scoring)


class _Refits:
    """Answers the native policy from an ensemble. It holds no replication's state, so threads may share it."""

    def __init__(self, belief: Ensemble) -> None:
        self._earlier = belief._outcomes
        # The choices of a batch share a fit, and the simulator plays up to 32 replications in turn.
        self._fit = functools.lru_cache(maxsize=64 if belief.n_arms <= 1000 else 4)(belief._fit)

    def __call__(
        self, seed: int, arms: Array, rewards: Floats, pending: Floats, measurements: Floats, choices: Array
    ) -> tuple[Floats, Floats]:
        draws, noise_sd = self._fit(self._earlier + tuple(zip(arms.tolist(), rewards.tolist(), strict=True)), seed)
        draws = narrowed(draws, pending, noise_sd)
        return draws, np.array([log_gradients(draws, noise_sd / math.sqrt(count), choices) for count in measurements])
