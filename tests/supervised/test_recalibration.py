import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingRegressor, RandomForestClassifier, RandomForestRegressor
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeRegressor

import optant
from optant.supervised import recalibrate


@pytest.fixture
def data(rng):
    X = rng.random((600, 3))
    return X, 10 * X[:, 0] + rng.normal(size=600)


def shares(forest, X, new, weights=1):
    same = (forest.apply(new)[:, None] == forest.apply(X)) * np.reshape(weights, (-1, 1))
    return (same / same.sum(axis=1, keepdims=True)).mean(axis=2)


def test_each_leaf_of_a_tree_takes_its_least_loss(data, pinball):
    X, y = data
    tree = DecisionTreeRegressor(max_depth=3, min_samples_leaf=20, random_state=0).fit(X, y)
    decisions, leaves = recalibrate(tree, pinball, X, y).predict(X), tree.apply(X)
    for leaf in np.unique(leaves):
        own = y[leaves == leaf]
        assert pinball(decisions[leaves == leaf], own).sum() <= 1.001 * pinball(own[:, None], own).sum(axis=1).min()


def test_squared_error_gives_the_tree_back(data):
    tree = DecisionTreeRegressor(max_depth=4, random_state=0).fit(*data)
    model = recalibrate(tree, lambda decision, y: (decision - y) ** 2, *data)
    np.testing.assert_allclose(model.predict(data[0]), tree.predict(data[0]), atol=1e-5)


@pytest.mark.parametrize("leaf", [1, 10])
def test_a_forest_minimises_the_mean_loss_of_its_leaves(data, rng, leaf, monkeypatch):
    # Tiny leaves then get no curves of their own, as in a large forest.
    monkeypatch.setattr("optant.supervised.recalibration._SMALL_CELLS", 0)
    (X, y), price, weights = data, rng.exponential(size=600), rng.random(600)
    X[::7, 1] = np.nan
    new, decisions = rng.random((80, 3)), np.linspace(0, 10, 9)
    forest = RandomForestRegressor(8, min_samples_leaf=leaf, random_state=0).fit(X, y)

    def loss(decision, y, z):
        return z * np.abs(decision - y)

    model = recalibrate(forest, loss, X, y, z=price, sample_weight=weights, decisions=decisions)
    exact = shares(forest, X, new, weights) @ loss(decisions, y[:, None], price[:, None])
    np.testing.assert_allclose(model.expected_loss(new, decisions), exact, rtol=1e-12)
    assert np.array_equal(model.predict(new), decisions[exact.argmin(axis=1)])


def test_a_leaf_without_rows_takes_those_of_the_nearest_node_above():
    X = np.arange(8.0)[:, None]
    tree = DecisionTreeRegressor().fit(X, X[:, 0])
    model = recalibrate(tree, lambda decision, y: y + 0 * decision, X[[0, 2, 3, 7]], [10, 20, 40, 80], decisions=[0])
    assert model.expected_loss(X, [0]).ravel().tolist() == [10, 10, 20, 40, 80, 80, 80, 80]


def test_a_classifier_in_a_pipeline_takes_named_decisions():
    X, y = pd.DataFrame({"ward": ["a"] * 50 + ["b"] * 50}), np.array(["well"] * 89 + ["ill"] * 11)
    steps = make_column_transformer((OneHotEncoder(), ["ward"])), RandomForestClassifier(3, random_state=0)
    pipeline = make_pipeline(*steps).fit(X, y)

    def loss(decision, y):
        return np.where(decision == "treat", 1, 10 * (y == "ill"))

    model = recalibrate(pipeline, loss, X, y, decisions=["wait", "treat"])
    pipeline.fit(X.replace({"a": "c"}), y[::-1])
    assert model.predict(X.iloc[[0, 99]]).tolist() == ["wait", "treat"]


@pytest.mark.parametrize("model", [Ridge(), GradientBoostingRegressor(n_estimators=2)])
def test_other_models_are_refused(data, pinball, model):
    with pytest.raises(NotFittedError):
        recalibrate(model, pinball, *data)
    with pytest.raises(TypeError, match=type(model).__name__):
        recalibrate(model.fit(*data), pinball, *data)


def test_other_features_than_the_trees_saw_are_refused(data, pinball):
    X, y = pd.DataFrame(data[0], columns=list("abc")), data[1]
    with pytest.raises(ValueError, match="same order"):
        recalibrate(DecisionTreeRegressor().fit(X, y), pinball, X[list("cba")], y)


def test_save_points_to_pickle(data, pinball, tmp_path):
    with pytest.raises(TypeError, match="pickle"):
        optant.save(recalibrate(DecisionTreeRegressor(max_depth=1).fit(*data), pinball, *data), tmp_path / "model")
