"""The built-in pilot: a sum of one curve per feature, each only as wiggly as the data can tell."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from optant._core import trees
from optant.supervised.features import Features
from optant.supervised.rows import Rows
from optant.support.types import Array, Floats

_MISSING = trees.EDGE_COUNT
_CODES = _MISSING + 1
_MAX_SWEEPS = 10
_LEAST_CATEGORY_WEIGHT = 5
# Quantiles at which a curve may bend, coarsest first.
_BENDS = np.concatenate([np.arange(1, parts, 2) / parts for parts in (2, 4, 8, 16)])


@dataclass(frozen=True)
class Additive:
    """level + the sum of effects[feature, code], fitted to least squares one feature at a time (backfitting)."""

    features: Features
    level: float
    effects: Floats

    @classmethod
    def learn(cls, table: Any, rows: Rows, target: Floats, threads: int) -> Self:
        # Under these two losses, categories are ordered by their mean target.
        losses = np.column_stack([target - target.min(), np.zeros(len(rows))])
        features, codes = Features.learn(table, rows, losses, _LEAST_CATEGORY_WEIGHT, threads)
        columns, weights, total = np.ascontiguousarray(codes.T), rows.weights, rows.weights.sum()
        curves = [
            _Curve(np.bincount(column, weights, _CODES), edges)
            for column, edges in zip(columns, features.edges, strict=True)
        ]
        level = float(np.average(target, weights=weights))
        # In this unit no square overflows.
        unit = np.abs(target - level).max() or 1.0
        residuals, effects = (target - level) / unit, np.zeros((len(columns), _CODES))
        error = np.average(residuals**2, weights=weights)
        for _ in range(_MAX_SWEEPS):
            # Schwarz's criterion, so that features without an effect get none.
            price = error * np.log(total + 1)
            for column, curve, effect in zip(columns, curves, effects, strict=True):
                sums = np.bincount(column, weights * residuals, _CODES) + curve.weights * effect
                if (change := curve.fit(sums, price) - effect).any():
                    effect += change
                    residuals -= change.take(column)
            before, error = error, np.average(residuals**2, weights=weights)
            if error >= 0.999 * before:
                break
        return cls(features, level, unit * effects)

    def predict(self, table: Any, threads: int) -> Floats:
        codes, starts = self.features.encode(table, threads), _CODES * np.arange(len(self.effects))
        sums = [
            self.effects.take(block + starts).sum(axis=1) for block in np.array_split(codes, codes.size // 2**16 + 1)
        ]
        return np.asarray(self.level + np.concatenate(sums))


class _Curve:
    """The shapes on offer to one feature: none, a line, a line with ever more bends, or a value for each bin."""

    def __init__(self, weights: Array, edges: Floats) -> None:
        self.weights, self._seen = weights, np.flatnonzero(weights)
        known = self._seen[self._seen != _MISSING]
        shapes = [np.ones(_CODES)]
        if 0 < len(known) < len(self._seen):
            shapes.append(np.eye(1, _CODES, _MISSING)[0])
        if len(known) > 1:
            places, ends = _places(edges, known[-1]), np.cumsum(weights[known])
            bends = dict.fromkeys([0, *np.searchsorted(ends, _BENDS * ends[-1]).tolist()])
            shapes += [np.maximum(places - places[known[bend]], 0) for bend in bends if bend < len(known) - 1]
        self._roots = np.sqrt(weights[self._seen])
        # Orthonormal in this order, so that the first k columns span the first k shapes.
        self._basis = np.linalg.qr(np.array(shapes).T[self._seen] * self._roots[:, None])[0]

    def fit(self, sums: Floats, price: float) -> Floats:
        """The curve that removes the most squared error, less `price` for each of its terms."""
        scaled = sums[self._seen] / self._roots
        terms = np.einsum("b,bk->k", scaled, self._basis)
        gains = np.cumsum(terms**2 - price)
        count = gains.argmax() + 1
        if np.square(scaled).sum() - price * len(scaled) <= gains.max():
            scaled = np.einsum("bk,k->b", self._basis[:, :count], terms[:count])
        curve = np.zeros(_CODES)
        curve[self._seen] = scaled / self._roots
        return curve


def _places(edges: Floats, last: int) -> Floats:
    """Where each bin up to `last` lies, from 0 to 1: by its values or, if those are not finite, by its rank."""
    places = np.zeros(_CODES)
    with np.errstate(all="ignore"):
        walls = np.pad(edges[:last], 1, mode="reflect", reflect_type="odd")
        middles = walls[:-1] + walls[1:]
        middles = (middles - middles[0]) / (middles[-1] - middles[0])
    places[: last + 1] = middles if np.isfinite(middles).all() else np.linspace(0, 1, last + 1)
    return places
