"""States and decisions as a regressor's inputs, and which pairs of them a log has tried."""

from collections.abc import Mapping

import numpy as np

from optant.model.spaces import Choice, Space
from optant.rl.regression import row_keys
from optant.rl.task import Batch
from optant.support.types import Array, Floats

_MOST_LEVELS, _ROWS_PER_PAIR = 50, 10


def encoded(spaces: Mapping[str, Space], batch: Batch, rows: int, numbers_are_ordered: bool = False) -> Floats:
    """A column per component of a number, and one per value of a `Choice`."""
    columns = []
    for name, space in spaces.items():
        if isinstance(space, Choice) and not (numbers_are_ordered and space.grid.dtype.kind in "iuf"):
            columns.append(space.positions(batch[name])[:, None] == np.arange(space.size))
        else:
            columns.append(batch[name].reshape(rows, int(np.prod(space.shape))))
    return np.hstack(columns, dtype=float) if columns else np.zeros((rows, 1))


def repeating_columns(features: Floats, n_actions: int) -> Array:
    """The part of the state that recurs often enough for an action's absence there to mean something."""
    if 2 * len(np.unique(row_keys(features))) <= len(features):
        return np.arange(features.shape[1])
    discrete = np.flatnonzero([len(np.unique(column)) <= _MOST_LEVELS for column in features.T])
    if discrete.size and _ROWS_PER_PAIR * n_actions * len(np.unique(row_keys(features[:, discrete]))) > len(features):
        return discrete[:0]
    return discrete


class Tried:
    """The actions that a log took at each of its states, as far as these columns tell them apart."""

    def __init__(self, features: Floats, actions: Array, n_actions: int, columns: Array) -> None:
        self.columns = columns
        self._states, which = np.unique(row_keys(features[:, columns]), return_inverse=True)
        self._pairs = np.unique(which * n_actions + actions)
        self._n_actions = n_actions

    def open_to(self, features: Floats) -> Array:
        """Booleans (n, n_actions): the actions tried at a logged state, and all at any other."""
        keys = row_keys(features[:, self.columns])
        places = np.searchsorted(self._states, keys).clip(max=len(self._states) - 1)
        pairs = places[:, None] * self._n_actions + np.arange(self._n_actions)
        tried = self._pairs.take(np.searchsorted(self._pairs, pairs), mode="clip") == pairs
        return np.asarray(tried | (self._states[places] != keys)[:, None])
