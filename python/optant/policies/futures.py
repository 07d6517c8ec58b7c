"""Playing a problem forward from given states, in a planner's imagination."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np

from optant.model.dynamics import following
from optant.model.episodes import shadowed
from optant.model.functions import frozen
from optant.model.problem import Problem
from optant.model.quantities import MarkovMove, Values
from optant.model.sampling import Distribution
from optant.model.stepping import Stepper
from optant.policies.luck import Luck
from optant.support.types import Array, Floats

Batch: TypeAlias = Mapping[str, Array]


class Futures(Stepper):
    """`rows` episodes that go on from `state` at step `t`, none of them over yet.

    Gains are rewards, or minus costs. Hidden values come from their priors, unless `state` gives them. A finished row
    shadows a running one, unpaid, so that the user's functions see only valid rows.

    Attributes:
        values: The constants and the present state: what a policy may name.
        total: The gain so far, discounted to the first step.
        weight: The discount of the present step.
        alive: The rows that still run, or None while all do.
        over: Whether none does.
    """

    def __init__(self, problem: Problem, state: Batch, rows: int, t: int, luck: Luck) -> None:
        super().__init__(problem, 0, 0, rows)
        for name in set(problem.dynamics.moving) - set(state):
            raise ValueError(f"the hidden {name!r} moves, so a planner cannot imagine what follows")
        self._luck = luck
        self.values: dict[str, Any] = problem.dynamics.constants_at(t) | frozen(dict(state))
        for name, quantity in problem.dynamics.hidden.items():
            if name not in state:
                self.values[name] = frozen(self._value(name, quantity, self.values))
        self.total, self.weight = np.zeros(rows), 1.0
        self.alive: Array | None = None
        self.over = False

    @property
    def t(self) -> int:
        return int(self.values["t"])

    @property
    def state(self) -> dict[str, Array]:
        return {name: self.values[name] for name in self._problem.state}

    def step(self, decisions: Batch) -> Floats:
        """Take feasible decisions and move on. Returns the step's own gain, with `final` where an episode ends."""
        problem, values, alive = self._problem, self.values, self.alive
        self.take(values, decisions if alive is None else shadowed(decisions, alive))
        gain = self.advance(values, {})
        ending = np.ones(self._rows, bool) if self.t + 1 == problem.horizon else self.ended(values)
        if ending is not None and ending.any():
            if (final := self._dynamics.final) is not None:
                gain = gain + problem.discount * self.amount(final, values, due=ending)
            self.alive = ~ending if alive is None else alive & ~ending
            self.over = not self.alive.any()
        if alive is not None:
            gain = np.where(alive, gain, 0)
        if not problem.maximize:
            gain = -gain
        self.total += gain if self.weight == 1 else self.weight * gain
        self.weight *= problem.discount
        values |= {name: values[following(name)] for name in problem.state}
        if not self.over:
            self._dynamics.set_step(values, self.t + 1)
            if self.alive is not None:
                values |= shadowed({name: values[name] for name in (*problem.state, *problem.hidden)}, self.alive)
        return gain

    def _moved(self, name: str, move: MarkovMove, positions: Floats, values: Values) -> Array:
        return self._luck.moved(name, move, positions, values["t"])

    def _drawn(self, name: str, law: Distribution, shape: tuple[int, ...] | None, values: Values) -> Array:
        return self._luck.drawn(name, law, self._rows, values["t"], shape)


def repeated(batch: Batch, copies: int) -> dict[str, Array]:
    """Each row `copies` times in a row: once for each scenario, say."""
    return {name: part.repeat(copies, axis=0) for name, part in batch.items()}


def picked(batch: Batch, rows: Array | slice) -> dict[str, Array]:
    return {name: part[rows] for name, part in batch.items()}
