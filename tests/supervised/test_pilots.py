import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neighbors import KNeighborsRegressor

import optant
from optant.supervised import Pinball, TaskForest, TaskTree

LOSS = Pinball(0.9)
Z90 = stats.norm.ppf(0.9)


def forest(loss=LOSS, **settings):
    return TaskForest(loss, **{"n_estimators": 20, "min_samples_leaf": 50, "random_state": 0} | settings)


@pytest.fixture
def slope(rng):
    """X, y and the best decisions."""
    X = rng.random((2000, 5))
    mean = X @ [30, 20, 10, 0, 0]
    return X, mean + rng.normal(size=2000), mean + Z90


@pytest.mark.parametrize("pilot", ["auto", LinearRegression()])
@pytest.mark.parametrize("unit", [1, 0.01])
def test_a_pilot_finds_a_smooth_decision_in_any_unit(slope, pilot, unit):
    X, y, best = slope
    model = forest(lambda decision, y: LOSS(decision / unit, y), pilot=pilot).fit(X, y)
    assert np.abs(model.predict(X) / unit - best).mean() < 0.2


def test_the_built_in_pilot_follows_bends_categories_and_gaps(rng):
    x, shop, gap = rng.uniform(-1, 1, 4000), rng.integers(20, size=4000), rng.random(4000) < 0.1
    mean = np.where(gap, 25, 20 * x**2) + rng.normal(0, 10, 20)[shop]
    X = pd.DataFrame({"x": np.where(gap, np.nan, x), "shop": [f"s{s}" for s in shop], "none": np.nan, "one": 1})
    model = forest(pilot="auto").fit(X, mean + rng.normal(size=4000))
    assert np.abs(model.predict(X) - mean - Z90).mean() < 0.25


def test_the_built_in_pilot_follows_a_product_of_features(rng):
    X = rng.random((6000, 4))
    X[:, 2] = X[:, 2].round()
    mean = 20 * X[:, 0] * X[:, 1] + 10 * X[:, 2] * X[:, 0]
    model = forest(pilot="auto", max_depth=0).fit(X[:3000], mean[:3000] + rng.normal(size=3000))
    assert np.abs(model.predict(X[3000:]) - mean[3000:] - Z90).mean() < 0.2


def test_the_built_in_pilot_survives_odd_features(slope):
    X, y, best = slope
    X = np.column_stack([X, X[:, 0], 1e300 * X[:, 1], np.where(X[:, 3] > 0.9, np.inf, -np.inf)])
    model = forest(pilot="auto").fit(X, y)
    assert np.abs(model.predict(X) - best).mean() < 0.2
    assert y.min() - 10 < model.predict([[np.nan] * 8, [-np.inf] * 8, [0, 9, 0, 0, 0, 9, 0, 0]]).min()


def test_a_pilot_that_memorises_its_rows_is_judged_on_others(rng):
    X, y = rng.random((6000, 2)), rng.normal(size=6000)
    model = forest(pilot=KNeighborsRegressor(1)).fit(X[:3000], y[:3000])
    # The offset covers the error of one neighbour, and meets that of the mean of three. In sample it would be 0.
    cover = stats.norm.cdf(Z90 * np.sqrt(2 / (1 + 1 / 3)))
    assert np.mean(y[3000:] < model.predict(X[3000:])) == pytest.approx(cover, abs=0.02)


def test_bounds_hold_in_the_loss_and_in_the_decisions(slope):
    X, y, best = slope

    def loss(decision, y):
        return np.where((decision < 20) | (decision > 40), np.nan, LOSS(decision, y))

    decisions = forest(loss, pilot="auto", bounds=(20, 40)).fit(X, y).predict(X)
    assert (decisions.min(), decisions.max()) == (20, 40)
    assert np.abs(decisions - np.clip(best, 20, 40)).mean() < 0.25


def test_expected_loss_meets_the_closed_form(slope):
    X, y, best = slope
    decisions = np.array([25, 30, 35])
    gap = decisions - (best - Z90)[:300, None]
    exact = stats.norm.pdf(gap) + gap * (stats.norm.cdf(gap) - 0.9)
    found = forest(pilot=LinearRegression()).fit(X, y).expected_loss(X[:300], decisions)
    assert np.abs(found - exact).mean() < 0.05


def test_a_constant_pilot_changes_no_expected_loss(slope):
    X, y, _ = slope
    plain, piloted = (
        forest(pilot=pilot, criterion="squared_error").fit(X, y.round(), sample_weight=1 + np.arange(2000) % 3)
        for pilot in (None, DummyRegressor(strategy="constant", constant=7))
    )
    np.testing.assert_allclose(piloted.expected_loss(X, [20, 33]), plain.expected_loss(X, [20, 33]))


@pytest.mark.parametrize("pilot", ["auto", TaskTree(LOSS, min_samples_leaf=5)])
def test_forty_shops_of_five_decades_each_get_fine_decisions(rng, pilot):
    shop, sizes = rng.integers(40, size=8000), rng.permutation(np.logspace(0, 5, 40))
    y = sizes[shop] * rng.normal(1, 0.01, 8000)
    decisions = forest(pilot=pilot, min_samples_leaf=10).fit(shop[:, None], y).predict(np.arange(40)[:, None])
    gap = (decisions / sizes - 1) / 0.01
    assert np.mean(stats.norm.pdf(gap) + gap * (stats.norm.cdf(gap) - 0.9)) < 1.05 * stats.norm.pdf(Z90)


@pytest.mark.parametrize("pilot", ["auto", TaskForest(LOSS, n_estimators=3), ExtraTreesRegressor(3)])
def test_a_seed_fixes_the_pilot_too(slope, pilot):
    X, y, _ = slope
    one, two = (forest(pilot=pilot, n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 2))
    np.testing.assert_array_equal(one.predict(X), pickle.loads(pickle.dumps(two)).predict(X))
    assert one.predict(X[:1]) == one.predict(X)[0]
    assert one.predict(X[:0]).shape == (0,)
    assert not hasattr(pilot, "n_features_in_")


@pytest.mark.parametrize("own", [False, True])
def test_a_saved_forest_keeps_its_pilot(slope, tmp_path, own):
    X, y, _ = slope

    def loss(decision, y):
        return LOSS(decision, y)

    model = forest(loss, pilot=TaskTree(loss) if own else "auto", bounds=(0, None)).fit(X, y)
    optant.save(model, tmp_path / "model")
    loaded = optant.load(tmp_path / "model", loss=loss)
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X))
    np.testing.assert_array_equal(loaded.expected_loss(X[:9], [30]), model.expected_loss(X[:9], [30]))
    np.testing.assert_array_equal(loaded.fit(X, y).predict(X), model.predict(X))


def test_a_foreign_pilot_is_not_saved(slope, tmp_path):
    with pytest.raises(TypeError, match="LinearRegression"):
        optant.save(forest(pilot=LinearRegression()).fit(*slope[:2]), tmp_path / "model")


@pytest.mark.parametrize("rows", [1, 2, 3, 50])
def test_few_rows_and_a_constant_outcome_make_a_valid_model(rng, rows):
    X = rng.random((rows, 2))
    np.testing.assert_allclose(forest(pilot="auto").fit(X, np.full(rows, 3.0)).predict(X), 3)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"pilot": "linear"}, "'linear'"),
        ({"pilot": LinearRegression}, "an estimator"),
        ({"pilot": LogisticRegression()}, "predicts a number"),
        ({"pilot": KNeighborsRegressor()}, "sample_weight"),
        ({"pilot": "auto", "decisions": [1, 2]}, "real decision"),
        ({"pilot": TaskTree(lambda decision, z: z)}, "names z"),
        ({"pilot": TaskTree(lambda decision: decision == "a", decisions=["a", "b"])}, "one number per row"),
    ],
)
def test_an_unfit_pilot_is_refused(slope, settings, message):
    with pytest.raises((ValueError, TypeError), match=message):
        forest(**settings).fit(*slope[:2], sample_weight=np.full(2000, 2))
