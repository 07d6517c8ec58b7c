"""The policies over independent beliefs: against their definitions, and against dynamic programs."""

import functools
import pickle
from collections import deque

import numpy as np
import pytest
from scipy import optimize, special

import optant as op
from optant import bandits, beliefs
from optant.bandits import Agent, ExpectedImprovement, KnowledgeGradient, Kriging

NORMAL = beliefs.Normal([0.3, 0.5, 0.1, 0.45, 0.6], [0.3, 0.1, 0.5, 0.2, 0.05], [0.5, 0.7, 1.5, 0.4, 1])
BETA = beliefs.Beta([1, 2, 3, 1, 5], [2, 2, 4, 1, 6])
POLICIES = [
    KnowledgeGradient(belief, online, repeated)
    for belief in (NORMAL, BETA)
    for online in (False, True)
    for repeated in (False, True)
] + [ExpectedImprovement(NORMAL), Kriging(NORMAL)]
every_policy = pytest.mark.parametrize("policy", POLICIES, ids=range(len(POLICIES)))
every_setting = pytest.mark.parametrize(
    "options", [{}, {"available": 3, "delay": 4}], ids=["plain", "offers and delay"]
)


def loss(z):
    return z * special.ndtr(z) + np.exp(-z * z / 2) / np.sqrt(2 * np.pi)


def best_rate(value, most):
    inner = optimize.minimize_scalar(lambda m: -value(m) / m, bounds=(1, most + 1e-9), options={"xatol": 1e-4})
    return max(value(1), value(most) / most, -inner.fun)


def plain_scores(policy, belief, pending, offered, left):
    """The scores of the arms on offer, from the definitions."""
    mean, is_beta = belief.mean[offered], isinstance(belief, beliefs.Beta)
    if is_beta:
        weight = (belief.alpha + belief.beta + pending)[offered]
        variance = mean * (1 - mean) / (weight + 1)
        noise = variance * weight
    else:
        noise = belief.noise_sd[offered] ** 2
        variance = 1 / (1 / belief.variance[offered] + pending[offered] / noise)
    if not isinstance(policy, KnowledgeGradient):
        sd = np.sqrt(variance)
        return sd * loss((mean - mean[np.argmax(mean + sd * isinstance(policy, Kriging))]) / sd)
    rival = np.array([np.delete(mean, arm).max() for arm in range(len(mean))])

    def value(arm, count):
        move = variance[arm] / np.sqrt(variance[arm] + noise[arm] / count)
        return move * loss(-abs(mean[arm] - rival[arm]) / move)

    scores = value(slice(None), 1)
    if is_beta:
        up, down = (mean * weight + 1) / (weight + 1), mean * weight / (weight + 1)
        scores = mean * np.maximum(up, rival) + (1 - mean) * np.maximum(down, rival) - mean.max()
    if policy.repeated or (is_beta and not policy.online and scores.max() < 1e-12):
        scores = np.array([best_rate(functools.partial(value, arm), left) for arm in range(len(mean))])
    return mean + left * scores if policy.online else scores


@every_policy
@every_setting
def test_simulator_and_agent_choose_as_the_definition_does(policy, options):
    horizon = 50
    problem = bandits.Bernoulli([0.2, 0.5, 0.6, 0.4, 0.7], horizon=horizon, **options)
    paths = op.simulate(problem, policy, 9, seed=3, record=["arm", "reward", "available"]).paths
    arms, rewards = paths["arm"][0], paths["reward"][0]
    agent, belief = Agent(policy, 5, seed=3, horizon=horizon), pickle.loads(pickle.dumps(policy.belief))
    late = deque()
    for step in range(horizon):
        offered = np.flatnonzero(paths["available"][0][step]) if options else np.arange(5)
        pending = np.bincount([chosen.arm for chosen in late], minlength=5)
        scores = plain_scores(policy, belief, pending, offered, horizon - step)
        late.append(agent.choose(offered.tolist()))
        assert late[-1].arm == arms[step]
        assert scores[offered == arms[step]] == pytest.approx(scores.max(), rel=1e-7, abs=1e-15)
        if len(late) > problem.delay:
            chosen = late.popleft()
            agent.update(chosen.id, rewards[chosen.id])
            belief.update(chosen.arm, rewards[chosen.id])
        if step % 10 == 0:
            agent = pickle.loads(pickle.dumps(agent))


@every_policy
@every_setting
def test_every_simd_level_chooses_alike(policy, options, at_each_simd_level):
    problem = bandits.Bernoulli([0.2, 0.5, 0.6, 0.4, 0.7], horizon=100, **options)
    first, *others = at_each_simd_level(lambda: op.simulate(problem, policy, 19, seed=1, record=["arm"]).paths["arm"])
    assert all(np.array_equal(first, other) for other in others)


def final_values(lead, variances, noises, budget):
    """E max of two normal means, less the second, after measuring either first and then as well as possible.

    The state is the difference of the means, on a grid, and how often each was measured.
    """
    grid = np.linspace(-12, 12, 601)

    def after(counts, arm, at):
        before, then = (1 / (1 / variances[arm] + (counts[arm] + more) / noises[arm]) for more in (0, 1))
        weights = np.exp(-((grid - at[:, None]) ** 2) / (2 * (before - then)))
        return weights @ value((counts[0] + (arm == 0), counts[1] + (arm == 1))) / weights.sum(axis=1)

    @functools.cache
    def value(counts):
        if sum(counts) == budget:
            return np.maximum(grid, 0)
        return np.maximum(after(counts, 0, grid), after(counts, 1, grid))

    return np.array([after((0, 0), arm, np.array([lead]))[0] for arm in (0, 1)])


@pytest.mark.parametrize("seed", range(8))
def test_it_is_optimal_for_two_alternatives(seed):
    rng = np.random.default_rng(seed)
    lead, variances, noises = rng.normal(), rng.uniform(0.3, 3, 2), rng.uniform(0.5, 2, 2)
    policy = KnowledgeGradient(beliefs.Normal([lead, 0], variances, noises**0.5))
    chosen = Agent(policy, 2, seed=0).choose().arm
    for budget in 1, 2, 4:
        values = final_values(lead, variances, noises, budget)
        assert values[chosen] >= values.max() - 1e-7
        assert budget > 1 or values[chosen] > values[1 - chosen] + 1e-5


@pytest.mark.parametrize("seed", range(8))
def test_it_is_optimal_for_a_budget_of_one(seed):
    mean, variance, noise_sd = np.random.default_rng(seed).uniform(0.2, 2, (3, 6))
    luck, finals = special.ndtri(np.linspace(0, 1, 20001)[1::2]), []
    for arm in range(6):
        outcomes = mean[arm] + luck * np.sqrt(variance[arm] + noise_sd[arm] ** 2)
        updated = mean[arm] + (outcomes - mean[arm]) * variance[arm] / (variance[arm] + noise_sd[arm] ** 2)
        finals.append(np.maximum(updated, np.delete(mean, arm).max()).mean())
    assert Agent(KnowledgeGradient(beliefs.Normal(mean, variance, noise_sd)), 6).choose().arm == np.argmax(finals)


def test_values_too_small_for_a_float_still_rank():
    belief = beliefs.Normal([0, -1e8, -1e8], [1, 3, 2], 1)
    assert not belief.knowledge_gradient().any()
    assert {Agent(KnowledgeGradient(belief), 3, seed=seed).choose().arm for seed in range(10)} == {1}


def test_when_no_trial_is_worth_anything_it_tries_the_arm_that_could_win():
    belief = beliefs.Beta([600, 4, 100, 10], [400, 6, 900, 90])
    assert not belief.knowledge_gradient().any()
    assert {Agent(KnowledgeGradient(belief), 4, seed=seed).choose().arm for seed in range(10)} == {1}


@pytest.mark.parametrize("kind", [KnowledgeGradient, ExpectedImprovement, Kriging])
def test_a_batch_spreads_and_arms_come_and_go(kind):
    agent = Agent(kind(beliefs.Normal(0, 1, 1)), ["a", "b", "c"], seed=0)
    batch = [agent.choose() for _ in range(3)]
    assert sorted(chosen.arm for chosen in batch) == ["a", "b", "c"]
    agent.abandon(batch[1].id)
    assert agent.choose().arm == batch[1].arm
    agent.observe("a", 1e6)
    agent.remove_arm("a")
    agent.add_arm("d")
    agent.add_arm("e")
    assert {agent.choose().arm, agent.choose().arm} == {"d", "e"}
    assert agent.choose(["b"]).arm == "b"


@every_policy
def test_it_can_be_saved(policy, tmp_path):
    op.save(policy, tmp_path / "policy")
    assert op.load(tmp_path / "policy") == policy


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: Agent(KnowledgeGradient(BETA, online=True), 5), "horizon"),
        (lambda: Agent(KnowledgeGradient(NORMAL), 4), "priors for 5 arms"),
        (lambda: KnowledgeGradient(NORMAL, online="no"), "True or False"),
        (lambda: KnowledgeGradient(beliefs.Gamma(1, 1)), "no formula for a Gamma"),
        (lambda: Kriging(BETA), "use beliefs.Normal"),
        (lambda: op.simulate(bandits.Gaussian([0] * 5, noise_sd=1, horizon=5), KnowledgeGradient(BETA), 2), "0 or 1"),
    ],
)
def test_bad_input_is_named(call, words):
    with pytest.raises((TypeError, ValueError), match=words):
        call()


@pytest.mark.parametrize("policy", [policy for policy in POLICIES if policy.belief == NORMAL])
def test_a_correlated_belief_with_no_links_chooses_alike(policy):
    linked = beliefs.CorrelatedNormal(NORMAL.mean, np.diag(NORMAL.variance), NORMAL.noise_sd)
    problem = bandits.Gaussian([0.2, 0.5, 0.6, 0.4, 0.7], noise_sd=1, horizon=30)
    runs = [op.simulate(problem, policy.replace(belief=b), 19, seed=1, record=["arm"]) for b in (NORMAL, linked)]
    assert np.array_equal(runs[0].paths["arm"], runs[1].paths["arm"])
