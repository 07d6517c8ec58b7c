"""The policy that `learn_doses` returns."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from optant.model.policies import Policy
from optant.problems.insulin.rules import BolusRule
from optant.rl.approximation import BasisPolicy
from optant.rl.task import Batch
from optant.support.types import Array, Floats

_NEAR_GRAMS = 2


class LearnedDosePolicy(BasisPolicy):
    """A `BasisPolicy` that knows no value unless a count within 2 g was seen at that meal.

    A cell of the basis spans about 20 g. With fixed meals all its data lies at one count, whose dose suits no other.

    Attributes:
        counts: For each meal, the whole grams seen, in rising order.
    """

    def __init__(self, counts: list[Floats], **fitted: Any) -> None:
        super().__init__(**fitted)
        self.counts = counts

    def scores(self, state: Batch, rows: int, t: int) -> Floats:
        seen = np.zeros(rows, dtype=bool)
        for meal, counts in enumerate(self.counts):
            first = np.searchsorted(counts, state["carbs"] - _NEAR_GRAMS)
            seen |= (state["meal"] == meal) & (first < np.searchsorted(counts, state["carbs"] + _NEAR_GRAMS, "right"))
        return np.where(seen[:, None], super().scores(state, rows, t), np.nan)

    def saved_state(self) -> dict[str, Any]:
        return super().saved_state() | {"counts": self.counts}


@dataclass(frozen=True)
class CappedRule(Policy):
    """A rule's dose, but no more than `most` has for that meal."""

    rule: BolusRule
    most: tuple[float, ...]

    def decide(self, meal: Array, glucose: Array, carbs: Array) -> Floats:
        return np.asarray(np.minimum(self.rule.decide(glucose, carbs, meal), np.take(self.most, meal)))
