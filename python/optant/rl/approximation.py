"""Q-values that are linear in the features of a basis."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from optant.model.spaces import Choice, Real
from optant.rl import coverage
from optant.rl.bases import Basis, Features, RadialBasis, expanded
from optant.rl.learned import QPolicy
from optant.rl.task import Batch, Task
from optant.support.types import Array, Floats, Integers

MAX_NUMBERS = 20_000_000


class Encoded(NamedTuple):
    """States as a basis sees them."""

    groups: Integers  # which weights apply: by step, if there is a horizon, and by the values of the choices
    factors: list[Floats]
    cells: Integers  # for a radial basis, the group and the nearest centre

    def only(self, kept: Array) -> "Encoded":
        return Encoded(self.groups[kept], [factor[kept] for factor in self.factors], self.cells[kept])


class Layout:
    """Q(s, a) = the sum over c and b of weights[group of s, c, b] x decision feature c x state feature b.

    A radial basis spreads its bumps over `Real` decisions too, and over others that its `points` names. Otherwise
    each decision has its own weights.

    Args:
        extremes: The lowest and highest value seen of each variable, for those whose space has no range.
    """

    def __init__(self, task: Task, basis: Basis, extremes: dict[str, Array]) -> None:
        self.task = task
        self.basis = basis
        self.extremes = extremes
        self.radial = isinstance(basis, RadialBasis)
        named = basis.points if isinstance(basis, RadialBasis) and isinstance(basis.points, Mapping) else {}
        self.decision: Features | None = None
        if self.radial and all(
            isinstance(space, Real) or (name in named and not isinstance(space, Choice))
            for name, space in task.decision.items()
        ):
            both = basis.over({**task.state, **task.decision}, extremes)
            self.state = Features(basis, both.choices, [axis for axis in both.axes if axis.name in task.state])
            self.decision = Features(basis, {}, [axis for axis in both.axes if axis.name in task.decision])
        else:
            self.state = basis.over(task.state, extremes)
        self.candidates = None if self.decision is None else self.decision(task.decision_grid).T
        decision_features = task.n_actions if self.decision is None else self.decision.size
        self.shape = self.state.groups * (task.horizon or 1), decision_features, self.state.width
        # Leverages need a square matrix for each decision.
        count = self.shape[0] * max(decision_features, task.n_actions) * self.shape[2] ** (1 if self.radial else 2)
        if count > MAX_NUMBERS:
            raise ValueError(
                f"{basis} needs {count:,} numbers here, and the most is {MAX_NUMBERS:,}: use a smaller one"
            )

    def encode(self, state: Batch, rows: int, t: int | Array) -> Encoded:
        groups = self.state.group(state, rows)
        cells = groups = groups + t * self.state.groups if self.task.horizon else groups
        for axis, size in zip(self.state.axes if self.radial else (), self.state.sizes, strict=False):
            # The cells go on beyond the range, where the edge's data says little.
            nearest = np.rint(axis.unit(state) * (size - 1)).clip(-size, 2 * size).astype(np.int64)
            cells = cells * (3 * size + 1) + nearest + size
        return Encoded(groups, self.state.factors(state, rows), cells)

    def cover(self, states: Encoded, actions: Integers) -> tuple[Array, Array]:
        if self.radial:
            return coverage.cell_counts(states.cells, actions, self.task.n_actions)
        return coverage.ellipsoids(states, actions, self.shape[:2])

    def evidence(self, cover: tuple[Array, Array], states: Encoded) -> Floats:
        """About how many rows bear on each value, (rows, n_actions); 0 if it is unknown."""
        if self.radial:
            return np.asarray(cover[1][coverage.cell_numbers(cover[0], states.cells)])
        return coverage.within_ellipsoids(*cover, states)

    def values(self, weights: Floats, states: Encoded) -> Floats:
        features = expanded(states.factors)
        values = np.empty((len(features), self.shape[1]))
        for group, rows in coverage.rows_by_key(states.groups):
            values[rows] = features[rows] @ weights[group].T
        return values if self.candidates is None else values @ self.candidates


class BasisPolicy(QPolicy):
    """Greedy on Q-values that are linear in a basis, among the decisions that have data near the state.

    Attributes:
        weights: (groups, decision features, state features), for values to be maximised.
        smoothing: From 0 to 1, how far a radial fit had to move from least squares towards local averages to settle.
        seed: That of the simulation or of the order of the updates, if there was either.
    """

    def __init__(
        self,
        task: Task,
        basis: Basis,
        extremes: dict[str, Array],
        weights: Floats,
        cover: tuple[Array, Array],
        smoothing: float = 0.0,
        seed: int | None = None,
    ) -> None:
        super().__init__(task)
        self.basis = basis
        self.extremes = extremes
        self.weights = weights
        self.cover = cover
        self.smoothing = smoothing
        self.seed = seed
        self._layout = Layout(task, basis, extremes)

    def scores(self, state: Batch, rows: int, t: int) -> Floats:
        states = self._layout.encode(state, rows, t)
        known = self._layout.evidence(self.cover, states) > 0
        return np.where(known, self._layout.values(self.weights, states), np.nan)

    def evidence(self, state: Batch, rows: int, t: int) -> Floats:
        return self._layout.evidence(self.cover, self._layout.encode(state, rows, t))

    def saved_state(self) -> dict[str, Any]:
        names = ("basis", "extremes", "weights", "cover", "smoothing", "seed")
        return super().saved_state() | {name: getattr(self, name) for name in names}
