import itertools

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from optant.problems.question_toy import QuestionToy
from optant.questionnaire.exact import exact_applies, fit_exact
from optant.questionnaire.plan import KNOWN, Survey, Training, interview


def survey_of(columns, budget, question_of=None, costs=None, categories=0):
    question_of = np.arange(columns) if question_of is None else np.array(question_of)
    costs = np.ones(question_of.max() + 1) if costs is None else np.array(costs, float)
    return Survey(np.full(columns, categories), question_of, costs, budget)


def every_row(levels, columns):
    return np.array(list(itertools.product(levels, repeat=columns)), float)


def predictions(plan, survey, answers):
    return plan.predict(*interview(plan, survey, answers))[0]


def least_loss(survey, X, y, asked, left):
    """By trying every plan."""
    groups = {}
    for row, answers in enumerate(np.nan_to_num(X[:, np.isin(survey.question_of, [KNOWN, *asked])], nan=-1)):
        groups.setdefault(tuple(answers), []).append(row)
    options = [(q, cost) for q, cost in enumerate(survey.costs) if q not in asked and cost <= left]
    return sum(
        min(
            [((y[rows] - y[rows].mean(axis=0)) ** 2).sum()]
            + [least_loss(survey, X[rows], y[rows], [*asked, q], left - cost) for q, cost in options]
        )
        for rows in groups.values()
    )


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("levels", [(0, 1, 2), (0, 1, np.nan)])
@pytest.mark.parametrize(
    "survey",
    [
        survey_of(4, 2),
        survey_of(4, 3, costs=[1, 2, 3, 1], categories=3),
        survey_of(4, 1, question_of=[KNOWN, 0, 1, 2]),
        survey_of(4, 2, question_of=[0, 1, 0, 2], costs=[2, 1, 1]),
    ],
)
def test_with_many_rows_no_plan_is_better(survey, levels, seed):
    X = every_row(levels, 4)
    y = np.random.default_rng(seed).normal(size=(len(X), 2))
    plan = fit_exact(survey, Training(np.tile(X, (300, 1)), np.tile(y, (300, 1))))
    predicted, error = plan.predict(*interview(plan, survey, X))
    least = least_loss(survey, X, y, [], survey.budget)
    assert ((predicted - y) ** 2).sum() == pytest.approx(least, rel=1e-3)
    assert error.sum() == pytest.approx(least, rel=1e-2)


def test_the_first_toy_comes_near_its_optimum():
    toy, survey, everyone = QuestionToy(1), survey_of(8, 3), every_row((0, 1), 8)
    scores = []
    for seed in range(10):
        X, y, *_ = toy.sample(4000, seed=seed)
        plan = fit_exact(survey, Training(X.to_numpy(float), np.eye(2)[y], True))
        chances = predictions(plan, survey, everyone)
        assert chances.min() > -1e-12
        assert chances.sum(axis=1) == pytest.approx(1)
        scores.append(roc_auc_score(toy.oracle(type(X)(everyone, columns=X.columns)), chances[:, 1]))
    assert 0.88 <= np.mean(scores) <= 0.8866


def test_rare_cells_do_not_overfit():
    rng, survey = np.random.default_rng(0), survey_of(6, 3, categories=5)
    X = rng.integers(5, size=(2300, 6)).astype(float)
    y = X[:, :1] + rng.normal(size=(2300, 1))
    plan = fit_exact(survey, Training(X[:300], y[:300]))
    # Plain means of the 125 cells would be off by a square of about 0.5.
    assert ((predictions(plan, survey, X[300:]) - X[300:, :1]) ** 2).mean() < 0.06


@pytest.mark.parametrize("odd", [np.nan, 2])
def test_after_a_skip_or_a_new_category_the_rest_of_the_budget_is_used_best(odd):
    X, survey = np.tile(every_row((0, 1), 4), (50, 1)), survey_of(4, 2, categories=3)
    # After either answer to the first question another is best, but without one it is the last.
    y = np.where(X[:, 0] == 0, 3 * X[:, 1], 3 * X[:, 2]) + 2 * X[:, 3] + 10 * X[:, 0]
    plan = fit_exact(survey, Training(X, y[:, None]))
    seen, asked = interview(plan, survey, np.array([[odd, 0, 0, 1], [0, 0, 0, 1]]))
    assert asked.tolist() == [[True, False, False, True], [True, True, False, False]]
    assert plan.predict(seen, asked)[0][:, 0] == pytest.approx([8.5, 1], abs=0.05)


def test_a_category_that_one_cell_lacks_is_predicted_from_the_others():
    X, survey = np.tile(every_row((0, 1, 2), 2), (50, 1)), survey_of(2, 2, categories=3, question_of=[KNOWN, 0])
    X = X[(X[:, 0] != 0) | (X[:, 1] != 2)]
    plan = fit_exact(survey, Training(X, 10 * X[:, 1:] + X[:, :1] / 10))
    assert predictions(plan, survey, np.array([[0.0, 2]])) == pytest.approx(20, abs=0.3)


@pytest.mark.parametrize("rows", [1, 50])
def test_a_constant_target_needs_no_question(rows):
    X, survey = np.random.default_rng(0).integers(2, size=(rows, 3)).astype(float), survey_of(3, 2)
    plan = fit_exact(survey, Training(X, np.full((rows, 1), 0.1)))
    assert not interview(plan, survey, X)[1].any()
    assert predictions(plan, survey, X) == pytest.approx(0.1)


def test_large_or_continuous_tables_are_refused():
    rng = np.random.default_rng(0)
    coins, y = rng.integers(2, size=(100, 200)).astype(float), rng.normal(size=(100, 1))
    assert exact_applies(survey_of(8, 3), Training(coins[:, :8], y))
    for X, cause in (coins, "too many sets"), (y, "100 different answers"):
        assert not exact_applies(survey_of(X.shape[1], 5), Training(X, y))
        with pytest.raises(ValueError, match=cause):
            fit_exact(survey_of(X.shape[1], 5), Training(X, y))
