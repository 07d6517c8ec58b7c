"""What holds for every policy: the accounts, the shared luck, and results that depend on the seed alone."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import optant as op
from optant import bandits, beliefs
from optant.model.blocks import Settings

NORMAL_THOMPSON = bandits.Thompson(beliefs.Normal(0.5, 1, 0.5))
POLICIES = [
    bandits.Greedy(),
    bandits.EpsilonGreedy(0.3),
    bandits.UCB1(scale=1),
    NORMAL_THOMPSON,
    bandits.Thompson(beliefs.Beta()),
    bandits.Thompson(beliefs.Beta(0.4, 0.7)),
]
each_policy = pytest.mark.parametrize("policy", POLICIES, ids=repr)
BOTH = ("arm", "reward")

seeds = st.integers(0, 2**64)
coins = st.builds(bandits.Bernoulli, st.lists(st.floats(0, 1), min_size=1, max_size=80), horizon=st.integers(1, 1500))


def assert_same(one, other, rows=slice(None)):
    for name, values in one.measures.items():
        np.testing.assert_array_equal(values, other.measures[name][rows])


def assert_same_curves(one, other):
    for name, curve in one.curves.items():
        np.testing.assert_array_equal(curve.mean, other.curves[name].mean)
        np.testing.assert_array_equal(curve.stderr, other.curves[name].stderr)


@given(coins, st.sampled_from(POLICIES), st.integers(2, 150), seeds)
def test_measures_and_curves_follow_from_the_paths(problem, policy, replications, seed):
    runs = op.simulate(problem, policy, replications, seed, record=BOTH)
    gaps = max(problem.means) - np.array(problem.means)
    for name, amounts in {"total": runs.paths["reward"], "regret": gaps[runs.paths["arm"]]}.items():
        curve = runs.curves[name]
        running = amounts.cumsum(axis=1)[:, curve.steps - 1]
        np.testing.assert_array_equal(runs.measures[name], running[:, -1])
        np.testing.assert_allclose(curve.mean, running.mean(axis=0), atol=1e-9)
        np.testing.assert_allclose(curve.stderr, running.std(axis=0, ddof=1) / np.sqrt(replications), atol=1e-9)
    assert np.isin(runs.opportunity_cost, gaps).all()


@given(coins, st.sampled_from(POLICIES), st.integers(1, 20), seeds)
def test_a_replication_does_not_depend_on_how_many_run(problem, policy, few, seed):
    many = op.simulate(problem, policy, 70, seed)
    assert_same(op.simulate(problem, policy, few, seed), many, slice(few))
    assert_same(op.simulate(problem, policy, 1, seed), many, slice(1))


@given(coins, st.sampled_from(POLICIES), seeds)
def test_a_longer_horizon_continues_the_same_run(problem, policy, seed):
    short = op.simulate(problem, policy, 5, seed, record="arm")
    long = op.simulate(problem, policy, 5, seed, record="arm", horizon=problem.horizon + 99)
    np.testing.assert_array_equal(long.paths["arm"][:, :-99], short.paths["arm"])


@given(st.lists(st.floats(-3, 3), min_size=1, max_size=12), st.integers(-40, 40), seeds)
def test_the_unit_of_reward_changes_no_choice(means, power, seed):
    def choices(unit):
        problem = bandits.Gaussian(np.multiply(means, unit), noise_sd=unit, horizon=600)
        policies = {"ucb": bandits.UCB1(2 * unit), "thompson": bandits.Thompson(beliefs.Normal(unit, unit**2, unit))}
        return [runs.paths["arm"] for runs in op.compare(problem, policies, 4, seed, record="arm").values()]

    np.testing.assert_array_equal(choices(2.0**power), choices(1.0))


@each_policy
def test_threads_and_simd_levels_give_the_same_bits(policy, at_each_simd_level):
    problems = [bandits.Bernoulli(stats.beta(2, 3), n_arms=arms, horizon=1200) for arms in (5, 53)]
    if policy in POLICIES[:4]:
        problems.append(bandits.Gaussian(stats.norm(), n_arms=7, noise_sd=0.5, horizon=1200))
    for problem in problems:
        alone = op.simulate(problem, policy, 67, seed=0, n_jobs=1)
        for runs in at_each_simd_level(lambda problem=problem: op.simulate(problem, policy, 67, seed=0, n_jobs=3)):
            assert_same(runs, alone)
            assert_same_curves(runs, alone)


def test_a_block_may_start_at_any_replication():
    problem = bandits.Bernoulli(stats.uniform(), n_arms=3, horizon=50)
    block = problem.runner(NORMAL_THOMPSON, Settings(seed=4)).run(13, 10, 1, lambda fraction: None)
    assert_same(block, op.simulate(problem, NORMAL_THOMPSON, 23, seed=4), slice(13, None))


def test_policies_meet_the_same_rewards_from_each_arm():
    problem = bandits.Gaussian(stats.norm(), n_arms=3, noise_sd=1, horizon=60)
    one, other = op.compare(problem, {"a": POLICIES[1], "b": POLICIES[2]}, 20, seed=0, record=BOTH).values()
    for row, arm in np.ndindex(20, 3):
        first, second = (runs.paths["reward"][row, runs.paths["arm"][row] == arm] for runs in (one, other))
        np.testing.assert_array_equal(first[: len(second)], second[: len(first)])


def test_gaussian_rewards_are_normal_and_independent():
    problem = bandits.Gaussian([-1.0, -1.0], noise_sd=3, horizon=400)
    rewards = op.simulate(problem, bandits.EpsilonGreedy(1), 1000, seed=0, record="reward").paths["reward"]
    noise = (rewards + 1) / 3
    assert stats.kstest(noise.ravel(), "norm").pvalue > 1e-3
    # The first two steps pull different arms.
    for products in (noise[1:] * noise[:-1], noise[:, 1:] * noise[:, :-1], noise[:, 0] * noise[:, 1]):
        assert abs(products.mean()) < 4 / np.sqrt(products.size)


def test_bernoulli_totals_are_binomial():
    totals = op.simulate(bandits.Bernoulli([0.3], horizon=10), bandits.Greedy(), 10**6, seed=0).total
    assert stats.chisquare(np.bincount(totals.astype(int)), stats.binom.pmf(range(11), 10, 0.3) * 1e6).pvalue > 1e-3


@each_policy
def test_the_best_arm_may_be_listed_first_or_last(policy):
    # Poor arms tie often, and the shorter horizon ends before each has been tried.
    means = [0.3, 0.1, 0.1, 0.05, 0.05]
    for horizon in (3, 40):
        first, last = (
            op.simulate(bandits.Bernoulli(order, horizon=horizon), policy, 30_000, seed)
            for seed, order in enumerate((means, means[::-1]))
        )
        assert stats.ttest_ind(first.regret, last.regret).pvalue > 1e-3
        assert stats.ttest_ind(first.opportunity_cost, last.opportunity_cost).pvalue > 1e-3


@pytest.mark.parametrize("n_arms", [3, 70])
@pytest.mark.parametrize("policy", [bandits.Greedy(), bandits.Thompson(beliefs.Normal(1, 1e-90, 1))], ids=repr)
def test_equal_scores_win_equally_often(policy, n_arms):
    problem = bandits.Bernoulli(np.ones(n_arms), horizon=2000)
    arms = op.simulate(problem, policy, 50, seed=0, record="arm").paths["arm"][:, n_arms:]
    assert stats.chisquare(np.bincount(arms.ravel(), minlength=n_arms)).pvalue > 1e-3


@each_policy
def test_one_arm_has_no_regret(policy):
    runs = op.simulate(bandits.Bernoulli([1.0], horizon=5000), policy, 3, seed=0)
    np.testing.assert_array_equal([runs.total - 5000, runs.regret, runs.opportunity_cost], 0)


@each_policy
def test_the_one_good_arm_among_thousands_is_found(policy):
    problem = bandits.Bernoulli(np.arange(2000) == 1234, horizon=7000)
    runs = op.simulate(problem, policy, 3, seed=0)
    np.testing.assert_array_equal(runs.opportunity_cost, 0)


@pytest.mark.parametrize("policy", [*POLICIES[:3], bandits.Thompson(beliefs.Normal(-100, 100, 0.1))], ids=repr)
def test_rewards_may_all_be_negative(policy):
    runs = op.simulate(bandits.Gaussian([-103, -101, -102], noise_sd=0.1, horizon=2000), policy, 20, seed=0)
    np.testing.assert_array_equal(runs.opportunity_cost, 0)
    assert runs.regret.max() < 800  # an even split has 2,000


@pytest.mark.parametrize(
    "belief",
    [
        beliefs.Beta(1e-6, 1e-6),
        beliefs.Beta(1e9, 1e-6),
        beliefs.Beta(1e-6, 1e9),
        beliefs.Normal(1e50, 1e-100, 1e50),
        beliefs.Normal(-1e50, 1e100, 1e-50),
    ],
    ids=repr,
)
def test_the_most_extreme_beliefs_treat_equal_arms_alike(belief):
    problem = bandits.Bernoulli([0.5] * 30, horizon=300)
    last = op.simulate(problem, bandits.Thompson(belief), 600, seed=0, record="arm").paths["arm"][:, -1]
    assert stats.chisquare(np.bincount(last, minlength=30)).pvalue > 1e-3


def test_seed_zero_is_a_seed_like_any_other():
    problem = bandits.Bernoulli([0.4, 0.6], horizon=100)
    zero, again, one = (op.simulate(problem, bandits.UCB1(), 50, seed) for seed in (0, 0, 1))
    assert_same(zero, again)
    assert not np.array_equal(zero.total, one.total)


@pytest.mark.parametrize("threads", [1, 2])
def test_a_run_of_billions_of_steps_can_be_stopped(threads):
    def interrupt(fraction):
        raise KeyboardInterrupt

    runner = bandits.Bernoulli([0.5] * 3000, horizon=4 * 10**9).runner(NORMAL_THOMPSON, Settings(seed=0))
    with pytest.raises(KeyboardInterrupt):
        runner.run(0, 8, threads, interrupt)
