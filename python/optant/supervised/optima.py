"""Finding each row's own best decision, which shows where on the number line a model must look."""

from dataclasses import dataclass

import numpy as np

from optant.supervised.loss import MAX_LOSS, Loss
from optant.supervised.rows import Rows
from optant.support.types import Array, Floats

_GRID_POINTS = 17
_LADDER = 2.0 ** np.arange(-12, 9)
_MAX_WIDENINGS = 20
_HALVINGS = 16
_MAX_OUTCOMES_TRIED = 8


@dataclass(frozen=True)
class Optima:
    grid: Floats  # every decision that was tried on all the rows
    centre: int  # the position in the grid that is best for the rows together
    decisions: Floats  # each row's best decision, or the centre if its loss falls without end
    losses: Floats
    endless: bool  # whether any row's loss does


def find_optima(loss: Loss, rows: Rows, low: float, high: float) -> Optima:
    """Search a wide grid, widen it while any row gains by that, and close in on each row's best point."""
    grid = first_grid(rows, low, high)
    loss.probe(grid, rows)
    table = loss.at(grid, rows)
    span = grid[-1] - grid[0]
    if low == -np.inf:
        grid, table = (part[::-1] for part in _widen(loss, rows, grid[::-1], table[::-1], -span))
    if high == np.inf:
        grid, table = _widen(loss, rows, grid, table, span)
    centre = int(first_least((np.minimum(table, MAX_LOSS) * rows.weights).sum(axis=1)))
    # Where a row's loss is flat, any point would do, and the one nearest the centre is of most use.
    distance = np.abs(np.arange(len(grid)) - centre)
    best = np.where(table == table.min(axis=0), distance[:, None], len(grid)).argmin(axis=0)
    # A loss that dies away, such as exp(-decision), has a lowest point only through rounding.
    each, least = np.arange(len(rows)), table.min(axis=0)
    inward = best + np.sign(centre - best)
    with np.errstate(invalid="ignore"):
        fading = table[inward, each] - least < 1e-6 * (table[centre] - least)
    endless = (low == -np.inf) & ((best == 0) | (fading & (table[0] == least)))
    endless |= (high == np.inf) & ((best == len(grid) - 1) | (fading & (table[-1] == least)))
    best[endless] = centre

    below, above = grid[np.maximum(best - 1, 0)], grid[np.minimum(best + 1, len(grid) - 1)]
    decisions, losses = _close_in(loss, rows, below, grid[best], above, table[best, np.arange(len(rows))])
    # Kinks and cliffs tend to lie exactly at y, which halving only approaches.
    for outcome in np.clip(rows.outcomes().T[:_MAX_OUTCOMES_TRIED], low, high):
        tried = loss(outcome, rows)
        decisions, losses = np.where(tried <= losses, outcome, decisions), np.minimum(tried, losses)
    return Optima(grid, centre, np.where(endless, grid[centre], decisions), losses, bool(endless.any()))


def first_least(curves: Floats) -> Array:
    """argmin along the last axis, where sums within rounding tie, so that the order of the rows has no say."""
    least = curves.min(axis=-1, keepdims=True)
    return np.asarray((curves <= least + 1e-14 * np.abs(least)).argmax(axis=-1))


def weighted_quantiles(values: Floats, weights: Floats, count: int) -> Floats:
    """Up to `count` distinct values, evenly spaced by weight from the least to the greatest."""
    order = np.argsort(values)
    ends = np.cumsum(weights[order])
    return np.unique(values[order[np.searchsorted(ends, np.linspace(0, ends[-1], count))]])


def first_grid(rows: Rows, low: float, high: float) -> Floats:
    """The quantiles of y, and a ladder of other magnitudes, since a decision need not be in y's units."""
    y = rows.outcomes()
    ladder = (np.abs(y).max(initial=0) or 1) * _LADDER
    parts = [ladder, -ladder if (y < 0).any() else [], [low, 0, high], low + ladder, high - ladder]
    if y.size:
        parts.append(weighted_quantiles(y.ravel(), np.repeat(rows.weights, y.shape[1]), _GRID_POINTS))
    if np.isfinite(high - low):
        parts.append(np.linspace(low, high, _GRID_POINTS))
    points: Floats = np.unique(np.clip(np.concatenate(parts), low, high))
    return points[np.isfinite(points)]


def _widen(loss: Loss, rows: Rows, grid: Floats, table: Floats, span: float) -> tuple[Floats, Floats]:
    """Step past the last point, each time four times as far, until no row's best is the last. `span` is signed."""
    step = grid[-1] - grid[-2]
    for _ in range(_MAX_WIDENINGS):
        if not (table[-1] < table[:-1].min(axis=0)).any():
            break
        grid = np.append(grid, grid[-1] + step)
        table = np.vstack([table, loss.at(grid[-1:], rows)])
        step = max(4 * step, span / 1024, key=abs)
    return grid, table


def _close_in(loss: Loss, rows: Rows, below: Array, best: Array, above: Array, least: Array) -> tuple[Floats, Floats]:
    """Halve each row's bracket around its best point so far. That needs no smoothness."""
    places = np.arange(3 * len(rows)).reshape(3, -1)
    for _ in range(_HALVINGS):
        left, right = (below + best) / 2, (best + above) / 2
        left_loss, right_loss = loss(left, rows), loss(right, rows)
        go_left = (left_loss < least) & (left_loss <= right_loss)
        go_right = (right_loss < least) & ~go_left
        points = np.concatenate([below, left, best, right, above])
        below, best, above = points.take(places + len(rows) * (1 + go_right - go_left))
        least = np.minimum(least, np.minimum(left_loss, right_loss))
    return best, least
