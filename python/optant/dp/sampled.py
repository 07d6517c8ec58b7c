"""An `MDP` stated as a `Problem`, so that everything that runs problems runs it too."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from optant.dp.mesh import grid_shape
from optant.dp.states import nearest_places, points_at
from optant.model.blocks import Runner, Settings
from optant.model.functions import Naming
from optant.model.problem import Problem
from optant.model.sampling import Distribution, Family, Outcomes
from optant.model.spaces import Integer
from optant.support.types import Array, Floats

if TYPE_CHECKING:
    from optant.dp.mdp import MDP


def mdp_runner(mdp: "MDP", policy: Any, settings: Settings) -> Runner:
    return as_problem(mdp).runner(policy, settings)


def as_problem(mdp: "MDP") -> Problem:
    """The same model, to be sampled. If it has a state beyond its grid, the variable `ended` is 1 there.

    A state variable named `t` must be the step number, which a problem has anyway.
    """
    from scipy import stats

    state, actions = dict(mdp.state), mdp.n_actions
    on_grid = math.prod(grid_shape(state))
    points = points_at(state, np.minimum(np.arange(mdp.n_states), on_grid - 1))
    if mdp.n_states > on_grid:
        state["ended"], points["ended"] = Integer(0, 1), (np.arange(mdp.n_states) == on_grid).astype(np.int64)

    named = list(state)
    if state.pop("t", None):
        _check_counts_steps(mdp, points["t"])

    def place(values: dict[str, Array]) -> Array:
        if "t" in values:
            values = values | {"t": np.asarray(values["t"])}
        places = nearest_places(mdp.state, values)
        return places if mdp.n_states == on_grid else np.where(values["ended"], on_grid, places)

    def by_state(table: Array) -> Naming:
        return Naming(named, lambda values: table[place(values)])

    rewards, allowed = np.ravel(mdp.rewards), np.ravel(mdp.gains > -np.inf)
    successors = _Successors(mdp.sparse, allowed)
    payment: dict[str, Any] = {"reward" if mdp.maximize else "cost": lambda _pair: rewards[_pair]}
    return Problem(
        state=state,
        decision=mdp.decision,
        noise={"_luck": Family(stats.uniform, [], np.array(0), np.array(1))},
        hidden={"_first": Outcomes(np.arange(mdp.n_states), mdp.initial)},
        initial={name: lambda _first, _points=points[name]: _Known(_points[_first]) for name in state},
        derived={
            "_pair": Naming(
                [*named, *mdp.decision], lambda values: place(values) * actions + nearest_places(mdp.decision, values)
            ),
            "_successor": lambda _pair, _luck: successors.draw(_pair, _luck),
        },
        transition={name: lambda _successor, _points=points[name]: _points[_successor] for name in state},
        feasible=None if allowed.all() else lambda _pair: allowed[_pair],
        done=None if mdp.done is None else by_state(mdp.done),
        final=by_state(mdp.final) if mdp.final.any() else None,
        horizon=mdp.horizon,
        discount=mdp.discount,
        observed=(),
        **payment,
    )


def _check_counts_steps(mdp: "MDP", steps: Array) -> None:
    pairs, successors = mdp.sparse.nonzero()
    over = np.zeros(mdp.n_states, bool) if mdp.done is None else mdp.done
    origins = pairs // mdp.n_actions
    going_on = (mdp.gains.flat[pairs] > -np.inf) & ~over[origins] & ~over[successors]
    if steps[mdp.initial > 0].any() or (steps[successors] != steps[origins] + 1)[going_on].any():
        raise ValueError("the state variable `t` must start at 0 and rise by 1 a step: give it another name")


class _Successors:
    """One running sum over all rows, so that one search serves a batch of them."""

    def __init__(self, matrix: Any, allowed: Array) -> None:
        self._starts, self._columns = matrix.indptr, matrix.indices
        # Rows that are never used may hold anything.
        usable = np.repeat(allowed, np.diff(matrix.indptr)) & (matrix.data > 0) & (matrix.data < 2)
        self._sums = np.concatenate([[0], np.cumsum(np.where(usable, matrix.data, 0))])

    def draw(self, pairs: Array, luck: Floats) -> Array:
        low, high = self._sums[self._starts[pairs]], self._sums[self._starts[pairs + 1]]
        target = np.minimum(low + luck * (high - low), np.nextafter(high, -np.inf))
        return np.asarray(self._columns[np.searchsorted(self._sums, target, side="right") - 1])


class _Known(Distribution):
    def __init__(self, values: Array) -> None:
        self._values = values
        self.shape = values.shape[1:]

    def draw(self, key: int, first: int, count: int, step: int = 0, shape: tuple[int, ...] | None = None) -> Array:
        return self._values
