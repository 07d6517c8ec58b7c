"""The real decisions that a loss forbids for every row, by being infinite there."""

import itertools

import numpy as np

from optant.supervised.loss import Loss
from optant.supervised.optima import first_grid
from optant.supervised.rows import Rows
from optant.support.types import Array, Floats

_SAMPLED_ROWS = 64
_SCANNED_POINTS = 256


def allowed_range(loss: Loss, rows: Rows, low: float, high: float) -> tuple[float, float]:
    """The bounds, moved in to where the loss forbids going further."""
    picked = rows.take(rows.sample(_SAMPLED_ROWS)[0])
    grid = first_grid(picked, low, high)

    def first_allowed(points: Floats, bound: float) -> float:
        first = next((place for place, point in enumerate(points) if _allowed(loss, picked, point)), 0)
        if first == 0 or _allowed(loss, rows, points[0]):
            return bound
        return _edge(loss, rows, points[0], points[first])

    # Without a negative y the grid stops at 0, but a model's line may not.
    below = np.concatenate([[grid[0] - np.ptp(grid)], grid]) if low == -np.inf else grid
    return first_allowed(below, low), first_allowed(grid[::-1], high)


def forbidden_gaps(loss: Loss, rows: Rows, low: float, high: float) -> list[tuple[float, float]]:
    """The allowed decisions on either side of each forbidden stretch that a scan within the bounds meets."""
    picked = rows.take(rows.sample(_SAMPLED_ROWS)[0])
    points, y = first_grid(picked, low, high), rows.outcomes()
    for start, stop in ((low, high), np.clip([y.min(), y.max()], low, high) if y.size else (low, high)):
        if np.isfinite(stop - start):
            points = np.union1d(points, np.linspace(start, stop, _SCANNED_POINTS))
    # One row clears most points, in one call.
    allowed = loss(points, rows.take(np.zeros(len(points), dtype=np.intp))) < np.inf
    for place in np.flatnonzero(~allowed):
        allowed[place] = _allowed(loss, picked, points[place]) or _allowed(loss, rows, points[place])
    places = np.flatnonzero(allowed)
    return [
        (_edge(loss, rows, points[before + 1], points[before]), _edge(loss, rows, points[after - 1], points[after]))
        for before, after in itertools.pairwise(places)
        if after > before + 1
    ]


def clear_of(gaps: list[tuple[float, float]], decisions: Array) -> Array:
    """Move each decision within a gap to its nearer side."""
    for below, above in gaps:
        nearer = np.where(decisions - below <= above - decisions, below, above)
        decisions = np.where((below < decisions) & (decisions < above), nearer, decisions)
    return decisions


def _allowed(loss: Loss, rows: Rows, decision: float) -> bool:
    return bool(loss(np.full(len(rows), decision), rows).min() < np.inf)


def _edge(loss: Loss, rows: Rows, outside: float, inside: float) -> float:
    """The last allowed decision on the way from an allowed one to a forbidden one."""
    while (middle := outside / 2 + inside / 2) not in (outside, inside) and abs(outside - inside) > 1e-30:
        outside, inside = (outside, middle) if _allowed(loss, rows, middle) else (middle, inside)
    return float(inside)
