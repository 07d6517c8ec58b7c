import copy
import pickle
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from optant.beliefs import Linear


def posterior(X, y, ridge, noise_sd, mean):
    inverse = np.linalg.inv(ridge * np.eye(X.shape[1]) + X.T @ X)
    return inverse @ (ridge * mean + X.T @ y), noise_sd**2 * inverse


def data(*shape):
    rng = np.random.default_rng(shape)
    return rng.normal(size=shape) + 0.5, rng.normal(size=shape[:-1])


@pytest.mark.parametrize("features", [1, 2, 3, 4, 5, 7, 8, 13])
@pytest.mark.parametrize("rows", [0, 2, 40])
def test_it_is_the_textbook_posterior(features, rows):
    X, y = data(rows, features)
    prior, asked = np.linspace(-1, 2, features), data(5, features)[0]
    belief = Linear(0.3, 2.0, prior)
    belief.update(X, y)
    mean, covariance = posterior(X, y, 0.3, 2.0, prior)
    assert_allclose(belief.mean, mean, atol=1e-12)
    assert_allclose(belief.covariance, covariance, atol=1e-12)
    assert_allclose(belief.predict(asked), asked @ mean, atol=1e-12)
    assert_allclose(belief.variance(asked), np.diag(asked @ covariance @ asked.T), rtol=1e-11)
    assert belief.predict(asked[0]) == pytest.approx(asked[0] @ mean)
    assert type(belief.variance(asked[0])) is float


def test_rows_one_at_a_time_give_the_bits_of_a_long_update():
    X, y = data(2000, 40)
    whole, stepwise = Linear(), Linear()
    whole.update(X, y)
    for row, reward in zip(X, y, strict=True):
        stepwise.update(row, reward)
    assert whole == stepwise != Linear(n_features=40)


def test_a_batch_is_that_many_separate_beliefs():
    X, y = data(3, 6, 5)
    X[1, -1] = 0
    batch = Linear(2.0, 0.5, 1.0, batch=3)
    batch.update(X[:, :-1], y[:, :-1])
    batch.update(X[:, -1], y[:, -1])
    for at, seen in enumerate([6, 5, 6]):
        mean, covariance = posterior(X[at, :seen], y[at, :seen], 2.0, 0.5, 1.0)
        assert_allclose(batch.mean[at], mean)
        assert_allclose(batch.covariance[at], covariance)
        assert_allclose(batch.predict(X)[at], X[at] @ mean)
        assert_allclose(batch.variance(X[:, 0])[at], X[at, 0] @ covariance @ X[at, 0])
    assert batch.sample(0).shape == (3, 5)
    assert_allclose(batch.sample(0, 5000).mean(0), batch.mean, atol=0.02)


def test_draws_have_the_mean_and_covariance():
    belief = Linear(0.5, 3.0)
    belief.update(*data(6, 5))
    white = np.linalg.solve(np.linalg.cholesky(belief.covariance), (belief.sample(1, 40_000) - belief.mean).T)
    assert_allclose(white @ white.T / 40_000, np.eye(5), atol=0.03)
    assert_array_equal(belief.sample(2), belief.sample(np.random.default_rng(2)))


def test_timestamps_beside_an_intercept_keep_their_digits():
    times = [1_700_000_000 + 60 * step for step in range(200)]
    rewards = [step % 7 + step // 10 for step in range(200)]
    a, b, c = 200 + Fraction(1e-12), sum(times), sum(time**2 for time in times) + Fraction(1e-12)
    u, v = sum(rewards), sum(time * reward for time, reward in zip(times, rewards, strict=True))
    belief = Linear(ridge=1e-12)
    belief.update([[1, time] for time in times], rewards)
    assert_allclose(belief.mean, [float(top / (a * c - b * b)) for top in (c * u - b * v, a * v - b * u)], rtol=1e-8)


def test_a_million_collinear_rows_leave_the_prior_in_the_unseen_direction():
    x = np.random.default_rng(0).normal(size=1_000_000)
    belief = Linear(ridge=1, mean=[1, 0])
    belief.update(np.column_stack([x, x]), 4 * x)
    assert_allclose(belief.mean, [2.5, 1.5], atol=1e-5)
    assert belief.variance([1, -1]) == pytest.approx(2)


@pytest.mark.parametrize("settings", [{}, {"mean": [1, 2, 3]}, {"batch": 4, "ridge": 2}])
@pytest.mark.parametrize("updates", [0, 1])
def test_a_copy_goes_on_alike_and_apart(settings, updates):
    belief, (X, y) = Linear(**settings), data(4, 3)
    for _ in range(updates):
        belief.update(X, y)
    for twin in copy.copy(belief), pickle.loads(pickle.dumps(belief)), Linear.from_saved(belief.saved_state()):
        assert twin == belief
        twin.update(X, y)
        assert twin != belief
    belief.update(X, y)
    assert twin == belief


@pytest.mark.parametrize("damage", [lambda kept: kept[:, 1:], np.negative, lambda kept: kept * np.inf])
def test_a_damaged_state_is_refused(damage):
    belief = Linear(ridge=1)
    belief.update(*data(4, 3))
    state = belief.saved_state()
    with pytest.raises(ValueError, match="damaged"):
        Linear.from_saved(state | {"factors": damage(state["factors"])})


def test_no_update_of_any_thread_is_lost():
    belief = Linear(ridge=1)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: belief.update(np.ones((600, 64)), np.ones(600)), range(8)))
    assert belief.variance(np.ones(64)) == pytest.approx(64 / (1 + 64 * 4800))


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        ([[1, 2], [3, np.nan]], [1, 2], r"x\[1, 1\] must be finite"),
        ([1, 2], np.inf, "y must be finite"),
        ([1, 2, 3], 1, "3 features, but the belief has 2"),
        ([[1, 2]], [1, 2], r"y must have shape \(1,\)"),
        (1, 1, "x must have shape"),
        (pd.DataFrame(np.eye(2)), pd.Series([1, 2], [1, 0]), "indexes"),
        ([[1e-25, 1e100], [1e100, 1]], [1, 1], "overflow"),
    ],
)
def test_a_bad_update_changes_nothing(x, y, message):
    belief = Linear(1e-50, n_features=2)
    with pytest.raises(ValueError, match=message):
        belief.update(x, y)
    assert belief == Linear(1e-50, n_features=2)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Linear(ridge=0), "ridge"),
        (lambda: Linear(mean=[1, np.nan]), r"mean\[1\]"),
        (lambda: Linear(mean=[1, 2], n_features=3), "2 values"),
        (lambda: Linear(n_features=4097), "n_features"),
        (lambda: Linear(n_features=4096, batch=1000), "at most"),
        (lambda: Linear().mean, "give n_features"),
        (lambda: Linear(batch=3).predict(np.ones((2, 3))), r"\(3, d\)"),
    ],
)
def test_bad_settings_are_explained(make, message):
    with pytest.raises(ValueError, match=message):
        make()
