"""From the numbers that a formula gives to the nearest decision that the problem allows."""

from collections.abc import Mapping

import numpy as np

from optant.model.feasibility import Feasibility
from optant.model.problem import Problem
from optant.model.quantities import Values
from optant.model.spaces import Choice, Integer, Real, Space
from optant.policies.futures import Batch
from optant.support.types import Array, Floats


def is_numeric(space: Space) -> bool:
    return not isinstance(space, Choice) or space.grid.dtype.kind in "iuf"


def as_number(space: Space, values: Array) -> Array:
    """Numbers stay as they are, and a label is its place in the list."""
    return values if is_numeric(space) else space.positions(values)


def span(space: Space) -> tuple[float, float]:
    """The lowest and the highest of `as_number`."""
    if isinstance(space, Integer | Real):
        return space.low, space.high
    numbers = as_number(space, space.grid)
    return float(numbers.min()), float(numbers.max())


def nearest_value(space: Space, numbers: Floats) -> Array:
    if isinstance(space, Integer | Real):
        return space.cast(np.minimum(np.maximum(numbers, space.low), space.high))
    places = as_number(space, space.grid)
    order = np.argsort(places)
    return np.asarray(space.grid[order[np.searchsorted((places[order][1:] + places[order][:-1]) / 2, numbers)]])


def nearest_decision(
    problem: Problem, feasibility: Feasibility, values: Values, numbers: Mapping[str, Floats], rows: int
) -> Batch:
    """`values` hold the state and `t`, and `numbers` an array (rows, *shape) for each decision."""
    for name, part in numbers.items():
        if np.isnan(part).any():
            raise ValueError(f"the policy gave NaN for {name!r} at t={values['t']}")
    decisions = {name: nearest_value(space, numbers[name]) for name, space in problem.decision.items()}
    if problem.feasible is None:
        return decisions
    return feasibility.nearest(problem.dynamics.constants_at(values["t"]) | dict(values), decisions, rows)[0]
