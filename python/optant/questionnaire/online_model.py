"""What to predict and what each question is worth, from interviews that each reveal a few answers.

No row is complete, so both are ridge regressions on terms of one or two answers, which interviews share even when
they ask different questions. The reward of a question is the square of the change that its answer makes to the
prediction: for a conditional mean, that is the expected fall in squared error, without the outcome's noise.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg

from optant.questionnaire.plan import DONE, Survey
from optant.support.blas import one_blas_thread
from optant.support.types import Array, Floats, Integers

_FINE_BINS = 16
# Offsets among a column's keys. After "asked" come "skipped", the number, a sign for its side of the median, a sign for
# its side of that half's quartile (two keys), and its fine bin or its category.
_SKIPPED, _NUMBER, _HALF, _QUARTER, _FINE = 1, 2, 3, 4, 6
# Finer terms only refine the others, so they are small. Fine bins enter no pairs.
_QUARTER_SCALE, _FINE_SCALE = 0.4, 0.4
_MOST_PAIRED_COLUMNS = 12
_PENALTIES = 1000 / 4.0 ** np.arange(8)


class Terms(NamedTuple):
    """A sparse row for each interview: which terms it has, and their values, which are 0 in unused places."""

    keys: Integers
    values: Floats

    def matrix(self, known: Integers) -> sparse.csr_array:
        """A column for each of the sorted `known` keys. Other keys are dropped."""
        columns = np.searchsorted(known, self.keys).clip(max=len(known) - 1)
        kept = (known[columns] == self.keys) & (self.values != 0)
        starts = np.append(0, np.cumsum(kept.sum(axis=1)))
        return sparse.csr_array((self.values[kept], columns[kept], starts), shape=(len(kept), len(known)))


class Ridge(NamedTuple):
    keys: Integers
    weights: Floats
    mean: Floats

    @classmethod
    def fit(cls, terms: Terms, targets: Floats, held_out: Array) -> Self:
        """Adaptive ridge: few terms matter, so a second fit penalises each less the more the first one made of it."""
        keys, mean = np.unique(terms.keys), targets.mean(axis=0)
        design, centred = terms.matrix(keys), targets - mean
        weights, penalty = _validated(design, centred, held_out)
        # MacKay's update of a prior's variance: a rarely seen term's weight is small for want of data, so undo that.
        evidence = 1 + np.bincount(design.indices, design.data**2, len(keys))
        sizes = np.linalg.norm(weights, axis=1) * np.sqrt(1 + penalty / evidence)
        scales = sizes / (sizes.max() or 1)
        design.data *= scales[design.indices]
        weights, penalty = _validated(design, centred, held_out)
        return cls(keys, scales[:, None] * _solve(design, centred, penalty, weights), mean)

    def predict(self, terms: Terms) -> Floats:
        return np.asarray(self.mean + terms.matrix(self.keys) @ self.weights)


def _validated(design: sparse.csr_array, targets: Floats, held_out: Array) -> tuple[Floats, float]:
    """Weights from the other rows, and their penalty, which falls for as long as the held-out error does."""
    train, test = design[~held_out], design[held_out]
    weights, chosen, least = np.zeros((design.shape[1], targets.shape[1])), _PENALTIES[0], np.inf
    for penalty in _PENALTIES:
        trial = _solve(train, targets[~held_out], penalty, weights)
        if (error := np.sum((test @ trial - targets[held_out]) ** 2)) >= least:
            break
        weights, chosen, least = trial, penalty, error
    return weights, chosen


def _solve(design: sparse.csr_array, targets: Floats, penalty: float, start: Floats) -> Floats:
    transposed, size = design.T, design.shape[1]
    normal = LinearOperator((size, size), lambda w: transposed @ (design @ w) + penalty * w, dtype=float)
    diagonal = np.bincount(design.indices, design.data**2, size) + penalty
    scaling = LinearOperator((size, size), lambda w: w / diagonal, dtype=float)
    sides = zip((transposed @ targets).T, start.T, strict=True)
    return np.column_stack([cg(normal, side, first, rtol=1e-3, maxiter=100, M=scaling)[0] for side, first in sides])


@dataclass(frozen=True)
class Basis:
    """The terms of answers. `most` is the largest number of columns that one interview revealed."""

    survey: Survey
    quantiles: Floats
    mean: Floats
    sd: Floats
    most: int

    @classmethod
    def of(cls, survey: Survey, answers: Floats, asked: Array) -> Self:
        given = [kept if (kept := column[~np.isnan(column)]).size else np.zeros(1) for column in answers.T]
        quantiles = np.array([np.quantile(column, np.linspace(0, 1, _FINE_BINS + 1)) for column in given])
        mean, sd = np.array([(column.mean(), column.std() if np.ptp(column) else np.inf) for column in given]).T
        return cls(survey, quantiles, mean, sd, int(survey.revealed(asked).sum(axis=1).max()))

    @property
    def starts(self) -> Integers:
        """Where each column's keys start, and last their number. The key 0 is the constant's."""
        return np.cumsum(np.append(1, _FINE + np.maximum(self.survey.categories, _FINE_BINS)))

    def single(self, answers: Floats, asked: Array) -> Terms:
        """The constant, and the terms of each answer alone."""
        keys, values = (part.reshape(len(answers), -1) for part in self._parts(answers, asked))
        return Terms(np.insert(keys, 0, 0, axis=1), np.insert(values, 0, 1, axis=1))

    def paired(self, answers: Floats, asked: Array) -> Terms:
        """Those, and the products of two answers' terms, unless interviews are too long for that."""
        single = self.single(answers, asked)
        if self.most > _MOST_PAIRED_COLUMNS:
            return single
        keys, values = (part[..., :-1] for part in self._parts(answers, asked))
        first, second = np.triu_indices(keys.shape[1], 1)
        keys = keys[:, first, :, None] * self.starts[-1] + keys[:, second, None, :]
        values = values[:, first, :, None] * values[:, second, None, :]
        return Terms(
            np.hstack([single.keys, keys.reshape(len(answers), -1)]),
            np.hstack([single.values, values.reshape(len(answers), -1)]),
        )

    def _parts(self, answers: Floats, asked: Array) -> tuple[Integers, Floats]:
        """Keys and values (n, revealed columns, 5)."""
        revealed = self.survey.revealed(asked)
        columns = np.argsort(~revealed, axis=1, kind="stable")[:, : revealed.sum(axis=1).max()]
        shown, given = (np.take_along_axis(table, columns, axis=1) for table in (revealed, answers))
        categories, quantiles = self.survey.categories[columns], self.quantiles[columns]
        answered = shown & ~np.isnan(given) & ((categories == 0) | (given < categories))
        numeric, given = answered & (categories == 0), np.where(answered, given, 0)
        number = (given.clip(quantiles[..., 0], quantiles[..., -1]) - self.mean[columns]) / self.sd[columns]
        fine = (given[..., None] > quantiles[..., 1:-1]).sum(axis=-1)
        half, quarter = divmod(fine * 4 // _FINE_BINS, 2)
        offsets = [
            np.zeros_like(fine),
            np.where(numeric, _NUMBER, np.where(answered, _FINE + given, _SKIPPED)),
            np.full_like(fine, _HALF),
            _QUARTER + half,
            _FINE + fine,
        ]
        steps = 2 * half - 1, _QUARTER_SCALE * (2 * quarter - 1), _FINE_SCALE
        values = [shown, np.where(numeric, number, shown), *(numeric * step for step in steps)]
        return self.starts[columns][..., None] + np.stack(offsets, axis=-1).astype(np.int64), np.stack(values, axis=-1)


def asked_in(order: Integers, questions: int) -> Array:
    """The table (n, questions) of what was asked, from each row's questions in order, padded with `DONE`."""
    asked = np.zeros((len(order), questions + 1), bool)
    np.put_along_axis(asked, np.where(order == DONE, questions, order), True, axis=1)
    return asked[:, :-1]


class OnlineModel:
    """Fitted to interviews: `answers` (n, p), the `order` of their questions (n, steps) and `targets` (n, k)."""

    def __init__(self, survey: Survey, answers: Floats, order: Integers, targets: Floats) -> None:
        self._questions = len(survey.costs)
        self._basis = Basis.of(survey, answers, asked_in(order, self._questions))
        self._worth: dict[int, tuple[float, sparse.csr_array]] = {}
        held_out = np.arange(len(order)) % 4 == 3
        with one_blas_thread():
            self._fit_predictor(answers, order, targets, held_out)
            self._fit_worth(answers, order, held_out)

    def predict(self, answers: Floats, asked: Array) -> Floats:
        return self._predictor.predict(self._basis.paired(answers, asked))

    def worth(self, answers: Floats, asked: Array) -> Floats:
        """Q(s, a), (n, questions): the fall in squared error from asking each question now and the best ones after."""
        worth, steps = np.zeros(asked.shape), asked.sum(axis=1)
        for step in self._worth.keys() & set(steps.tolist()):
            rows, (mean, weights) = steps == step, self._worth[step]
            terms = self._basis.single(answers[rows], asked[rows]).matrix(np.arange(weights.shape[0]))
            parts = (terms @ weights).toarray()
            worth[rows] = mean + parts[:, :-1] + parts[:, -1:]
        return worth

    def _fit_predictor(self, answers: Floats, order: Integers, targets: Floats, held_out: Array) -> None:
        """Each interview counts whole, and once more cut short, so that a prediction can be made at any point."""
        rows = np.arange(len(order))
        lengths = rows // 4 % np.maximum((order != DONE).sum(axis=1), 1)
        cut_short = np.where(np.arange(order.shape[1]) < lengths[:, None], order, DONE)
        twice = np.tile(rows, 2)
        terms = self._basis.paired(answers[twice], asked_in(np.vstack([order, cut_short]), self._questions))
        self._predictor = Ridge.fit(terms, targets[twice], held_out[twice])

    def _fit_worth(self, answers: Floats, order: Integers, held_out: Array) -> None:
        """Backward from the last step. Each term has a weight for each question, and one that all questions share.

        A step starts from the next one's weights, or a question that is seldom asked early would never look good there.
        """
        asked, width = asked_in(order, self._questions), self._questions + 1
        predictions, later = self.predict(answers, asked), np.zeros(len(order))
        shape = self._basis.starts[-1], width
        for step in reversed(range(order.shape[1])):
            if not (rows := np.flatnonzero(order[:, step] != DONE)).size:
                continue
            asked[rows, order[rows, step]] = False
            state = answers[rows], asked[rows]
            before, (keys, values) = self.predict(*state), self._basis.single(*state)
            gains = np.sum((predictions[rows] - before) ** 2, axis=1) + later[rows]
            self._worth[step] = mean, weights = self._worth.get(step + 1, (0.0, sparse.csr_array(shape)))
            gains -= self.worth(*state)[np.arange(len(rows)), order[rows, step]]
            keys = np.hstack([keys * width + order[rows, step, None], keys * width + self._questions])
            ridge = Ridge.fit(Terms(keys, np.tile(values, 2)), gains[:, None], held_out[rows])
            change = sparse.csr_array((ridge.weights[:, 0], divmod(ridge.keys, width)), shape)
            self._worth[step] = mean + ridge.mean[0], weights + change
            predictions[rows] = before
            later[rows] = self.worth(*state).max(axis=1, where=self._basis.survey.affordable(state[1]), initial=0)
