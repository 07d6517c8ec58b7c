"""The policies against their definitions, written plainly in NumPy, and against published figures."""

import numpy as np
import pytest
from scipy import stats

import optant as op
from optant import bandits, beliefs


def index_scores(policy, step, pulls, sums):
    """Untried arms come first."""
    scale = (policy.scale or 1) if isinstance(policy, bandits.UCB1) else 0
    tried = np.maximum(pulls, 1)
    return np.where(pulls == 0, np.inf, sums / tried + scale * np.sqrt(2 * np.log(step + 1) / tried))


def posterior(belief, pulls, sums):
    if isinstance(belief, beliefs.Beta):
        return stats.beta(belief.alpha + sums, belief.beta + pulls - sums)
    precision = 1 / belief.variance + pulls / belief.noise_sd**2
    return stats.norm((belief.mean / belief.variance + sums / belief.noise_sd**2) / precision, precision**-0.5)


def posterior_draws(belief, pulls, sums, rng):
    if isinstance(belief, beliefs.Beta):
        return rng.beta(belief.alpha + sums, belief.beta + pulls - sums)
    precision = 1 / belief.variance + pulls / belief.noise_sd**2
    return rng.normal((belief.mean / belief.variance + sums / belief.noise_sd**2) / precision, precision**-0.5)


def best_at_random(scores, rng):
    return np.argmax((scores == scores.max(axis=1, keepdims=True)) * (1 + rng.random(scores.shape)), axis=1)


def plain_choice(policy, step, pulls, sums, rng):
    if isinstance(policy, bandits.Thompson):
        return posterior_draws(policy.belief, pulls, sums, rng).argmax(axis=1)
    arms = best_at_random(index_scores(policy, step, pulls, sums), rng)
    if isinstance(policy, bandits.EpsilonGreedy) and step >= pulls.shape[1]:
        return np.where(rng.random(len(arms)) < policy.epsilon, rng.integers(pulls.shape[1], size=len(arms)), arms)
    return arms


def plain_simulation(problem, policy, replications, rng):
    means, rows = np.array(problem.means), np.arange(replications)
    pulls, sums = np.zeros((2, replications, len(means)))
    for step in range(problem.horizon):
        arms = plain_choice(policy, step, pulls, sums, rng)
        pulls[rows, arms] += 1
        if isinstance(problem, bandits.Bernoulli):
            sums[rows, arms] += rng.random(replications) < means[arms]
        else:
            sums[rows, arms] += rng.normal(means[arms], problem.noise_sd)
    estimates = posterior(policy.belief, pulls, sums).mean() if isinstance(policy, bandits.Thompson) else sums / pulls
    gaps = means.max() - means
    return {"total": sums.sum(axis=1), "regret": pulls @ gaps, "opportunity_cost": gaps[best_at_random(estimates, rng)]}


def tallies_before_each_step(runs, n_arms):
    """Pulls and sums of rewards, as arrays (replications, steps, arms)."""
    pulled = runs.paths["arm"][..., None] == np.arange(n_arms)
    amounts = (pulled * 1.0, pulled * runs.paths["reward"][..., None])
    return (np.pad(amount.cumsum(axis=1)[:, :-1], [(0, 0), (1, 0), (0, 0)]) for amount in amounts)


COINS = bandits.Bernoulli([0.3, 0.6, 0.5, 0.1], horizon=100)
BELLS = bandits.Gaussian([-3.0, -2.2, -2.0, -2.5], noise_sd=0.8, horizon=100)


@pytest.mark.parametrize(
    ("problem", "policy"),
    [
        (COINS, bandits.Greedy()),
        (COINS, bandits.EpsilonGreedy(0.2)),
        (COINS, bandits.UCB1()),
        (COINS, bandits.Thompson(beliefs.Beta())),
        (COINS, bandits.Thompson(beliefs.Beta(0.5, 0.5))),
        (COINS, bandits.Thompson(beliefs.Normal(0.5, 1, 0.5))),
        (BELLS, bandits.Greedy()),
        (BELLS, bandits.EpsilonGreedy(0.2)),
        (BELLS, bandits.UCB1(scale=1.6)),
        (BELLS, bandits.Thompson(beliefs.Normal(-1, 4, 0.8))),
    ],
)
def test_each_policy_agrees_in_distribution_with_a_plain_version(problem, policy):
    runs = op.simulate(problem, policy, 20_000, seed=0)
    for name, plain in plain_simulation(problem, policy, 3000, np.random.default_rng(0)).items():
        assert stats.ks_2samp(runs.measures[name].round(8), plain.round(8), method="asymp").pvalue > 1e-3, name


@pytest.mark.parametrize("replications", [1, 9])
@pytest.mark.parametrize(
    ("problem", "policy"),
    [
        (bandits.Bernoulli([0.2, 0.5, 0.55], horizon=20_000), bandits.UCB1()),
        (bandits.Bernoulli(np.linspace(0.1, 0.9, 37), horizon=2000), bandits.UCB1()),
        (bandits.Bernoulli([0.2, 0.2, 0.3], horizon=300), bandits.Greedy()),
        (bandits.Bernoulli(np.linspace(0.1, 0.9, 90), horizon=2000), bandits.UCB1()),
        (bandits.Gaussian(np.linspace(-1, 0, 50), noise_sd=1, horizon=500), bandits.Greedy()),
        (BELLS.replace(horizon=3000), bandits.UCB1(scale=2)),
        (BELLS, bandits.Greedy()),
    ],
)
def test_every_choice_of_an_index_policy_has_the_highest_score(problem, policy, replications):
    runs = op.simulate(problem, policy, replications, seed=1, record=("arm", "reward"))
    scores = index_scores(policy, np.arange(problem.horizon)[:, None], *tallies_before_each_step(runs, problem.n_arms))
    chosen = np.take_along_axis(scores, runs.paths["arm"][..., None], axis=2)[..., 0]
    assert np.all(chosen >= scores.max(axis=2) - 1e-12)


@pytest.mark.parametrize("n_arms", [5, 60])
def test_epsilon_greedy_strays_only_as_often_as_it_explores(n_arms):
    problem, policy = bandits.Gaussian(np.zeros(n_arms), noise_sd=1, horizon=500), bandits.EpsilonGreedy(0.2)
    runs = op.simulate(problem, policy, 100, seed=1, record=("arm", "reward"))
    greedy = index_scores(policy, 1, *tallies_before_each_step(runs, n_arms)).argmax(axis=2)
    strayed = (runs.paths["arm"] != greedy)[:, n_arms:]
    assert stats.binomtest(strayed.sum(), strayed.size, 0.2 * (1 - 1 / n_arms)).pvalue > 1e-3


@pytest.mark.parametrize(
    ("problem", "belief"),
    [
        (bandits.Bernoulli(np.linspace(0.1, 0.9, 8), horizon=2500), beliefs.Beta()),
        (bandits.Bernoulli(np.linspace(0.01, 0.3, 60), horizon=400), beliefs.Beta(0.5, 0.5)),
        (bandits.Gaussian(np.linspace(-2, -1, 30), noise_sd=0.5, horizon=800), beliefs.Normal(0, 1, 0.5)),
    ],
)
def test_thompson_skips_draws_without_changing_any_chance(problem, belief):
    """Given the history, its choice and a plain one are exchangeable, so each is as often the less tried arm."""
    runs = op.simulate(problem, bandits.Thompson(belief), 250, seed=2, record=("arm", "reward"))
    pulls, sums = tallies_before_each_step(runs, problem.n_arms)
    plain = posterior_draws(belief, pulls, sums, np.random.default_rng(0)).argmax(axis=2)
    ours, theirs = (np.take_along_axis(pulls, arms[..., None], axis=2)[..., 0] for arms in (runs.paths["arm"], plain))
    for few in (1, 3, 10, 2 * problem.horizon // problem.n_arms):
        only_ours, only_theirs = np.sum((ours <= few) & (theirs > few)), np.sum((ours > few) & (theirs <= few))
        assert abs(only_ours - only_theirs) < 3.5 * np.sqrt(only_ours + only_theirs)


def assert_near(values, published, its_stderr):
    assert abs(np.mean(values) - published) < 3.5 * np.hypot(its_stderr, stats.sem(values))


@pytest.mark.parametrize(
    ("policy", "finds_best", "regret"),
    [(bandits.Greedy(), (0.544, 0.005), (76.8, 0.9)), (bandits.EpsilonGreedy(0.545), (0.950, 0.002), (285.6, 0.2))],
)
def test_chapter_10_of_loge_2021(policy, finds_best, regret):
    runs = op.simulate(bandits.Gaussian(np.linspace(0, 1, 11), noise_sd=0.5, horizon=1000), policy, 20_000, seed=0)
    assert_near(runs.opportunity_cost == 0, *finds_best)
    assert_near(runs.regret, *regret)


@pytest.mark.parametrize(
    ("policy", "regret"), [(bandits.Thompson(beliefs.Beta()), (28.08, 0.10)), (bandits.UCB1(), (130.39, 0.14))]
)
def test_ten_uniformly_drawn_coins_of_powell_2018(policy, regret):
    problem = bandits.Bernoulli(stats.uniform(), n_arms=10, horizon=1000)
    assert_near(op.simulate(problem, policy, 15_000, seed=0).regret, *regret)
