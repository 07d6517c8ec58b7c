"""Q-learning of meal doses from explored data: algorithms 8 to 10 of Logé's thesis (2021)."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from optant.experiments.simulation import simulate
from optant.model.policies import Policy
from optant.model.spaces import Choice, Real
from optant.problems.insulin.learned_policy import CappedRule, LearnedDosePolicy
from optant.problems.insulin.meals import DAY
from optant.problems.insulin.problem import Insulin
from optant.problems.insulin.rules import BolusRule
from optant.rl.approximation import BasisPolicy
from optant.rl.bases import RadialBasis
from optant.rl.collecting import collect
from optant.rl.temporal_difference import q_learning
from optant.support.checks import positive_number, real_number, whole_number
from optant.support.seeds import MAX_COUNT, key_for, resolve_seed

if TYPE_CHECKING:
    import pandas as pd

BASIS = RadialBasis({"glucose": 5, "carbs": 5, "dose": 12}, overlap=0.35)
# Below this reading, in mg/dL, exploration only ever lowers a dose.
LOW_READING = 70
# A dose has data at a state if it was tried this often nearby.
LEAST_TRIALS = 3
_STATE = ("meal", "glucose", "carbs")
_EPISODE_DAYS = 10
_NARROWING = 0.85
# Older rounds followed other policies, which left other amounts of insulin on board.
_ROUNDS_KEPT = 3
_DOSES = 61
_SCORING_RUNS = 32


@dataclass(frozen=True)
class LearnedDoses:
    """What `learn_doses` found.

    Attributes:
        policy: Greedy on the Q-values of the best round. Where it has no data, it hands over to the standard rule,
            capped at the largest dose tried at that meal.
        log: The explored meals that it was learned from, a row each.
        scores: The mean score of each round's policy, on common luck. They chose the round, so score it afresh.
        standard_score: That of the standard rule, on the same luck.
        failure_rate: The share of all exploring episodes that ended in a failure.
    """

    policy: BasisPolicy
    log: "pd.DataFrame"
    scores: tuple[float, ...]
    standard_score: float
    failure_rate: float
    seed: int

    def has_data(self, *, meal: Any, glucose: Any, carbs: Any) -> Any:
        """Whether the policy's dose is a learned one, at a state or at arrays of states."""
        return ~np.isnan(self.policy.q_values(meal=meal, glucose=glucose, carbs=carbs)).all(axis=-1)

    def __repr__(self) -> str:
        return (
            f"LearnedDoses(score {max(self.scores):.4f} against the standard rule's {self.standard_score:.4f}, "
            f"from {len(self.log):,} meals; {self.failure_rate:.1%} of exploring episodes failed)"
        )


def learn_doses(
    problem: Insulin,
    *,
    seed: int | None = None,
    rounds: int = 8,
    episodes: int = 200,
    spread: float = 0.4,
    lookahead: int = 2,
    discount: float = 0.75,
    basis: RadialBasis = BASIS,
    n_jobs: int = -1,
) -> LearnedDoses:
    """Learn Q(meal, glucose, carbs, dose) on Gaussian bases, in rounds that start from the standard rule.

    Each round explores around the last one's policy. Then `rl.q_learning` fits, against a frozen target,

        Q(s_i, a_i) = sum over j < lookahead of discount^j R_(i+j) + discount^lookahead max_a Q(s_(i+lookahead), a),

    where R is the score added up until the next meal. A dose is only recommended where it was tried at least three
    times, at that meal and at a similar reading and count. Where none was, the standard rule gives the dose,
    but never more than the largest tried at that meal.

    Args:
        seed: Fixes the result. None draws one, which the result keeps.
        rounds, episodes: How many rounds, and how many episodes of ten days each explores.
        spread: The first round moves a dose by up to this share of the mean of that dose and the standard rule's
            average dose. Each later round moves it 15% less. Below 70 mg/dL, no dose is raised.
        lookahead: The meals whose rewards are added up before Q takes over. The thesis has 1, which overlooks
            insulin that is still on board at the next meal, since the reading does not show it yet.
        discount: The weight of each meal against the one before; below 1.
        basis: Over "glucose", "carbs" and "dose". Each meal has its own weights.
        n_jobs: Threads. The result does not depend on it.
    """
    if not isinstance(problem, Insulin):
        raise TypeError(f"learn_doses needs a problems.Insulin, not a {type(problem).__name__}")
    if not isinstance(basis, RadialBasis):
        raise TypeError(f"basis must be an rl.RadialBasis, not {basis!r}")
    rounds, episodes = whole_number("rounds", rounds, 1, 100), whole_number("episodes", episodes, 1, MAX_COUNT)
    spread, lookahead = positive_number("spread", spread, 1), whole_number("lookahead", lookahead, 1, 8)
    if (discount := real_number("discount", discount, 0, 1)) == 1:
        raise ValueError("discount must be below 1, since the meals go on for ever")
    seed = resolve_seed(seed)

    def score(policy: Policy) -> float:
        runs = simulate(problem, policy, _SCORING_RUNS, key_for(seed, "scoring"), n_jobs=n_jobs)
        return float(runs.measures["score"].mean())

    short = problem.replace(days=_EPISODE_DAYS)
    standard = BolusRule(problem.parameters["carb_ratio"], problem.parameters["correction_factor"])
    usual_dose = float(collect(short, standard, _SCORING_RUNS, key_for(seed, "usual dose"))["dose"].mean())
    if usual_dose == 0:
        raise ValueError("the standard rule gives no insulin on this meal plan, so there is no dose to explore around")
    policy: Policy = standard
    logs, scores, failures = [], list[float](), 0
    for number in range(rounds):
        explorer = NearbyDoses(policy, spread * _NARROWING**number, usual_dose)
        log = collect(short, explorer, episodes, key_for(seed, f"round {number}"))
        logs.append(_by_meal(log.assign(episode=log["episode"] + number * episodes), short.horizon or 0))
        failures += int(logs[-1]["done"].sum())
        recent = _joined(logs[-_ROUNDS_KEPT:])
        policy = _greedy(_transitions(recent, lookahead, discount), basis, discount**lookahead, n_jobs)
        policy = policy.otherwise(standard)
        # Exploration may go beyond the doses tried so far. A recommendation may not.
        capped = policy.otherwise(CappedRule(standard, _largest_doses(recent)))
        scores.append(score(capped))
        if scores[-1] == max(scores):
            best = capped, recent
    if not best[0].cover[1].any():
        raise ValueError(f"no dose was tried often enough to learn a better one: give more than episodes={episodes}")
    return LearnedDoses(*best, tuple(scores), score(standard), failures / (rounds * episodes), seed)


def _largest_doses(log: "pd.DataFrame") -> tuple[float, ...]:
    """For each meal; 0 for one that no episode lived to see."""
    meals = range(int(log[["meal", "next_meal"]].to_numpy().max()) + 1)
    return tuple(log.groupby("meal")["dose"].max().reindex(meals, fill_value=0.0).tolist())


@dataclass(frozen=True)
class NearbyDoses(Policy):
    """Another policy's dose d, moved uniformly by up to spread (d + usual_dose) / 2, and never up at a low reading."""

    centre: Policy
    spread: float
    usual_dose: float

    def decide(self, meal: Any, glucose: Any, carbs: Any, rng: np.random.Generator) -> Any:
        dose = self.centre.act(meal=meal, glucose=glucose, carbs=carbs)
        move = self.spread * (dose + self.usual_dose) / 2 * rng.uniform(-1, 1, size=len(dose))
        return np.maximum(dose + np.where(glucose < LOW_READING, -np.abs(move), move), 0)


def _by_meal(log: "pd.DataFrame", horizon: int) -> "pd.DataFrame":
    """What a patient would see of each meal. The last is left out, so that `done` only ever means a failure."""
    log = log[log["t"] < horizon - 1]
    seen = log[["episode", "t", *_STATE, "dose", "reward", *(f"next_{name}" for name in _STATE), "done"]]
    return seen.assign(minutes=(log["next_time"] - log["time"] - 1) % DAY + 1)


def _joined(logs: list["pd.DataFrame"]) -> "pd.DataFrame":
    import pandas as pd

    return pd.concat(logs, ignore_index=True)


def _transitions(log: "pd.DataFrame", lookahead: int, discount: float) -> "pd.DataFrame":
    """From each meal to the one `lookahead` later, or to a failure before it."""
    # Counted from the worst reward, what follows a failure is worth least, whatever the sign of the user's rewards.
    earned = ((log["reward"] - log["reward"].min()) * log["minutes"] / DAY).groupby(log["episode"])
    rows, left = np.arange(len(log)), log.groupby("episode").cumcount(ascending=False).to_numpy()
    arrival = log.iloc[rows + np.minimum(left, lookahead - 1)].reset_index(drop=True)
    transitions = log[[*_STATE, "dose"]].assign(
        reward=sum(discount**later * earned.shift(-later, fill_value=0) for later in range(lookahead)),
        **{name: arrival[name] for name in (*(f"next_{name}" for name in _STATE), "done")},
    )
    return transitions[(left >= lookahead - 1) | transitions["done"]]


def _greedy(transitions: "pd.DataFrame", basis: RadialBasis, discount: float, n_jobs: int) -> BasisPolicy:
    # A few stray values must not stretch the bases, nor the cells in which trials are counted.
    transitions = transitions[transitions["dose"] <= transitions["dose"].quantile(0.995)]
    low, high = transitions["glucose"].quantile([0.005, 0.995])
    meals = range(int(transitions[["meal", "next_meal"]].to_numpy().max()) + 1)
    state = {
        "meal": Choice(meals),
        "glucose": Real(low, max(high, low + 1)),
        "carbs": Real(0, max(transitions["carbs"].quantile(0.995), 1)),
    }
    # No upper end, since the standard rule may give more than was ever tried.
    doses = Real(0, np.inf, np.linspace(0, transitions["dose"].max(), _DOSES))
    policy = q_learning(transitions, basis, state=state, decision={"dose": doses}, discount=discount, n_jobs=n_jobs)
    assert isinstance(policy, BasisPolicy)
    cells, trials = policy.cover
    policy.cover = cells, np.where(trials >= LEAST_TRIALS, trials, 0)
    counts = [np.unique(transitions["carbs"][transitions["meal"] == meal].round()) for meal in meals]
    return LearnedDosePolicy.from_saved(policy.saved_state() | {"counts": counts})
