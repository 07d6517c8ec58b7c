"""What `solve` returns."""

import dataclasses
import functools
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from optant._core.dp import Factor, look_ahead
from optant.dp.optimal import OptimalPolicy
from optant.dp.states import alone, as_batch, axis_positions
from optant.experiments.estimates import Estimate
from optant.experiments.simulation import simulate
from optant.model.episodes import open_length
from optant.model.fingerprints import fingerprint, first_change
from optant.model.problem import Problem
from optant.model.quantities import describe_row
from optant.model.spaces import Space
from optant.support.checks import whole_number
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
        problem: What was solved; None after `load`, unless it was given there.
    """

    values: Floats
    choices: Array
    error_bound: float
    initial_value: float
    noise_points: int | Mapping[str, int] | None
    state: dict[str, Space]
    decision: dict[str, Space]
    horizon: int | None
    constrained: bool
    fingerprint: Any
    problem: Problem | None = None

    reattaches: ClassVar = "problem"

    def __post_init__(self) -> None:
        self.values.setflags(write=False)
        self.choices.setflags(write=False)

    @staticmethod
    def outline(problem: Problem) -> dict[str, Any]:
        """What a solution keeps of its problem, even in a file."""
        parts = {part: getattr(problem, part) for part in ("state", "decision", "horizon")}
        return parts | {"constrained": problem.feasible is not None, "fingerprint": fingerprint(problem)}

    def saved_state(self) -> dict[str, Any]:
        return {name: value for name, value in self.__getstate__().items() if name != "problem"}

    def reattached(self, problem: Problem) -> "Solution":
        if not isinstance(problem, Problem):
            raise TypeError(f"problem must be a Problem, not {problem!r}")
        outline = self.outline(problem)
        then, now = (
            {"order of variables": [*o["state"], *o["decision"]], "constraint": o["constrained"]}
            for o in (vars(self), outline)
        )
        if change := first_change(self.fingerprint, outline["fingerprint"]) or first_change(then, now):
            raise ValueError(f"this is not the problem that was solved: its {change}")
        return dataclasses.replace(self, problem=problem)

    def needed_problem(self, purpose: str) -> Problem:
        if self.problem is None:
            raise ValueError(f"a loaded solution needs its problem {purpose}: use load(path, problem=...)")
        return self.problem

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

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
        return alone(decisions)

    @functools.cached_property
    def policy(self) -> OptimalPolicy:
        return OptimalPolicy(self)

    def value(self, t: int = 0, **state: Any) -> Any:
        """The value of a state, or of arrays of states, interpolated between grid points."""
        spaces, horizon = self.state, self.horizon
        values = self.values if horizon is None else self.values[whole_number("t", t, 0, horizon), ...]
        batch, shape = as_batch(spaces, state)
        for name, space in spaces.items():
            if (beyond := space.off_grid(batch[name])) is not None:
                raise ValueError(f"{describe_row(batch, [name], np.argwhere(beyond)[0][0])} is off the grid of {space}")
        if not spaces:
            return float(values)
        rows = np.arange(math.prod(shape))
        groups = [
            (Factor([size], [positions[:, None]], [[1.0]]), rows, [size], [stride // 8])
            for positions, size, stride in zip(axis_positions(spaces, batch), values.shape, values.strides, strict=True)
        ]
        return look_ahead(values, groups).reshape(shape)[()]

    @functools.cached_property
    def simulated(self) -> Estimate:
        """The policy's mean total on the problem itself. Its gap to `initial_value` shows what the grid costs."""
        problem = self.needed_problem("to be simulated")
        steps = problem.horizon or open_length(problem)
        work = steps * (10 if self.policy.by_table else self.policy.lookahead.work_per_state)
        return Estimate.of(simulate(problem, self.policy, min(max(int(5e7 / work), 30), 10_000), seed=0).total)

    def __repr__(self) -> str:
        try:
            simulated = str(self.simulated)
        except ValueError as error:
            simulated = f"not at all, as {error}"
        claimed = f"{self.initial_value:,.8g} on the grid, within {self.error_bound:.1e}"
        return f"Solution(value {claimed}; simulated {simulated})"
