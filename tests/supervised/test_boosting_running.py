"""TaskBoosting's trees, settings, threads and files."""

import _thread
import pickle

import numpy as np
import pytest
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks

import optant as op
from optant._core import boosting
from optant.supervised import CostMatrix, Pinball, TaskBoosting
from optant.supervised.boosting.rounds import TreeSum
from optant.support.progress import Progress

LOSS = Pinball(0.8)
EXACT = {"slots": 32, "subsample": 1, "ridge": 1e-9, "max_step": np.inf, "key": 0, "round": 0, "threads": 2}


def shops(rng, rows):
    X = rng.random((rows, 6))
    y = np.exp(6 * X[:, 0]) * rng.normal(5 + X[:, 1])
    X[rng.random(X.shape) < 0.02] = np.nan
    return X, y


@pytest.mark.parametrize(("rows", "depth"), [(300, 1), (2000, 3), (13_001, 4)])
def test_the_trees_are_those_of_exact_least_squares_boosting(rng, rows, depth):
    codes, weights = rng.integers(31, size=(rows, 7), dtype=np.uint8), rng.integers(1, 4, rows).astype(float)
    y = rng.normal(np.sin(codes[:, 0] / 5) + codes[:, 1] * codes[:, 6] / 300, 0.3)
    expected = np.zeros(rows)
    for _ in range(3):
        tree = DecisionTreeRegressor(max_depth=depth, min_weight_fraction_leaf=19.5 / weights.sum(), random_state=0)
        expected += 0.5 * tree.fit(codes, y - expected, sample_weight=weights).predict(codes)
    shape = {"count": 3, "depth": depth, "features_per_tree": 7, "min_leaf_weight": 19.5, "learning_rate": 0.5}
    steps, *_ = boosting.grow(codes.T, -y, np.ones(rows), weights, **shape, **EXACT)
    # Cuts whose gains all but tie may differ.
    assert np.mean(np.abs(steps - expected)) < 0.02
    assert np.mean(np.square(y - steps)) == pytest.approx(np.mean(np.square(y - expected)), rel=5e-3)


def test_prediction_retraces_the_steps_of_training_and_of_held_out_rows(rng):
    codes = rng.integers(31, size=(3000, 3), dtype=np.uint8)
    codes[rng.random(codes.shape) < 0.1] = 255
    shape = {"count": 4, "depth": boosting.MAX_DEPTH, "features_per_tree": 2, "min_leaf_weight": 1, "learning_rate": 1}
    steps, *trees = boosting.grow(codes.T, rng.normal(size=2000), np.ones(2000), np.ones(2000), **shape, **EXACT)
    assert steps[2000:].std() > 0.1
    assert TreeSum(*trees)(codes, 1, None) == pytest.approx(steps)


def test_the_bits_depend_on_neither_threads_nor_simd(rng, at_each_simd_level):
    X, y = shops(rng, 70_000)

    def decide(n_jobs):
        return TaskBoosting(LOSS, n_estimators=10, random_state=1, n_jobs=n_jobs).fit(X, y).predict(X[:500])

    expected = decide(1)
    for decisions in at_each_simd_level(lambda: decide(3)):
        assert np.array_equal(decisions, expected)


def test_trees_share_evaluations_of_the_loss(rng):
    X, y = shops(rng, 20_000)
    rows = []

    def counted(decision, y):
        rows.append(len(y))
        return LOSS(decision, y)

    model = TaskBoosting(counted, random_state=0).fit(X, y)
    assert sum(rows) / len(y) < 100 < model.n_estimators_


def test_a_saved_or_pickled_model_decides_alike(rng, tmp_path):
    X, y = shops(rng, 1000)
    model = TaskBoosting(LOSS, bounds=(10, None)).fit(X, y)
    op.save(model, tmp_path / "model.optant")
    for copy in (op.load(tmp_path / "model.optant"), pickle.loads(pickle.dumps(model))):
        assert np.array_equal(copy.predict(X), model.predict(X))
        assert (copy.seed_, copy.n_estimators_, copy.score(X, y)) == (
            model.seed_,
            model.n_estimators_,
            model.score(X, y),
        )


@pytest.mark.parametrize(
    "setting",
    [
        {"n_estimators": 0},
        {"learning_rate": 0},
        {"learning_rate": 2},
        {"max_depth": 8},
        {"min_samples_leaf": 0},
        {"max_features": 9},
        {"subsample": 1.5},
        {"validation_fraction": 1},
        {"n_iter_no_change": 0},
        {"shuffle": "no"},
        {"refit": "auto"},
        {"bounds": (2, 1)},
    ],
)
def test_a_bad_setting_is_named(rng, setting):
    with pytest.raises((ValueError, TypeError), match=next(iter(setting))):
        TaskBoosting(LOSS, **setting).fit(*shops(rng, 50))


@pytest.mark.parametrize(
    ("loss", "message"),
    [
        (CostMatrix([[0, 1], [5, 0]]), "use TaskForest"),
        (lambda decision, y: np.abs(decision - y) / np.std(y), "row"),
        (lambda decision, y: np.where(y == 1, np.nan, decision**2), "NaN at row 1 "),
        (lambda decision, y: np.where(y == 1, np.inf, decision**2), "infinite"),
    ],
)
def test_a_loss_that_cannot_be_boosted_is_refused(rng, loss, message):
    with pytest.raises(ValueError, match=message):
        TaskBoosting(loss).fit(rng.random((40, 2)), np.arange(40))


def test_ctrl_c_stops_a_fit_and_leaves_no_model(rng, monkeypatch):
    monkeypatch.setattr(Progress, "__call__", lambda _, fraction: fraction > 0.2 and _thread.interrupt_main())
    model = TaskBoosting(LOSS)
    with pytest.raises(KeyboardInterrupt):
        model.fit(*shops(rng, 5000))
    assert not hasattr(model, "model_")


@parametrize_with_checks(
    [TaskBoosting(LOSS, n_estimators=5), TaskBoosting(LOSS, n_estimators=5, subsample=1, validation_fraction=None)],
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)
