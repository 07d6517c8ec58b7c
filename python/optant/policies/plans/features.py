"""Named features of a state: "stock", "pipeline[2]", "mode=on", and products of two, such as "stock*price"."""

import math
from collections.abc import Mapping

import numpy as np

from optant.model.dynamics import following
from optant.model.problem import Problem
from optant.model.spaces import Integer, Real
from optant.policies.futures import Batch
from optant.policies.plans.pilot import totals
from optant.policies.plans.search import steered
from optant.support.checks import on_offer
from optant.support.types import Floats


class Features:
    """A vector's own name stands for its sum. In a product, each factor is measured from its centre.

    Attributes:
        usual: Each quantity that the decision at hand can move; and its products with itself and with each variable.
    """

    def __init__(self, problem: Problem, linear: bool = False) -> None:
        self._spaces = problem.state
        # Each factor's variable, and its component or label (None for the sum).
        self._factors: dict[str, tuple[str, int | None]] = {}
        for name, space in problem.state.items():
            if not isinstance(space, Integer | Real):
                for place, label in enumerate(space.grid.tolist()):
                    self._factors[f"{name}={label}".replace(".", "_").replace("*", "_")] = (name, place)
                continue
            self._factors[name] = (name, None)
            for place in range(math.prod(space.shape) if space.shape else 0):
                self._factors[f"{name}[{place}]"] = (name, place)
        behind, later = problem.dynamics.behind, steered(problem)
        moved = [name for name in later if linear or not behind([following(name)]).isdisjoint(problem.decision)]
        parts = [
            f
            for f, (name, part) in self._factors.items()
            if name in moved and not (part is None and self._spaces[name].shape)
        ]
        wholes = [f for f, (name, _) in self._factors.items() if "[" not in f and not (linear and name in later)]
        products: dict[frozenset[str], str] = {}
        for part in parts:
            for other in wholes if linear or "=" in part else [part, *wholes]:
                products.setdefault(frozenset([part, other]), f"{part}*{other}")
        self.usual = [*parts, *products.values()]

    def check(self, feature: str) -> None:
        factors = str(feature).split("*")
        if len(factors) > 2:
            raise ValueError(f"a feature has one or two factors, but {feature!r} has {len(factors)}")
        for factor in factors:
            if factor not in self._factors:
                raise ValueError(f"{factor!r} is no feature of the state. {on_offer(factor, self._factors)}")

    def variable(self, factor: str) -> str:
        return self._factors[factor][0]

    def is_number(self, name: str) -> bool:
        return isinstance(self._spaces[name], Integer | Real)

    def weighed(self, weights: Mapping[str, float], state: Batch, rows: int, centre: Batch) -> Floats:
        return sum((weight * self.of(feature, state, centre) for feature, weight in weights.items()), np.zeros(rows))

    def of(self, feature: str, state: Batch, centre: Batch) -> Floats:
        """`centre` is one row of the variables that are numbers. Only a product needs it."""
        if "*" not in feature:
            return self._factor(feature, state)
        first, second = (self._centred(factor, state, centre) for factor in feature.split("*"))
        return first * second

    def _centred(self, factor: str, state: Batch, centre: Batch) -> Floats:
        return self._factor(factor, state) - (
            self._factor(factor, centre) if self.is_number(self.variable(factor)) else 0
        )

    def _factor(self, factor: str, state: Batch) -> Floats:
        name, part = self._factors[factor]
        values, space = state[name], self._spaces[name]
        if part is None:
            return totals(values)
        if isinstance(space, Integer | Real):
            return values.reshape(len(values), -1)[:, part].astype(float)
        return np.asarray(space.positions(values) == part, float)
