import itertools

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import optant as op
from optant.questionnaire.plan import DONE, KNOWN, Survey, Training, interview
from optant.questionnaire.rollout import fit_fixed, fit_rollout
from optant.questionnaire.tree_plan import TreePlan


def survey_of(columns, budget, categories=None, question_of=None, costs=None):
    question_of = np.arange(columns) if question_of is None else np.array(question_of)
    costs = np.ones(question_of.max() + 1) if costs is None else np.array(costs, float)
    return Survey(np.zeros(columns, int) if categories is None else np.array(categories), question_of, costs, budget)


def outcome(plan, survey, answers):
    seen, asked = interview(plan, survey, answers)
    return *plan.predict(seen, asked), asked


def switching(columns, rows=3000):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, columns))
    mean = np.where(x[:, 2] < 0, x[:, 0] + x[:, 1], x[:, 3] + x[:, 4])[:, None]
    return x, mean, mean + rng.normal(size=(rows, 1))


def least_squares(x, y):
    design = np.column_stack([np.ones(len(x)), x])
    return design @ np.linalg.lstsq(design, y)[0]


@pytest.mark.parametrize("seed", range(8))
def test_the_fixed_set_is_the_best_of_all_and_predicts_by_least_squares(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(2000, 7)) @ rng.normal(size=(7, 7)) + 0.5 * rng.normal(size=(2000, 7)) + 50
    y = x @ rng.normal(size=(7, 2)) + rng.normal(size=(2000, 2))
    survey = survey_of(7, 4, question_of=[KNOWN, 0, 1, 1, 2, 3, 4], costs=[1, 2, 1, 3, 2])
    sets = [np.array([flags]) for flags in itertools.product([False, True], repeat=5) if survey.costs @ flags <= 4]
    best = min(((y - least_squares(x[:, survey.revealed(asked)[0]], y)) ** 2).sum(axis=1).mean() for asked in sets)
    predicted, error, asked = outcome(fit_fixed(survey, Training(x, y)), survey, x)
    assert (asked == asked[0]).all()
    assert ((y - predicted) ** 2).sum(axis=1).mean() == pytest.approx(best, rel=0.003)
    assert error == pytest.approx(best, rel=0.02)
    expected = least_squares(x[:, survey.revealed(asked)[0]], y)
    assert np.sqrt(np.mean((predicted - expected) ** 2)) < 0.01 * y.std()


@pytest.mark.parametrize("columns", [6, 120])
def test_the_switch_is_asked_first_whatever_the_threads(columns):
    x, mean, y = switching(columns)
    survey = survey_of(columns, 3)
    plan = fit_rollout(survey, Training(x, y))
    predicted, error, _ = outcome(plan, survey, x)
    assert plan.question[0] == 2
    assert np.mean((predicted - mean) ** 2) < 0.05
    assert error.mean() == pytest.approx(1, rel=0.1)
    assert plan.error[0] == pytest.approx(y.var(), rel=0.01)
    np.testing.assert_equal(fit_rollout(survey, Training(x, y), threads=3).saved_state(), plan.saved_state())


def test_a_fixed_set_may_hold_a_question_that_no_line_needs():
    x, _, y = switching(6)
    survey = survey_of(6, 3)
    _, error, asked = outcome(fit_fixed(survey, Training(x, y)), survey, x)
    assert (asked == asked[0]).all()
    assert asked[0, 2]
    # The noise, and the half of the rows whose two answers are not asked.
    assert error.mean() == pytest.approx(2, rel=0.08)


def test_a_large_fixed_set_serves_both_sides_of_the_switch():
    x, _, y = switching(100)
    survey = survey_of(100, 7)
    assert outcome(fit_fixed(survey, Training(x, y)), survey, x)[2][:, :5].all()


def test_a_skip_leads_to_the_question_that_stands_in_best():
    rng = np.random.default_rng(1)
    x = rng.normal(size=(3000, 3))
    x[:, 1] = x[:, 0] + 0.3 * x[:, 1]
    y = (2 * x[:, 0] + 0.5 * x[:, 2] + 0.1 * rng.normal(size=3000))[:, None]
    survey = survey_of(3, 2)
    plan = fit_rollout(survey, Training(x, y))
    assert outcome(plan, survey, x)[2].mean(axis=0).tolist() == [1, 0, 1]
    x[:, 0] = np.nan
    predicted, error, asked = outcome(plan, survey, x)
    assert asked.mean(axis=0).tolist() == [1, 1, 0]
    assert predicted == pytest.approx(least_squares(x[:, 1], y), abs=0.01)
    assert error == pytest.approx(np.mean((y - predicted) ** 2), rel=0.01)


def test_categories_and_telling_gaps_are_learned():
    rng = np.random.default_rng(2)
    x = np.column_stack([rng.integers(5, size=3000), rng.integers(3, size=3000), rng.normal(size=(3000, 2))])
    x[rng.random(3000) < 0.2, 2] = np.nan
    slope = np.where(x[:, 0] == 3, -2, 1)
    mean = (np.array([0, 3, -1, 2, 1])[x[:, 0].astype(int)] + np.nan_to_num(slope * x[:, 2], nan=4))[:, None]
    survey = survey_of(4, 2, categories=[5, 3, 0, 0])
    plan = fit_rollout(survey, Training(x, mean + 0.3 * rng.normal(size=(3000, 1))))
    assert np.mean((outcome(plan, survey, x)[0] - mean) ** 2) < 0.005


@pytest.mark.parametrize("classes", [2, 4])
def test_probabilities_are_those_of_logistic_regression(classes):
    rng = np.random.default_rng(3)
    x = rng.normal(size=(3000, 4))
    labels = (x[:, :2] @ rng.normal(size=(2, classes)) + rng.gumbel(size=(3000, classes))).argmax(axis=1)
    survey = survey_of(4, 2)
    chances, _, _ = outcome(fit_rollout(survey, Training(x, np.eye(classes)[labels], True)), survey, x)
    assert chances == pytest.approx(LogisticRegression().fit(x[:, :2], labels).predict_proba(x[:, :2]), abs=0.02)


@pytest.mark.parametrize(("size", "shift"), [(1e-200, 0), (1e200, 0), (1, 1e9)])
def test_units_do_not_matter(size, shift):
    x, _, y = switching(6, 600)
    survey = survey_of(6, 3)
    plain, moved = (outcome(fit_rollout(survey, Training(z, y)), survey, z)[0] for z in (x, x * size + shift))
    assert moved == pytest.approx(plain, abs=1e-4)


@pytest.mark.parametrize("seed", range(40))
def test_odd_tables_give_finite_predictions_within_the_budget(seed):
    rng = np.random.default_rng(seed)
    rows, classes = rng.choice([1, 2, 7, 60, 400]), bool(seed % 2)
    x = rng.integers(rng.integers(1, 6, size=6), size=(rows, 6)).astype(float)
    x[:, 5] = x[:, 4]
    labels = (x[:, 0] * x[:, 1] + x[:, 4]).astype(int) % 3
    x[rng.random(x.shape) < rng.choice([0, 0.3, 1], size=6)] = np.nan
    survey = survey_of(6, rng.choice([0, 0.3, 9]), rng.choice([0, 5], 6), [2, KNOWN, 0, 1, 0, 3], [0.1, 0.2, 0.1, 0.3])
    for fit in fit_rollout, fit_fixed:
        plan = fit(survey, Training(x, np.eye(4)[labels] if classes else labels[:, None] * 1.0, classes))
        predicted, error, asked = outcome(plan, survey, np.where(rng.random(x.shape) < 0.3, np.nan, x))
        assert np.isfinite(predicted).all()
        assert (error >= 0).all()
        assert (asked @ survey.costs <= survey.budget + 1e-9).all()
        assert not classes or (predicted > 0).all()


def test_a_saved_tree_is_the_same_and_a_damaged_one_is_refused(tmp_path):
    x, _, y = switching(6, 600)
    plan = fit_rollout(survey_of(6, 3), Training(x, y))
    op.save(plan, tmp_path / "plan")
    state = op.load(tmp_path / "plan").saved_state()
    np.testing.assert_equal(state, plan.saved_state())
    faults = {"children": 0 * plan.children, "n_terms": plan.n_terms + 1, "error": plan.error[1:]}
    for name, value in (faults | {"question": plan.question - DONE}).items():
        with pytest.raises(ValueError, match="damaged"):
            TreePlan.from_saved(state | {name: value})
    with pytest.raises(ValueError, match="does not exist"):
        plan.check(survey_of(2, 1))


@pytest.mark.parametrize("stray", [30, -999, 1e90])
def test_stray_answers_do_not_flatten_a_slope(stray):
    x, mean, y = switching(6)
    spoiled, survey = x.copy(), survey_of(6, 3)
    spoiled[:6, 0], spoiled[6:9, 0] = stray, np.nan
    predicted = outcome(fit_rollout(survey, Training(spoiled, y)), survey, x)[0]
    assert np.sqrt(np.mean((predicted - mean) ** 2)) < 0.25


def test_far_answers_count_where_the_target_follows_them():
    rng = np.random.default_rng(0)
    x, survey = rng.lognormal(sigma=2, size=(1000, 1)), survey_of(1, 1)
    plan = fit_rollout(survey, Training(x, 3 * x + rng.normal(size=x.shape)))
    assert outcome(plan, survey, x)[0] == pytest.approx(3 * x, abs=1, rel=0.01)
