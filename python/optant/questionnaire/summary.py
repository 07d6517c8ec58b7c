"""How a questionnaire and its baselines did on held-out rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from optant.support.types import Floats

FIXED = "fixed"
TREE = "depth-limited tree"
ALL = "all questions"
_TITLES = {FIXED: "best fixed subset"}


@dataclass(frozen=True, repr=False)
class Summary:
    """Print it, or take its `table()`.

    Attributes:
        planner: The one in use.
        leader: The one that did best, which differs only if another was insisted on.
        measure: "RMSE", "Brier score" or "mean loss". Lower is better.
        held_out: The number of rows that were scored, each by plans fitted without it.
        results: For each planner and baseline: the measure, its standard error, and the mean questions and cost.
        gain: How much lower the measure is for the best adaptive planner than for the fixed subset.
    """

    planner: str
    leader: str
    measure: str
    held_out: int
    results: dict[str, list[float]]
    gain: float

    @classmethod
    def of(cls, tried: dict[str, Floats], planner: str, leader: str, measure: str) -> Self:
        """`tried` holds each held-out row's loss, questions and cost, as (3, rows)."""
        count = tried[FIXED].shape[1]
        results = {name: _figures(rows, measure) if count else [np.nan] * 4 for name, rows in tried.items()}
        adaptive = [figures[0] for name, figures in results.items() if name not in (FIXED, TREE, ALL)]
        return cls(planner, leader, measure, count, results, results[FIXED][0] - min(adaptive, default=np.nan))

    def table(self) -> pd.DataFrame:
        columns = [self.measure, "standard error", "questions", "cost"]
        return pd.DataFrame.from_dict(self.results, orient="index", columns=columns).rename(index=_TITLES)

    def __repr__(self) -> str:
        if not self.held_out:
            return f"There were too few rows to hold any out. The planner is {self.planner!r}."
        if np.isnan(self.gain):
            verdict = "The best fixed subset is used, as requested."
        elif self.planner == FIXED:
            verdict = "Adaptivity gains nothing on held-out rows, so the best fixed subset is used."
        elif self.leader == FIXED:
            verdict = f"Adaptivity gains nothing on held-out rows, but {self.planner!r} is used, as requested."
        elif (gain := self.results[FIXED][0] - self.results[self.planner][0]) > self.results[FIXED][1] / 100:
            verdict = f"The {self.planner} planner lowers the {self.measure} by {_written(gain, 3)}, and is used."
        elif self.results[self.planner][3] < self.results[FIXED][3]:
            verdict = f"The {self.planner} planner does as well as the fixed subset and asks less, so it is used."
        else:
            verdict = f"The {self.planner} planner is used, but is barely ahead of the fixed subset."
        return f"On {self.held_out:,} held-out rows:\n{self.table().to_string(float_format=_written)}\n{verdict}"


def _written(number: float, digits: int = 4) -> str:
    """With no exponent for a sum of money."""
    return f"{number:,.0f}" if 10 ** (digits - 1) <= abs(number) < 1e15 else f"{number:.{digits}g}"


def _figures(rows: Floats, measure: str) -> list[float]:
    mean, questions, cost = rows.mean(axis=1).tolist()
    error = abs(mean or 1) * float((rows[0] / (mean or 1)).std(ddof=1)) / rows.shape[1] ** 0.5
    if measure == "RMSE" and mean > 0:
        mean, error = mean**0.5, error / (2 * mean**0.5)
    return [mean, error, questions, cost]
