"""Grids for an estimated model, and the weight that a logged point gives to each point of one."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from optant.model.spaces import SLACK, Integer, Real, Space
from optant.rl.experience import Experience
from optant.rl.task import Batch
from optant.support.checks import on_offer, whole_number
from optant.support.types import Array, Floats

# Per axis: the places of the grid points that each row touches, and their weights, both (rows, width).
Spread = tuple[Array, Floats]
_MOST_POINTS = 50


def state_grid(log: Experience, points: int | Mapping[str, int] | None, cells: float) -> dict[str, Space]:
    """The state's spaces, each with a grid. The log can support about `cells` points in all."""
    spaces, problem = dict(log.task.state), log.task.problem
    for name, space in spaces.items():
        if isinstance(space, Integer):
            # Counting a state beyond the range as the edge would pass off its values as the edge's.
            seen = np.concatenate([log.states[name], log.next_states[name]])
            spaces[name] = Integer(min(space.low, seen.min()), max(space.high, seen.max()), space.shape)
    real = {name: space for name, space in spaces.items() if isinstance(space, Real)}
    counts: dict[str, Any] = (
        dict(points) if isinstance(points, Mapping) else dict.fromkeys(real if points is not None else (), points)
    )
    for name in counts:
        if name not in real:
            raise ValueError(f"points has {name!r}, which is no Real state variable. {on_offer(name, real)}")
    lent = {} if problem is None else problem.state
    adaptable = {}
    for name, space in real.items():
        values = log.states[name]
        if name in counts:
            spaces[name] = _at_quantiles(space, values, whole_number("points", counts[name], low=1))
        elif space.size is None and np.unique(values).size <= min(_MOST_POINTS, values.size / 2):
            spaces[name] = _at_quantiles(space, values, _MOST_POINTS)
        elif space.size is None or (space == lent.get(name) and not _is_on_grid(space, values)):
            # A problem's own grid is meant for `solve`, which needs no data to fill it.
            adaptable[name] = space
    for name, space in spaces.items():
        if name not in adaptable:
            cells /= len(np.unique(np.rint(space.positions(log.states[name])))) ** math.prod(space.shape)
    axes = sum(math.prod(space.shape) for space in adaptable.values())
    supported = min(max(int(cells ** (1 / max(axes, 1))), 2), _MOST_POINTS)
    for name, space in adaptable.items():
        if space.size is None or space.size > supported:
            spaces[name] = _at_quantiles(space, log.states[name], supported)
    return spaces


def _is_on_grid(space: Real, values: Floats) -> bool:
    positions = space.positions(values)
    return bool(np.abs(positions - np.rint(positions)).max() <= SLACK)


def _at_quantiles(space: Real, values: Floats, count: int) -> Real:
    grid = np.unique(values)
    if len(grid) > count:
        grid = np.unique(np.quantile(values, (np.arange(count) + 0.5) / count))
    return Real(min(space.low, grid[0]), max(space.high, grid[-1]), grid, space.shape)


def axes_of(spaces: Mapping[str, Space], batch: Batch) -> list[tuple[str, Space, Array]]:
    """A name, a space and a column for each axis of the grid."""
    return [
        (name, space, column)
        for name, space in spaces.items()
        for column in batch[name].reshape(-1, math.prod(space.shape)).T
    ]


def nearest(space: Space, values: Array) -> Spread:
    return np.rint(space.positions(values)).astype(np.int64)[:, None], np.ones((len(values), 1))


def between(space: Space, values: Array) -> Spread:
    """The weights of linear interpolation, which keep the mean."""
    if not space.continuous:
        return nearest(space, values)
    positions = space.positions(values)
    positions = np.where(np.abs(positions - np.rint(positions)) <= SLACK, np.rint(positions), positions)
    below = np.floor(positions)
    places = np.column_stack([below, np.ceil(positions)]).astype(np.int64)
    return places, np.column_stack([1 - (positions - below), positions - below])


def within(space: Space, values: Array, radius: float) -> Spread:
    """Epanechnikov's kernel, 1 - (distance / radius)^2. The nearest point always gets a little."""
    own, grid = nearest(space, values)[0], space.grid.astype(float)
    first = np.minimum(np.searchsorted(grid, values - radius, "right")[:, None], own)
    last = np.maximum(np.searchsorted(grid, values + radius, "left")[:, None] - 1, own)
    places = first + np.arange((last - first).max(initial=0) + 1)
    weights = 1 - ((grid.take(places, mode="clip") - values[:, None]) / radius) ** 2
    weights = np.maximum(weights, np.where(places == own, 1e-6, 0))
    return np.minimum(places, last), np.where(places <= last, weights, 0)


def joint(spreads: list[Spread], shape: tuple[int, ...], rows: slice | Array, count: int) -> Any:
    """The product of the axes' weights at `count` rows, as a sparse matrix with a column per grid point."""
    from scipy.sparse import csr_array

    places, weights = np.zeros((count, 1), np.int64), np.ones((count, 1))
    for (own_places, own_weights), size in zip(spreads, shape, strict=True):
        places = (places[:, :, None] * size + own_places[rows, None, :]).reshape(count, -1)
        weights = (weights[:, :, None] * own_weights[rows, None, :]).reshape(count, -1)
    kept = weights > 0
    starts = np.append(0, np.cumsum(kept.sum(axis=1)))
    return csr_array((weights[kept], places[kept], starts), shape=(count, math.prod(shape)))
