"""Where a basis has data for a decision. Elsewhere its value is only an extrapolation, and counts as unknown."""

from typing import TYPE_CHECKING

import numpy as np

from optant.rl.bases import expanded
from optant.support.types import Array, Floats, Integers

if TYPE_CHECKING:
    from optant.rl.approximation import Encoded

# A state may have this many times the leverage of a decision's most outlying row.
_MARGIN = 2.0


def cell_counts(cells: Integers, actions: Integers, n_actions: int) -> tuple[Integers, Floats]:
    """The cells that hold rows, in order, and how many took each action in each. A last row of zeros is any other."""
    visited, numbers = np.unique(cells, return_inverse=True)
    counts = np.bincount(numbers * n_actions + actions, minlength=(len(visited) + 1) * n_actions)
    return visited, counts.reshape(-1, n_actions).astype(float)


def cell_numbers(visited: Integers, cells: Integers) -> Integers:
    numbers = np.searchsorted(visited, cells).clip(max=len(visited) - 1)
    return np.where(visited[numbers] == cells, numbers, len(visited))


def rows_by_key(keys: Integers) -> list[tuple[int, Integers]]:
    order = np.argsort(keys, kind="stable")
    distinct, starts = np.unique(keys[order], return_index=True)
    return list(zip(distinct.tolist(), np.split(order, starts[1:]), strict=False))


def ellipsoids(states: "Encoded", actions: Integers, shape: tuple[int, int]) -> tuple[Floats, Floats]:
    """For each group and action, a matrix W and the limit of the leverage |features W|² among its rows."""
    features = expanded(states.factors)
    width = features.shape[1]
    whiteners, limits = np.zeros((*shape, width, width)), np.full(shape, -1.0)
    units = np.abs(features).max(axis=0)
    units[units == 0] = 1
    for key, rows in rows_by_key(states.groups * shape[1] + actions):
        scaled = features[rows] / units
        spreads, directions = np.linalg.eigh(scaled.T @ scaled)
        # A direction that the rows do not span gets a vast leverage.
        whitener = directions / np.sqrt(np.maximum(spreads, 1e-12 * max(spreads[-1], 1))) / units[:, None]
        whiteners[divmod(key, shape[1])] = whitener
        limits[divmod(key, shape[1])] = _MARGIN * _leverages(features[rows], whitener).max()
    return whiteners, limits


def within_ellipsoids(whiteners: Floats, limits: Floats, states: "Encoded") -> Floats:
    """The rows that each value is worth, which is 1 over its leverage; 0 beyond the limit."""
    features = expanded(states.factors)
    worth = np.zeros((len(features), limits.shape[1]))
    for group, rows in rows_by_key(states.groups):
        part = features[rows]
        for action in np.flatnonzero(limits[group] >= 0):
            leverages = _leverages(part, whiteners[group, action])
            worth[rows, action] = (leverages <= limits[group, action]) / np.maximum(leverages, 1e-12)
    return worth


def _leverages(features: Floats, whitener: Floats) -> Array:
    white = features @ whitener
    return np.asarray(np.einsum("ij,ij->i", white, white))
