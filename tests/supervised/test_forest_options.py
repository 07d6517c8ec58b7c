import enum
import pickle
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

import optant
from optant._core import trees
from optant.supervised import Pinball, TaskForest
from optant.supervised.optima import first_least
from optant.support.seeds import key_for

LOSS = Pinball(0.8)


def squared(decision, y):
    return (y - decision) ** 2


def forest(loss=LOSS, **settings):
    return TaskForest(loss, **{"n_estimators": 15, "random_state": 0} | settings)


@pytest.fixture
def data(rng):
    X = rng.random((300, 3))
    y = 5 * X[:, 0] + rng.normal(size=300)
    X[rng.random(X.shape) < 0.05] = np.nan
    return X, y


def leaf_losses(model, X, y):
    """By brute force: the mean loss of each candidate in each row's leaves, as (rows, trees, candidates)."""
    grove = model.model_.grove
    table = np.column_stack([LOSS(np.full(len(y), value), y) for value in model.candidates_])
    means = np.array([table[rows].mean(axis=0) for rows in np.split(grove.members.ravel(), grove.first_member[1:-1])])
    return means[grove.leaves(model.model_.features.encode(X, 1), 1)]


def test_the_average_of_decisions_is_the_mean_of_each_leafs_best(data):
    X, y = data
    model = forest(squared, average="decisions").fit(X, y)
    # Under this loss a leaf's best decision is its mean, and E(y - d)^2 is a parabola about the mean of those.
    below, above = model.expected_loss(X, [-1, 1]).T
    np.testing.assert_allclose(model.predict(X), (below - above) / 4, atol=0.08)


def test_averaging_decisions_needs_a_best_decision_in_every_leaf(rng):
    X = rng.random((200, 1))
    model = forest(lambda decision, y: np.maximum(decision - y, 0), average="decisions")
    assert model.fit(X, np.ones(200)).score(X, np.ones(200)) == 0
    with pytest.raises(ValueError, match="without end"):
        model.set_params(loss=lambda decision, y: -decision * y).fit(X, np.ones(200))


def test_averaging_decisions_falls_between_two_good_prices(rng):
    X, y = rng.random((2000, 2)), rng.choice([10, 20], 2000)
    by_losses, by_decisions = (
        forest(lambda decision, y: -decision * (decision <= y), average=average).fit(X, y).predict(X)
        for average in ("losses", "decisions")
    )
    assert set(by_losses) == {10, 20}
    assert np.mean((by_decisions > 10) & (by_decisions < 20)) > 0.9


def test_listed_decisions_are_put_to_a_vote(data):
    X, y = data
    model = forest(decisions=[1.0, 3.0, 5.0], average="decisions").fit(X, y)
    votes = (leaf_losses(model, X, y).argmin(axis=2)[..., None] == np.arange(3)).sum(axis=1)
    np.testing.assert_array_equal(model.predict(X), model.candidates_[votes.argmax(axis=1)])


def test_a_leaf_without_a_preference_does_not_drag_the_average(rng):
    X, y = rng.random((1000, 1)), rng.normal(50, 1, 1000)
    model = forest(lambda decision, y, z: z * LOSS(decision, y), average="decisions", bounds=(0, 100))
    assert np.abs(model.fit(X, y, z=X[:, 0] > 0.5).predict(X) - 50).max() < 3


@pytest.mark.parametrize("criterion", ["slope", "loss"])
@pytest.mark.parametrize("leaf", [1, 10])
def test_each_honest_leaf_holds_the_kept_rows_that_reach_it(data, criterion, leaf):
    X, y = data
    model = forest(honest=True, criterion=criterion, min_samples_leaf=leaf).fit(X, y).model_
    grove, sizes = model.grove, np.diff(model.grove.first_member)
    reached = np.take_along_axis(grove.leaves(model.features.encode(X, 1), 1).T, grove.members, axis=1)
    assert grove.members.shape == (15, 75)
    assert sizes.min() > 0
    np.testing.assert_array_equal(reached.ravel(), np.repeat(np.arange(len(sizes)), sizes))


@pytest.mark.parametrize("features", [2, 40])
def test_a_tree_too_large_for_the_cache_keeps_each_row_in_its_leaf(rng, features):
    X = rng.random((40_000, features))
    X[rng.random(40_000) < 0.3, 1] = np.nan
    y = (X[:, 0] > 0.99) + 2.0 * np.isnan(X[:, 1]) + 4 * (X[:, 1] > 0.5)
    fitted = forest(squared, decisions=range(6), n_estimators=1, max_samples=None, max_features=None).fit(X, y)
    grove = fitted.model_.grove
    reached, sizes = grove.leaves(fitted.model_.features.encode(X, 1), 1)[:, 0], np.diff(grove.first_member)
    np.testing.assert_array_equal(np.sort(grove.members[0]), np.arange(40_000))
    np.testing.assert_array_equal(reached[grove.members[0]], np.repeat(np.arange(len(sizes)), sizes))
    assert np.mean(fitted.predict(X) == y) > 0.99


def test_honest_leaves_do_not_mistake_noise_for_signal(rng):
    X, y = rng.random((4000, 20)), rng.normal(size=4000)
    settings = {"n_estimators": 1, "max_samples": None, "max_features": None, "criterion": "squared_error"}
    excess = []
    for honest in (True, False):
        model = forest(squared, honest=honest, **settings).fit(X, y)
        grove = model.model_.grove
        # For leaves that know nothing of y, n mean^2 is chi-squared with one degree of freedom.
        excess.append(
            np.mean([y[rows].sum() ** 2 / len(rows) for rows in np.split(*grove.members, grove.first_member[1:-1])])
        )
    assert excess[0] == pytest.approx(1, abs=0.3)
    assert excess[1] > 3


@pytest.mark.parametrize("honest", [False, True])
def test_out_of_bag_decisions_use_just_the_trees_that_left_a_row_out(data, honest):
    X, y = data
    model = forest(decisions=np.linspace(0, 6, 9), oob_score=True, honest=honest, n_estimators=4).fit(X, y)
    sampled = trees.samples(300, 4, 150, key_for(0, "trees"), 1)
    assert (sampled.sum(axis=1) == 150).all()
    assert np.take_along_axis(sampled, model.model_.grove.members, axis=1).all()
    known = ~sampled.all(axis=0)
    expected = model.candidates_[first_least((leaf_losses(model, X, y) * ~sampled.T[..., None]).sum(axis=1))][known]
    np.testing.assert_array_equal(model.oob_decisions_.mask, ~known)
    np.testing.assert_array_equal(model.oob_decisions_.compressed(), expected)
    assert model.oob_loss_ == pytest.approx(LOSS(expected, y[known]).mean())


@pytest.mark.parametrize("settings", [{}, {"honest": True}, {"average": "decisions"}, {"pilot": "auto"}])
def test_the_out_of_bag_loss_foretells_that_of_new_rows(rng, settings):
    X = rng.random((16_000, 3))
    y, weights = 5 * X[:, 0] + rng.normal(size=16_000), np.arange(8000) % 3
    model = forest(oob_score=True, n_estimators=60, **settings).fit(X[:8000], y[:8000], sample_weight=weights)
    assert model.oob_loss_ == pytest.approx(-model.score(X[8000:], y[8000:]), rel=0.05)
    np.testing.assert_array_equal(model.oob_decisions_.mask, weights == 0)
    assert model.oob_loss_ == pytest.approx(np.average(LOSS(model.oob_decisions_.data, y[:8000]), weights=weights))


@pytest.mark.parametrize("pilot", [None, "auto"])
def test_importance_is_in_units_of_the_loss(rng, pilot):
    X = pd.DataFrame({"a": rng.random(6000), "b": rng.choice(["u", "v"], 6000), "noise": rng.random(6000)})
    y = 6 * X["a"] + 2 * (X["b"] == "u") + rng.normal(0, 0.3, 6000)
    model = forest(squared, pilot=pilot, max_features=None).fit(X[:3000], y[:3000])
    # Shuffling a term of a sum adds twice its variance to the squared error.
    expected = pytest.approx({"a": 6, "b": 2, "noise": 0}, rel=0.1, abs=0.01)
    assert model.loss_importance(X[3000:], y[3000:]).to_dict() == expected
    assert model.loss_importance(X[3000:], y[3000:], sample_weight=1 + 8 * (X["b"][3000:] == "u"))[
        "b"
    ] == pytest.approx(2 * 4 * 0.9 * 0.1, rel=0.2)


def test_every_option_together_is_saved_and_has_the_same_bits_on_threads(data, tmp_path, at_each_simd_level):
    X, y = data

    def fit(n_jobs):
        return forest(pilot="auto", honest=True, oob_score=True, average="decisions", n_jobs=n_jobs).fit(X, y)

    first = fit(1)
    optant.save(first, tmp_path / "model")
    for other in [
        optant.load(tmp_path / "model"),
        pickle.loads(pickle.dumps(first)),
        *at_each_simd_level(lambda: fit(3)),
    ]:
        np.testing.assert_array_equal(other.predict(X), first.predict(X))
        assert other.oob_decisions_.tolist() == first.oob_decisions_.tolist()
        assert other.oob_loss_ == first.oob_loss_
        assert other.loss_importance(X, y).equals(first.loss_importance(X, y))
    assert first.set_params(oob_score=False).fit(X, y).oob_loss_ is None


@pytest.mark.parametrize("rows", [1, 2, 3])
def test_an_honest_forest_needs_only_one_row(rows):
    assert forest(honest=True, min_samples_leaf=1).fit(np.eye(rows), np.full(rows, 4)).predict(np.eye(rows))[0] == 4


@dataclass
class Plan:
    staff: int


Colour = enum.Enum("Colour", "RED GREEN BLUE")


@pytest.mark.parametrize(
    "options",
    [
        ["walk", "bus", "taxi"],
        [(1, "a"), (2, "b"), (3, "c")],
        [Plan(1), Plan(2), Plan(3)],
        list(Colour),
        [{"staff": 1}, {"staff": 2}, {}],
        [[1], [1, 2], []],
        ["none", 1, (2, 3)],
    ],
)
@pytest.mark.parametrize("average", ["losses", "decisions"])
def test_listed_decisions_may_be_of_any_type(options, average):
    def loss(decision, y):
        return np.array([options.index(one) for one in decision]) != y

    y = np.arange(90) % 3
    model = forest(loss, decisions=options, average=average, oob_score=True, min_samples_leaf=2).fit(y[:, None], y)
    assert model.predict([[0], [1], [2]]).tolist() == options
    assert model.oob_decisions_[:3].tolist() == options
    assert model.oob_loss_ == model.score(y[:, None], y) == 0
    np.testing.assert_array_equal(model.expected_loss([[1]], options), [[1, 0, 1]])


@pytest.mark.parametrize(
    "settings", [{"average": "mean"}, {"honest": "no"}, {"oob_score": 1.5}, {"oob_score": True, "max_samples": None}]
)
def test_a_wrong_option_is_named(data, settings):
    with pytest.raises((ValueError, TypeError), match=next(iter(settings))):
        forest(**settings).fit(*data)
