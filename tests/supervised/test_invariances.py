import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from optant.supervised import TaskForest, TaskTree


def pinball(decision, y):
    return np.maximum(0.8 * (y - decision), 0.2 * (decision - y))


def make_case(seed, rows):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 3))
    y = 10 + X[:, 0] + (1 + (X[:, 1] > 0)) * rng.normal(size=rows)
    X[rng.random(X.shape) < 0.05] = np.nan
    return X, y, rng


def make_model(is_forest, loss=pinball, **settings):
    settings |= {"min_samples_leaf": 5, "random_state": 0}
    return TaskForest(loss, n_estimators=4, max_samples=None, **settings) if is_forest else TaskTree(loss, **settings)


cases = st.builds(make_case, st.integers(0, 2**32), st.integers(2, 900))


@given(cases, st.booleans())
def test_weights_are_repeated_rows(case, is_forest):
    X, y, rng = case
    table = pd.DataFrame(X).assign(shop=rng.choice(list("abcde"), len(y)))
    weights = np.append(1, rng.integers(4, size=len(y) - 1))
    repeats = np.repeat(np.arange(len(y)), weights)
    weighted = make_model(is_forest).fit(table, y, sample_weight=weights)
    repeated = make_model(is_forest).fit(table.iloc[repeats], y[repeats])
    np.testing.assert_allclose(weighted.predict(table), repeated.predict(table), rtol=1e-5)


@given(cases, st.booleans(), st.floats(1e-9, 1e9))
def test_weights_with_fractions_are_relative(case, is_forest, scale):
    X, y, rng = case
    weights = rng.uniform(0.1, 1, len(y))
    first, second = (
        make_model(is_forest, decisions=range(7, 15)).fit(X, y, sample_weight=factor * weights) for factor in (1, scale)
    )
    np.testing.assert_array_equal(first.predict(X), second.predict(X))


@given(cases, st.booleans())
def test_only_the_order_of_a_feature_matters(case, is_forest):
    X, y, _ = case
    plain, stretched = (make_model(is_forest).fit(table, y).predict(table) for table in (X, np.exp(3 * X)))
    np.testing.assert_array_equal(plain, stretched)


@given(cases, st.booleans(), st.integers(-40, 40))
def test_decisions_follow_the_unit_of_y(case, is_forest, power):
    X, y, _ = case
    plain, scaled = (make_model(is_forest).fit(X, unit * y).predict(X) / unit for unit in (1, 2.0**power))
    np.testing.assert_array_equal(plain, scaled)


@given(cases, st.booleans())
def test_a_loss_that_no_decision_changes_changes_no_decision(case, is_forest):
    X, y, rng = case
    # Eighths keep the arithmetic exact, so ties stay ties.
    y, z = np.round(8 * y) / 8, rng.integers(-(10**6), 10**6, len(y))
    model = make_model(is_forest, lambda decision, y, z: np.abs(y - decision) + z, decisions=range(7, 15))
    np.testing.assert_array_equal(model.fit(X, y, z).predict(X), model.fit(X, y, 0 * z).predict(X))


@given(cases, st.booleans(), st.floats(5, 15), st.floats(0, 5))
def test_decisions_stay_within_the_bounds(case, is_forest, low, width):
    X, y, _ = case
    decisions = make_model(is_forest, bounds=(low, low + width)).fit(X, y).predict(X)
    assert ((low <= decisions) & (decisions <= low + width)).all()


@pytest.mark.parametrize("criterion", ["slope", "loss"])
def test_threads_and_simd_levels_change_no_bit(at_each_simd_level, criterion):
    X, y, _ = make_case(0, 20_000)

    def answers(n_jobs):
        forest = TaskForest(
            pinball, criterion=criterion, n_estimators=5, max_samples=0.2, random_state=1, n_jobs=n_jobs
        )
        return np.column_stack([forest.fit(X, y).predict(X), forest.expected_loss(X, [9, 12])])

    first = answers(1)
    for other in at_each_simd_level(lambda: answers(3)):
        np.testing.assert_array_equal(other, first)


def test_a_row_gets_the_same_decision_alone_as_in_a_batch():
    X, y, _ = make_case(0, 300)
    forest = TaskForest(pinball).fit(X, y)
    np.testing.assert_array_equal([forest.predict(row[None])[0] for row in X[:20]], forest.predict(X)[:20])
    assert forest.predict(X[:0]).shape == (0,)


def test_a_drawn_seed_is_recorded_and_seeds_differ():
    X, y, _ = make_case(0, 300)
    first, second = TaskForest(pinball).fit(X, y), TaskForest(pinball).fit(X, y)
    again = TaskForest(pinball, random_state=first.seed_).fit(X, y)
    np.testing.assert_array_equal(first.predict(X), again.predict(X))
    assert (first.predict(X) != second.predict(X)).any()


def test_a_fitted_model_pickles_and_predicts_without_its_loss():
    X, y, _ = make_case(0, 300)
    forest = TaskForest(pinball).fit(X, y)
    expected = forest.predict(X)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(forest.set_params(loss=None))).predict(X), expected)
