"""TaskBoosting's decisions, against closed forms and brute force."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from optant.supervised import Imbalance, Pinball, TaskBoosting

Z90 = norm.ppf(0.9)


def boosted(loss, **settings):
    return TaskBoosting(loss, random_state=0, **settings)


def error(decisions, best, scale=1):
    return np.sqrt(np.mean(np.square((decisions - best) / scale)))


def test_it_finds_a_quantile_whose_mean_and_spread_both_move(rng, pinball):
    X = rng.random((12_000, 5))
    mean, spread = 10 * X[:, 0] + 5 * X[:, 1], 1 + 2 * X[:, 2]
    y = rng.normal(mean, spread)
    decisions = boosted(pinball).fit(X[:8000], y[:8000]).predict(X[8000:])
    assert error(decisions, (mean + Z90 * spread)[8000:], spread[8000:]) < 0.2
    assert np.mean(y[8000:] <= decisions) == pytest.approx(0.9, abs=0.02)


def test_it_follows_prices_that_y_says_nothing_of(rng):
    X, y = rng.random((8000, 3)), rng.normal(size=8000)
    level = 0.1 + 0.8 * X[:, 0]
    model = boosted(Imbalance()).fit(X, y, z={"down": level, "up": 1 - level})
    assert error(model.predict(X), norm.ppf(level)) < 0.15


@pytest.mark.parametrize(("factor", "offset"), [(1e-6, 0), (-3, 0), (1e4, 1e9)])
def test_a_decision_need_not_be_in_the_units_of_y(rng, factor, offset):
    X = rng.random((3000, 2))
    y = rng.normal(10 * X[:, 0])
    model = boosted(lambda decision, y: np.abs(decision - offset - factor * y)).fit(X, y)
    assert error(model.predict(X), offset + factor * 10 * X[:, 0], factor) < 0.25


def test_a_decision_need_not_follow_y(rng):
    X = rng.random((3000, 2))
    y, z = rng.normal(100 * X[:, 0]), rng.normal(5 * X[:, 1], 0.5)
    model = boosted(lambda decision, z: np.square(decision - z)).fit(X, y, z=z)
    assert error(model.predict(X), 5 * X[:, 1]) < 0.15


def test_log_loss_on_text_gives_the_chance(rng):
    X = rng.random((6000, 2))
    chance = 0.1 + 0.8 * X[:, 0]
    y = np.where(rng.random(6000) < chance, "yes", "no")
    model = boosted(lambda decision, y: -np.log(np.where(y == "yes", decision, 1 - decision)), bounds=(0.01, 0.99))
    assert error(model.fit(X, y).predict(X), chance) < 0.05


@pytest.mark.parametrize("kiosks", [0.5, 0.05])
@pytest.mark.parametrize("level", [10, 0])
@pytest.mark.parametrize("ratio", [10, 40, 1000, 1e6])
def test_a_kiosk_and_a_supermarket_both_get_fine_decisions(rng, pinball, kiosks, level, ratio):
    X = rng.random((8000, 4))
    X[:, 0] = small = X[:, 0] < kiosks
    size, mean = np.where(small, 1, ratio), level + 5 * X[:, 1]
    decisions = boosted(pinball).fit(X, size * rng.normal(mean)).predict(X)
    for shops in (small, ~small):
        # In units of a shop's own noise. The kiosks may be only 400 rows.
        assert error((decisions / size)[shops], (mean + Z90)[shops]) < (0.3 if shops.mean() > 0.4 else 0.7)


def test_shops_that_are_often_closed_keep_their_scale(rng, pinball):
    X = rng.integers(2, size=(4000, 2))
    size, is_open = 1000.0 ** X[:, 0], X[:, 1]
    decisions = boosted(pinball).fit(X, is_open * size * rng.normal(10, 1, 4000)).predict(X)
    assert decisions / size == pytest.approx(is_open * (10 + Z90), abs=0.3)


def test_an_offset_in_the_loss_changes_nothing(rng, pinball):
    X = rng.random((2000, 2))
    y = rng.normal(5 * X[:, 0])
    plain, raised = (
        boosted(loss).fit(X, y).predict(X) for loss in (pinball, lambda decision, y: 1e6 + pinball(decision, y))
    )
    assert error(raised, plain) < 0.05


@pytest.mark.parametrize("penalty", [1e12, np.inf])
def test_rare_huge_penalties_are_avoided_and_do_not_blind_the_rest(rng, penalty):
    X = rng.random((4000, 2))
    y = 20 * X[:, 0] + rng.random(4000)
    critical = rng.random(4000) < 0.01

    def loss(decision, y, z):
        return np.abs(decision - y) + np.where(z["critical"] & (decision < y), penalty, 0)

    decisions = boosted(loss).fit(X, y, z={"critical": critical}).predict(X)
    assert (decisions >= y)[critical].mean() > 0.9
    assert np.abs(decisions - y).mean() < 1


def test_a_price_stays_just_below_its_cliff(rng):
    X = rng.random((6000, 2))
    worth = 10 + 20 * X[:, 0]
    y = worth * rng.uniform(0.9, 1.1, 6000)
    model = boosted(lambda decision, y: -decision * (decision <= y)).fit(X[:4000], y[:4000])
    assert model.score(X[4000:], y[4000:]) > 0.97 * 0.9 * worth[4000:].mean()


@pytest.mark.parametrize(
    "loss",
    [
        Pinball(0.2),
        lambda decision, y: np.exp(decision - y) - decision,
        lambda decision, y: -decision * (decision <= y),
    ],
)
def test_depth_zero_is_the_best_constant(rng, loss):
    X, y = rng.random((500, 1)), rng.gamma(3, size=500)
    decisions = boosted(loss, max_depth=0).fit(X, y).predict(X)
    losses = [loss(np.full(500, decision), y).mean() for decision in np.linspace(0, 10, 2001)]
    assert np.ptp(decisions) == 0
    assert loss(decisions, y).mean() < min(losses) + 0.01 * abs(min(losses))


def test_neither_the_loss_nor_the_caller_sees_a_decision_out_of_bounds(rng):
    X = rng.random((3000, 2))

    def loss(decision, y):
        assert decision.min() >= 3
        assert decision.max() <= 6
        return np.square(decision - y)

    decisions = boosted(loss, bounds=(3, 6)).fit(X, rng.normal(10 * X[:, 0])).predict(X)
    assert (decisions.min(), decisions.max()) == (3, 6)
    assert error(decisions, np.clip(10 * X[:, 0], 3, 6)) < 0.2


@pytest.mark.parametrize(
    "loss",
    [
        lambda decision, y: -decision * y,
        lambda decision, y, x: np.where(x[:, 0] > 0.7, -decision, np.abs(decision - y)),
    ],
)
def test_a_loss_that_falls_without_end_is_refused(rng, loss):
    with pytest.raises(ValueError, match="falls without end"):
        boosted(loss).fit(rng.random((1000, 2)), 1 + rng.random(1000))


def test_missing_values_and_categories_carry_signal(rng):
    shop, number = rng.integers(30, size=4000), rng.random(4000)
    effects, gap = rng.normal(0, 3, 30), rng.random(4000) < 0.2
    X = pd.DataFrame({"shop": [f"shop {code}" for code in shop], "number": np.where(gap, np.nan, number)})
    mean = effects[shop] + np.where(gap, 2, 4 * number) + 5 * gap
    model = boosted(Pinball(0.5)).fit(X, rng.normal(mean, 0.5))
    assert error(model.predict(X), mean) < 0.25
    assert mean.min() < model.predict(pd.DataFrame({"shop": ["new"], "number": [0.5]}))[0] < mean.max()


def test_noise_is_not_learned_even_through_many_categories(rng):
    X = pd.DataFrame({"code": rng.integers(200, size=4000).astype(str), "number": rng.random(4000)})
    assert error(boosted(Pinball(0.5)).fit(X, rng.normal(size=4000)).predict(X), 0) < 0.15


@pytest.mark.parametrize("rows", [1, 2, 50])
@pytest.mark.parametrize("value", [0, 7.5])
def test_a_constant_outcome_is_the_decision(rng, pinball, rows, value):
    X = rng.random((rows, 2))
    assert boosted(pinball).fit(X, np.full(rows, value)).predict(X) == pytest.approx(value)


def test_an_outcome_without_noise_is_met_closely(rng, pinball):
    X = rng.integers(2, size=(1000, 2))
    y = 10.0 * X[:, 0] + X[:, 1]
    assert boosted(pinball).fit(X, y).predict(X) == pytest.approx(y, abs=0.01)


def test_weights_are_repeated_rows(rng, pinball):
    X, counts = rng.random((300, 3)), rng.integers(4, size=300)
    y = rng.normal(5 * X[:, 0])
    model = boosted(pinball, subsample=1, validation_fraction=None, n_estimators=20)
    weighted = model.fit(X, y, sample_weight=counts).predict(X)
    assert model.fit(X.repeat(counts, axis=0), y.repeat(counts)).predict(X) == pytest.approx(weighted, abs=1e-4)


def test_in_time_order_the_last_rows_are_held_out_and_then_learned(rng):
    X = np.c_[np.arange(2000), rng.random(2000)]
    y = rng.normal(10 * X[:, 1] + 3 * (X[:, 0] >= 1800), 0.3)
    probes = np.array([[1000, 0.5], [1950, 0.5]])
    held, refitted = (boosted(Pinball(0.5), shuffle=False, refit=refit).fit(X, y) for refit in (False, None))
    assert np.diff(held.predict(probes)) == pytest.approx(0, abs=0.3)
    assert 1.5 < np.diff(refitted.predict(probes)) < 3.5
