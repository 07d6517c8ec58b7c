"""The states on a grid that covers the whole state space."""

import math

import numpy as np

from optant.dp.states import points_at
from optant.model.problem import Problem
from optant.model.spaces import Real, Space
from optant.policies.futures import Batch

_REAL_POINTS = 33


def lattice_size(problem: Problem) -> float:
    """The number of states on the grid, with 33 points for a `Real` that has none. Infinite if one is unbounded."""
    spaces = [(_gridded(space), math.prod(space.shape)) for space in problem.state.values()]
    if any(space.size is None for space, _ in spaces):
        return math.inf
    return math.prod(int(space.size or 0) ** count for space, count in spaces)


def lattice(problem: Problem) -> Batch:
    spaces = {name: _gridded(space) for name, space in problem.state.items()}
    return points_at(spaces, np.arange(int(lattice_size(problem))))


def _gridded(space: Space) -> Space:
    if isinstance(space, Real) and space.size is None and math.isfinite(space.high - space.low):
        return Real(space.low, space.high, _REAL_POINTS, space.shape, space.log)
    return space
