"""Inside scikit-learn's tools, and over a long fit."""

import _thread

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from optant.supervised import TaskForest, TaskTree
from optant.support.progress import Progress


def priced_error(decision, y, z):
    assert type(z["price"]) is np.ndarray
    return z["price"] * np.abs(decision - y)


@pytest.fixture
def data(rng):
    X = pd.DataFrame({"signal": rng.random(300)})
    return X, 10 * X["signal"] + rng.normal(size=300), pd.DataFrame({"price": rng.uniform(1, 2, 300)})


def test_score_is_minus_the_weighted_mean_loss(data):
    X, y, z = data
    tree, weights = TaskTree(priced_error).fit(X, y, z), np.arange(300) % 3
    expected = -np.average(z["price"] * np.abs(tree.predict(X) - y), weights=weights)
    assert tree.score(X, y, z, sample_weight=weights) == pytest.approx(expected)
    assert tree.feature_names_in_.tolist() == ["signal"]


def test_routing_carries_z_through_a_search_and_a_pipeline(data):
    X, y, z = data
    pipeline = make_pipeline(StandardScaler(), TaskForest(priced_error, n_estimators=10, random_state=0))
    search = GridSearchCV(pipeline, {"taskforest__max_depth": [0, 4, 1]}, cv=TimeSeriesSplit(2), error_score="raise")
    with sklearn.config_context(enable_metadata_routing=True):
        assert search.fit(X, y, z=z).best_params_ == {"taskforest__max_depth": 4}


def test_without_routing_the_error_says_how_to_turn_it_on(data):
    X, y, z = data
    with pytest.raises(ValueError, match="enable_metadata_routing=True"):
        cross_val_score(TaskTree(priced_error), X, y, params={"z": z}, error_score="raise")


@pytest.mark.parametrize("model", [TaskTree(priced_error), TaskForest(priced_error, n_estimators=2000, n_jobs=2)])
def test_ctrl_c_stops_the_growth_of_trees(rng, monkeypatch, model):
    fractions = []

    def interrupt_once_growing(_, fraction):
        fractions.append(fraction)
        if len(fractions) == 2:
            _thread.interrupt_main()

    monkeypatch.setattr(Progress, "__call__", interrupt_once_growing)
    with pytest.raises(KeyboardInterrupt):
        model.fit(rng.random((16_000, 200)), rng.random(16_000), z={"price": np.ones(16_000)})
    assert 0.1 <= fractions[-1] < 0.85
    assert not hasattr(model, "model_")


def test_a_damaged_model_cannot_crash_the_process(data, rng):
    X, y, z = data
    forest = TaskForest(priced_error, decisions=range(10), n_estimators=5).fit(X, y, z)
    grove = forest.model_.grove
    grove.nodes[:] = rng.integers(2**32, size=grove.nodes.shape)
    assert set(forest.predict(X)) <= set(range(10))
    grove.members[0, 0] = 300
    with pytest.raises(ValueError, match="each member"):
        forest.expected_loss(X, [1])
