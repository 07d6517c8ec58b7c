"""`solve`: backward induction over a horizon, and modified policy iteration under a discount."""

import math
from collections.abc import Mapping
from typing import NoReturn

import numpy as np

from optant.dp.cells import NoisePoints
from optant.dp.gridded import LEAVING_LIMIT, Gridded
from optant.dp.limits import check_solvable
from optant.dp.solution import Solution
from optant.dp.stage import Exit, Stage
from optant.model.dynamics import following
from optant.model.problem import Problem
from optant.support.checks import positive_number
from optant.support.progress import Progress, Report, part_of
from optant.support.threads import thread_count
from optant.support.types import Array, Floats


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
            values, choices, bound = _discounted(gridded, tolerance, progress)
        else:
            values, choices, bound = _backward(gridded, problem.horizon, progress)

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


def _discounted(gridded: Gridded, tolerance: float, progress: Report) -> tuple[Floats, Array, float]:
    stage, threads = gridded.stage(0, part_of(progress, 0, 0.2)), gridded.threads
    can_end = stage.ended is not None
    held = np.full(math.prod(gridded.shape), np.nan)
    if stage.ended is not None:
        held = np.where(stage.ended, stage.final, held)
    unknown = _unknown_states(gridded, stage)
    held[unknown] = 0
    values, choices, bound = stage.model.optimize(held, can_end, tolerance, threads, part_of(progress, 0.2, 0.8))
    values[unknown] = np.nan

    def from_start(rewards: Floats) -> float:
        totals = stage.model.evaluate(choices, rewards, can_end, min(LEAVING_LIMIT, per_step) / 20, threads)[0]
        return _mean_at_start(gridded, totals)

    # In these units the largest value is at most 1, so that the tolerance is an absolute one.
    per_step = 1 - gridded.problem.discount
    for exit_, chances in stage.leaving.items():
        chosen = gridded.layout.chosen(chances, choices)
        if chosen.max() > LEAVING_LIMIT:
            steps = from_start(np.where(choices >= 0, per_step, 0)) / per_step
            _check_leaving(gridded, exit_, from_start(chosen * per_step) / per_step, steps)
    return gridded.layout.unflatten(values).copy(), gridded.layout.unflatten(choices).copy(), bound


def _backward(gridded: Gridded, horizon: int, progress: Report) -> tuple[Floats, Array, float]:
    problem, threads = gridded.problem, gridded.threads
    gridded.stage(horizon - 1, part_of(progress, 0, 1 / (horizon + 1)))
    layout, states = gridded.layout, math.prod(gridded.shape)
    all_values = np.empty((horizon + 1, *gridded.shape))
    all_choices = np.empty((horizon, *gridded.shape), np.int32)

    values = layout.flatten(gridded.final(horizon))
    labels = _labels(~np.isfinite(values), horizon)
    leaves: dict[Exit, Floats] = {}
    steps = np.zeros(states)
    bound = size = 0.0
    for t in range(horizon, -1, -1):
        if t < horizon:
            stage = gridded.stage(t)
            values, choices = stage.model.improve(values, threads)
            labels = None if labels is None else stage.trace(labels)
            if (own := _labels(stage.faulty, t)) is not None:
                labels = own if labels is None else np.where(own > 0, own, labels)
            if stage.ended is not None:
                values, choices = np.where(stage.ended, stage.final, values), np.where(stage.ended, -1, choices)
            if labels is not None:
                choices[labels > 0] = -1
            all_choices[t] = layout.unflatten(choices)
            steps = _count_leaving(gridded, stage, choices, t, leaves, steps)
        all_values[t] = layout.unflatten(values if labels is None else np.where(labels > 0, np.nan, values))
        values = values if labels is None else np.where(labels > 0, 0, values)
        later_size, size = size, float(np.abs(values).max())
        bound = problem.discount * bound + (stage.rounding * (size + later_size) if t < horizon else 0)
        progress(1 - t / (horizon + 1))

    if labels is not None and (label := gridded.at_start(labels).max()):
        _raise_fault(gridded, label)
    for exit_, counts in leaves.items():
        _check_leaving(gridded, exit_, _mean_at_start(gridded, counts), _mean_at_start(gridded, steps))
    return all_values, all_choices, bound


def _count_leaving(
    gridded: Gridded, stage: Stage, choices: Array, t: int, leaves: dict[Exit, Floats], steps: Floats
) -> Floats:
    """Carry back one step the expected number of times that each variable leaves its grid, and that of steps."""
    problem, final = gridded.problem, gridded.problem.dynamics.final
    for exit_ in dict.fromkeys([*leaves, *stage.leaving]):
        # After the last step, a variable matters only to `final`.
        matters = t + 1 != problem.horizon or (final is not None and following(exit_.variable) in final.inputs)
        now = np.zeros(len(choices))
        if matters and exit_ in stage.leaving:
            now = gridded.layout.chosen(stage.leaving[exit_], choices)
        if exit_ in leaves:
            leaves[exit_] = stage.model.step(choices, now, leaves[exit_], gridded.threads)
        elif now.any():
            leaves[exit_] = now
    if stage.ended is None:
        return 1 + problem.discount * steps
    return stage.model.step(choices, choices >= 0, steps, gridded.threads)


def _check_leaving(gridded: Gridded, exit_: Exit, leaves: float, steps: float) -> None:
    """Takes the expected numbers of exits and of steps. A long run must not dilute an exit that is sure to come."""
    if leaves > (0.5 if exit_.sure else LEAVING_LIMIT * steps):
        how_often = "for certain" if exit_.sure else f"with a chance of {leaves / steps:.2g} a step"
        raise ValueError(
            f"under the optimal policy {exit_.variable!r} leaves its grid, {gridded.problem.state[exit_.variable]}, "
            f"{how_often}, so the values would be wrong. Widen the range, rule those decisions out in `feasible`, or "
            "use np.clip in the transition if it really stops at the edge."
        )


def _labels(faulty: Array | None, t: int) -> Floats | None:
    """For each faulty state, a positive number that says which state and step it is; 0 for the others."""
    if faulty is None or not faulty.any():
        return None
    return np.where(faulty, np.arange(1.0, len(faulty) + 1) + t * len(faulty), 0)


def _unknown_states(gridded: Gridded, stage: Stage) -> Array:
    """The states that can lead to a faulty one. They have no value, and the start must not be among them."""
    labels = _labels(stage.faulty, 0)
    if labels is None:
        return np.zeros(0, np.intp)
    while True:
        if label := gridded.at_start(labels).max():
            _raise_fault(gridded, label)
        wider = np.where(labels > 0, labels, stage.trace(labels))
        if np.count_nonzero(wider) == np.count_nonzero(labels):
            return np.flatnonzero(labels)
        labels = wider


def _raise_fault(gridded: Gridded, label: float) -> NoReturn:
    t, place = divmod(int(label) - 1, math.prod(gridded.shape))
    state, horizon = gridded.layout.index_of(place), gridded.problem.horizon
    fault, index = ("final is NaN or infinite", state) if t == horizon else gridded.stage(t).fault_at(place)
    when = "" if horizon is None else f"t={t}, "
    raise ValueError(f"{fault} at {when}{gridded.describe(index)}; that state can be reached from `initial`")


def _mean_at_start(gridded: Gridded, flat: Floats) -> float:
    return float((gridded.at_start(flat) * gridded.start[1]).sum())
