"""A user's `Policy` or `Rule` on bandit problems."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import pytest
from scipy import stats

import optant as op
from optant import bandits, beliefs

COINS = bandits.Bernoulli([0.2, 0.5, 0.8], horizon=30)
ANY_ON_OFFER = op.Rule(lambda available, rng: (rng.random(available.shape) * available).argmax(axis=1))


@dataclass
class Optimist(op.Policy):
    bonus: float = 1.0

    def start(self, n, n_arms):
        self.sums, self.pulls, self.rows = np.zeros((n, n_arms)), np.zeros((n, n_arms)), np.arange(n)

    def decide(self, available, t):
        scores = self.sums / self.pulls + self.bonus * np.sqrt(2 * np.log(t + 1) / self.pulls)
        return np.where(available, np.where(self.pulls, scores, np.inf), -np.inf).argmax(axis=1)

    def observe(self, arm, reward):
        self.sums[self.rows, arm] += reward
        self.pulls[self.rows, arm] += 1


def copying(arms):
    """A policy that makes these choices, for replications that fit one piece."""
    return op.Rule(lambda t: arms[:, min(t, arms.shape[1] - 1)])


@pytest.mark.parametrize("replications", [1, 13])
@pytest.mark.parametrize(
    "problem",
    [
        bandits.Gaussian(stats.norm(), n_arms=5, noise_sd=1, horizon=40, available=3, delay=2, batch=3),
        bandits.Linear([1.0, -1.0], n_arms=4, horizon=40, available=2),
        bandits.Linear(np.eye(3, 2), horizon=40, arrivals=[0, 9, 20]),
    ],
    ids=["armed", "shared", "per arm"],
)
def test_the_same_choices_meet_the_same_luck(problem, replications):
    record = ("arm", "reward", "available", *(["context"] if isinstance(problem, bandits.Linear) else []))
    built_in = op.simulate(problem, bandits.Uniform(), replications, seed=3, record=record)
    own = op.simulate(problem, copying(built_in.paths["arm"]), replications, seed=3, record=record)
    for name in record:
        np.testing.assert_array_equal(own.paths[name], built_in.paths[name])
    np.testing.assert_array_equal(own.regret, built_in.regret)
    np.testing.assert_allclose(own.curves["regret"].stderr, built_in.curves["regret"].stderr, atol=1e-12)


def test_the_luck_is_the_same_across_pieces_even_where_means_are_drawn_by_block():
    problem = bandits.Gaussian(stats.multivariate_normal([0, 0]), noise_sd=1, horizon=3, available=1)
    own, built_in = op.compare(problem, {"own": ANY_ON_OFFER, "built in": bandits.Uniform()}, 25_003, seed=0).values()
    np.testing.assert_array_equal(own.total, built_in.total)
    np.testing.assert_allclose(own.pulls, built_in.pulls)


def test_a_written_out_ucb_agrees_with_the_built_in_one():
    problem = bandits.Gaussian([0, 0.5, 1], noise_sd=0.5, horizon=200)
    own, built_in = op.compare(problem, {"own": Optimist(), "built in": bandits.UCB1(scale=1)}, 50, seed=0).values()
    np.testing.assert_array_equal(own.regret, built_in.regret)
    np.testing.assert_array_equal(own.opportunity_cost, built_in.opportunity_cost)


@pytest.mark.parametrize(("delay", "batch"), [(0, 1), (3, 1), (0, 4), (2, 5), (50, 1), (0, 50)])
def test_each_outcome_comes_when_due_with_the_step_of_its_choice(delay, batch):
    seen, known = [], []

    class Witness(op.Policy):
        def decide(self, available):
            known.append(len(seen))
            return available.argmax(axis=1)

        def observe(self, t, arm, reward, available, context):
            seen.append({"t": t, "arm": arm, "reward": reward, "available": available, "context": context})

        def recommend(self):
            known.append(len(seen))
            return 0

    problem = bandits.Linear([1.0, 2.0], n_arms=3, horizon=20, available=2, delay=delay, batch=batch)
    runs = op.simulate(problem, Witness(), 5, seed=0, record=("arm", "reward", "available", "context"))
    assert known == [*(max(t // batch * batch - delay, 0) for t in range(20)), 20]
    assert [outcome["t"] for outcome in seen] == list(range(20))
    for name, path in runs.paths.items():
        np.testing.assert_array_equal(np.stack([outcome[name] for outcome in seen], axis=1), path)


def test_a_rule_that_knows_the_coefficient_has_no_regret():
    coef = np.array([1.0, -2.0])
    runs = op.simulate(bandits.Linear(coef, n_arms=4, horizon=20), lambda context: (context @ coef).argmax(axis=1), 30)
    assert not runs.regret.any()
    assert runs.found_best.all()


def test_a_policy_may_make_its_own_recommendation():
    class Contrary(Optimist):
        def recommend(self):
            return self.pulls.argmin(axis=1)

    problem = bandits.Gaussian([0, 1], noise_sd=0.1, horizon=50)
    assert (op.simulate(problem, Contrary(), 20, seed=0).opportunity_cost == 1).all()


def test_the_default_recommendation_is_a_tried_arm_and_ties_are_fair():
    problem = bandits.Gaussian([-2, -3, 0], noise_sd=0, horizon=4)
    assert (op.simulate(problem, lambda t: t % 2, 5, seed=0).opportunity_cost == 2).all()
    found = op.simulate(bandits.Bernoulli([0, 1e-12], horizon=2), lambda t: t, 4000, seed=0).found_best
    assert stats.binomtest(int(found.sum()), 4000).pvalue > 1e-3


def test_random_choices_are_fixed_by_the_seed_and_differ_between_replications():
    one, again = (op.simulate(COINS, ANY_ON_OFFER, 300, 0, record="arm", n_jobs=jobs).paths["arm"] for jobs in (1, 2))
    np.testing.assert_array_equal(one, again)
    assert len(np.unique(one, axis=0)) == 300
    assert stats.chisquare(np.bincount(one.ravel())).pvalue > 1e-3


def test_a_rule_may_go_row_by_row():
    rule = op.Rule(lambda available: 2 if available[2] else int(available[1])).per_row()
    assert not op.simulate(COINS.replace(available=2), rule, 10, seed=0).regret.any()


def test_tuning_rejects_settings_that_pull_no_arm():
    tuned = op.tune(COINS, op.Rule(lambda pick: pick, pick=0), {"pick": op.Integer(-1, 4)}, objective="regret", seed=0)
    assert tuned.policy.settings == {"pick": 2}


def test_a_sweep_mixes_own_and_built_in_policies_on_an_executor():
    policies = {"own": Optimist(), "thompson": bandits.Thompson(beliefs.Beta())}
    with ThreadPoolExecutor(2) as pool:
        swept = op.sweep(COINS, policies, over={"bonus": [0.1, 3], "batch": [1, 5]}, seed=0, executor=pool)
    direct = op.simulate(COINS.replace(batch=5), Optimist(3), seed=0)
    np.testing.assert_array_equal(swept.at(bonus=3, batch=5)["own"].regret, direct.regret)


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (lambda: 3, "chose arm 3 at t=0, but the arms are 0 to 2"),
        (lambda t: -t, "chose arm -1 at t=1"),
        (lambda: 0.5, "chose arm 0.5"),
        (lambda: np.inf, "chose arm inf"),
        (lambda: None, "numbers of arms"),
        (lambda available: available, r"shape \(4, 3\)"),
        (lambda t: 2 * (t == 4), "chose arm 2 at t=4, but it is not on offer"),
        (lambda context: 0, "names 'context'"),
        (lambda means: 0, "names 'means'"),
        (lambda available: available.sum() % 2 + available[:, 0].cumsum() % 2, "mixes rows"),
        (Optimist, "an instance of a Policy"),
    ],
)
def test_a_faulty_policy_is_told_why(rule, message):
    with pytest.raises((ValueError, TypeError), match=message):
        op.simulate(COINS.replace(arrivals=[0, 0, 5]), rule, 4, seed=0)


def test_a_policys_own_error_comes_through():
    with pytest.raises(ZeroDivisionError):
        op.simulate(COINS, lambda t: 0 // (5 - t), 4, seed=0)
