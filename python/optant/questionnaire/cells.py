"""The mean target in each cell of a discrete table, shrunk so that rare cells do not overfit."""

from dataclasses import dataclass

import numpy as np

from optant.questionnaire.plan import Training
from optant.rl.regression import row_keys
from optant.support.types import Array, Floats, Integers

Columns = frozenset[int]

# A cell's expected loss leans on the coarser cell's as if that were this many rows.
_PRIOR_ROWS = 5


@dataclass(frozen=True)
class Cells:
    """The groups of rows that agree in some columns.

    Attributes:
        cell_of: The cell of each distinct row.
        member: One distinct row of each cell.
        leverage: How far a cell's estimate moves with one of its targets.
        loss: Stein's estimate of the squared error on as many new rows as the cell holds.
        error: The expected loss of one new row.
        noise: The variance within cells, pooled.
    """

    cell_of: Array
    member: Integers
    counts: Floats
    estimate: Floats
    leverage: Floats
    loss: Floats
    error: Floats
    noise: float


class CellTable:
    """`table[columns]` gives the `Cells` of these columns. A missing answer is an answer of its own.

    A cell of n rows estimates prior + w (mean - prior), with w = n t / (n t + s). The prior is the estimate of the best
    table with one column fewer, s is the variance within cells, and t the variance of the cells about their priors,
    less what chance explains. So a column that tells nothing changes nothing.
    """

    def __init__(self, training: Training) -> None:
        self.levels = [np.unique(column[~np.isnan(column)]) for column in training.answers.T]
        # NaN sorts last, so its code is the number of levels.
        codes = np.column_stack([*map(np.searchsorted, self.levels, training.answers.T)])
        _, first, which, counts = np.unique(row_keys(codes.astype(float)), True, True, True)
        self.codes = codes[first].T.copy()
        # Centred, so that sums of squares keep their digits.
        self.centre = training.targets[0] + (training.targets - training.targets[0]).mean(axis=0)
        targets = training.targets - self.centre
        moments = [*targets.T, (targets**2).sum(axis=1)]
        self._moments = [counts.astype(float), *(np.bincount(which, moment) for moment in moments)]
        rows = np.array([float(len(targets))])
        noise = moments[-1].sum() / max(len(targets) - 1, 1)
        loss = np.array([moments[-1].sum() + 2 * noise])
        cell_of, estimate = np.zeros(len(first), np.int32), np.zeros((1, targets.shape[1]))
        whole = Cells(cell_of, np.zeros(1, np.int64), rows, estimate, 1 / rows, loss, loss / rows, noise)
        self._cells: dict[Columns, Cells] = {frozenset(): whole}
        self._coarser: dict[Columns, Columns] = {}

    def __getitem__(self, columns: Columns) -> Cells:
        if columns not in self._cells:
            last = min(sorted(columns), key=lambda column: self[columns - {column}].loss.sum())
            self._coarser[columns] = columns - {last}
            self._cells[columns] = self._divide(self[columns - {last}], last)
        return self._cells[columns]

    def stand_ins(self, columns: Columns, column: int, row: int) -> dict[int, tuple[Cells, int]]:
        """For each code of `column`, the finest cell that can predict for this distinct row had it answered so."""
        found: dict[int, tuple[Cells, int]] = {}
        while column in columns:
            cells, others = self[columns], self[columns - {column}].cell_of
            for cell in np.flatnonzero(others[cells.member] == others[row]).tolist():
                found.setdefault(int(self.codes[column, cells.member[cell]]), (cells, cell))
            columns = self._coarser[columns]
        return found

    def _divide(self, coarse: Cells, column: int) -> Cells:
        keys = coarse.cell_of.astype(np.int64) * (len(self.levels[column]) + 1) + self.codes[column]
        cell_of = (np.cumsum(np.bincount(keys) > 0) - 1)[keys]
        counts, *sums, squares = (np.asarray(np.bincount(cell_of, moment), float) for moment in self._moments)
        member = np.empty(len(counts), np.int64)
        member[cell_of] = np.arange(len(cell_of))
        parent = coarse.cell_of[member]

        means = np.column_stack(sums) / counts[:, None]
        within = np.maximum(squares - counts * (means**2).sum(axis=1), 0)
        offsets = means - coarse.estimate[parent]
        between = counts * (offsets**2).sum(axis=1)
        noise = (within.sum() + coarse.noise) / (counts.sum() - len(counts) + 1)
        freedom = max(len(counts) - float(coarse.counts @ coarse.leverage), 1.0)
        # Chance gives a mean square of `noise`, give or take sqrt(2 / freedom) of it.
        excess = between.sum() / freedom - noise * (1 + 2 * np.sqrt(2 / freedom))
        signal = counts * excess / counts.mean()
        weight = signal / (signal + noise) if excess > 0 else np.zeros(len(counts))

        estimate = coarse.estimate[parent] + weight[:, None] * offsets
        leverage = weight / counts + (1 - weight) * coarse.leverage[parent]
        if excess <= 0:
            noise = coarse.noise
        loss = within + (1 - weight) ** 2 * between + 2 * noise * counts * leverage
        error = (loss + _PRIOR_ROWS * coarse.error[parent]) / (counts + _PRIOR_ROWS)
        return Cells(cell_of.astype(np.int32), member, counts, estimate, leverage, loss, error, noise)
