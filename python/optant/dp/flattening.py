"""A gridded problem as a tabular `MDP`: its factors multiplied out, in C order of the state and decision grids."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from optant._core.dp import flatten
from optant.dp.cells import NoisePoints
from optant.dp.diagnosis import unknown_states
from optant.dp.gridded import LEAVING_LIMIT, Gridded
from optant.dp.limits import check_matrix, check_solvable
from optant.dp.mdp import MDP
from optant.dp.mesh import as_rows
from optant.dp.stage import Exit
from optant.dp.tables import Transitions
from optant.model.problem import Problem
from optant.support.threads import thread_count
from optant.support.types import Array, Floats

if TYPE_CHECKING:
    from scipy.sparse import csr_array


def to_mdp(problem: Problem, noise_points: int | Mapping[str, int] | None) -> MDP:
    if problem.dynamics.names_time():
        raise ValueError("a function names `t`, but an MDP is the same at every step: put the time in the state")
    check_solvable(problem)
    check_matrix(problem, 0)
    gridded = Gridded(problem, NoisePoints(noise_points, problem.noise), thread_count(-1))
    mdp = flattened(gridded)
    if any(chances.max() > LEAVING_LIMIT for chances in gridded.stage(0).leaving.values()):
        from optant.dp.solver import solve

        # An MDP cannot tell that its states were clamped, so the optimal policy's exits are checked here.
        solve(problem, noise_points=noise_points)
    return mdp


def flattened(gridded: Gridded) -> MDP:
    """A state that can lead to a faulty one has no allowed action, and it is an error if the start is among them.

    If episodes can end but no grid point is `done`, one more state follows the grid's.
    """
    from scipy import sparse

    problem, stage = gridded.problem, gridded.stage(0)
    check_matrix(problem, entries(gridded))
    states, sign = math.prod(gridded.shape), gridded.parts.sign
    unknown = np.zeros(states, bool)
    unknown[unknown_states(gridded, stage)] = True
    unknown = _in_grid_order(gridded, unknown)
    done = np.zeros(states, bool) if stage.ended is None else _in_grid_order(gridded, stage.ended) & ~unknown
    kept = as_rows(stage.allowed, gridded.sizes).reshape(states, -1) & ~(done | unknown)[:, None]

    rewards = np.zeros(gridded.sizes)
    with np.errstate(invalid="ignore"):
        for term in stage.tables.terms.values():
            rewards += term.values
    rewards = np.where(kept, rewards.reshape(kept.shape), -np.inf)
    final = as_rows(gridded.final(problem.horizon or 0), gridded.shape).reshape(states)
    final = np.where(done | (~unknown & (problem.horizon is not None)), final, 0)
    initial = np.bincount(*gridded.start, minlength=states)
    matrix = _multiplied(gridded, stage.tables.transitions, kept)

    if problem.done is not None:
        ending = _multiplied(gridded, gridded.endings(), kept)
        if ending.nnz and not done.any():
            for part in (matrix, ending):
                part.resize(kept.size + kept.shape[1], states + 1)
            rewards = np.vstack([rewards, np.full(kept.shape[1], -np.inf)])
            done, final, initial = np.append(done, True), np.append(final, 0), np.append(initial, 0)
        if not done.any() and problem.discount == 1 and problem.horizon is None:
            raise ValueError("`done` never happens, whatever is decided: check it, or give a horizon or a discount")
        # An episode may end off the grid. Its reward already holds `final` there, and must not be paid it twice.
        targets = _nearest(np.flatnonzero(done), ending.indices)
        ending = sparse.csr_array((ending.data, targets, ending.indptr), ending.shape)
        ending.sum_duplicates()
        rewards -= problem.discount * (ending @ np.where(done, final, 0)).reshape(rewards.shape)
        matrix = matrix + ending

    return MDP(
        matrix,
        sign * rewards,
        problem.discount,
        problem.horizon,
        initial=initial,
        done=done,
        final=sign * final,
        maximize=problem.maximize,
        state=problem.state or None,
        decision=problem.decision,
    )


def entries(gridded: Gridded) -> int:
    """How many entries the matrix has, but for those that end an episode. Nothing is multiplied out."""
    stage = gridded.stage(0)
    tables = [table.factor.row_lengths().reshape(table.shape) for table in stage.tables.transitions] + [stage.allowed]
    if stage.ended is not None:
        tables.append(~gridded.layout.unflatten(stage.ended))
    operands: list[Array | list[int]] = []
    for table in tables:
        operands += [table.squeeze().astype(float), [axis for axis, size in enumerate(table.shape) if size > 1]]
    unnamed = [size for axis, size in enumerate(gridded.sizes) if all(axis not in axes for axes in operands[1::2])]
    return round(float(np.einsum(*operands, [], optimize="greedy"))) * math.prod(unnamed)


def leaving_chances(gridded: Gridded, choices: Array) -> dict[Exit, Floats]:
    """Each state's chance of each exit under its choice, and 0 where that is negative. Both are in C order."""
    stage = gridded.stage(0)
    layout, states = gridded.layout, math.prod(gridded.shape)
    native = layout.flatten(choices.ravel()[:states].reshape(gridded.shape))
    return {
        exit_: np.pad(_in_grid_order(gridded, layout.chosen(chances, native)), (0, choices.size - states))
        for exit_, chances in stage.leaving.items()
    }


def _in_grid_order(gridded: Gridded, flat: Array) -> Array:
    return gridded.layout.unflatten(flat).ravel()


def _multiplied(gridded: Gridded, transitions: Sequence[Transitions], kept: Array) -> "csr_array":
    from scipy import sparse

    chances, columns, starts = flatten(gridded.layout.flat_groups(transitions), kept, gridded.threads)
    # SciPy widens the columns unless both kinds of index are narrow.
    narrow = starts.astype(np.int32) if len(columns) < 2**31 else starts
    matrix = sparse.csr_array((chances, columns, narrow), (kept.size, len(kept)))
    matrix.sort_indices()
    return matrix


def _nearest(ascending: Array, places: Array) -> Array:
    return np.asarray(ascending[np.searchsorted((ascending[1:] + ascending[:-1]) / 2, places)], places.dtype)
