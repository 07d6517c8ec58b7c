"""Which solver takes which problem. The factors serve where they can, and the transition matrix elsewhere."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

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
    from optant.dp.discounted import solve_discounted
    from optant.dp.gridded import Gridded
    from optant.dp.limits import check_solvable

    check_solvable(problem)
    gridded = Gridded(problem, NoisePoints(noise_points, problem.noise), threads)
    if problem.horizon is not None:
        solved = _flat(gridded, "backward_induction", *solve_backward(gridded, problem.horizon, progress))
    elif problem.discount < 1 and method is None:
        solved = _flat(gridded, "modified_policy_iteration", *solve_discounted(gridded, tolerance, progress))
    else:
        solved = _through_matrix(gridded, tolerance, method, progress)
    return solved, gridded.start


def _flat(gridded: "Gridded", usual: str, values: Floats, choices: Array, bound: float, *rest: Any) -> Solved:
    shape = (-1, math.prod(gridded.shape)) if gridded.problem.horizon else (-1,)
    return Solved(values.reshape(shape), choices.reshape(shape), bound, rest[0] if rest else usual)


def _through_matrix(gridded: "Gridded", tolerance: float, method: str | None, progress: Report) -> Solved:
    from optant.dp.chains import followed, long_run_shares
    from optant.dp.diagnosis import check_leaving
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
            visits = long_run_shares(mdp, solved.choices)
        for exit_, chances in leaving.items():
            check_leaving(gridded, exit_, float(visits @ chances), float(visits.sum()))
    return solved
