import pickle

import numpy as np
import pandas as pd
import pytest

import optant
from optant.supervised import CostMatrix, TaskNeighbors


def nearest(X, new, count):
    distances = np.square((new[:, None] - X) / X.std(axis=0)).sum(axis=2)
    return distances.argsort(axis=1)[:, :count]


@pytest.mark.parametrize("features", [1, 3, 12])
@pytest.mark.parametrize("count", [1, 20, 701])
def test_the_expected_loss_is_the_mean_over_the_nearest_rows(rng, pinball, features, count):
    X, new = rng.random((2, 701, features)) * 10.0 ** np.arange(features)
    y, decisions = rng.normal(size=701), np.array([-0.3, 1.1])
    model = TaskNeighbors(pinball, n_neighbors=count).fit(X, y)
    exact = pinball(decisions, y[nearest(X, new[:50], count), None]).mean(axis=1)
    np.testing.assert_allclose(model.expected_loss(new[:50], decisions), exact, rtol=1e-10)


def test_the_decision_is_the_neighbours_mean_under_squared_error(rng):
    X = rng.random((400, 2))
    y = 5 * X[:, 0] + rng.normal(size=400)
    model = TaskNeighbors(lambda decision, y: (decision - y) ** 2, n_neighbors=20).fit(X, y)
    np.testing.assert_allclose(model.predict(X), y[nearest(X, X, 20)].mean(axis=1), atol=1e-9)


def test_the_decision_loses_next_to_nothing_against_the_neighbours_quantile(rng, pinball):
    X = rng.uniform(-10, 10, (1000, 1))
    y = X[:, 0] + 3 * rng.normal(size=1000)
    decisions, near = TaskNeighbors(pinball, n_neighbors=25).fit(X, y).predict(X), y[nearest(X, X, 25)]
    best = np.quantile(near, 0.9, axis=1, method="inverted_cdf")
    assert pinball(decisions[:, None], near).mean() < 1.005 * pinball(best[:, None], near).mean()


def test_a_cost_matrix_thresholds_the_neighbours_odds(rng):
    X = rng.uniform(-20, 20, (600, 2))
    ill = rng.random(600) < 0.15 + 0.7 * (X[:, 0] > 5)
    costs = pd.DataFrame([[0, 3.5], [1, 0]], index=["wait", "treat"], columns=[False, True])
    share = ill[nearest(X, X, 20)].mean(axis=1)
    decisions = TaskNeighbors(CostMatrix(costs), n_neighbors=20).fit(X, ill).predict(X)
    assert decisions.tolist() == np.where(3.5 * share > 1 - share, "treat", "wait").tolist()


def test_rows_that_tie_for_the_last_places_share_them():
    X, y = np.array([[0.0], [-1], [1], [1], [5]]), np.array([8.0, 3, 6, 12, 100])
    model = TaskNeighbors(lambda decision, y: y + 0 * decision, decisions=[0], n_neighbors=2).fit(X, y)
    assert model.expected_loss([[0.0], [5]], [0]).ravel() == pytest.approx([(8 + 7) / 2, (100 + 9) / 2])


def test_a_tie_among_many_categories_is_shared_by_all():
    X, y = pd.DataFrame({"shop": list("abcdefghijklmnopqrst") * 2}), np.arange(40.0)
    model = TaskNeighbors(lambda decision, y: y + 0 * decision, decisions=[0], n_neighbors=4).fit(X, y)
    others = (y.sum() - 20) / 38
    assert model.expected_loss(pd.DataFrame({"shop": ["a", "new"]}), [0]).ravel() == pytest.approx(
        [(10 + others) / 2, y.mean()]
    )


def test_a_saved_model_decides_without_its_loss(rng, pinball, tmp_path):
    X = pd.DataFrame({"size": np.append(rng.random(199), np.nan), "shop": rng.choice(["a", "b"], 200)})
    model = TaskNeighbors(pinball).fit(X, rng.random(200))
    optant.save(model, tmp_path / "model")
    assert np.array_equal(optant.load(tmp_path / "model").predict(X), model.predict(X))
    loaded = optant.load(tmp_path / "model", loss=pinball)
    assert np.array_equal(loaded.expected_loss(X, [0.5]), model.expected_loss(X, [0.5]))
    assert np.array_equal(pickle.loads(pickle.dumps(optant.load(tmp_path / "model"))).predict(X), model.predict(X))


@pytest.mark.parametrize("count", [0, 2.5])
def test_a_wrong_count_is_refused(pinball, count):
    with pytest.raises(ValueError, match="n_neighbors"):
        TaskNeighbors(pinball, n_neighbors=count).fit([[0], [1]], [0, 1])
