"""A gridded problem under a discount, by modified policy iteration on its factors."""

import math

import numpy as np

from optant.dp.diagnosis import check_leaving, mean_at_start, unknown_states
from optant.dp.gridded import LEAVING_LIMIT, Gridded
from optant.support.progress import Report, part_of
from optant.support.types import Array, Floats


def solve_discounted(gridded: Gridded, tolerance: float, progress: Report) -> tuple[Floats, Array, float]:
    stage, threads = gridded.stage(0, part_of(progress, 0, 0.2)), gridded.threads
    can_end = stage.ended is not None
    held = np.full(math.prod(gridded.shape), np.nan)
    if stage.ended is not None:
        held = np.where(stage.ended, stage.final, held)
    unknown = unknown_states(gridded, stage)
    held[unknown] = 0
    values, choices, bound = stage.model.optimize(held, can_end, tolerance, threads, part_of(progress, 0.2, 0.8))
    values[unknown] = np.nan

    def from_start(rewards: Floats) -> float:
        totals = stage.model.evaluate(choices, rewards, can_end, min(LEAVING_LIMIT, per_step) / 20, threads)[0]
        return mean_at_start(gridded, totals)

    # In these units the largest value is at most 1, so that the tolerance is an absolute one.
    per_step = 1 - gridded.problem.discount
    for exit_, chances in stage.leaving.items():
        chosen = gridded.layout.chosen(chances, choices)
        if chosen.max() > LEAVING_LIMIT:
            steps = from_start(np.where(choices >= 0, per_step, 0)) / per_step
            check_leaving(gridded, exit_, from_start(chosen * per_step) / per_step, steps)
    return gridded.layout.unflatten(values).copy(), gridded.layout.unflatten(choices).copy(), bound
