"""The split search against brute force, which tries every threshold on the raw values."""

import numpy as np
import pytest
from sklearn.tree import DecisionTreeRegressor

from optant.supervised import TaskForest, TaskTree


def from_table(decision, z):
    return z[np.arange(len(z)), decision]


def least_loss(table, weights):
    return (weights @ table).min()


def slope_variance(table, weights):
    slopes = np.diff(table, axis=1)
    return weights @ np.square(slopes - np.average(slopes, axis=0, weights=weights)).sum(axis=1)


def brute_force(X, table, weights, cost, depth, leaf):
    """Each row's mean loss curve in the greedy tree."""
    options = []
    for column in X.T if depth else ():
        for value in np.unique(column[~np.isnan(column)]):
            for left in (column <= value, ~(column > value)):
                if min(weights[left].sum(), weights[~left].sum()) >= leaf:
                    options.append((sum(cost(table[side], weights[side]) for side in (left, ~left)), left))
    curves = np.tile(np.average(table, axis=0, weights=weights), (len(X), 1))
    if options:
        _, left = min(options, key=lambda option: option[0])
        for side in (left, ~left):
            curves[side] = brute_force(X[side], table[side], weights[side], cost, depth - 1, leaf)
    return curves


def random_case(seed, levels, choices):
    rng = np.random.default_rng(seed)
    X = rng.integers(levels, size=(120, 3)).astype(float)
    table = rng.normal(size=(120, choices)) + (X / levels - 0.5) @ rng.normal(size=(3, choices))
    X[rng.random(X.shape) < [0, 0.1, 0.3]] = np.nan
    return X, table, rng.integers(1, 4, size=120)


@pytest.mark.parametrize("seed", range(8))
def test_a_tree_takes_the_splits_with_the_least_loss(seed):
    X, table, weights = random_case(seed, levels=1000, choices=11)
    tree = TaskTree(from_table, decisions=range(11), max_depth=2, min_samples_leaf=7)
    tree.fit(X, np.zeros(120), z=table, sample_weight=weights)
    expected = brute_force(X, table, weights, least_loss, depth=2, leaf=7)
    np.testing.assert_allclose(tree.expected_loss(X, range(11)), expected, atol=1e-12)
    np.testing.assert_array_equal(tree.predict(X), expected.argmin(axis=1))


@pytest.mark.parametrize("seed", range(8))
def test_a_forest_takes_the_splits_with_the_least_variance_of_slopes(seed, at_each_simd_level):
    X, table, weights = random_case(seed, levels=16, choices=8)
    settings = {"max_depth": 3, "min_samples_leaf": 7, "max_features": None, "max_samples": None, "n_estimators": 2}
    forest = TaskForest(from_table, decisions=range(8), **settings)
    expected = brute_force(X, table, weights, slope_variance, depth=3, leaf=7)
    for curves in at_each_simd_level(lambda: forest.fit(X, np.zeros(120), table, weights).expected_loss(X, range(8))):
        np.testing.assert_allclose(curves, expected, atol=1e-12)


@pytest.mark.parametrize("criterion", ["slope", "squared_error"])
def test_squared_loss_gives_the_classic_regression_tree(rng, criterion):
    X = rng.integers(12, size=(600, 40))
    y = X[:, 0] + np.sin(X[:, 39]) * 3 + rng.normal(size=600)
    tree = TaskTree(lambda decision, y: (y - decision) ** 2, criterion=criterion, max_depth=3).fit(X, y)
    classic = DecisionTreeRegressor(max_depth=3, min_samples_leaf=20).fit(X, y)
    np.testing.assert_allclose(tree.predict(X), classic.predict(X), atol=1e-4)


def test_a_tree_passes_a_split_that_gains_nothing_by_itself():
    # Both halves of either feature prefer 0. Only the corner prefers 1.
    X = np.repeat([[0, 0], [0, 1], [1, 0], [1, 1]], [40, 40, 40, 20], axis=0)
    y = X.all(axis=1).astype(int)
    tree = TaskTree(lambda decision, y: decision != y, decisions=[0, 1]).fit(X, y)
    np.testing.assert_array_equal(tree.predict(X), y)


@pytest.mark.parametrize("rows", [40, 5000])
def test_a_threshold_falls_in_the_gap_between_the_sides(learner, pinball, rows):
    x = np.linspace(0, 1, rows)
    x = x[np.abs(x - 0.3) > 0.1]
    model = learner(pinball, min_samples_leaf=1).fit(x[:, None], 1.0 * (x > 0.3))
    np.testing.assert_array_equal(model.predict([[-np.inf], [0.15], [0.45], [np.inf]]), [0, 0, 1, 1])


def test_each_tree_draws_its_own_sample_evenly_without_replacement(rng, pinball):
    forest = TaskForest(pinball, n_estimators=2000, max_samples=0.3, random_state=0)
    members = forest.fit(rng.random((20, 1)), rng.random(20)).model_.grove.members
    assert members.shape == (2000, 6)
    assert (np.diff(np.sort(members), axis=1) > 0).all()
    np.testing.assert_allclose(np.bincount(members.ravel()) / 2000, 0.3, atol=0.04)
