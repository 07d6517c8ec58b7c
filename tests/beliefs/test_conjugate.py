import dataclasses
import pickle

import numpy as np
import pytest
from scipy import special, stats

from optant import beliefs

DRAWS = 400_000


def assert_uniform(chances):
    """Equal cells test the body, and cells that shrink tenfold test each tail."""
    tail = 10.0 ** np.arange(-4, -1)
    edges = np.concatenate([[0], tail, np.linspace(0.02, 0.98, 49), 1 - tail[::-1], [1]])
    assert stats.chisquare(np.histogram(chances, edges)[0], np.diff(edges) * len(chances)).pvalue > 1e-4


@pytest.mark.parametrize(
    ("alpha", "beta"), [(1, 1), (1, 7), (2.5, 1.2), (40, 3000), (1e5, 1e7), (0.5, 0.5), (0.05, 3), (4, 0.3)]
)
def test_beta_draws_are_odds_with_the_right_distribution(alpha, beta):
    odds = beliefs.Beta(alpha, beta)._native().draws(1, DRAWS)
    assert_uniform(special.betainc(alpha, beta, odds / (1 + odds)))


def test_normal_draws_have_the_right_distribution():
    assert_uniform(stats.norm(-3, 2).cdf(beliefs.Normal(-3, 4, noise_sd=0.1)._native().draws(2, DRAWS)))


def test_normal_draws_are_right_in_the_far_tail():
    standard = beliefs.Normal(0, 1, 1)._native()
    sizes = np.concatenate([size[size > 3.5] for size in (np.abs(standard.draws(key, 10**6)) for key in range(30))])
    edges = np.array([3.5, 3.7, 3.9, 4.04, 4.2, 4.5, 5, np.inf])
    expected = -2 * np.diff(stats.norm.sf(edges)) * 30e6
    assert np.all(np.abs(np.histogram(sizes, edges)[0] - expected) < 4 * np.sqrt(expected))


@pytest.mark.parametrize("belief", [beliefs.Beta(), beliefs.Beta(0.5, 2), beliefs.Normal(1, 2, 3)])
def test_draws_are_the_same_at_each_simd_level(belief, at_each_simd_level):
    first, *others = at_each_simd_level(lambda: belief._native().draws(3, 5001))
    for other in others:
        np.testing.assert_array_equal(other, first)


@pytest.mark.parametrize(
    ("alpha", "beta", "bar"), [(1, 1, 0.99), (1e-6, 2, 0.3), (0.5, 9, 0.4), (30, 70, 0.4), (1e4, 1e6, 0.0102)]
)
def test_the_beta_tail_touches_the_density_and_covers_its_mass(alpha, beta, bar):
    log_height, rate = beliefs.Beta(alpha, beta)._native().tail(bar / (1 - bar))
    assert log_height == pytest.approx(stats.beta.logpdf(bar, alpha, beta) + np.log(bar * (1 - bar)), abs=1e-7)
    assert 1 <= np.exp(log_height) / rate / stats.beta.sf(bar, alpha, beta) < 2


def test_the_normal_tail_is_mills_bound():
    log_height, rate = beliefs.Normal(1, 4, noise_sd=0.3)._native().tail(6)
    assert (log_height, rate) == pytest.approx((stats.norm.logpdf(2.5), 2.5))


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: beliefs.Beta(0, 1), ValueError, "alpha must be above 0, not 0"),
        (lambda: beliefs.Beta(1, np.inf), ValueError, "beta must be finite"),
        (lambda: beliefs.Beta(1e12, 1), ValueError, "alpha must be at most"),
        (lambda: beliefs.Beta("1"), TypeError, "alpha must be a number"),
        (lambda: beliefs.Normal(np.nan, 1, 1), ValueError, "mean must be finite, not nan"),
        (lambda: beliefs.Normal(0, -1, 1), ValueError, "variance must be above 0, not -1"),
        (lambda: beliefs.Normal(0, 1, 0), ValueError, "noise_sd must be above 0, not 0"),
    ],
)
def test_bad_parameters_are_named(make, error, message):
    with pytest.raises(error, match=message):
        make()


def test_beliefs_are_immutable_values():
    belief = beliefs.Beta(np.int64(2), 3)
    assert pickle.loads(pickle.dumps(belief)) == beliefs.Beta(2.0, 3.0)
    with pytest.raises(dataclasses.FrozenInstanceError):
        belief.alpha = 1
