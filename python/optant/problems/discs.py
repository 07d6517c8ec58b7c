"""Classification where the two mistakes cost differently (Logé 2021, equations 1.1.9 to 1.1.13)."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd

from optant.problems.learning import LearningProblem, Sample, feature
from optant.supervised import CostMatrix
from optant.support.checks import positive_number
from optant.support.types import Array, Floats, Integers


@dataclass(frozen=True)
class TwoDiscs(LearningProblem):
    """(x1, x2) is uniform on [-20, 20]², and y is 0 or 1.

    The chance p of a 1 is 0.95 within 10 of (5, 5), 0.85 within 10 of (-15, 0), and 0.15 elsewhere. The best decision
    is 1 where p / (1 - p) > false_positive / false_negative, the ratio of the two mistakes' costs.
    """

    false_positive: float = 1.0
    false_negative: float = 1.0

    decisions: ClassVar = (0, 1)

    def __post_init__(self) -> None:
        for name in ("false_positive", "false_negative"):
            positive_number(name, getattr(self, name))

    def loss(self, decision: Array, y: Array) -> Floats:
        return CostMatrix([[0, self.false_negative], [self.false_positive, 0]])(decision, y)

    def chance(self, X: pd.DataFrame) -> Floats:
        """P(y = 1 | X) for each row."""
        x1, x2 = feature(X, "x1"), feature(X, "x2")
        chance: Floats = 0.15 + 0.8 * (np.hypot(x1 - 5, x2 - 5) < 10) + 0.7 * (np.hypot(x1 + 15, x2) < 10)
        return chance

    def oracle(self, X: pd.DataFrame) -> Integers:
        chance = self.chance(X)
        return (chance * self.false_negative > (1 - chance) * self.false_positive).astype(np.int64)

    def _draw(self, n: int, rng: np.random.Generator) -> Sample:
        X = pd.DataFrame(rng.uniform(-20, 20, (n, 2)), columns=["x1", "x2"])
        return Sample(X, rng.binomial(1, self.chance(X)))
