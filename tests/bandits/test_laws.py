"""Rewards against SciPy's distributions, and the Lai-Robbins bound against SciPy's divergences."""

import dataclasses
import math

import numpy as np
import pytest
from scipy import integrate, stats

import optant as op
from optant import bandits
from optant._core.bandits import arms as native
from optant.bandits.armed import Armed, Truth
from optant.bandits.base import Arena

IN_TURN = op.Rule(lambda t, n_arms: t % n_arms)


def rewards_by_arm(problem, replications=400):
    """An array (arms, replications, pulls)."""
    paid = op.simulate(problem, IN_TURN, replications, seed=0, record="reward").paths["reward"]
    n_arms = problem._arena(problem.horizon).n_arms
    return np.moveaxis(paid.reshape(replications, -1, n_arms), -1, 0)


@pytest.mark.parametrize(
    ("problem", "laws"),
    [
        (bandits.Gaussian([-1, 2], noise_sd=[0.5, 3], horizon=200), [stats.norm(-1, 0.5), stats.norm(2, 3)]),
        (bandits.Exponential([0.1, 40], horizon=200), [stats.expon(scale=0.1), stats.expon(scale=40)]),
        (bandits.HeavyTailed([0, 5], scale=[1, 2], horizon=200), [stats.t(3), stats.t(3, 5, 2)]),
        (bandits.HeavyTailed([1], tail_index=1.1, horizon=100), [stats.t(1.1, 1)]),
        (bandits.HeavyTailed([1], tail_index=1e6, horizon=100), [stats.norm(1)]),
        (bandits.HeavyTailed([1], tail_index=1.5, scale=2, noise="pareto", horizon=100), [stats.pareto(1.5, -5, 2)]),
    ],
)
def test_continuous_rewards_follow_their_law(problem, laws):
    for paid, mean, law in zip(rewards_by_arm(problem), problem.means, laws, strict=True):
        assert law.mean() == pytest.approx(mean)
        assert stats.kstest(paid.ravel(), law.cdf).pvalue > 1e-3
        assert stats.binomtest((paid > law.isf(0.002)).sum(), paid.size, 0.002).pvalue > 1e-3
        assert stats.spearmanr(paid[:, 1:].ravel(), paid[:, :-1].ravel()).pvalue > 1e-3


def test_counts_are_poisson_at_every_size():
    means = [0, 0.02, 3, 63.9, 64, 5000, 1e12]
    none, *others = rewards_by_arm(bandits.Poisson(means, horizon=350))
    assert not none.any()
    jitter = np.random.default_rng(0).uniform(size=none.shape)
    for paid, law in zip(others, map(stats.poisson, means[1:]), strict=True):
        assert (paid % 1 == 0).all()
        counts, places = np.unique(paid, return_inverse=True)
        below, upto = (law.cdf(counts - shift)[places] for shift in (1, 0))
        assert stats.kstest((below + jitter * (upto - below)).ravel(), "uniform").pvalue > 1e-3


@pytest.mark.parametrize("mean", [64, 200.7, 1e15])
def test_large_counts_are_poisson_into_their_tails(mean):
    problem = bandits.Poisson([mean], horizon=2000)
    paid = op.simulate(problem, bandits.Greedy(), 1000, seed=0, record="reward").paths["reward"].ravel()
    edges = np.floor(mean + np.sqrt(mean) * np.linspace(-4, 4, 41))
    below = stats.poisson.cdf(edges, mean) if mean < 1e6 else stats.norm.cdf(edges + 0.5, mean, np.sqrt(mean))
    found = np.bincount(np.searchsorted(edges, paid), minlength=42)
    assert stats.chisquare(found, paid.size * np.diff(below, prepend=0, append=1)).pvalue > 1e-3


def test_multivariate_normal_means_have_their_covariance_even_if_singular():
    factor = np.array([[1, 0], [2, 1], [3, 1]])
    prior = stats.multivariate_normal([1, 2, 3], factor @ factor.T, allow_singular=True)
    problem = bandits.Gaussian(prior, noise_sd=0, horizon=3)
    means = rewards_by_arm(problem, 40_000)[..., 0]
    np.testing.assert_allclose(means.mean(axis=1), prior.mean, atol=0.05)
    np.testing.assert_allclose(np.cov(means), prior.cov, rtol=0.04)
    np.testing.assert_allclose(means[0] + means[1], means[2], atol=1e-6)
    np.testing.assert_allclose(rewards_by_arm(problem, 7)[..., 0], means[:, :7], atol=1e-12)


def test_each_replication_can_draw_its_noise():
    problem = bandits.Gaussian([0, 0], noise_sd=stats.uniform(1, 4), horizon=4000)
    spreads = rewards_by_arm(problem, 200).std(axis=2)
    assert stats.kstest(spreads.ravel(), stats.uniform(1, 4).cdf).pvalue > 1e-3


@dataclasses.dataclass(frozen=True)
class Numbered(Armed):
    """In replication r the means are r and 2r, and the noise's sd is r."""

    def _arena(self, horizon):
        return Arena(2, horizon)

    def _law(self):
        return native.gaussian()

    def _truth(self, seed, first, count):
        numbers = np.arange(first, first + count, dtype=float)[:, None]
        return Truth(numbers * [1, 2], numbers)


def test_a_subclass_draws_means_and_noise_together():
    standard = rewards_by_arm(bandits.Gaussian([1, 2], noise_sd=1, horizon=10), 50)
    np.testing.assert_allclose(rewards_by_arm(Numbered(horizon=10), 50), standard * np.arange(50)[:, None], atol=1e-12)


def divergence(law, best):
    if hasattr(law, "pmf"):
        counts = np.arange(100)
        return stats.entropy(law.pmf(counts), best.pmf(counts))
    return integrate.quad(lambda x: law.pdf(x) * (law.logpdf(x) - best.logpdf(x)), law.ppf(1e-13), law.isf(1e-13))[0]


@pytest.mark.parametrize(
    ("problem", "law"),
    [
        (bandits.Bernoulli([0, 0.1, 0.6, 0.5, 0.6], horizon=1), lambda mean, arm: stats.bernoulli(mean)),
        (bandits.Poisson([0, 1, 7, 4], horizon=1), lambda mean, arm: stats.poisson(mean)),
        (bandits.Exponential([1, 7, 4], horizon=1), lambda mean, arm: stats.expon(scale=mean)),
        (bandits.Gaussian([-3, 1, 0], noise_sd=[1, 2, 3], horizon=1), lambda mean, arm: stats.norm(mean, arm + 1)),
    ],
)
def test_the_bound_sums_gaps_over_divergences(problem, law):
    best = max(problem.means)
    worse = [(arm, mean) for arm, mean in enumerate(problem.means) if mean < best]
    expected = sum((best - mean) / divergence(law(mean, arm), law(best, arm)) for arm, mean in worse)
    assert bandits.lai_robbins(problem) == pytest.approx(expected, rel=1e-8)
    assert op.simulate(problem.replace(delay=3), bandits.Greedy(), 1, seed=0).regret_bound == pytest.approx(expected)


@pytest.mark.parametrize(
    ("problem", "expected"),
    [
        (bandits.Bernoulli([0.5], horizon=1), 0),
        (bandits.Bernoulli([0, 0.1, 0.3, 1], horizon=1), 0),
        (bandits.Bernoulli([0, 0], horizon=1), 0),
        (bandits.Exponential([0, 1], horizon=1), 0),
        (bandits.Gaussian([0, 1], noise_sd=0, horizon=1), 0),
        # For a tiny gap the constant is twice the variance over the gap.
        (bandits.Bernoulli([0.5, 0.5 + 2**-40], horizon=1), 0.5 * 2**40),
        (bandits.Poisson([4, 4 + 2**-40], horizon=1), 8 * 2**40),
        (bandits.Exponential([4, 4 + 2**-40], horizon=1), 32 * 2**40),
        (bandits.Bernoulli([0, 1e-20], horizon=1), 1),
        (bandits.Exponential([1e-30, 1], horizon=1), 1 / (30 * math.log(10) - 1)),
    ],
)
def test_the_bound_at_the_edges(problem, expected):
    assert bandits.lai_robbins(problem) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize(
    ("problem", "reason"),
    [
        (bandits.HeavyTailed([0, 1], horizon=2), "not known for a HeavyTailed"),
        (bandits.Resampled({"a": [1], "b": [2]}, horizon=2), "not known for a Resampled"),
        (bandits.RewardTable([[0, 1]]), "not known for a RewardTable"),
        (bandits.Bernoulli(stats.uniform(), n_arms=2, horizon=2), "needs fixed means"),
        (bandits.Gaussian([0, 1], noise_sd=stats.uniform(), horizon=2), "needs a fixed noise_sd"),
        (bandits.Bernoulli([0.1, 0.2], drift=bandits.Drift(0.1), horizon=2), "these drift"),
        (bandits.Bernoulli([0.1, 0.2], available=1, horizon=2), "every arm on offer"),
        (bandits.Bernoulli([0.1, 0.2], arrivals=[0, 1], horizon=2), "every arm on offer"),
    ],
)
def test_there_is_no_bound_where_the_theorem_does_not_hold(problem, reason):
    with pytest.raises(ValueError, match=reason):
        bandits.lai_robbins(problem)
    assert op.simulate(problem, bandits.Greedy(), 1, seed=0).regret_bound is None
