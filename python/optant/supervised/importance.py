"""What each feature is worth, in units of the loss (Breiman's permutation importance)."""

from typing import Any

import numpy as np
import pandas as pd

from optant.supervised.base import TaskEstimator
from optant.supervised.loss import Loss
from optant.supervised.rows import read_rows
from optant.support.progress import Progress
from optant.support.seeds import key_for
from optant.support.types import Array

# A short table is shuffled several times, until about this many rows have been decided for each feature.
_ROWS_WANTED = 10_000
_MAX_SHUFFLES = 10


def loss_importance(model: TaskEstimator, table: Any, y: Any, z: Any, sample_weight: Any, seed: int) -> pd.Series:
    loss = Loss(model.loss)
    rows = read_rows(table, y, z, sample_weight, loss.names)
    table, rng = rows.of(table), np.random.default_rng(key_for(seed, "shuffles"))
    shuffles = int(np.clip(_ROWS_WANTED // len(rows), 1, _MAX_SHUFFLES))
    # A row lends its value to others in proportion to its weight, as its repeats would.
    orders = [
        rng.permutation(len(rows))
        if np.ptp(rows.weights) == 0
        else rng.choice(len(rows), len(rows), p=rows.weights / rows.weights.sum())
        for _ in range(shuffles)
    ]

    def mean_loss(features: Any) -> float:
        return float(np.average(loss(model.predict(features), rows), weights=rows.weights))

    rises = []
    with Progress("Shuffling the features") as progress:
        intact = mean_loss(table)
        for column in range(table.shape[1]):
            rises.append(np.mean([mean_loss(_shuffled(table, column, order)) - intact for order in orders]))
            progress(len(rises) / table.shape[1])
    return pd.Series(rises, index=model.columns_.names, name="importance")


def _shuffled(table: Any, column: int, order: Array) -> Any:
    shuffled = table.copy()
    if isinstance(table, pd.DataFrame):
        shuffled.isetitem(column, table.iloc[order, column].set_axis(table.index))
    else:
        shuffled[:, column] = table[order, column]
    return shuffled
