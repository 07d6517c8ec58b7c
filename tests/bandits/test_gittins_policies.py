import functools
import pickle

import numpy as np
import pytest
from scipy import stats

import optant as op
from optant import bandits, beliefs

BETA = bandits.Gittins(beliefs.Beta([1, 1, 0.5, 3], [1, 1, 2, 2.5]), discount=0.9)
NORMAL = bandits.Gittins(beliefs.Normal([0, 0, -1, 0.3], [1, 1, 4, 0.1], [1, 1, 2, 0.5]), discount=0.7)
COINS = bandits.Bernoulli([0.5, 0.55, 0.4, 0.5], horizon=60)
CASES = [
    (COINS, BETA),
    (bandits.Gaussian([0.1, 0.2, 0, 0.1], noise_sd=1, horizon=60), NORMAL),
    (bandits.Bernoulli([0.5, 0.6], horizon=12), bandits.BayesOptimal()),
]


def indices(belief, pending, discount):
    if isinstance(belief, beliefs.Beta):
        more = 1 + pending / (belief.alpha + belief.beta)
        return beliefs.gittins_bernoulli(belief.alpha * more, belief.beta * more, discount=discount)
    variance = 1 / (1 / belief.variance + pending / belief.noise_sd**2)
    return beliefs.gittins_normal(belief.mean, variance, belief.noise_sd, discount=discount)


@pytest.mark.parametrize("options", [{}, {"available": 3}, {"delay": 3}])
@pytest.mark.parametrize(("problem", "policy"), CASES[:2])
def test_each_choice_has_the_highest_index_on_offer(problem, policy, options):
    problem = problem.replace(**options)
    paths = op.simulate(problem, policy, 9, seed=0, record=["arm", "reward", "available"]).paths
    for arms, rewards, offers in zip(paths["arm"], paths["reward"], paths["available"], strict=True):
        belief = pickle.loads(pickle.dumps(policy.belief))
        for step, arm in enumerate(arms):
            if (seen := step - problem.delay) > 0:
                belief.update(arms[seen - 1], rewards[seen - 1])
            found = indices(belief, np.bincount(arms[max(seen, 0) : step], minlength=4), policy.discount)
            assert offers[step, arm]
            assert found[arm] > found[offers[step]].max() - 1e-7


@pytest.mark.parametrize("delay", [0, 2])
@pytest.mark.parametrize(("problem", "policy"), CASES)
def test_an_agent_chooses_as_the_simulator_though_asked_and_copied(problem, policy, delay):
    paths = op.simulate(problem.replace(delay=delay), policy, 16, seed=3, record=["arm", "reward"]).paths
    agent, choices = bandits.Agent(policy, problem.n_arms, seed=3, horizon=problem.horizon), []
    for step, arm in enumerate(paths["arm"][0]):
        if step % 5 == 0:
            agent.recommend()
            assert agent.probabilities()[arm] > 0
            agent = pickle.loads(pickle.dumps(agent))
        choices.append(agent.choose())
        assert choices[-1].arm == arm
        if step >= delay:
            agent.update(choices[step - delay], paths["reward"][0, step - delay])


def test_threads_change_nothing():
    policy = BETA.replace(discount=0.85)
    many, one = (op.simulate(COINS, policy, 3000, seed=0, n_jobs=n_jobs).total for n_jobs in (4, 1))
    np.testing.assert_array_equal(many, one)


def test_an_agent_shares_ties_spreads_batches_and_takes_new_arms():
    agent = bandits.Agent(bandits.Gittins(beliefs.Beta(), discount=0.9), ["a", "b"], seed=0)
    batch = agent.choose_many(6)
    assert sorted(choice.arm for choice in batch) == list("aaabbb")
    for choice in batch:
        agent.abandon(choice)
    assert agent.probabilities() == {"a": 0.5, "b": 0.5}
    for reward in (1, 1, 1, 0, 0):
        agent.observe("a", reward)
    agent.observe("b", 0)
    agent.add_arm("c")
    assert (agent.choose().arm, agent.recommend()) == ("c", "a")


def test_the_discount_can_be_tuned():
    problem = bandits.Bernoulli(stats.uniform(), n_arms=5, horizon=200)
    policy = bandits.Gittins(beliefs.Beta(), discount=0)
    tuned = op.tune(problem, policy, {"discount": op.Choice([0.0, 0.9])}, budget=4000, seed=0)
    assert tuned.settings == {"discount": 0.9}


@functools.cache
def q_values(counts, left):
    """`counts` holds each arm's alpha and beta."""
    worth = []
    for arm, (alpha, beta) in enumerate(counts):
        won, lost = (
            max(q_values((*counts[:arm], after, *counts[arm + 1 :]), left - 1)) if left > 1 else 0
            for after in ((alpha + 1, beta), (alpha, beta + 1))
        )
        worth.append((alpha * (1 + won) + beta * lost) / (alpha + beta))
    return worth


@pytest.mark.parametrize(
    ("counts", "horizon"), [(((1, 1), (1, 1)), 1), (((1, 1), (1, 1)), 12), (((0.5, 0.75), (6, 5)), 9)]
)
def test_the_bayes_optimal_plan_matches_a_plain_recursion(counts, horizon):
    policy = bandits.BayesOptimal(beliefs.Beta(*np.transpose(counts)))
    assert op.solve(policy.problem(horizon)).initial_value == pytest.approx(max(q_values(counts, horizon)), abs=1e-10)
    problem = bandits.Bernoulli(stats.uniform(), n_arms=2, horizon=horizon)
    paths = op.simulate(problem, policy, 300, seed=0, record=["arm", "reward"]).paths
    for arms, rewards in zip(paths["arm"], paths["reward"], strict=True):
        seen = np.array(counts, dtype=float)
        for step, (arm, reward) in enumerate(zip(arms, rewards, strict=True)):
            worth = q_values(tuple(map(tuple, seen.tolist())), horizon - step)
            assert worth[arm] > max(worth) - 1e-9
            seen[arm, 1 - int(reward)] += 1


def test_the_yardstick_earns_its_value_and_beats_other_policies():
    problem = bandits.Bernoulli(stats.uniform(), n_arms=2, horizon=12)
    rivals = {"Thompson": bandits.Thompson(beliefs.Beta()), "Gittins": bandits.Gittins(beliefs.Beta(), discount=0.99)}
    results = op.compare(problem, {"best": bandits.BayesOptimal(), **rivals}, 50_000, seed=0)
    best = results["best"]
    assert best.mean == pytest.approx(max(q_values(((1, 1), (1, 1)), 12)), abs=4 * best.stderr)
    assert all(best.mean > results[name].mean for name in rivals)


def test_the_yardstick_shares_ties_honours_offers_and_is_greedy_beyond_its_horizon():
    agent = bandits.Agent(bandits.BayesOptimal(), 2, seed=0, horizon=12)
    assert agent.probabilities() == {0: 0.5, 1: 0.5}
    for reward in [1, 0] * 10 + [1]:
        agent.observe(1, reward)
    assert (agent.choose().arm, agent.choose(available=[0]).arm) == (1, 0)
    with pytest.raises(ValueError, match="two arms"):
        agent.add_arm(2)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: bandits.Gittins(beliefs.Gamma(1, 1), discount=0.9), TypeError, "Beta"),
        (lambda: BETA.replace(discount=1), ValueError, "at most 0.999"),
        (lambda: bandits.Agent(BETA, 3), ValueError, "priors for 4 arms"),
        (lambda: op.simulate(CASES[1][0], BETA), ValueError, "rewards of 0 or 1"),
        (lambda: op.simulate(COINS, bandits.BayesOptimal()), ValueError, "two arms, not 4"),
        (lambda: bandits.Agent(bandits.BayesOptimal(), 2), ValueError, "horizon="),
        (lambda: bandits.Agent(bandits.BayesOptimal(), 2, horizon=10**6), ValueError, "up to 60 steps"),
    ],
)
def test_bad_arguments_are_refused(call, error, message):
    with pytest.raises(error, match=message):
        call()
