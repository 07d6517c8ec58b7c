"""What holds alike for neighbours, recalibrated trees and a learned expected loss."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestRegressor
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks

from optant.supervised import ExpectedLoss, KernelSmoother, Pinball, Recalibrated, TaskNeighbors

METHODS = {
    "neighbors": TaskNeighbors,
    "recalibrated": lambda loss, **settings: Recalibrated(
        RandomForestRegressor(3, bootstrap=False, random_state=0), loss, **settings
    ),
    "expected": lambda loss, **settings: ExpectedLoss(loss, random_state=0, **settings),
}


@pytest.fixture(params=METHODS)
def method(request):
    return METHODS[request.param]


@pytest.fixture
def shops():
    """Two shops, which every method tells apart, and the shop of each row."""
    return np.array([[0.0], [1.0]]), np.repeat([[0.0], [1.0]], 150, axis=0)


@parametrize_with_checks(
    [
        TaskNeighbors(Pinball(0.7), decisions=[0, 1, 2], n_jobs=1),
        Recalibrated(DecisionTreeRegressor(max_depth=2, random_state=0), Pinball(0.7), decisions=[0, 1, 2], n_jobs=1),
        ExpectedLoss(Pinball(0.7), regressor=KernelSmoother(1.0), decisions=[0, 1, 2], n_jobs=1),
        KernelSmoother(),
    ]
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("bounds", [None, (0, 1e7)])
def test_a_kiosk_and_a_supermarket_both_get_fine_decisions(method, shops, rng, pinball, bounds):
    new, X = shops
    y = rng.gamma(9, size=(2, 150)) * [[1], [1000]]
    decisions = method(pinball, bounds=bounds).fit(X, y.ravel()).predict(new)
    best = np.quantile(y, 0.9, axis=1, keepdims=True, method="inverted_cdf")
    assert (pinball(decisions[:, None], y).sum(axis=1) < 1.02 * pinball(best, y).sum(axis=1)).all()


def test_the_search_widens_and_stops(method, shops):
    new, X = shops
    model = method(lambda decision, y: (decision - 1e4 * y) ** 2).fit(X, 1 + X[:, 0])
    assert model.predict(new) == pytest.approx([1e4, 2e4], rel=1e-3)
    with pytest.raises(ValueError, match="without end"):
        method(lambda decision, y: -decision * y).fit(X, 1 + X[:, 0])


def test_a_price_is_not_an_average_of_good_prices(method, shops, rng):
    new, X = shops
    y = np.where(rng.random(300) < 0.15 + 0.4 * X[:, 0], 30, 10)
    assert method(lambda decision, y: -decision * (decision <= y)).fit(X, y).predict(new).tolist() == [10, 30]


@pytest.mark.parametrize(("offset", "penalty"), [(1e6, 0), (0, 1e12), (0, np.inf)])
def test_offsets_and_penalties_leave_the_decisions_of_brute_force(method, shops, rng, offset, penalty):
    (new, X), decisions = shops, np.linspace(0, 2, 21)
    y = rng.random(300) + X[:, 0]

    def loss(decision, y):
        return offset + np.abs(decision - y) + np.where((y > 1.97) & (decision < 1.75), penalty, 0)

    best = loss(decisions, y[:, None]).reshape(2, 150, -1).mean(axis=1).argmin(axis=1)
    assert np.array_equal(method(loss, decisions=decisions).fit(X, y).predict(new), decisions[best])


def test_a_forbidden_range_is_stepped_over(method, shops):
    new, X = shops
    model = method(lambda decision, y: np.where((decision > 0) & (decision < 10), np.inf, np.abs(decision - y)))
    model.set_params(bounds=(0, None))
    assert model.fit(X, 1 + 20 * X[:, 0]).predict(new) == pytest.approx([0, 21], abs=0.1)


def test_decisions_may_be_any_objects(method, shops):
    new, X = shops
    model = method(lambda decision, y: np.abs([sum(pair) for pair in decision] - y), decisions=[(0, 1), (2, 3)])
    assert model.fit(X, 5 * X[:, 0]).predict(new).tolist() == [(0, 1), (2, 3)]
    assert model.expected_loss(new, [(2, 3)]).ravel() == pytest.approx([5, 0])
    assert model.predict(new[:0]).shape == (0,)


def test_weights_are_repeats(method, rng, pinball):
    X, y, weights = rng.random((60, 1)), rng.random(60), rng.integers(0, 4, 60)
    weighted = method(pinball).fit(X, y, sample_weight=weights)
    repeated = method(pinball).fit(X.repeat(weights, axis=0), y.repeat(weights))
    np.testing.assert_allclose(weighted.predict(X), repeated.predict(X), rtol=1e-5)


def test_one_row_is_enough(method, pinball):
    assert method(pinball).fit([[1.0]], [3.0]).predict([[5.0]]) == pytest.approx([3])


def test_threads_change_no_bit(method, rng, pinball):
    X, y, new = rng.random((200, 9)), rng.random(200), rng.random((2500, 9))
    assert np.array_equal(*(method(pinball, n_jobs=jobs).fit(X, y).predict(new) for jobs in (1, 2)))


def test_a_loss_that_mixes_rows_is_refused(method, shops, rng):
    with pytest.raises(ValueError, match="mixes rows"):
        method(lambda decision, y: np.abs(decision - y.mean()), decisions=[0, 1]).fit(shops[1], rng.random(300))


@pytest.mark.parametrize("name", ["neighbors", "expected"])
def test_text_and_missing_features_count(name, pinball):
    X = pd.DataFrame({"shop": ["a", "b", "a"] * 30, "size": [1, 1, np.nan] * 30})
    model = METHODS[name](pinball).fit(X, [1, 2, 3] * 30)
    assert model.predict(X[:3]) == pytest.approx([1, 2, 3], abs=0.05)
    names = pd.DataFrame({"name": list("abc")})
    assert METHODS[name](pinball).fit(names, [1, 2, 3]).predict(names) == pytest.approx([3] * 3, abs=0.05)
