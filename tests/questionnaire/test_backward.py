import pickle

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.tree import DecisionTreeRegressor

from optant.problems.question_toy import QuestionToy
from optant.questionnaire.backward import fit_backward
from optant.questionnaire.plan import KNOWN, Survey, Training, interview
from optant.questionnaire.predictors import PREDICTORS, Features
from optant.rl.regression import Learner

TREE = DecisionTreeRegressor(min_samples_leaf=5)


def plain(columns, budget):
    return Survey(np.zeros(columns, int), np.arange(columns), np.ones(columns), budget)


def switch(rows):
    """The first answer alone tells nothing, but says which of the next two is the target."""
    X = np.random.default_rng(0).choice([-1.0, 1.0], size=(rows, 4))
    return X, np.where(X[:, :1] < 0, X[:, 1:2], X[:, 2:3])


@pytest.mark.parametrize(("predictor", "regressor"), [("auto", None), *((name, TREE) for name in PREDICTORS)])
def test_it_looks_ahead_to_the_plan_without_error(predictor, regressor):
    (X, y), survey = switch(600), plain(4, 2)
    plan = pickle.loads(pickle.dumps(fit_backward(survey, Training(X, y), 0, 1, regressor, predictor)))
    seen, asked = interview(plan, survey, X)
    assert (asked == np.column_stack([np.ones(600), X[:, 0] < 0, X[:, 0] > 0, np.zeros(600)])).all()
    predicted, error = plan.predict(seen, asked)
    assert predicted == pytest.approx(y, abs=1e-3)
    assert error.max() < 0.01
    assert plan.predict(np.full((1, 4), np.nan), np.zeros((1, 4), bool))[1] == pytest.approx(1, abs=0.3)


@pytest.mark.parametrize("name", PREDICTORS)
def test_each_predictor_gives_the_conditional_mean(name):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(2000, 1)) * [1, 0.8] + rng.normal(size=(2000, 1)) * [0, 0.6]
    learner = Learner(1, None if name == "masks" else LinearRegression())
    predict = PREDICTORS[name](Features(plain(2, 2), X, np.ones(2, bool)), Training(X, X[:, 1:]), learner)
    first = np.linspace(-1.5, 1.5, 40)
    predicted = predict(np.column_stack([first, np.full(40, np.nan)]))[:, 0]
    assert np.abs(predicted - 0.8 * first).mean() < 0.15


@pytest.mark.parametrize("predictor", PREDICTORS)
def test_costs_groups_known_columns_categories_and_skips(predictor):
    rng = np.random.default_rng(2)
    X = rng.integers(3, size=(400, 5)).astype(float)
    label = np.where(X[:, 0] == 0, X[:, 2], X[:, 3]).astype(int)
    X[rng.random(X.shape) < 0.03] = np.nan
    survey = Survey(np.full(5, 3), np.array([KNOWN, 0, 1, 2, 2]), np.array([1.0, 2, 2]), 2)
    plan = fit_backward(survey, Training(X, np.eye(3)[label], True), regressor=TREE, predictor=predictor)
    seen, asked = interview(plan, survey, X)
    chances = plan.predict(seen, asked)[0]
    assert chances.sum(axis=1) == pytest.approx(1)
    assert (chances.argmax(axis=1) == label).mean() > 0.85
    assert plan.predict(seen[:7], asked[:7])[0] == pytest.approx(chances[:7])


def test_the_useful_questions_are_found_among_many():
    X, survey = np.random.default_rng(3).normal(size=(300, 40)), plain(40, 2)
    plan = fit_backward(survey, Training(X, X[:, [17]] + X[:, [33]]), regressor=LinearRegression())
    assert interview(plan, survey, X)[1][:, [17, 33]].mean() > 0.9


def test_a_budget_that_buys_nothing_predicts_the_mean():
    (X, y), survey = switch(50), plain(4, 0.5)
    plan = fit_backward(survey, Training(X, y))
    assert plan.predict(*interview(plan, survey, X))[0] == pytest.approx(y.mean())


def test_bad_choices_are_named():
    X = np.random.default_rng(0).normal(size=(100, 14))
    with pytest.raises(ValueError, match="predictor must be one of"):
        fit_backward(plain(14, 7), Training(X, X[:, :1]), predictor="forest")
    with pytest.raises(ValueError, match="use 'masks'"):
        fit_backward(plain(14, 7), Training(X, X[:, :1]), predictor="subsets")


def test_on_mixed_answers_it_beats_the_best_fixed_subset():
    X, y, _ = QuestionToy(2).sample(4000, seed=0)
    X, y, survey = X.to_numpy(float), y[:, None], plain(6, 3)
    plan = fit_backward(survey, Training(X[:2000], y[:2000]))
    predicted = plan.predict(*interview(plan, survey, X[2000:]))[0]
    # The best fixed subset's error is 0.405, and the best plan's 0.3165.
    assert np.sqrt(((predicted - y[2000:]) ** 2).mean()) < 0.39


def test_stray_answers_do_not_hide_a_column():
    X, survey = np.random.default_rng(0).normal(size=(400, 2)), plain(2, 1)
    spoiled = X.copy()
    spoiled[:2, 0] = 1e9
    plan = fit_backward(survey, Training(spoiled, X[:, :1]), regressor=LinearRegression())
    assert np.sqrt(np.mean((plan.predict(*interview(plan, survey, X))[0] - X[:, :1]) ** 2)) < 0.2
