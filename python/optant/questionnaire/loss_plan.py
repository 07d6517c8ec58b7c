"""A tree, and the step from its outputs to a decision. Neither needs the loss function."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from optant.questionnaire.plan import Survey
from optant.questionnaire.tree_plan import TreePlan
from optant.supervised.forbidden import clear_of
from optant.support.types import Array, Floats, Integers


@dataclass(frozen=True, eq=False)
class LossPlan:
    """It asks what `tree` asks. With v the tree's prediction (k,) and e its error, `kind` says what follows:

        "real"     The decision is clip(v[0], low, high), moved to the nearer end of any of the `gaps` (m, 2) that it
                   lies within, the lower on a tie. The expected loss is e.
        "listed"   v holds the expected loss of each of the `decisions`. The first of the least wins.
        "costs"    The probabilities are p = max(v, floor) / sum(max(v, floor)), and `costs` (decisions, k) @ p holds
                   the expected loss of each of the `decisions`. The first of the least wins.
        "log_loss" p is as above, and the expected loss is -sum(p log p). The decision is the likeliest class.

    `predict` gives the real decision (n, 1), v or p, and the expected loss; `decide` turns the first into decisions.
    """

    tree: TreePlan
    kind: str
    decisions: list[Any] = field(default_factory=list)
    costs: Floats = field(default_factory=lambda: np.zeros((0, 0)))
    floor: float = 1e-12
    low: float = -np.inf
    high: float = np.inf
    gaps: Floats = field(default_factory=lambda: np.zeros((0, 2)))

    def __post_init__(self) -> None:
        if not isinstance(self.tree, TreePlan):
            raise ValueError("the questionnaire's decisions are damaged: they have no tree")
        k, count = self.tree.intercept.shape[1], len(self.decisions)
        fits = {
            "real": k == 1 and self.low <= self.high and np.shape(self.gaps)[1:] == (2,),
            "listed": count == k,
            "costs": count > 0 and np.shape(self.costs) == (count, k) and np.isfinite(self.costs).all(),
            "log_loss": count == k,
        }
        if not (fits.get(self.kind) and self.floor > 0):
            raise ValueError(f"the questionnaire's decisions are damaged: they do not suit the kind {self.kind!r}")

    def check(self, survey: Survey) -> None:
        self.tree.check(survey)

    def next_questions(self, answers: Floats, asked: Array) -> Integers:
        return self.tree.next_questions(answers, asked)

    def predict(self, answers: Floats, asked: Array) -> tuple[Floats, Floats]:
        values, error = self.tree.predict(answers, asked)
        if self.kind == "real":
            return clear_of(self.gaps.tolist(), values.clip(self.low, self.high)), error
        if self.kind != "listed":
            values = np.maximum(values, self.floor)
            values /= values.sum(axis=1, keepdims=True)
        if self.kind == "log_loss":
            return values, -(values * np.log(values)).sum(axis=1)
        return values, self._scores(values).min(axis=1)

    def decide(self, predictions: Floats) -> Array:
        """The decision (n,) for each row of what `predict` gave."""
        if self.kind == "real":
            return predictions[:, 0]
        alike = len(set(map(type, self.decisions))) == 1 and np.isscalar(self.decisions[0])
        decisions = np.array(self.decisions) if alike else np.fromiter(self.decisions, object)
        return np.asarray(decisions[self.choices(predictions)])

    def choices(self, predictions: Floats) -> Integers:
        """The place of each row's decision among the `decisions`."""
        return np.asarray(self._scores(predictions).argmin(axis=1))

    def saved_state(self) -> dict[str, Any]:
        return vars(self) | {"tree": self.tree.saved_state()}

    @classmethod
    def from_saved(cls, state: dict[str, Any]) -> Self:
        parts: dict[str, Any] = state | {"tree": TreePlan.from_saved(state["tree"])}
        return cls(**parts)

    def _scores(self, predictions: Floats) -> Floats:
        if self.kind == "costs":
            # Unlike a matrix product, this rounds a row alike in any batch.
            return np.asarray(np.einsum("rk,dk->rd", predictions, self.costs))
        return predictions if self.kind == "listed" else -predictions
