"""Which solver takes which problem. The factors serve where they can, and the transition matrix elsewhere."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from optant.dp.mdp import MDP
from optant.dp.solved import Solved
from optant.dp.tabular import solve_tabular
from optant.model.problem import Problem
from optant.support.progress import Report
from optant.support.types import Array, Floats

if TYPE_CHECKING:
    from optant.dp.gridded import Gridded


def solve_mdp(mdp: MDP, tolerance: float, method: str | None, threads: int, progress: Report) -> Solved:
    if mdp.criterion == "until done":
        from optant.dp.until_done import solve_until_done

        return solve_until_done(mdp, tolerance, method, threads, progress)
    if mdp.criterion == "average":
        from optant.dp.average import solve_average

        return solve_average(mdp, tolerance, method, threads, progress)
    return solve_tabular(mdp, tolerance, method if mdp.horizon is None else None, threads, progress)


def solve_gridded(
    problem: Problem,
    noise_points: int | Mapping[str, int] | None,
    tolerance: float,
    method: str | None,
    threads: int,
    progress: Report,
) -> tuple[Solved, tuple[Array, Floats]]:
    """The answer, and the places where the problem may start with their chances."""
    from optant.dp.backward import solve_backward
    from optant.dp.cells import NoisePoints
    from optant.dp.discounted import solve_average_factored, solve_discounted
    from optant.dp.gridded import Gridded
    from optant.dp.limits import check_solvable

    check_solvable(problem)
    gridded = Gridded(problem, NoisePoints(noise_points, problem.noise), threads)
    start, states = gridded.start, math.prod(gridded.shape)
    if problem.horizon is not None:
        values, choices, bound = solve_backward(gridded, problem.horizon, progress)
        return Solved(values.reshape(-1, states), choices.reshape(-1, states), bound, "backward_induction"), start
    if method is None and problem.discount < 1:
        values, choices, bound, used = solve_discounted(gridded, tolerance, progress)
        return Solved(values.ravel(), choices.ravel(), bound, used), start
    if method is None and problem.done is None and (found := solve_average_factored(gridded, tolerance, progress)):
        values, choices, gain, bound = found
        gains = np.where(np.isnan(values.ravel()), np.nan, gain)
        return Solved(values.ravel(), choices.ravel(), bound, "modified_policy_iteration", gains), start
    return _through_matrix(gridded, tolerance, method, progress), start


def _through_matrix(gridded: "Gridded", tolerance: float, method: str | None, progress: Report) -> Solved:
    from optant.dp.chains import followed, long_run_shares
    from optant.dp.diagnosis import check_leaving
    from optant.dp.discounted import check_approach
    from optant.dp.flattening import flattened, leaving_chances
    from optant.dp.gridded import LEAVING_LIMIT
    from optant.dp.stationary import expected_visits

    mdp = flattened(gridded)
    solved = solve_mdp(mdp, tolerance, method, gridded.threads, progress)
    leaving = leaving_chances(gridded, solved.choices)
    if any(chances.max() > LEAVING_LIMIT for chances in leaving.values()):
        if solved.gain is None:
            visits = expected_visits(mdp.discount * followed(mdp, solved.choices), mdp.initial) * (solved.choices >= 0)
        else:
            check_approach(gridded, solved.choices)
            visits = long_run_shares(mdp, solved.choices)
        for exit_, chances in leaving.items():
            check_leaving(gridded, exit_, float(visits @ chances), float(visits.sum()))
    return solved
