"""Four ways to predict from some of the answers (Logé 2021, section 9.3.3).

Each is built as `Predictor(features, training, learner)`. It takes answers (n, p), NaN where unknown, and gives
predictions (n, k). A skipped answer counts as one that was not asked.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator

import numpy as np

from optant.questionnaire.plan import Survey, Training
from optant.rl.regression import Choices, Learner, row_keys
from optant.support.blas import one_blas_thread
from optant.support.types import Array, Floats, Integers

Predictor = Callable[[Floats], Floats]

_MASKED_ROWS = 30_000
_DONORS = 2000
_IMPUTATIONS = 16
_BLOCK = 512


class Features:
    """Answers as numbers: standardised, or one indicator for each category; 0 where unknown.

    Only the columns of `questions` and the known ones are read.
    """

    def __init__(self, survey: Survey, answers: Floats, questions: Array) -> None:
        self.survey, self.questions = survey, questions
        self.columns = np.flatnonzero(survey.revealed(questions[None])[0])
        widths = np.maximum(survey.categories[self.columns], 1)
        # The column behind each feature.
        self.source = np.repeat(self.columns, widths)
        self._level = np.concatenate([np.arange(width) for width in widths])
        self._unordered = survey.categories[self.source] > 0
        given = np.ma.masked_invalid(answers[:, self.source])
        self._low, self._high = given.min(axis=0).filled(0), given.max(axis=0).filled(0)
        self._centre = given.mean(axis=0).filled(0)
        self._spread = np.where(self._high > self._low, given.std(axis=0).filled(1), 1)

    def values(self, answers: Floats) -> Floats:
        given = answers[:, self.source]
        numbers = (given.clip(self._low, self._high) - self._centre) / self._spread
        return np.asarray(np.nan_to_num(np.where(self._unordered, given == self._level, numbers)))

    def with_masks(self, answers: Floats) -> Floats:
        return np.hstack([self.values(answers), ~np.isnan(answers[:, self.columns])])


def random_interviews(features: Features, count: int, rng: np.random.Generator) -> Iterator[tuple[Array, Integers]]:
    """For each step, what `count` interviews have asked, and what each asks next at random: -1 once it cannot."""
    asked = np.zeros((count, len(features.questions)), bool)
    while True:
        allowed = features.survey.affordable(asked) & features.questions
        going = allowed.any(axis=1)
        if not going.any():
            yield asked, np.full(count, -1)
            return
        picks = np.where(going, np.where(allowed, rng.random(allowed.shape), -1).argmax(axis=1), -1)
        yield asked.copy(), picks
        asked[going, picks[going]] = True


def without_copies(*parts: Array) -> Integers:
    """The first of each set of equal rows. A regressor would take copies of one respondent for more evidence."""
    return np.sort(np.unique(row_keys(np.column_stack(parts)), return_index=True)[1])


def shown(survey: Survey, answers: Floats, asked: Array) -> Floats:
    return np.where(survey.revealed(asked), answers, np.nan)


class Regression:
    """One of `learner`'s regressions for each column of targets. Two classes need only one."""

    def __init__(self, inputs: Floats, targets: Floats, learner: Learner, classes: bool = False) -> None:
        self._two_classes = classes and targets.shape[1] == 2
        choices = Choices(inputs, np.zeros(len(inputs), int))
        self._fits = [learner.fit(choices, target).fits[0] for target in targets.T[int(self._two_classes) :]]
        self._classes = classes

    def __call__(self, inputs: Floats) -> Floats:
        predicted = np.column_stack([fit.predict(inputs) for fit in self._fits])
        if self._two_classes:
            predicted = np.hstack([1 - predicted, predicted])
        if self._classes:
            predicted = predicted.clip(1e-12, 1)
            predicted /= predicted.sum(axis=1, keepdims=True)
        return predicted


class Masks:
    """One regression on the answers and on which are known, trained on interviews that ask at random."""

    def __init__(self, features: Features, training: Training, learner: Learner) -> None:
        rng, n = np.random.default_rng(learner.seed), len(training.answers)
        steps = sum(1 for _ in random_interviews(features, 16, rng))
        rows = np.tile(np.arange(n), int(np.clip(_MASKED_ROWS // (n * steps), 1, 8)))
        asked = np.concatenate([step for step, _ in random_interviews(features, len(rows), rng)])
        rows = np.resize(rows, len(asked))
        once = without_copies(rows, asked)
        seen, targets = shown(features.survey, training.answers[rows[once]], asked[once]), training.targets[rows[once]]
        self._features = features
        self._model = Regression(features.with_masks(seen), targets, learner, training.classes)

    def __call__(self, answers: Floats) -> Floats:
        return self._model(self._features.with_masks(answers))


class Subsets:
    """A regression for each set of known columns. It is fitted at its first use, so the training rows are kept."""

    def __init__(self, features: Features, training: Training, learner: Learner) -> None:
        self._features, self._training, self._learner = features, training, learner
        self._models: dict[bytes, Regression] = {}

    def __call__(self, answers: Floats) -> Floats:
        features, training = self._features, self._training
        known = ~np.isnan(answers[:, features.source])
        keys, which = np.unique(row_keys(known), return_inverse=True)
        predicted = np.tile(training.targets.mean(axis=0), (len(answers), 1))
        for group, key in enumerate(keys):
            rows = np.flatnonzero(which == group)
            if not (used := known[rows[0]]).any():
                continue
            if (name := key.tobytes()) not in self._models:
                # Rows that lack some of these answers still help, if they are marked.
                inputs = self._inputs(training.answers, used)
                self._models[name] = Regression(inputs, training.targets, self._learner, training.classes)
            predicted[rows] = self._models[name](self._inputs(answers[rows], used))
        return predicted

    def _inputs(self, answers: Floats, used: Array) -> Floats:
        gaps = np.isnan(answers[:, np.unique(self._features.source[used])])
        return np.hstack([self._features.values(answers)[:, used], gaps])


class _Donors(ABC):
    """A regression m0 on all answers, and training rows to compare a respondent with."""

    def __init__(self, features: Features, training: Training, learner: Learner) -> None:
        self._features = features
        self._model = Regression(features.with_masks(training.answers), training.targets, learner, training.classes)
        self._donors = training.answers[
            np.random.default_rng(learner.seed).permutation(len(training.answers))[:_DONORS]
        ]
        values, gaps = features.values(self._donors), np.isnan(self._donors[:, features.source])
        # A donor's missing answer lies a standard deviation from the mean.
        self._terms = np.hstack([values**2 + gaps, -2 * values]).T

    def __call__(self, answers: Floats) -> Floats:
        _, first, which = np.unique(row_keys(answers[:, self._features.columns]), True, True)
        with one_blas_thread():
            blocks = [self._predict(answers[first[at : at + _BLOCK]]) for at in range(0, len(first), _BLOCK)]
        return np.asarray(np.vstack(blocks)[which])

    def _distances(self, answers: Floats) -> Floats:
        """Squared, over each row's known answers, less that of its nearest donor: (n, donors)."""
        known = ~np.isnan(answers[:, self._features.source])
        distances = np.hstack([known, self._features.values(answers)]) @ self._terms
        return np.asarray(distances - distances.min(axis=1, keepdims=True))

    @abstractmethod
    def _predict(self, answers: Floats) -> Floats: ...


class Imputation(_Donors):
    """The mean of m0 over several completions of the answers, each from one of the nearest training rows."""

    def _predict(self, answers: Floats) -> Floats:
        count = min(_IMPUTATIONS, len(self._donors))
        # Rounding errors depend on the other rows, and must not be what breaks ties.
        ranks = self._distances(answers) + 1e-9 * np.arange(len(self._donors))
        donors = np.sort(np.argpartition(ranks, count - 1, axis=1)[:, :count], axis=1)
        completed = np.where(np.isnan(answers[:, None]), self._donors[donors], answers[:, None])
        predicted = self._model(self._features.with_masks(completed.reshape(-1, answers.shape[1])))
        return np.asarray(predicted.reshape(len(answers), count, -1).mean(axis=1))


class Kernel(_Donors):
    """The mean of m0 over training rows, weighted by exp(-distance^2 / 2h^2) in the d known answers (equation 9.3.4).

    The width is Scott's, h = n^(-1 / (d + 4)) standard deviations.
    """

    def __init__(self, features: Features, training: Training, learner: Learner) -> None:
        super().__init__(features, training, learner)
        self._fitted = self._model(features.with_masks(self._donors))

    def _predict(self, answers: Floats) -> Floats:
        known = (~np.isnan(answers[:, self._features.columns])).sum(axis=1, keepdims=True)
        weights = np.exp(self._distances(answers) * (-0.5 * len(self._donors) ** (2 / (known + 4))))
        return np.asarray(weights @ self._fitted / weights.sum(axis=1, keepdims=True))


PREDICTORS: dict[str, Callable[[Features, Training, Learner], Predictor]] = {
    "subsets": Subsets,
    "masks": Masks,
    "imputation": Imputation,
    "kernel": Kernel,
}
