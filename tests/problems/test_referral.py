from importlib import resources

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from optant.problems import Referral

PROBLEM = Referral()
MISSED = 0.08 * 1460 + 5 * 75


@pytest.fixture(scope="module")
def patients():
    return PROBLEM.pathways(400_000, seed=0)


@pytest.fixture(scope="module")
def exact():
    """The mean costs of three rules, summed over the day of the first symptom."""
    table = pd.read_csv(resources.files("optant.problems") / "rare_disease" / "instance.csv").query("kind != 'latent'")
    days, totals, visible = np.arange(400), np.zeros(3), 0
    for _, rows in table.groupby("syndrome"):
        mean, sd, chance = (rows[[name]].to_numpy() for name in ("onset_mean_days", "onset_sd_days", "p_symptom"))
        nothing_yet = (1 - chance * stats.truncnorm.cdf(days, -mean / sd, np.inf, mean, sd)).prod(axis=0)
        first = -np.diff(nothing_yet) * rows["prior"].iloc[0]
        left_alone = first @ (75 + 0.08 * (1461 - days[1:]))
        rare, referred = rows["is_rare"].iloc[0], 200.08 * first.sum()
        totals += (referred, MISSED * first.sum(), referred) if rare else (referred, left_alone, left_alone)
        visible += first.sum()
    return dict(zip(("all", "none", "clairvoyant"), totals / visible, strict=True))


@pytest.mark.parametrize(("rule", "value"), [("all", 200.08), ("none", 191.97), ("clairvoyant", 188.04)])
def test_the_simple_rules_cost_what_they_should(patients, exact, rule, value):
    days = {"all": 0, "none": np.inf, "clairvoyant": np.where(patients.rare, 0, np.inf)}[rule]
    costs = PROBLEM.costs(patients, days)
    assert exact[rule] == pytest.approx(value, abs=0.01)
    assert costs.mean() == pytest.approx(exact[rule], abs=4 * stats.sem(costs) + 1e-9)


def test_the_best_threshold_costs_188_33(patients):
    costs = PROBLEM.threshold_costs(PROBLEM.risk, patients, [0, 0.01, 0.05, 0.1, 0.2, 0.5, 0.9, 1])
    assert costs[0] == pytest.approx(200.08)
    assert costs[1] == pytest.approx(PROBLEM.costs(patients, np.inf).mean())
    assert 0.01 <= costs.idxmin() <= 0.2
    # About 0.07% of patients are missed, at 292 each, so the standard error is 0.014.
    assert costs.min() == pytest.approx(188.33, abs=0.05)


def test_the_search_agrees_with_checking_each_patient_each_day():
    def erratic(X):
        return np.sin(X.to_numpy() @ np.arange(1.0, 9) * 7.3) * np.where(X["days"] < 1380, 0.99, 1)

    patients, thresholds = PROBLEM.pathways(150, seed=1), [-2, 0.5, 0.95, 0.9899, 0.995, 2]
    totals = np.zeros(len(thresholds))
    for rare, (_, onsets) in zip(patients.rare, patients.onsets.iterrows(), strict=True):
        days = np.arange(onsets.min(), 1461)
        risks = erratic(
            pd.DataFrame({name: 1 * (day <= days) for name, day in onsets.items()} | {"days": days - days[0]})
        )
        for place, threshold in enumerate(thresholds):
            if (risks > threshold).any():
                totals[place] += 200 + 0.08 * (np.argmax(risks > threshold) + 1)
            else:
                totals[place] += MISSED if rare else 75 + 0.08 * len(days)
    assert patients.rare.any()
    np.testing.assert_allclose(PROBLEM.threshold_costs(erratic, patients, thresholds), totals / 150)


def test_the_exact_risk_is_the_share_of_rare_cases_among_like_records():
    X, y, _ = PROBLEM.sample(500_000, seed=2)
    risk = PROBLEM.risk(X)
    parts = pd.DataFrame({"seen": y, "expected": risk, "variance": risk * (1 - risk)})
    groups = parts.groupby([X["symptom_2"], X["symptom_7"], X["symptom_9"], X["days"] // 15]).sum()
    assert (groups["expected"] > 20).sum() > 15
    assert (abs(groups["seen"] - groups["expected"]) < 4 * np.sqrt(groups["variance"]) + 2).all()


def test_the_oracle_weighs_the_days_that_are_left():
    # With no doctors to pay, a referral is a bet on how early in the four years the first symptom came.
    problem = Referral(specialist_cost=1385, doctor_cost=0, daily_cost=1)
    X, y, z = problem.sample(200_000, seed=3)
    gains = pd.Series(problem.loss(np.zeros(len(y)), y, z) - problem.loss(np.ones(len(y)), y, z))
    groups = gains.groupby([problem.oracle(X), X["symptom_1"], X["symptom_2"], X["days"]]).agg(["mean", "sem", "size"])
    clear = groups[(groups["size"] > 100) & (groups["mean"].abs() > 4 * groups["sem"])]
    assert clear.loc[0, "mean"].max() < 0 < clear.loc[1, "mean"].min()


def test_only_visible_symptoms_are_recorded_and_every_patient_has_one(patients):
    assert list(patients.onsets) == [f"symptom_{number}" for number in (1, 2, 3, 5, 6, 7, 9)]
    assert 1 <= patients.first_day.min() < patients.first_day.max() < np.inf
    assert set(patients.syndrome[patients.rare]) == {"1"}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda few, X: PROBLEM.costs(few, -1), "0 or more, not -1"),
        (lambda few, X: PROBLEM.costs(few, np.nan), "0 or more, not nan"),
        (lambda few, X: PROBLEM.costs(few, [1, 2]), r"not the shape \(2,\)"),
        (lambda few, X: PROBLEM.threshold_costs(lambda X: np.ones((len(X), 2)), few), "one number per row"),
        (lambda few, X: PROBLEM.threshold_costs(lambda X: X["days"].replace(9, np.nan), few), "NaN .*'days': 9"),
        (lambda few, X: PROBLEM.threshold_costs(PROBLEM.risk, few, [np.nan]), "threshold must be finite"),
        (lambda few, X: PROBLEM.risk(X * 0), "row 0 of X has none"),
        (lambda few, X: PROBLEM.risk(X.assign(symptom_7=2)), "must be 0 or 1"),
        (lambda few, X: PROBLEM.risk(X.assign(days=-1)), "0 or more, but row 0 has -1"),
    ],
)
def test_bad_arguments_are_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call(PROBLEM.pathways(5, 0), PROBLEM.sample(5, 0).X)
