import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.ensemble import RandomForestClassifier

from optant.problems import NoisyCurve, TwoDiscs
from optant.supervised import TaskForest


@pytest.mark.parametrize(
    ("error", "losses"), [("squared", [4, 4, 4, 4]), ("quantile", [1.5, 0.5, 1.5, 0.5]), ("signed", [0, 2, 2, 0])]
)
def test_the_losses_above_and_below_a_positive_and_a_negative_y(error, losses):
    assert NoisyCurve(error).loss(np.array([5.0, 1, -1, -5]), np.array([3.0, 3, -3, -3])).tolist() == losses


@pytest.mark.parametrize("error", ["squared", "quantile", "signed"])
@pytest.mark.parametrize(("x", "mean"), [(-4, 1.76), (0, 0), (5, -1.75), (9, 1.89)])
def test_the_oracle_is_the_brute_force_minimum(error, x, mean):
    problem, grid = NoisyCurve(error), np.linspace(-5, 5, 501)
    y = stats.norm(mean, 2).ppf((np.arange(2000) + 0.5) / 2000)
    best = grid[np.argmin([problem.loss(np.full_like(y, decision), y).mean() for decision in grid])]
    assert problem.oracle(pd.DataFrame({"x": [x]})).item() == pytest.approx(best, abs=0.02)


@pytest.mark.parametrize(("cost", "decisions"), [(0.1, [1, 1, 1]), (1, [1, 1, 0]), (10, [1, 0, 0]), (20, [0, 0, 0])])
def test_dearer_false_positives_give_up_one_region_after_another(cost, decisions):
    X = pd.DataFrame({"x1": [5, -15, 15], "x2": [5, 0, -15]})
    assert TwoDiscs(false_positive=cost).oracle(X).tolist() == decisions


def test_the_oracle_errs_as_often_as_the_areas_say():
    # The square cuts a segment of 120 degrees off the second disc.
    first = 100 * np.pi / 1600
    second = first - 50 * (2 * np.pi / 3 - np.sin(2 * np.pi / 3)) / 1600
    exact = 2 * (0.05 * first + 0.15 * second) + 3 * 0.15 * (1 - first - second)
    problem = TwoDiscs(false_positive=2, false_negative=3)
    sample = problem.sample(400_000, 0)
    assert problem.mean_loss(problem.oracle(sample.X), sample) == pytest.approx(exact, abs=0.005)


def test_a_forest_matches_a_thresholded_classifier_where_the_discs_are_hard_to_tell_apart():
    # The threshold, 10/11, lies between the two discs' chances, so neither learner gets near the oracle.
    problem, settings = TwoDiscs(false_positive=10), {"n_estimators": 20, "min_samples_leaf": 50, "random_state": 0}
    (X, y, _), test = problem.sample(8000, 0), problem.sample(40_000, 1)
    decisions = (
        TaskForest(problem.loss, decisions=problem.decisions, max_features=2, **settings).fit(X, y).predict(test.X)
    )
    chances = RandomForestClassifier(max_samples=0.5, max_features=2, **settings).fit(X, y).predict_proba(test.X)[:, 1]
    assert problem.mean_loss(decisions, test) < 1.03 * problem.mean_loss(chances > 10 / 11, test)
    assert problem.mean_loss(decisions, test) < problem.mean_loss(0, test)
