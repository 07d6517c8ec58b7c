import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog

from optant import policies

STUDY = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "battery_trading.py"))
HOURS = pd.date_range("2018-12-01", "2019-01-02 23:00", freq="h")
PRICES = pd.Series(50 - 15 * np.cos(np.pi * HOURS.hour / 6) + np.random.default_rng(0).normal(0, 5, len(HOURS)), HOURS)
HISTORY, FUTURE = PRICES[:"2018"], PRICES["2019":]


@pytest.fixture(scope="module")
def battery():
    return STUDY["fitted_battery"](HISTORY, points=20)


@pytest.fixture(scope="module")
def fitted(battery):
    return STUDY["fitted_policies"](battery, HISTORY, budget=1200)


def foresight(battery, prices):
    replay = STUDY["recorded"](prices)
    return policies.perfect_foresight(battery.replace(discount=1), 1, seed=0, replay=replay, record="charge")


def changed_after(hour, price):
    return FUTURE.where(np.arange(len(FUTURE)) <= hour, price)


@pytest.mark.parametrize("name", ["buy low, sell high", "function", "cost", "value", "lookahead", "solved"])
def test_later_prices_change_no_earlier_decision(battery, fitted, name):
    def run(prices):
        return STUDY["backtest"](battery, fitted[name], prices, record="charge")

    real = run(FUTURE)
    assert 0 < real.mean <= foresight(battery, FUTURE).mean
    for price in (-100, 300):
        changed = run(changed_after(28, price))
        np.testing.assert_array_equal(changed.paths["charge"][0, :29], real.paths["charge"][0, :29])
        assert changed.mean != real.mean


def test_foresight_fails_that_test(battery):
    low, high = (foresight(battery, changed_after(28, price)).paths["charge"][0, :29] for price in (-100, 300))
    assert (low != high).any()


def test_the_foresight_profit_is_that_of_a_linear_program(battery):
    sums = np.tri(len(FUTURE))
    levels = np.hstack([sums, -sums])
    costs = np.r_[FUTURE / 0.95, -0.95 * FUTURE]
    best = linprog(costs, np.vstack([levels, -levels]), np.repeat([4, 0], len(FUTURE)), bounds=(0, 1))
    assert foresight(battery, FUTURE).mean == pytest.approx(-best.fun)
