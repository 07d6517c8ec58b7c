"""One step of a problem for a block of replications, with every answer of the user's checked."""

import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from optant._core.support import all_within
from optant.model.dynamics import following
from optant.model.functions import frozen
from optant.model.quantities import (
    Formula,
    MarkovMove,
    Quantity,
    Values,
    as_numbers,
    as_truths,
    describe_row,
    invalid_rows,
)
from optant.model.sampling import Distribution
from optant.model.spaces import Space
from optant.support.seeds import key_for
from optant.support.types import Array, Floats

if TYPE_CHECKING:
    from optant.model.problem import Problem

_LARGEST = sys.float_info.max


class Stepper:
    """Fills a dict of values in place, with read-only arrays."""

    def __init__(self, problem: "Problem", seed: int, first: int, rows: int) -> None:
        self._problem = problem
        self._dynamics = dynamics = problem.dynamics
        self._first = first
        self._rows = rows
        self._keys = {name: key_for(seed, name) for name in (*dynamics.hidden, *dynamics.initial, *dynamics.step)}
        needed = dynamics.behind(dynamics.feasible.inputs) if dynamics.feasible else set()
        self._before_check = [(name, item) for name, item in dynamics.step.items() if name in needed]
        self._after_check = [(name, item) for name, item in dynamics.step.items() if name not in needed]
        self._next_spaces = {following(name): space for name, space in problem.state.items()}

    def begin(self) -> dict[str, Any]:
        """The constants, the hidden values and the first state."""
        values = self._dynamics.constants_at(0)
        for name, quantity in self._dynamics.hidden.items():
            values[name] = frozen(self._value(name, quantity, values))
        for name, quantity in self._dynamics.initial.items():
            space = self._problem.state[name]
            value = self._value(name, quantity, values, space.shape)
            values[name] = frozen(self._in_space(value, space, quantity, values))
        return values

    def decisions(self, decided: Any) -> dict[str, Array]:
        """What a policy returned, as an array (rows, *shape) per decision."""
        spaces = self._problem.decision
        if len(spaces) == 1 and not isinstance(decided, dict):
            decided = dict.fromkeys(spaces, decided)
        elif not isinstance(decided, dict) or decided.keys() != spaces.keys():
            got = f"the keys {list(decided)}" if isinstance(decided, dict) else type(decided).__name__
            raise ValueError(f"the policy must return a dict with the keys {list(spaces)}, not {got}")
        arrays = {}
        for name, space in spaces.items():
            array, wanted = space.as_array(decided[name]), (self._rows, *space.shape)
            if array.shape not in (wanted, (), space.shape):
                raise ValueError(f"the policy returned shape {array.shape} for {name!r}; it must be {wanted}")
            arrays[name] = array if array.shape == wanted else np.full(wanted, array)
        return arrays

    def take(self, values: dict[str, Any], decisions: Mapping[str, Array]) -> None:
        """Enter the decisions, if they are allowed."""
        for name, space in self._problem.decision.items():
            decision = decisions[name]
            if (wrong := space.misfits(decision)) is not None or (wrong := space.outside(decision)) is not None:
                self._refuse(values, decisions, wrong, f"{name!r} must be in {space}")
            # A policy may keep the array, and write into it later.
            values[name] = own = space.cast(decision).copy()
            own.setflags(write=False)
        for name, quantity in self._before_check:
            values[name] = frozen(self._value(name, quantity, values))
        if feasible := self._dynamics.feasible:
            allowed = as_truths(self._answer(feasible, values), feasible.label)
            if np.count_nonzero(allowed) < self._rows:
                self._refuse(values, decisions, ~allowed, "that is not feasible")

    def advance(self, values: dict[str, Any], given: Mapping[str, Array]) -> Floats:
        """Work out the noise, the derived quantities and the next state, but for those `given`. Return the reward."""
        for name, quantity in self._after_check:
            value = given[name] if name in given else self._value(name, quantity, values)
            space = self._next_spaces.get(name)
            values[name] = frozen(value if space is None else self._in_space(value, space, quantity, values))
        terms = self._dynamics.terms
        reward = self.amount(terms[0], values)
        for term in terms[1:]:
            reward = reward + self.amount(term, values)
        for name in self._dynamics.moving:
            values[name] = values[following(name)]
        return reward

    def amount(self, formula: Formula, values: Values, due: Array | None = None) -> Floats:
        """A reward or cost, which must be finite on the rows where it is `due`, and is 0 on the others."""
        amount = as_numbers(self._answer(formula, values), formula.label).astype(np.float64, copy=False)
        if due is not None:
            amount = np.where(due, amount, 0)
        if not all_within(amount, -_LARGEST, _LARGEST):
            row = _first_row(~np.isfinite(amount))
            raise ValueError(f"{formula.label} returned {amount[row]} {self._where(formula, values, row)}")
        return amount

    def ended(self, values: Values) -> Array | None:
        done = self._dynamics.done
        return None if done is None else as_truths(self._answer(done, values), done.label)

    def _answer(self, formula: Formula, values: Values) -> Array:
        return formula.rows(values, self._rows)

    def _clock(self, values: Values) -> int:
        """The step by which random numbers are keyed."""
        clock: int = values["t"]
        return clock

    def _value(self, name: str, quantity: Quantity, values: Values, shape: tuple[int, ...] | None = None) -> Array:
        if isinstance(quantity, Formula):
            return self._answer(quantity, values)
        if isinstance(quantity, MarkovMove):
            return self._moved(name, quantity, quantity.space.positions(values[quantity.variable]), values)
        distribution = quantity.distribution(values, self._rows)
        if quantity.row_inputs and (invalid := invalid_rows(distribution, self._rows)) is not None:
            where = self._where(quantity, values, _first_row(invalid))
            raise ValueError(f"{quantity.label} has invalid parameters {where}")
        if shape is not None and distribution.shape not in ((), shape):
            raise ValueError(f"{quantity.label} has shape {distribution.shape}; it must be {shape}")
        return self._drawn(name, distribution, shape, values)

    def _moved(self, name: str, move: MarkovMove, positions: Floats, values: Values) -> Array:
        return move.space.grid.take(move.markov.draw(positions, self._keys[name], self._first, self._clock(values)))

    def _drawn(self, name: str, law: Distribution, shape: tuple[int, ...] | None, values: Values) -> Array:
        return law.draw(self._keys[name], self._first, self._rows, self._clock(values), shape)

    def _in_space(self, value: Array, space: Space, quantity: Quantity, values: Values) -> Array:
        if (wrong := space.misfits(value)) is not None:
            row = _first_row(wrong)
            found = value[row : row + 1].tolist()[0]
            where = self._where(quantity, values, row)
            raise ValueError(f"{quantity.label} gave {found!r}, which cannot be a value of {space}, {where}")
        return space.cast(value)

    def _refuse(self, values: Values, decisions: Mapping[str, Array], wrong: Array, reason: str) -> NoReturn:
        row = _first_row(wrong)
        state = describe_row(values, self._problem.state, row)
        raise DecisionError(
            f"the policy chose {describe_row(decisions, decisions, row)} at t={step_of(values, row)}"
            f"{state and ', '}{state}, but {reason}"
        )

    def _where(self, quantity: Quantity, values: Values, row: int) -> str:
        named = dict.fromkeys([*self._problem.state, *self._problem.decision, *quantity.row_inputs])
        known = describe_row(values, [name for name in named if name in values], row)
        return f"at t={step_of(values, row)}{known and ', '}{known}"


class DecisionError(ValueError):
    """A policy chose a decision that the problem does not allow."""


def step_of(values: Values, row: int) -> int:
    return int(values["t"][row] if np.ndim(values["t"]) else values["t"])


def _first_row(mask: Array) -> int:
    return int(np.argwhere(mask)[0][0])
