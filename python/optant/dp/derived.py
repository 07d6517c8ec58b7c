"""Derived quantities that are evaluated once, ahead of the tables that name them."""

import contextlib
import math
from collections.abc import Container

import numpy as np

from optant.dp.mesh import Mesh, as_rows
from optant.model.dynamics import Dynamics
from optant.model.functions import frozen
from optant.model.quantities import Formula

# A larger quantity is better made piece by piece, in cache.
_MOST_ROWS = 2**16


def with_derived(mesh: Mesh, dynamics: Dynamics, names: Container[str]) -> Mesh:
    """The mesh and, of these quantities, the small ones that name no noise and no `t`. Pieces and plans share them."""
    arrays = dict(mesh.arrays)
    for name, formula in dynamics.step.items():
        if not (name in names and isinstance(formula, Formula)):
            continue
        if not all(source in arrays or source in dynamics.constants for source in formula.inputs):
            continue
        shape = Mesh(arrays, mesh.ndim).shape_of(formula.row_inputs)
        if math.prod(shape) <= _MOST_ROWS:
            rows = {source: frozen(as_rows(arrays[source], shape)) for source in formula.row_inputs}
            # A function that cannot take infeasible pairs is left to the plans, which can keep them from it.
            with np.errstate(all="ignore"), contextlib.suppress(IndexError):
                answer = formula.rows(dynamics.constants | rows, math.prod(shape))
                arrays[name] = answer.reshape((*shape, *answer.shape[1:]))
    return Mesh(arrays, mesh.ndim)
