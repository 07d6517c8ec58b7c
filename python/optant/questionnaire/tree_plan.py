"""A questionnaire as a tree of plain arrays, which a page of JavaScript can walk as well."""

from dataclasses import dataclass, field, fields
from typing import Any, Self

import numpy as np

from optant.questionnaire.plan import DONE, Survey
from optant.support.types import Array, Floats, Integers

NONE = -1
# A term's `level`, where it is no category's code.
NUMBER = -1
MISSING = -2

_INTEGERS = ("question", "column", "children", "n_terms", "term_column", "term_level")
_FLAGS = ("equals",)


def _empty() -> Array:
    return np.zeros(0)


@dataclass(frozen=True, eq=False)
class TreePlan:
    """Nodes that ask, branch and predict. The root is node 0; children come after their parents, and may be shared.

    The walk: while the node is no leaf, and its `question` is `DONE` or has been asked, go on to a child. The node
    where it stops gives the next question and the prediction. So a node predicts from what is known *before* its
    question is answered. With x the answer in the node's `column`, the child is

        children[node, 0]   if column is -1, or x <= threshold (with `equals`: x == threshold)
        children[node, 2]   if x is missing
        children[node, 1]   otherwise

    A node predicts `intercept[node] + sum of value * term_weights` over its terms, which follow those of the nodes
    before it. With x the answer in `term_column`, a term's value is

        term_fill                        if x is missing, which also adds `term_doubt` to the node's `error`
        clip(x, term_low, term_high)     if term_level is -1
        1 if x == term_level, else 0     otherwise (level -2, with a fill of 1, marks a missing answer)

    With `softmax`, those sums are logits: the prediction is their softmax p, and the expected loss is 1 - sum(p^2).

    Attributes:
        question: (nodes,) `DONE` at a leaf, and at a node that branches on an answer already given.
        column, threshold, equals: (nodes,) The branch.
        children: (nodes, 3) All -1 at a leaf, and none elsewhere.
        intercept: (nodes, k)
        error: (nodes,) The expected loss.
        n_terms: (nodes,) It may be left out, with the terms, if every node predicts a constant.
        term_weights: (terms, k); the other arrays of terms are (terms,).
    """

    question: Integers
    column: Integers
    threshold: Floats
    equals: Array
    children: Integers
    intercept: Floats
    error: Floats
    n_terms: Integers = field(default_factory=_empty)
    term_column: Integers = field(default_factory=_empty)
    term_level: Integers = field(default_factory=_empty)
    term_fill: Floats = field(default_factory=_empty)
    term_low: Floats = field(default_factory=_empty)
    term_high: Floats = field(default_factory=_empty)
    term_doubt: Floats = field(default_factory=_empty)
    term_weights: Floats = field(default_factory=_empty)
    softmax: bool = False

    def __post_init__(self) -> None:
        arrays = {
            name: np.asarray(value, np.int64 if name in _INTEGERS else bool if name in _FLAGS else float)
            for name, value in self.saved_state().items()
            if name != "softmax"
        }
        _require(arrays["intercept"].ndim == 2 and arrays["intercept"].size > 0, "it has no predictions")
        (nodes, k), terms = arrays["intercept"].shape, arrays["term_column"].size
        if not terms:
            arrays |= {"n_terms": np.zeros(nodes, np.int64), "term_weights": np.zeros((0, k))}
        shapes = {"children": (nodes, 3), "intercept": (nodes, k), "term_weights": (terms, k)}
        for name, array in arrays.items():
            shape = shapes.get(name, (terms if name.startswith("term_") else nodes,))
            _require(array.shape == shape, f"{name} has shape {array.shape}, not {shape}")
            _require(not np.isnan(array).any(), f"{name} holds NaN")
            object.__setattr__(self, name, array)
        leaves = (self.children == NONE).all(axis=1)
        follow = ((self.children > np.arange(nodes)[:, None]) & (self.children < nodes)).all(axis=1)
        _require((leaves | follow).all(), "a child does not follow its parent")
        _require((self.question[leaves] == DONE).all(), "a leaf asks a question")
        _require(min(self.question.min(), self.column.min()) >= NONE, "a question or column is below -1")
        _require((self.term_column >= 0).all(), "a term has no column")
        counted = ((self.n_terms >= 0) & (self.n_terms <= terms)).all() and self.n_terms.sum() == terms
        _require(counted, "the terms do not match their counts")

    def check(self, survey: Survey) -> None:
        """Refuse a plan that names questions or columns which this survey lacks."""
        _require(self.question.max() < len(survey.costs), "it asks a question that does not exist")
        last = max(self.column.max(), self.term_column.max(initial=NONE))
        _require(last < len(survey.question_of), "it reads a column that does not exist")

    def nodes(self, answers: Floats, asked: Array) -> Integers:
        """Where each row's walk stops."""
        at = np.zeros(len(answers), np.int64)
        rows = np.arange(len(answers))
        while rows.size:
            question = self.question[at[rows]]
            onward = self.children[at[rows], 0] != NONE
            asks = question != DONE
            onward[asks] = asked[rows[asks], question[asks]]
            rows = rows[onward]
            node = at[rows]
            answer, threshold = answers[rows, self.column[node]], self.threshold[node]
            side = np.where(np.isnan(answer), 2, np.where(self.equals[node], answer != threshold, answer > threshold))
            at[rows] = self.children[node, np.where(self.column[node] == NONE, 0, side)]
        return at

    def next_questions(self, answers: Floats, asked: Array) -> Integers:
        return self.question[self.nodes(answers, asked)]

    def predict(self, answers: Floats, asked: Array) -> tuple[Floats, Floats]:
        at = self.nodes(answers, asked)
        sums, error, counts = self.intercept[at], self.error[at], self.n_terms[at]
        first = np.cumsum(self.n_terms)[at] - counts
        for place in range(counts.max(initial=0)):
            rows = np.flatnonzero(counts > place)
            term = first[rows] + place
            answer, level = answers[rows, self.term_column[term]], self.term_level[term]
            value = np.where(level == NUMBER, answer.clip(self.term_low[term], self.term_high[term]), answer == level)
            missing = np.isnan(answer)
            sums[rows] += np.where(missing, self.term_fill[term], value)[:, None] * self.term_weights[term]
            error[rows] += np.where(missing, self.term_doubt[term], 0)
        if not self.softmax:
            return sums, error
        odds = np.exp(sums - sums.max(axis=1, keepdims=True))
        chances = odds / odds.sum(axis=1, keepdims=True)
        return chances, 1 - (chances**2).sum(axis=1)

    def saved_state(self) -> dict[str, Any]:
        return {part.name: getattr(self, part.name) for part in fields(self)}

    @classmethod
    def from_saved(cls, state: dict[str, Any]) -> Self:
        return cls(**state)


def _require(condition: Any, fault: str) -> None:
    if not condition:
        raise ValueError(f"the questionnaire's tree is damaged: {fault}")
