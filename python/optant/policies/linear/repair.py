"""Turning a solver's decisions, right to a tolerance, into ones that the problem's own `feasible` accepts."""

from collections.abc import Iterator

import numpy as np

from optant.model.feasibility import Feasibility
from optant.model.problem import Problem
from optant.model.quantities import describe_row
from optant.policies.futures import Batch, picked
from optant.policies.linear.highs import Programs, Solver
from optant.policies.linear.paths import Roles
from optant.policies.linear.probing import Maps
from optant.support.types import Array, Floats, Integers

_NUDGES = (2e-16, 1e-14, 1e-12, 1e-10, 1e-8)


def repaired(
    problem: Problem, roles: Roles, feasibility: Feasibility, state: Batch, t: int, points: Floats, maps: Maps
) -> Batch:
    """The decisions in `points` (rows, variables), moved by a rounding error at most."""
    size, constants = roles.state_size, problem.dynamics.constants_at(t)
    chosen, waiting = points[:, size:].copy(), np.arange(len(points))
    if problem.feasible is None:
        return roles.named(chosen, roles.decisions)
    scale = abs(points).max(axis=1, keepdims=True)
    scale[scale == 0] = 1

    def attempts() -> Iterator[Floats]:
        yield points[waiting]
        # Most constraints are limits, which doing a little less satisfies.
        idle = np.zeros(len(roles.low)).clip(roles.low, roles.high)
        for nudge in _NUDGES[:2]:
            rest = points[waiting] - idle
            yield idle + np.where(abs(rest) < nudge * scale[waiting], 0, rest * (1 - nudge))
        yield points[waiting].round(9) + 0.0
        inward = np.zeros_like(points)
        inward[waiting] = _inward(roles, points[waiting], scale[waiting], maps, waiting)
        for nudge in _NUDGES:
            yield points[waiting] + nudge * inward[waiting]

    # The constraints may leave no room to be wary.
    for wary in (True, False):
        for attempt in attempts():
            tried = np.where(roles.adjustable, attempt, points[waiting])
            tried[:, size:] = tried[:, size:].clip(roles.low[size:], roles.high[size:])
            passed = ~(wary & _hangs_on_rounding(roles, tried, maps, waiting))
            if (rows := waiting[passed]).size:
                decisions = roles.named(tried[passed, size:], roles.decisions)
                passed[passed.copy()] = feasibility.allowed(constants | picked(state, rows), decisions, len(rows))
            chosen[waiting[passed]] = tried[passed, size:]
            if not (waiting := waiting[~passed]).size:
                return roles.named(chosen, roles.decisions)
    found = {**state, **roles.named(chosen, roles.decisions)}
    raise ValueError(
        f"the linear model's constraints allow {describe_row(found, found, waiting[0])} at t={t}, but the problem's "
        "`feasible` does not. They must say all that it does, and it must test an equality with np.isclose."
    )


def _hangs_on_rounding(roles: Roles, points: Floats, maps: Maps, rows: Integers) -> Array:
    """Whether a constraint is met only if a sum is taken in a lucky order: `x @ w` rounds by the size of the batch."""
    at_most = maps.parts[1]
    terms, offsets = maps.slopes[rows, 0, at_most] * points[:, None], maps.offsets[rows, 0, at_most]
    summed = terms[..., [roles.names.count(name) > 1 for name in roles.names]]
    inexact = (np.count_nonzero(summed, axis=2) > 1) & (summed * 1024 % 1 != 0).any(axis=2)
    close = offsets + terms.sum(axis=2) > -4 * np.finfo(float).eps * abs(terms).sum(axis=2)
    return np.asarray((inexact & close).any(axis=1))


def _inward(roles: Roles, points: Floats, scale: Floats, maps: Maps, rows: Integers) -> Floats:
    """For each row, a direction that keeps the equalities and leaves as many tight constraints as can be left."""
    _, at_most, equal, _ = maps.parts
    both = slice(at_most.start, equal.stop)
    slopes, offsets = maps.slopes[rows, 0, both], maps.offsets[rows, 0, both]
    (count, height, size), limits = slopes.shape, at_most.stop - at_most.start
    norms = abs(slopes).sum(axis=2) + np.finfo(float).tiny
    tight = offsets + (slopes * points[:, None]).sum(axis=2) > -1e-7 * scale * norms
    # The columns are the direction, and then the room that it wins from each constraint.
    matrix = np.concatenate([slopes / norms[..., None], np.tile(np.eye(height, limits), (count, 1, 1))], axis=2)
    rooms = np.ones((count, limits))
    programs = Programs(
        gains=np.hstack([0 * points, rooms]),
        low=np.hstack([-1.0 * (roles.adjustable & (points > roles.low)), 0 * rooms]),
        high=np.hstack([1.0 * (roles.adjustable & (points < roles.high)), 0.01 * rooms]),
        floor=np.tile(np.where(np.arange(height) < limits, -np.inf, 0), (count, 1)),
        ceiling=np.where(tight, 0, np.inf),
        edges=np.arange(size + limits + 1) * height,
        rows=np.tile(np.arange(height), size + limits),
        values=matrix.transpose(0, 2, 1).reshape(count, -1),
        whole=np.zeros(size + limits),
        yielding=np.empty(0, np.int64),
    )
    return np.asarray(Solver().solve(programs, range(count))[:, :size] * scale)
