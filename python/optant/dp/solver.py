"""`solve`: sending a problem to the method that suits it, and naming the answer."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from optant.dp.evaluation import Solvable
from optant.dp.mdp import MDP
from optant.dp.mesh import grid_shape
from optant.dp.routes import solve_gridded, solve_mdp
from optant.dp.solution import Solution
from optant.dp.solved import Solved
from optant.dp.tabular import METHODS
from optant.model.problem import Problem
from optant.support.checks import on_offer, positive_number
from optant.support.progress import Progress
from optant.support.threads import thread_count
from optant.support.types import Array, Floats


def solve(
    problem: Solvable,
    tolerance: float = 1e-6,
    noise_points: int | Mapping[str, int] | None = None,
    n_jobs: int = -1,
    *,
    method: str | None = None,
) -> Solution:
    """The optimal values and policy: V(s) = max_a E[reward + discount V(s')].

    The criterion is the problem's: the total over its horizon, the discounted total, the total until it is done or,
    with none of these, the long-run average. A `Problem` is solved on its grid, and next states between grid points
    are interpolated multilinearly.

    Args:
        problem: An `MDP`, or a `Problem` with a grid for each variable and nothing hidden.
        tolerance: The most that `Solution.error_bound` may be, relative to max(1, the largest absolute value).
        noise_points: The cells of each continuous noise, or a dict by name. The default is 200, and fewer where
            several share an expectation. Discrete noise is enumerated, but the dict can merge a fixed one.
        n_jobs: Threads; -1 is every core. The result does not depend on it.
        method: "value_iteration", "policy_iteration" or "modified_policy_iteration"; with a horizon,
            "backward_induction". By default one is chosen, and exchanged if it stalls.

    Raises:
        ValueError: If a state reachable from `initial` has no feasible decision, or one that gives NaN; if under the
            optimal policy a variable leaves its grid with a chance above 0.001 a step; or if rounding does not allow
            the tolerance.
    """
    check_model(problem, noise_points)
    tolerance, threads = positive_number("tolerance", tolerance), thread_count(n_jobs)
    if method is not None and method not in (offered := METHODS if problem.horizon is None else ["backward_induction"]):
        raise ValueError(f"{method!r} is no method for this problem. {on_offer(method, offered)}")
    start: tuple[Any, Floats]
    with Progress("Solving") as progress:
        if isinstance(problem, MDP):
            solved, start = solve_mdp(problem, tolerance, method, threads, progress), (slice(None), problem.initial)
        else:
            solved, start = solve_gridded(problem, noise_points, tolerance, method, threads, progress)
    return Solution(
        **evaluated(problem, solved, start, tolerance),
        choices=_on_grid(problem, solved.choices),
        decision=problem.decision,
        noise_points=dict(noise_points) if isinstance(noise_points, Mapping) else noise_points,
        constrained=isinstance(problem, Problem) and problem.feasible is not None,
        tabular=isinstance(problem, MDP),
    )


def check_model(problem: object, noise_points: object) -> None:
    if not isinstance(problem, (MDP, Problem)):
        raise TypeError(f"problem must be a Problem or an MDP, not {problem!r}")
    if noise_points is not None and isinstance(problem, MDP):
        raise ValueError("an MDP has no noise to cut into cells, so it takes no noise_points")


def evaluated(problem: Solvable, solved: Solved, start: tuple[Any, Floats], tolerance: float) -> dict[str, Any]:
    """The fields of an `Evaluation`, if the bound meets the tolerance. `start` is some places and their chances."""
    values, gains, bound = solved.values, solved.gain, solved.error_bound
    if not math.isfinite(bound):
        raise ValueError("the values overflow: scale the rewards down")
    bounded = values if gains is None else gains
    if bound > tolerance and bound > tolerance * (largest := max(1, np.nanmax(bounded), -np.nanmin(bounded))):
        raise ValueError(f"rounding allows a tolerance of about {2 * bound / largest:.1e} here, not {tolerance:g}")
    if not problem.maximize:
        values, gains = 0 - values, None if gains is None else 0 - gains
    places, chances = start
    first = (gains if gains is not None else values if problem.horizon is None else values[0])[places]
    initial_value = float((first * chances).sum())
    if math.isnan(initial_value):
        initial_value = float(first[chances > 0] @ chances[chances > 0])
    return {
        "values": _on_grid(problem, values),
        "gains": None if gains is None else _on_grid(problem, gains),
        "error_bound": bound,
        "initial_value": initial_value,
        "method": solved.method,
        "state": problem.state,
        "horizon": problem.horizon,
        "problem": problem,
    }


def _on_grid(problem: Solvable, flat: Array) -> Array:
    """An MDP may have one more state than its grid, where episodes end."""
    shape = grid_shape(problem.state)
    return flat[..., : math.prod(shape)].reshape(flat.shape[:-1] + shape)
