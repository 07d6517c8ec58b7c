"""Stepping rows that are at different steps of their episodes.

`values["t"]` is then an array. Users' functions expect one number, so those that name it are called once per step.
"""

from typing import Any

import numpy as np

from optant.model.dynamics import Dynamics
from optant.model.episodes import shadowed
from optant.model.functions import frozen
from optant.model.quantities import BatchFunction, Conditional, Formula, Quantity, Values
from optant.model.stepping import Stepper
from optant.support.types import Array


class StaggeredStepper(Stepper):
    """Random numbers are keyed by the row and by `clock`, which the caller must move on between draws."""

    clock = 0

    def _clock(self, values: Values) -> int:
        return self.clock

    def _answer(self, formula: Formula, values: Values) -> Array:
        return answer_by_step(self._dynamics, formula, values, self._rows)

    def _value(self, name: str, quantity: Quantity, values: Values, shape: tuple[int, ...] | None = None) -> Array:
        if not isinstance(quantity, Conditional) or not _is_staggered(quantity, values):
            return super()._value(name, quantity, values, shape)
        # A row's luck goes by its place, so each step's distribution is drawn for all rows.
        inputs = {name: values[name] for name in (*self._problem.state, *self._problem.decision, *quantity.row_inputs)}
        groups = [(t, values["t"] == t) for t in np.unique(values["t"]).tolist()]
        parts = []
        for t, members in groups:
            at_step = self._dynamics.constants_at(t) | shadowed(inputs, members)
            parts.append(super()._value(name, quantity, at_step, shape)[members])
        return _unsorted(parts, np.argsort(values["t"], kind="stable"))


def answer_by_step(dynamics: Dynamics, formula: Formula, values: Values, rows: int) -> Array:
    """The formula's answer as an array (rows, *shape), where `values["t"]` is one step or a step per row."""
    if not _is_staggered(formula, values):
        return formula.rows(values, rows)
    order = np.argsort(values["t"], kind="stable")
    steps = values["t"][order]
    edges = [0, *(np.flatnonzero(steps[1:] != steps[:-1]) + 1).tolist(), rows]
    inputs = {name: frozen(values[name][order]) for name in formula.row_inputs}
    group, parts = dict(dynamics.constants), []
    for start, stop in zip(edges, edges[1:], strict=False):
        dynamics.set_step(group, int(steps[start]))
        for name, column in inputs.items():
            group[name] = column[start:stop]
        parts.append(formula.rows(group, stop - start))
    return _unsorted(parts, order)


def values_at(dynamics: Dynamics, steps: Array) -> dict[str, Any]:
    """The constants for rows at these steps."""
    if (steps == steps[0]).all():
        return dynamics.constants_at(int(steps[0]))
    return dynamics.constants | {"t": steps}


def _is_staggered(function: BatchFunction, values: Values) -> bool:
    """With a step per row, the values lack what follows from `t`."""
    return isinstance(values["t"], np.ndarray) and any(name == "t" or name not in values for name in function.inputs)


def _unsorted(parts: list[Array], order: Array) -> Array:
    joined = np.concatenate(parts)
    answer = np.empty_like(joined)
    answer[order] = joined
    return answer
