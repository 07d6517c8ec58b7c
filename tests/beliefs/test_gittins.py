import json
from pathlib import Path

import numpy as np
import pytest
from scipy import optimize, stats

from optant.beliefs import gittins_bernoulli, gittins_normal


def by_whole_lattice(alpha, beta, discount):
    horizon = 2 + int(np.log(1e-8) / np.log(discount))

    def gain(sure):
        later = np.zeros(horizon + 1)
        for pulls in reversed(range(horizon)):
            chance = (alpha + np.arange(pulls + 1)) / (alpha + beta + pulls)
            now = chance - sure + discount * (chance * later[1:] + (1 - chance) * later[:-1])
            later = np.maximum(now, 0)
        return now[0]

    return optimize.brentq(gain, -0.1, 1.1, xtol=1e-10)


@pytest.mark.parametrize("discount", [0.01, 0.3, 0.6, 0.8, 0.93])
def test_bernoulli_indices_match_the_whole_lattice(discount):
    drawn = 10 ** np.random.default_rng(0).uniform(-2, 3, (12, 2))
    cases = [*drawn, (1e-6, 1e-6), (1e-6, 1), (1, 1e-6), (1e9, 1e9), (1e-6, 1e9), (1e9, 1e-6), (1e5, 2e5)]
    expected = [by_whole_lattice(*case, discount) for case in cases]
    np.testing.assert_allclose(gittins_bernoulli(*np.transpose(cases), discount=discount), expected, rtol=0, atol=1e-7)


def test_tables_that_other_methods_computed():
    # Bernoulli by bisection on the whole lattice; normal by splines and Gauss-Legendre quadrature.
    tables, counts = json.loads(Path(__file__).with_name("gittins_indices.json").read_text()), np.arange(1, 11)
    for discount, expected in tables["bernoulli"].items():
        found = gittins_bernoulli(counts[:, None], counts, discount=float(discount))
        np.testing.assert_allclose(found, expected, rtol=0, atol=1e-7)
    for discount, expected in tables["normal"].items():
        found = gittins_normal(0, 1 / np.array(tables["weights"]), 1, discount=float(discount))
        np.testing.assert_allclose(found, expected, rtol=0, atol=1e-6)


def test_published_indices():
    # Christian and Griffiths, Algorithms to Live By; Powell, Approximate Dynamic Programming, Table 10.2.
    found = gittins_bernoulli([1, 2, 10], [1, 2, 2], discount=0.9)
    assert found == pytest.approx([0.7029, 0.6346, 0.8695], abs=5e-5)
    assert gittins_bernoulli(1, 1, discount=0.99) == pytest.approx(0.8699, abs=5e-5)
    found = gittins_normal(0, 1 / np.array([1, 2, 5, 100]), 1, discount=0.95)
    assert found == pytest.approx([0.9956, 0.6343, 0.3281, 0.0242], abs=6e-5)


@pytest.mark.parametrize("discount", [1e-12, 0.2, 0.9])
@pytest.mark.parametrize("noise_sd", [1e-50, 1e-4])
def test_a_reward_without_noise_gives_the_closed_form(discount, noise_sd):
    def gain(sure):
        return discount * (stats.norm.pdf(sure) - sure * stats.norm.sf(sure)) - (1 - discount) * sure

    expected = 3 + 2 * optimize.brentq(gain, 0, 10, xtol=1e-13)
    assert gittins_normal(3, 4, noise_sd, discount=discount) == pytest.approx(expected, abs=2e-6)


def test_indices_rise_with_doubt_and_patience_from_the_mean():
    variances = np.geomspace(1e-30, 1e3, 300)
    bonuses = np.array([gittins_normal(0, variances, 1, discount=discount) for discount in (0, 0.3, 0.5)])
    assert not bonuses[0].any()
    assert (np.diff(bonuses, axis=0) > 0).all()
    assert (np.diff(bonuses[1:]) > 0).all()
    assert gittins_bernoulli(1, 3, discount=0) == 0.25


def test_shapes_broadcast_and_threads_change_nothing():
    alpha, beta = np.arange(1, 8)[:, None], [0.5, 2, 9]
    table = gittins_bernoulli(alpha, beta, discount=0.9, n_jobs=3)
    assert table.tolist() == [[gittins_bernoulli(a, b, discount=0.9) for b in beta] for a in range(1, 8)]
    assert gittins_normal(alpha, beta, 1, discount=0.5).shape == (7, 3)
    assert type(gittins_normal(0, 1, 1, discount=0.5)) is float
    assert gittins_bernoulli([], 1, discount=0.5).shape == (0,)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: gittins_bernoulli(1, 1, discount=1), ValueError, "no Gittins index"),
        (lambda: gittins_bernoulli(1, 1, discount=1 - 1e-9), ValueError, "at most 0.9999"),
        (lambda: gittins_normal(0, 1, 1, discount=0.9999), ValueError, "at most 0.999,"),
        (lambda: gittins_bernoulli(1, 1, discount=-0.1), ValueError, "discount must be at least 0"),
        (lambda: gittins_bernoulli([1, 0], 1, discount=0.9), ValueError, r"alpha\[1\] must be above 0"),
        (lambda: gittins_bernoulli(1, "2", discount=0.9), TypeError, "beta must be a number"),
        (lambda: gittins_normal(np.nan, 1, 1, discount=0.9), ValueError, "mean must be finite"),
        (lambda: gittins_normal([0, 1], [1, 2, 3], 1, discount=0.9), ValueError, r"variance has \(3,\)"),
    ],
)
def test_bad_arguments_are_refused(call, error, message):
    with pytest.raises(error, match=message):
        call()
