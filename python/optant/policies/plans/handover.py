"""Handing paths of luck to a `LinearModel`."""

import dataclasses
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from optant.model.dynamics import following
from optant.model.functions import Naming
from optant.model.problem import Problem
from optant.model.quantities import Formula, MarkovMove
from optant.model.sampling import Distribution
from optant.policies.futures import Batch
from optant.policies.plans.paths import Paths
from optant.support.types import Array, Floats, Integers

if TYPE_CHECKING:
    from optant.policies.linear.model import LinearModel, Plan


def check_linear(linear: object) -> None:
    if linear is not None:
        from optant.policies.linear.model import LinearModel

        if not isinstance(linear, LinearModel):
            raise TypeError(f"linear must be a LinearModel, not {linear!r}")


def linear_plan(
    linear: "LinearModel",
    problem: Problem,
    state: Batch,
    t: int,
    steps: int,
    paths: Paths,
    followed: Integers,
    worth: Callable[[Batch, int], Floats] | None = None,
    **options: Any,
) -> "Plan":
    """The plan from each state over its row of `followed`. `worth` is the gain of a state at which it is cut short."""
    rows, count = followed.shape
    paths = paths.along(followed.ravel())
    told = paths.given(t)
    moves = problem.dynamics.step
    computed = [
        name for name in problem.state if following(name) in told and isinstance(moves[following(name)], Formula)
    ]
    if computed:
        # A state that is told in place of being computed is a noise to a linear model.
        noise = {_told(name): np.zeros((1, *problem.state[name].shape)) for name in computed}
        transition = {name: Naming([_told(name)], lambda values: next(iter(values.values()))) for name in computed}
        problem = dataclasses.replace(
            problem, noise={**problem.noise, **noise}, transition={**problem.transition, **transition}
        )
    if worth is not None:
        sign = 1 if problem.maximize else -1
        options["terminal"] = Naming(problem.state, lambda last: sign * worth(last, len(next(iter(last.values())))))
    return linear.plan(problem, state, rows, t, _TellingLuck(paths), steps, scenarios=count, **options)


def _told(name: str) -> str:
    return f"told_{following(name)}"


class _TellingLuck:
    def __init__(self, paths: Paths) -> None:
        self._paths = paths

    def drawn(self, name: str, law: Distribution, rows: int, t: int, shape: tuple[int, ...] | None) -> Array:
        given = self._paths.given(t)
        told = given.get(name, given.get(name.removeprefix("told_")) if name.startswith(_told("")) else None)
        return self._paths.drawn(name, law, rows, t, shape) if told is None else told

    def moved(self, name: str, move: MarkovMove, positions: Floats, t: int) -> Array:
        told = self._paths.given(t).get(name)
        return self._paths.moved(name, move, positions, t) if told is None else told
