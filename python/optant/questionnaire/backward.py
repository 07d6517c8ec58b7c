"""A questionnaire learned by regression, from the last question back to the first."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor

from optant.questionnaire.features import without_strays
from optant.questionnaire.plan import DONE, KNOWN, Survey, Training
from optant.questionnaire.predictors import (
    PREDICTORS,
    Features,
    Predictor,
    Regression,
    random_interviews,
    shown,
    without_copies,
)
from optant.rl.regression import TREES, Choices, Layer, Learner, QFunction, learn_backward, row_keys
from optant.support.types import Array, Floats, Integers

_INTERVIEWS = 24_000
_MAX_REPEATS = 32
_ANSWERS_KEPT = 10_000_000
_FEW_SUBSETS = 250
_MAX_SUBSETS = 1000
_SHORTLIST = 10
_LEAF_ROWS = 10


@dataclass(frozen=True, eq=False)
class BackwardPlan:
    """`gains[k]` estimates, after k questions, the loss that each next question and those after it will save."""

    features: Features
    gains: list[QFunction]
    predictor: Predictor
    error: Regression

    def next_questions(self, answers: Floats, asked: Array) -> Integers:
        return _best_questions(self.features, self.gains, answers, asked)

    def predict(self, answers: Floats, asked: Array) -> tuple[Floats, Floats]:
        if not len(answers):
            return self.predictor(np.full((1, answers.shape[1]), np.nan))[:0], np.zeros(0)
        return self.predictor(answers), self.error(self.features.with_masks(answers))[:, 0].clip(0)


def fit_backward(
    survey: Survey, training: Training, seed: int = 0, threads: int = 1, regressor: Any = None, predictor: str = "auto"
) -> BackwardPlan:
    """Learn Q_k(s, j) = E[loss(s) - loss(s') + max over j' of Q_{k+1}(s', j')] (Logé 2021, section 9.3).

    Here s is what k questions have shown, s' adds the answer to question j, and the loss is the predictor's squared
    error. Training rows are interviewed at random, and each half is scored by a predictor fitted on the other. Of
    many questions, only a shortlist is asked: ten, or twice as many as the budget buys, by a forest's importances.

    Args:
        regressor: Any scikit-learn regressor, for the Q-values and the predictor. None is a forest.
        predictor: "subsets", "masks", "imputation" or "kernel". "auto" is "subsets" if they are few, else "masks".
    """
    if predictor not in (names := ("auto", *PREDICTORS)):
        raise ValueError(f"predictor must be one of {', '.join(map(repr, names))}, not {predictor!r}")
    if (n := len(training.answers)) < 2:
        raise ValueError(f"backward learning needs at least 2 rows, not {n}")
    answers = training.answers.copy()
    for column in np.flatnonzero(survey.categories == 0):
        answers[:, column] = without_strays(answers[:, column], training.targets)
    training = Training(answers, training.targets, training.classes)
    rng, learner = np.random.default_rng(seed), Learner(1, regressor, seed=seed, threads=threads)
    features = Features(survey, training.answers, _shortlist(survey, training, seed, threads))
    # Repeated rows are cheap, since the forest merges them.
    distinct = len(np.unique(row_keys(training.answers[:, features.columns])))
    merged = regressor is None and 4 * distinct < n
    interviews = _INTERVIEWS * (4 if merged else 1)
    room = max(_ANSWERS_KEPT // (training.answers.shape[1] * (_most_questions(survey) + 1)), 1000)
    order = rng.permutation(n)
    rows = np.resize(order, min(n * int(np.clip(interviews // n, 1, _MAX_REPEATS)), room))
    asked, picks = zip(*random_interviews(features, len(rows), rng), strict=True)
    seen = np.stack([shown(survey, training.answers[rows], step) for step in asked])
    build = PREDICTORS[_chosen(predictor, seen[..., features.columns])]
    second = np.isin(np.arange(n), order[::2])
    halves = [(half, build(features, training.at(~half), learner)) for half in (second, ~second)]

    def losses_of(seen: Floats, rows: Array) -> Floats:
        losses = np.empty(seen.shape[:2])
        for half, predict in halves:
            scored = seen[:, half[rows]]
            predicted = predict(np.concatenate(scored)).reshape(*scored.shape[:2], -1)
            losses[:, half[rows]] = ((predicted - training.targets[rows[half[rows]]]) ** 2).sum(axis=2)
        return losses

    losses = losses_of(seen, rows)

    def layer_at(step: int) -> Layer:
        going = without_copies(rows, asked[step], picks[step])
        going = going[picks[step][going] >= 0]
        onward = going[picks[step + 1][going] >= 0]
        return Layer(
            Choices(_states(features, seen[step, going], asked[step][going]), picks[step][going]),
            (losses[step] - losses[step + 1])[going],
            picks[step + 1][going] >= 0,
            _states(features, seen[step + 1, onward], asked[step + 1][onward]),
            _allowed(features, asked[step + 1][onward]),
        )

    if regressor is None and not merged:
        # Gains are noisy, and one respondent is behind many states, so no leaf may be small.
        steady = replace(learner, regressor=ExtraTreesRegressor(TREES, min_samples_leaf=_LEAF_ROWS))
    else:
        steady = learner
    gains = learn_backward(layer_at, len(asked) - 1, replace(steady, n_actions=len(survey.costs)))
    # The expected loss is learned where the plan leads, which random interviews seldom reach.
    path = _follow(features, gains, training.answers[rows[:n]])
    errors = losses_of(path, rows[:n]).reshape(-1, 1)
    error = Regression(features.with_masks(np.concatenate(path)), errors, steady)
    return BackwardPlan(features, gains, build(features, training, learner), error)


def _best_questions(features: Features, gains: list[QFunction], answers: Floats, asked: Array) -> Integers:
    questions, steps = np.full(len(answers), DONE), asked.sum(axis=1)
    allowed = _allowed(features, asked)
    for step in np.unique(steps[allowed.any(axis=1)]) if gains else ():
        rows = np.flatnonzero(steps == step)
        gain = gains[min(step, len(gains) - 1)]
        values = gain(_states(features, answers[rows], asked[rows]), allowed[rows])
        valued = ~np.isnan(values).all(axis=1)
        questions[rows[valued]] = np.nanargmax(values[valued], axis=1)
    return questions


def _follow(features: Features, gains: list[QFunction], answers: Floats) -> Floats:
    """What is seen of these answers at each step of the plan's interviews: (steps, n, p)."""
    asked = np.zeros((len(answers), len(features.questions)), bool)
    path = [shown(features.survey, answers, asked)]
    while (going := (questions := _best_questions(features, gains, path[-1], asked)) != DONE).any():
        asked[going, questions[going]] = True
        path.append(shown(features.survey, answers, asked))
    return np.stack(path)


def _states(features: Features, answers: Floats, asked: Array) -> Floats:
    skipped = features.survey.revealed(asked) & np.isnan(answers)
    return np.hstack([features.values(answers), asked[:, features.questions], skipped[:, features.columns]])


def _allowed(features: Features, asked: Array) -> Array:
    return np.asarray(features.survey.affordable(asked) & features.questions)


def _chosen(predictor: str, seen: Floats) -> str:
    count = len(np.unique(row_keys(np.isnan(np.concatenate(seen)))))
    if predictor == "auto":
        return "subsets" if count <= _FEW_SUBSETS else "masks"
    if predictor == "subsets" and count > _MAX_SUBSETS:
        raise ValueError(
            f"predictor='subsets' would fit a model for each of {count} sets of answers, and the limit is "
            f"{_MAX_SUBSETS}: use 'masks', which fits one"
        )
    return predictor


def _most_questions(survey: Survey) -> int:
    return int((np.sort(survey.costs).cumsum() <= survey.budget).sum())


def _shortlist(survey: Survey, training: Training, seed: int, threads: int) -> Array:
    """The questions to explore. Random interviews would seldom meet a good set among many."""
    everything = np.ones(len(survey.costs), bool)
    size = max(_SHORTLIST, 2 * _most_questions(survey))
    if len(everything) <= size:
        return everything
    features = Features(survey, training.answers, everything)
    forest = ExtraTreesRegressor(TREES, min_samples_leaf=5, random_state=seed % 2**32, n_jobs=threads)
    forest.fit(features.values(training.answers), training.targets.squeeze() / (training.targets.std() or 1))
    question = survey.question_of[features.source]
    worth = np.bincount(question[question != KNOWN], forest.feature_importances_[question != KNOWN], len(everything))
    affordable = survey.affordable(~everything[None])[0]
    order = np.argsort(np.where(affordable, -worth / survey.costs, np.inf), kind="stable")
    return np.isin(np.arange(len(everything)), order[:size])
