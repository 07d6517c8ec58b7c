"""Dosing rules, patients, devices and meal plans: saved now, and as format version 1 stored them."""

from pathlib import Path

import numpy as np
import pytest

import optant as op
from optant import problems
from optant.problems.insulin.dose_rule import DoseRule

STORED = Path(__file__).with_name("version_1") / "insulin.optant"


def everything():
    return {
        "standard": problems.BolusRule(),
        "by meal": problems.BolusRule([10, 8], 25, 120),
        "fixed": problems.FixedDoses([4, 7]),
        "general": DoseRule([1, 6], [10, np.inf], [0.02, 0], [120, 0]),
        "parts": {
            "patient": problems.Patient("heavier", {**problems.Patient.named("adult#001").parameters, "BW": 115}),
            "meals": problems.MealPlan(["07:20", "19:01"], [45, 80], time_spread=30, miscount=0.2, skip=0.1),
            "pump": problems.Pump(0.5, max_bolus=2),
            "sensor": problems.Sensor.named("GuardianRT"),
        },
    }


@pytest.fixture(scope="module", params=["stored", "new"])
def loaded(request, tmp_path_factory):
    if request.param == "stored":
        return op.load(STORED)
    path = tmp_path_factory.mktemp("saved") / "insulin.optant"
    op.save(everything(), path)
    return op.load(path)


def test_everything_comes_back_equal(loaded):
    assert loaded == everything()
    assert loaded["parts"]["meals"].labels == ["07:20, 45 g", "19:01, 80 g"]


@pytest.mark.parametrize(("name", "dose"), [("standard", 9), ("by meal", 12.4), ("fixed", 7), ("general", 6)])
def test_a_rule_gives_its_dose(loaded, name, dose):
    patient = {"carb_ratio": 10, "correction_factor": 40} if name == "standard" else {}
    assert loaded[name].act(glucose=180, carbs=80, meal=1, **patient) == pytest.approx(dose)


def test_the_parts_make_the_same_problem(loaded):
    now, before = (
        op.simulate(problems.Insulin(days=2, **each["parts"]), each["by meal"], replications=3, seed=1, record="trace")
        for each in (loaded, everything())
    )
    np.testing.assert_array_equal(now.paths["trace"], before.paths["trace"])


def test_a_tuning_keeps_its_rule(tmp_path):
    rule = problems.FixedDoses([5, 6, 1, 7])
    tuned = op.tune(problems.Insulin(days=1), rule, rule.spaces, budget=100, seed=1)
    op.save(tuned, tmp_path / "tuning")
    assert op.load(tmp_path / "tuning").policy == tuned.policy != rule
