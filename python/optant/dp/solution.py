"""What `solve` returns."""

import functools
import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from optant._core.dp import Factor, look_ahead
from optant.dp.cells import NoisePoints
from optant.dp.gridded import Gridded
from optant.dp.lookahead import Lookahead
from optant.dp.mesh import as_rows, grid_mesh, grid_shape
from optant.experiments.estimates import Estimate
from optant.experiments.simulation import simulate
from optant.model.episodes import open_length
from optant.model.policies import Actor, Policy, single
from optant.model.problem import Problem
from optant.model.quantities import Values, describe_row
from optant.model.spaces import SLACK, Space
from optant.support.checks import on_offer, whole_number
from optant.support.types import Array, Floats


@dataclass(frozen=True, eq=False, repr=False)
class Solution:
    """The optimal values and decisions of a problem on its grid.

    Attributes:
        values: The expected total from each grid point on, in the problem's own sign. It has an axis per state
            variable, after a first one for t = 0, ..., horizon if there is a horizon. It is NaN at states, not
            reachable from `initial`, that can lead to NaN or to having no feasible decision.
        choices: The place of each optimal decision in the flattened grid of decisions; -1 where there is none.
        error_bound: No entry of `values` is further than this from the gridded problem's exact one.
        initial_value: The expected total from `initial`.
    """

    problem: Problem
    values: Floats
    choices: Array
    error_bound: float
    initial_value: float
    noise_points: int | Mapping[str, int] | None

    def __post_init__(self) -> None:
        self.values.setflags(write=False)
        self.choices.setflags(write=False)

    @functools.cached_property
    def decisions(self) -> Any:
        """The optimal decision at each step and grid point: an array, or a dict of them if there are several.

        It is masked where the episode is over or the value is NaN.
        """
        decisions = self.policy.decisions_at(self.choices)
        if (none := self.choices < 0).any():
            for name, array in decisions.items():
                mask = none.reshape(none.shape + (1,) * (array.ndim - none.ndim))
                decisions[name] = np.ma.masked_array(array, np.broadcast_to(mask, array.shape))
        return _alone(decisions)

    @functools.cached_property
    def policy(self) -> "OptimalPolicy":
        return OptimalPolicy(self)

    def value(self, t: int = 0, **state: Any) -> Any:
        """The value of a state, or of arrays of states, interpolated between grid points."""
        spaces, horizon = self.problem.state, self.problem.horizon
        values = self.values if horizon is None else self.values[whole_number("t", t, 0, horizon), ...]
        batch, shape = _as_batch(spaces, state)
        for name, space in spaces.items():
            if (beyond := space.off_grid(batch[name])) is not None:
                raise ValueError(f"{describe_row(batch, [name], np.argwhere(beyond)[0][0])} is off the grid of {space}")
        if not spaces:
            return float(values)
        rows = np.arange(math.prod(shape))
        groups = [
            (Factor([size], [positions[:, None]], [[1.0]]), rows, [size], [stride // 8])
            for positions, size, stride in zip(_positions(spaces, batch), values.shape, values.strides, strict=True)
        ]
        return look_ahead(values, groups).reshape(shape)[()]

    @functools.cached_property
    def simulated(self) -> Estimate:
        """The policy's mean total on the problem itself. Its gap to `initial_value` shows what the grid costs."""
        steps = self.problem.horizon or open_length(self.problem)
        work = steps * (10 if self.policy.by_table else self.policy.lookahead.work_per_state)
        return Estimate.of(simulate(self.problem, self.policy, min(max(int(5e7 / work), 30), 10_000), seed=0).total)

    def __repr__(self) -> str:
        try:
            simulated = str(self.simulated)
        except ValueError as error:
            simulated = f"failed: {error}"
        claimed = f"{self.initial_value:,.8g} on the grid, within {self.error_bound:.1e}"
        return f"Solution(value {claimed}; simulated {simulated})"


class OptimalPolicy(Policy):
    """Looks one step ahead from the actual state, on the solution's interpolated values.

    For a `Real` decision it tries the grid, and the edges of the feasible interval.
    """

    def __init__(self, solution: Solution) -> None:
        self._solution = solution
        problem = solution.problem
        self._tries_edges = problem.feasible is not None and any(s.continuous for s in problem.decision.values())
        self.by_table = not self._tries_edges and not any(space.continuous for space in problem.state.values())

    def __reduce__(self) -> tuple[Any, ...]:
        fields = [getattr(self._solution, name) for name in Solution.__dataclass_fields__]
        return _policy_of, tuple(fields)

    def act(self, **values: Any) -> Any:
        """The decision for a state, or for arrays of states. With a horizon, give the step `t` too."""
        problem = self._solution.problem
        if problem.horizon is not None and "t" not in values:
            raise ValueError("this problem has a horizon, so act needs the step: t=0 is the first")
        t = whole_number("t", values.pop("t", 0), low=0)
        batch, shape = _as_batch(problem.state, values)
        decisions = self.decide(batch, math.prod(shape), t)
        return _alone({name: d.reshape(*shape, *d.shape[1:]) if shape else single(d) for name, d in decisions.items()})

    def actor(self, offered: Iterable[str], constants: Collection[str], observable: Iterable[str] = ()) -> Actor:
        offered = [name for name in offered if name not in constants]
        for name in self._solution.problem.state:
            if name not in offered:
                raise ValueError(f"this policy was solved with the state {name!r}. {on_offer(name, offered)}")
        return _OptimalActor(self, list(self._solution.problem.state))

    def decide(self, state: Mapping[str, Array], rows: int, t: int) -> dict[str, Array]:
        solution, horizon = self._solution, self._solution.problem.horizon
        if horizon is not None and t >= horizon:
            raise ValueError(f"this policy was solved for {horizon} steps, so it has no decision at t={t}")
        choices = self._looked_up(state, rows, solution.choices if horizon is None else solution.choices[t, ...])
        decisions = self.decisions_at(choices)
        if (others := np.flatnonzero(choices < 0)).size:
            next_values = solution.values if horizon is None else solution.values[t + 1, ...]
            found = self.lookahead.decide(
                {name: part[others] for name, part in state.items()}, len(others), t, next_values
            )
            for name, part in found.items():
                decisions[name][others] = part
        return decisions

    def decisions_at(self, choices: Array) -> dict[str, Array]:
        return {name: grid.take(choices, axis=0) for name, grid in self._decision_grid.items()}

    @functools.cached_property
    def lookahead(self) -> Lookahead:
        problem = self._solution.problem
        return Lookahead(Gridded(problem, NoisePoints(self._solution.noise_points, problem.noise)))

    @functools.cached_property
    def _decision_grid(self) -> dict[str, Array]:
        spaces = self._solution.problem.decision
        return {name: as_rows(array, grid_shape(spaces)) for name, array in grid_mesh(spaces).arrays.items()}

    def _looked_up(self, state: Mapping[str, Array], rows: int, table: Array) -> Array:
        """At a grid point, looking ahead gives what the solver stored. Elsewhere this is -1."""
        if self._tries_edges:
            return np.full(rows, -1)
        places, elsewhere = np.zeros(rows), np.zeros(rows, bool)
        for name, space in self._solution.problem.state.items():
            if (beyond := space.off_grid(state[name])) is not None:
                elsewhere |= beyond.reshape(rows, -1).any(axis=1)
            for positions in _positions({name: space}, state):
                nearest = np.rint(positions) if space.continuous else positions
                if space.continuous:
                    elsewhere |= np.abs(positions - nearest) > SLACK
                places = places * (space.size or 1) + nearest
        return np.where(elsewhere, -1, table.take(places.astype(np.intp)))

    def __repr__(self) -> str:
        return f"OptimalPolicy(state={list(self._solution.problem.state)})"


class _OptimalActor(Actor):
    def __init__(self, policy: OptimalPolicy, state: list[str]) -> None:
        self._policy = policy
        self._methods = {}
        self.names = set(state)
        self._state = state

    def decide(self, values: Values, rows: int) -> Any:
        return self._policy.decide({name: values[name] for name in self._state}, rows, values["t"])


def _policy_of(*fields: Any) -> OptimalPolicy:
    return Solution(*fields).policy


def _alone(decisions: dict[str, Any]) -> Any:
    return decisions if len(decisions) > 1 else next(iter(decisions.values()))


def _positions(spaces: Mapping[str, Space], batch: Mapping[str, Array]) -> list[Floats]:
    """Each component's positions on its grid axis."""
    return [
        column
        for name, space in spaces.items()
        for column in space.positions(batch[name]).reshape(-1, math.prod(space.shape)).T
    ]


def _as_batch(spaces: Mapping[str, Space], given: Mapping[str, Any]) -> tuple[dict[str, Array], tuple[int, ...]]:
    """A user's states as arrays (rows, *shape), and the shape that they broadcast to."""
    for name in given:
        if name not in spaces:
            raise ValueError(f"{name!r} is no state variable. {on_offer(name, spaces)}")
    arrays = {}
    for name, space in spaces.items():
        if name not in given:
            raise ValueError(f"the state variable {name!r} is missing")
        array = space.as_array(given[name])
        if array.shape[array.ndim - len(space.shape) :] != space.shape or space.misfits(array) is not None:
            raise ValueError(f"{name}={given[name]!r} cannot be a value of {space}")
        arrays[name] = space.cast(array)
    shape = np.broadcast_shapes(
        *(array.shape[: array.ndim - len(spaces[name].shape)] for name, array in arrays.items())
    )
    return {
        name: np.broadcast_to(array, shape + spaces[name].shape).reshape(-1, *spaces[name].shape)
        for name, array in arrays.items()
    }, shape
