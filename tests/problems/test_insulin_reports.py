import matplotlib.pyplot as plt
import numpy as np
import pytest

import optant as op
from optant.experiments.runs import Runs
from optant.problems import BolusRule, FixedDoses, Insulin, MealPlan, glucose_indicators, plot_doses, plot_glucose


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def runs_of(*traces):
    return Runs({"total": np.zeros(len(traces))}, {}, {"trace": np.array(traces, dtype=float)}, 0, True)


def kovatchev(glucose):
    return np.maximum(1 - (4.0955978 * (np.log(np.clip(glucose, 40, 350)) ** 0.4937448 - 2.1495359)) ** 2, 0)


def test_an_even_sweep_of_glucose_spends_in_each_band_its_width():
    sweep = 20 + (np.arange(40_000) + 0.5) / 100
    table = glucose_indicators(runs_of(sweep, sweep[::-1], sweep))["policy"]
    np.testing.assert_allclose(table["time below 40":"time 350 and above"] * 400, [20, 30, 42.5, 67.5, 170, 70])
    assert table["time in range"] == pytest.approx(110 / 400)
    np.testing.assert_allclose(table[["failed", "mean glucose", "low mean", "high mean"]], [0, 220, 45, 300])
    expected = [*np.quantile(kovatchev(sweep), [0.25, 0.5, 0.75]), kovatchev(sweep).mean()]
    np.testing.assert_allclose(table["score, 25%":], expected, atol=1e-4)


def test_the_risk_is_100_at_20_and_600_and_nil_at_112_5():
    table = glucose_indicators({level: runs_of([level] * 9) for level in (20, 112.5, 600)})
    np.testing.assert_allclose(table.loc["low glucose index"], [100, 0, 0], atol=0.2)
    np.testing.assert_allclose(table.loc["high glucose index"], [0, 0, 100], atol=0.2)
    assert table.loc[["low mean", "high mean"], 112.5].isna().all()


def test_the_time_after_a_failure_counts_at_the_limit_that_was_crossed():
    lost = [np.nan] * 2
    table = glucose_indicators(runs_of([100, 12, *lost], [100, 598, *lost], [100] * 4))["policy"]
    assert table[["failed", "time in range"]].tolist() == pytest.approx([2 / 3, 6 / 12])
    assert table[["low mean", "high mean"]].tolist() == pytest.approx([32 / 3, 1798 / 3])
    assert table["score, mean"] == pytest.approx(kovatchev(100) / 2, abs=1e-4)


def test_the_table_agrees_with_the_measures_of_the_runs_failed_or_not():
    policies = {"usual": BolusRule(), "overdose": FixedDoses([80] * 4)}
    comparison = op.compare(Insulin(days=3), policies, replications=4, seed=1, record="trace")
    table = glucose_indicators(comparison)
    assert table.loc["failed"].tolist() == [0, 1]
    assert table.loc["time below 40", "overdose"] > 0.8
    # The measure samples glucose every third minute, which may shift the sum by a minute's worth.
    for name, runs in comparison.items():
        assert table.loc["score, mean", name] == pytest.approx(runs.measure("score").mean(), abs=1.5 / (3 * 1440))


@pytest.mark.parametrize(
    ("patient", "bands", "low", "high", "scores"),
    [
        ("adult#001", [0.07, 0.35, 0.39, 0.19, 0], 68, 201, [0.81, 0.92, 0.97, 0.88]),
        ("adult#002", [0, 0.53, 0.47, 0, 0], np.nan, 190, [0.93, 0.99, 1.00, 0.96]),
        ("adult#003", [0.08, 0.18, 0.35, 0.35, 0.04], 58, 264, [0.52, 0.84, 0.97, 0.72]),
    ],
)
def test_the_published_rules_give_table_7_1(patient, bands, low, high, scores):
    rule = BolusRule.published(patient)
    table = glucose_indicators(op.simulate(Insulin(patient, scenario="thesis"), rule, 2, seed=0, record="trace"))[
        "policy"
    ]
    np.testing.assert_allclose(table["time 40 to 70":"time 350 and above"], bands, atol=0.02)
    assert table["low mean"] == pytest.approx(low, abs=1, nan_ok=True)
    # Adult 2 is high on the first day alone, so that mean depends on the hour at which the run starts.
    assert table["high mean"] == pytest.approx(high, abs=15 if patient == "adult#002" else 1.5)
    np.testing.assert_allclose(table["score, 25%":], scores, atol=0.015)


@pytest.mark.parametrize(("first", "grams", "dose"), [(1274, 0, 90), (1314, 1000, 0)])
def test_a_failure_in_the_last_minutes_counts(first, grams, dose):
    failures = []
    for minute in range(first, first + 9):
        runs = op.simulate(Insulin(days=1, meals={minute / 60: grams}), FixedDoses(dose), 1, seed=0, record="trace")
        failures.append(runs.measure("failed")[0])
        assert glucose_indicators(runs).loc["failed", "policy"] == failures[-1]
    assert (failures[0], failures[-1]) == (1, 0)


def test_runs_without_a_trace_say_how_to_get_one():
    runs = op.simulate(Insulin(days=1), BolusRule(), 1, seed=0)
    for report in (glucose_indicators, plot_glucose):
        with pytest.raises(ValueError, match="record='trace'"):
            report(runs)


def test_the_profile_is_the_median_over_days_at_each_time_of_day():
    hours = np.arange(1, 1441) / 60
    wave = 30 * np.sin(2 * np.pi * hours / 24)
    (axes,) = plot_glucose(runs_of(np.concatenate([wave + level for level in (200, 100, 120)])), band=1).axes
    at, median = axes.lines[0].get_data()
    np.testing.assert_allclose(median, 120 + 30 * np.sin(2 * np.pi * at / 24))
    band = axes.collections[-1].get_paths()[0].vertices[:, 1]
    assert (band.min(), band.max()) == pytest.approx((70, 230))


def test_doses_are_drawn_for_each_meal_of_any_policy():
    problem, readings = Insulin(meals=MealPlan([8, 19], [40, 90])), np.array([80, 140, 200])
    policies = {"rule": BolusRule(10, 30, 140), "own": lambda glucose, time, meal: glucose / 100 + time / 60 + meal}
    rule, own = ([line.get_ydata() for line in axes.lines] for axes in plot_doses(problem, policies, readings).axes)
    np.testing.assert_allclose(rule, [[4, 4, 6], [9, 9, 11]])
    np.testing.assert_allclose(own, [readings / 100 + 8, readings / 100 + 20])
