"""Candidates judged on the same held-out rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from optant.supervised.folds import Fold
from optant.supervised.members import Task
from optant.support.progress import Report, part_of
from optant.support.types import Array, Floats

_MOST_MIXED = 4
# Where decisions span this ratio, a candidate may lose this much more than the best on the smallest tenth of them.
_WIDE, _MOST_EXCESS = 30, 2
# Finer weights would fit the validation rows' noise.
_WEIGHT_STEP = 1 / 4


class Contest:
    def __init__(self, task: Task, folds: Sequence[Fold], report: Report) -> None:
        self.estimators: dict[str, Any] = {}
        self.expected = 1
        self._task, self._folds, self._report = task, folds, report
        self._rows = task.rows.take(np.concatenate([test for _, test in folds]) if folds else slice(0))
        self._decisions: dict[str, Array] = {}
        self._losses: dict[str, Floats] = {}
        self._families: dict[str, str] = {}
        self._failures: dict[str, ValueError] = {}

    def enter(
        self, name: str, estimator: Any, stand_in: Any = None, family: str | None = None, required: bool = False
    ) -> float:
        """The validated loss, of a cheaper `stand_in` if there is one; infinite if the data rule the method out.

        Only the best of a `family` may join the mix: its like would add time and little else.
        """
        if name not in self.estimators and self._folds:
            report = part_of(self._report, min(len(self.estimators) / self.expected, 1), 0)
            try:
                decisions = self._task.cross_predicted(estimator if stand_in is None else stand_in, self._folds, report)
                self._decisions[name], self._losses[name] = decisions, self._task.losses(decisions, self._rows)
            except ValueError as error:
                if required:
                    raise
                self._failures[name] = error
        self.estimators.setdefault(name, estimator)
        self._families[name] = family or name
        return self._mean(self._losses[name]) if name in self._losses else np.inf

    def leaderboard(self) -> pd.DataFrame:
        names = sorted(self._losses, key=lambda name: self._mean(self._losses[name]))
        board = pd.DataFrame(np.nan, [*names, *self._failures] or list(self.estimators), ["loss", "gap_stderr"])
        board["weight"] = 0.0
        if names:
            board.loc[names, "loss"] = [self._mean(self._losses[name]) for name in names]
            board.loc[names, "gap_stderr"] = [
                self._stderr(self._losses[name] - self._losses[names[0]]) for name in names
            ]
            fair = self._fair_to_small_rows(names)
            leaders = {self._families[name]: name for name in reversed(fair)}.values()
            mixing = [name for name in names if name in leaders][: _MOST_MIXED if self._task.decisions is None else 1]
            decisions = [self._decisions[name] for name in mixing]
            board.loc[mixing, "weight"] = self._task.best_mix(decisions, self._rows, _WEIGHT_STEP)
        elif self._failures:
            raise next(iter(self._failures.values()))
        else:
            board.loc[board.index[0], "weight"] = 1.0
        if self._failures:
            board["left_out"] = pd.Series({name: str(error) for name, error in self._failures.items()})
        return board.rename_axis("candidate")

    def _fair_to_small_rows(self, names: list[str]) -> list[str]:
        """Beside a supermarket a kiosk's loss hardly counts, but a candidate that is wild about it must not win."""
        if self._task.decisions is not None:
            return names
        sizes = np.abs(next(iter(self._decisions.values())))
        small, large = np.quantile(sizes, [0.1, 0.9])
        if not large > _WIDE * small > 0:
            return names
        losses = {name: self._losses[name][sizes <= small].mean() for name in names}
        least = min(losses.values())
        return [name for name in names if losses[name] - least <= _MOST_EXCESS * abs(least)]

    def _mean(self, values: Floats) -> float:
        return float(np.average(values, weights=self._rows.weights))

    def _stderr(self, values: Floats) -> float:
        return float(np.sqrt(self._mean((values - self._mean(values)) ** 2) / self._rows.weights.sum()))
