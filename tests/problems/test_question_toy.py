import itertools

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from optant.problems import QuestionToy


def every_respondent(*answers):
    return pd.DataFrame(itertools.product(*answers), columns=[f"X{j + 1}" for j in range(len(answers))])


def best_predictions(X, y, budget):
    """Those of the questionnaire with the least squared error, by trying every one on equally likely rows."""
    options = [np.full(len(y), y.mean())]
    for column in X.T if budget else ():
        if len(answers := np.unique(column)) > 1:
            options.append(np.empty(len(y)))
            for rows in column == answers[:, None]:
                options[-1][rows] = best_predictions(X[rows], y[rows], budget - 1)
    return min(options, key=lambda predictions: np.sum((predictions - y) ** 2))


def test_three_questions_of_model_1_reach_the_known_auc():
    X = every_respondent(*[(0, 1)] * 8)
    y = QuestionToy(1).oracle(X)
    assert roc_auc_score(y, best_predictions(X.to_numpy(), y, 3)) == pytest.approx(0.8865, abs=5e-5)


def test_three_questions_of_model_2_reach_the_known_error():
    X = every_respondent(*[(0, 1)] * 5, np.arange(0.05, 1, 0.1))
    mean = QuestionToy(2).oracle(X)
    bias = best_predictions(X.to_numpy(), mean, 3) - mean
    assert np.sqrt(np.mean(bias**2) + 0.2**2) == pytest.approx(0.3165, abs=5e-5)


def test_a_negative_third_answer_of_model_3_points_to_the_first_two():
    X, y, _ = QuestionToy(3, questions=10).sample(40_000, 0)
    for rows, slopes in ((X.X3 < 0, [1, 1, 0, 0, 0]), (X.X3 >= 0, [0, 0, 0, 1, 1])):
        np.testing.assert_allclose(np.linalg.lstsq(X[rows], y[rows])[0], slopes + [0] * 5, atol=0.04)


@pytest.mark.parametrize(
    ("toy", "variance", "mean", "sd"),
    [
        (QuestionToy(1), 0, 0.5, 0.5),
        (QuestionToy(2), 0.04, 0.5, [0.5] * 5 + [12**-0.5]),
        (QuestionToy(3), 2, 0, 1),
        (QuestionToy(3, noise_sd=0.5), 0.25, 0, 1),
    ],
)
def test_samples_follow_the_law(toy, variance, mean, sd):
    sample = toy.sample(40_000, 0)
    assert toy.mean_loss(toy.oracle(sample.X), sample) == pytest.approx(variance, rel=0.03)
    np.testing.assert_allclose(sample.X.mean(), mean, atol=0.02)
    np.testing.assert_allclose(sample.X.std(), sd, atol=0.02)
    pd.testing.assert_frame_equal(sample.X, toy.sample(40_000, 0).X)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: QuestionToy(4), "model must be at most 3"),
        (lambda: QuestionToy(3, questions=7), "questions must be at least 8"),
        (lambda: QuestionToy(1, noise_sd=1), "takes no noise_sd"),
        (lambda: QuestionToy(3, questions=100_000).sample(1e6, 0), "n must be at most"),
    ],
)
def test_bad_arguments_are_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()
