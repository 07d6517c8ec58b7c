import itertools

import numpy as np
import pytest

import optant as op
from optant import problems
from optant.problems import DoseRule, Insulin, MealPlan, search_doses, search_meals


@pytest.mark.parametrize(
    ("scenario", "patient", "target"),
    [("thesis", "adult#001", 0.92), ("thesis", "adult#003", 0.745), ("standard", "adult#003", 0.979)],
)
def test_the_search_reaches_the_best_known_scores(scenario, patient, target):
    found = search_doses(Insulin(patient, scenario=scenario), seed=0, generations=40, replications=8)
    assert found.score > target
    assert found.failed == 0


@pytest.mark.parametrize("meals", [{8: 40, 19: 60}, {8: 0, 19: 0}])
def test_fixed_doses_are_as_good_as_the_best_on_a_grid(meals):
    problem = Insulin("child#003", 9, meals=meals)
    grid = [problems.FixedDoses(doses) for doses in itertools.product(np.linspace(0, 8, 33), repeat=2)]
    found = search_doses(problem, seed=0, fixed=True, generations=20, replications=2)
    assert found.score > problem.score_rules(grid, 1, 0).max() - 1e-4
    assert np.ptp(found.policy.act(glucose=[60, 300], carbs=[0, 90], meal=1)) == 0


def test_with_skipped_meals_the_rule_follows_the_grams():
    problem = Insulin(days=15, meals=MealPlan(skip=0.3, size_spread=0.3))
    full, fixed = (search_doses(problem, seed=0, fixed=fixed, generations=8) for fixed in (False, True))
    standard = problem.score_rules([problems.BolusRule()], 32, full.runs.seed).mean()
    assert full.score > max(fixed.score, standard)


def test_rare_failures_do_not_leave_the_search_below_the_standard_rule():
    meals = MealPlan(time_spread=30, size_spread=0.25, miscount=0.2, skip=0.1)
    problem = Insulin("adolescent#002", meals=meals, variation=0.2)
    found = search_doses(problem, seed=0, generations=12)
    assert found.score > problem.score_rules([problems.BolusRule()], 32, found.runs.seed).mean()


def test_a_seed_fixes_the_search_and_the_score_is_that_of_the_policy():
    problem = Insulin(days=5)
    one, two = (search_doses(problem, seed=3, generations=4, replications=3, n_jobs=jobs) for jobs in (1, 2))
    assert one.policy == two.policy
    native = problem.score_rules(np.array([one.policy]), 3, one.runs.seed)[0]
    np.testing.assert_allclose(one.runs.measure("score"), native, rtol=1e-12)
    assert "3 fresh replications" in repr(one)
    assert len(one.plot().axes[0].lines[0].get_ydata()) == 4


def test_a_rule_gives_the_dose_of_its_formula():
    rule = DoseRule([-2, 1], [10, np.inf], [0.1, 0], [100, 100])
    np.testing.assert_allclose(rule.act(glucose=[150, 90, 300], carbs=[50, 10, 50], meal=[0, 0, 1]), [8, 0, 1])
    with pytest.raises(ValueError, match="ratio must be above 0"):
        DoseRule([1], [0], [0], [100])
    with pytest.raises(ValueError, match="slope must be a list"):
        DoseRule([1], [10], [0, 0], [100])


def test_drawn_plans_keep_to_the_limits():
    problem = Insulin(days=15, meals=MealPlan([8, 19], [60.5, 80], miscount=0.1))
    found = search_meals(problem, 12, seed=0, meals=(3, 4), hours=(9, 13), generations=1, replications=2)
    drawn = [plan for plan in found.plans if plan != problem.meals]
    assert len(drawn) == 12
    assert {len(plan) for plan in drawn} == {3, 4}
    assert {time for plan in drawn for time in plan.times} == {9, 10, 11, 12, 13}
    assert all(sum(plan.grams) == 140.5 and min(plan.grams) >= 1 and plan.miscount == 0.1 for plan in drawn)


def test_spreading_the_grams_beats_one_feast():
    spread = {7: 50, 12: 50, 17: 50, 22: 50}
    problem = Insulin(days=9, meals={12: 200})
    found = search_meals(problem, [{12: 100, 13: 100}, spread], seed=0, generations=8, replications=4)
    assert found.meals == found.plans[0] == MealPlan(list(spread), list(spread.values()))
    assert found.gain.interval()[0] > 0
    again = op.simulate(problem.replace(meals=found.meals), found.policy, 4, found.doses.runs.seed)
    assert again.estimate("score") == found.score
    assert "07:00, 50 g" in repr(found)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"plans": 0}, "plans must be at least 1"),
        ({"plans": {7: 50}}, "a list of meal plans"),
        ({"meals": 3}, "meals must be a pair"),
        ({"hours": (22, 6)}, "the most of hours"),
        ({"hours": (6, 8)}, "6 meals do not fit"),
        ({"generations": 0}, "generations must be at least 1"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        search_meals(Insulin(days=1), **options)


def test_another_problem_is_refused():
    with pytest.raises(TypeError, match=r"needs a problems\.Insulin"):
        search_doses(problems.RunIn())


def test_the_example(run_example):
    sizes = "--days 9 --generations 8 --rounds 1 --plans 2 --replications 2"
    scores, plots = run_example("insulin_dosing.py", *sizes.split())
    assert min(scores["policy search"], scores["best meal plan"]) > scores["standard rule"]
    assert plots == {"insulin_glucose", "insulin_doses", "insulin_meal_plans"}
