"""`solve`: backward induction over a horizon, and modified policy iteration under a discount."""

import math
from collections.abc import Mapping

import numpy as np

from optant.dp.backward import solve_backward
from optant.dp.cells import NoisePoints
from optant.dp.discounted import solve_discounted
from optant.dp.gridded import Gridded
from optant.dp.limits import check_solvable
from optant.dp.solution import Solution
from optant.model.problem import Problem
from optant.support.checks import positive_number
from optant.support.progress import Progress
from optant.support.threads import thread_count


def solve(
    problem: Problem, tolerance: float = 1e-6, noise_points: int | Mapping[str, int] | None = None, n_jobs: int = -1
) -> Solution:
    """The optimal values and policy on the problem's grid: V(s) = max_a E[reward + discount V(s')].

    Next states between grid points are interpolated multilinearly. No transition matrix is built: state variables
    that share no noise are averaged over one after another.

    Args:
        problem: It needs a horizon or a discount below 1, a grid for each variable, and nothing hidden.
        tolerance: The most that `Solution.error_bound` may be, relative to max(1, the largest absolute value).
        noise_points: The cells of each continuous noise, or a dict by name. The default is 200, and fewer where
            several share an expectation. Discrete noise is enumerated, but the dict can merge a fixed one.
        n_jobs: Threads; -1 is every core. The result does not depend on it.

    Raises:
        ValueError: If a state reachable from `initial` has no feasible decision, or one that gives NaN; if under the
            optimal policy a variable leaves its grid with a chance above 0.001 a step; or if rounding does not allow
            the tolerance.
    """
    if not isinstance(problem, Problem):
        raise TypeError(f"solve needs a Problem, not {problem!r}")
    tolerance = positive_number("tolerance", tolerance)
    check_solvable(problem)
    gridded = Gridded(problem, NoisePoints(noise_points, problem.noise), thread_count(n_jobs))
    with Progress("Solving") as progress:
        if problem.horizon is None:
            values, choices, bound = solve_discounted(gridded, tolerance, progress)
        else:
            values, choices, bound = solve_backward(gridded, problem.horizon, progress)

    if not math.isfinite(bound):
        raise ValueError("the values overflow: scale the rewards down")
    largest = max(1.0, float(np.nanmax(values)), -float(np.nanmin(values)))
    if bound > tolerance * largest:
        raise ValueError(f"rounding allows a tolerance of about {2 * bound / largest:.1e} here, not {tolerance:g}")
    if not problem.maximize:
        np.subtract(0, values, out=values)
    places, chances = gridded.start
    first = values if problem.horizon is None else values[0]
    initial_value = float((first.flat[places] * chances).sum())
    points = dict(noise_points) if isinstance(noise_points, Mapping) else noise_points
    return Solution(values, choices, bound, initial_value, points, **Solution.outline(problem), problem=problem)
