"""Finding where a gridded problem misleads: states that give NaN, and variables that leave their grids."""

import math
from typing import NoReturn

import numpy as np

from optant.dp.gridded import LEAVING_LIMIT, Gridded
from optant.dp.stage import Exit, Stage
from optant.support.types import Array, Floats

# In the long run the way from the start has no weight, so its exits are counted under this discount.
APPROACH_DISCOUNT = 0.999


def check_leaving(gridded: Gridded, exit_: Exit, leaves: float, steps: float) -> None:
    """Takes the expected numbers of exits and of steps. A long run must not dilute an exit that is sure to come."""
    if leaves > (0.5 if exit_.sure else LEAVING_LIMIT * steps):
        how_often = "for certain" if exit_.sure else f"with a chance of {leaves / steps:.2g} a step"
        raise ValueError(
            f"under the optimal policy {exit_.variable!r} leaves its grid, {gridded.problem.state[exit_.variable]}, "
            f"{how_often}, so the values would be wrong. Widen the range, rule those decisions out in `feasible`, or "
            "use np.clip in the transition if it really stops at the edge."
        )


def fault_labels(faulty: Array | None, t: int) -> Floats | None:
    """For each faulty state, a positive number that says which state and step it is; 0 for the others."""
    if faulty is None or not faulty.any():
        return None
    return np.where(faulty, np.arange(1.0, len(faulty) + 1) + t * len(faulty), 0)


def unknown_states(gridded: Gridded, stage: Stage) -> Array:
    """The states that can lead to a faulty one. They have no value, and the start must not be among them."""
    labels = fault_labels(stage.faulty, 0)
    if labels is None:
        return np.zeros(0, np.intp)
    while True:
        if label := gridded.at_start(labels).max():
            raise_fault(gridded, label)
        wider = np.where(labels > 0, labels, stage.trace(labels))
        if np.count_nonzero(wider) == np.count_nonzero(labels):
            return np.flatnonzero(labels)
        labels = wider


def raise_fault(gridded: Gridded, label: float) -> NoReturn:
    t, place = divmod(int(label) - 1, math.prod(gridded.shape))
    state, horizon = gridded.layout.index_of(place), gridded.problem.horizon
    fault, index = ("final is NaN or infinite", state) if t == horizon else gridded.stage(t).fault_at(place)
    when = "" if horizon is None else f"t={t}, "
    raise ValueError(f"{fault} at {when}{gridded.describe(index)}; that state can be reached from `initial`")


def mean_at_start(gridded: Gridded, flat: Floats) -> float:
    return float((gridded.at_start(flat) * gridded.start[1]).sum())
