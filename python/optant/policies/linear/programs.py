"""Chaining the steps of each scenario into one sparse program per state."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from optant.policies.linear.highs import Programs
from optant.policies.linear.paths import Roles
from optant.policies.linear.probing import Maps
from optant.support.types import Array, Floats, Integers


class Form(NamedTuple):
    """`failures` is the number of scenarios in which the chance constraints may fail."""

    scenarios: int
    steps: int
    shared_steps: int
    worst: bool
    failures: int


class Layout:
    """Numbers the columns and constraints. Scenarios share a decision by sharing its column."""

    def __init__(self, roles: Roles, maps: Maps, form: Form, margins: list[float]) -> None:
        self._roles, self._maps, self._form, self._margins = roles, maps, form, margins
        self._offsets = maps.offsets.reshape(-1, form.scenarios, *maps.offsets.shape[1:])
        self._slopes = maps.slopes.reshape(-1, form.scenarios, *maps.slopes.shape[1:])
        self._count = len(self._offsets)
        self._bounds: list[Floats] = []
        self._entries: list[tuple[Integers, Integers, Floats]] = []
        self._limits: list[tuple[Floats, Floats]] = []
        self._width = self._height = 0
        size, shared = roles.state_size, min(form.shared_steps, form.steps)
        states = self._by_step(1, size, -np.inf, np.inf, 0)
        decisions = self._by_step(
            shared, len(roles.low) - size, roles.low[size:], roles.high[size:], roles.whole[size:]
        )
        self._variables = np.concatenate([states, decisions], axis=2)

    def points(self, solutions: Floats) -> Floats:
        """The variables of each scenario's steps, as an array (states * scenarios, steps, variables)."""
        roles, size = self._roles, self._roles.state_size
        points = solutions[:, self._variables].reshape(-1, *self._variables.shape[1:])
        points[..., roles.whole] = np.rint(points[..., roles.whole])
        points[..., size:] = points[..., size:].clip(roles.low[size:], roles.high[size:]) + 0.0
        return points

    def programs(self, starts: Floats) -> Programs:
        """One program for each first value of the controlled states, (states, components)."""
        moves, at_most, equal, chance = self._maps.parts
        size, variables = self._roles.state_size, self._variables
        slopes, offsets = self._slopes[:, :, :-1, moves], self._offsets[:, :, :-1, moves]
        self._put(self._constrain(variables[:, :-1], slopes, offsets, True), variables[:, 1:, :size], -1.0)
        self._constrain(variables, *self._scaled(equal)[:2], True)
        yielding = np.concatenate([self._buffered(at_most), self._by_chance(chance, starts)])
        gains = self._objective()

        low, high, whole = np.concatenate(self._bounds, axis=1)
        low, high = np.tile(low, (self._count, 1)), np.tile(high, (self._count, 1))
        low[:, :size] = high[:, :size] = starts
        rows, columns, values = (np.concatenate(part, axis=-1) for part in zip(*self._entries, strict=True))
        order = np.lexsort((rows, columns))
        edges = np.searchsorted(columns[order], np.arange(self._width + 1))
        floor, ceiling = (np.concatenate(part, axis=1) for part in zip(*self._limits, strict=True))
        return Programs(gains, low, high, floor, ceiling, edges, rows[order], values.take(order, 1), whole, yielding)

    def _buffered(self, part: slice) -> Integers:
        """Adds the constraints. Returns the columns by which their buffers may yield."""
        slopes, offsets, scales = self._scaled(part)
        buffers = np.repeat(self._margins[: len(self._maps.widths)], self._maps.widths)
        if not buffers.any():
            self._constrain(self._variables, slopes, offsets, False)
            return np.empty(0, np.int64)
        # A constraint on no variable, as after an episode's end, can keep no buffer.
        scales, kept = scales * slopes.any(axis=-1), buffers > 0
        rows = self._constrain(self._variables, slopes, offsets + buffers * scales, False)
        yielding = self._columns((self._form.steps, int(kept.sum())), 0, buffers[kept], 0)
        self._put(rows[..., kept], yielding, -scales[..., kept])
        return yielding.ravel()

    def _by_chance(self, part: slice, starts: Floats) -> Integers:
        """A switch per scenario lifts its chance constraints. Returns the column by which more may be lifted."""
        if part.start == part.stop:
            return np.empty(0, np.int64)
        slopes, offsets, _ = self._scaled(part)
        largest = offsets + _largest(slopes, *self._reach(starts))
        if not np.isfinite(largest).all():
            raise ValueError("a chance constraint needs finite ranges for the decisions that it depends on")
        count = self._form.scenarios
        switches, yielding = self._columns((count,), 0, 1, 1), self._columns((1,), 0, count, 1)
        self._put(self._constrain(self._variables, slopes, offsets, False), switches[:, None, None], -largest.clip(0))
        total = self._rows(np.full((self._count, 1), -np.inf), np.full((self._count, 1), self._form.failures))
        self._put(total, switches, 1.0)
        self._put(total, yielding, -1.0)
        return yielding

    def _reach(self, starts: Floats) -> tuple[Floats, Floats]:
        """Bounds on the variables, as arrays (states, scenarios, steps, variables)."""
        roles, moves = self._roles, self._maps.parts[0]
        low, high = (np.tile(edge, (*self._offsets.shape[:3], 1)) for edge in (roles.low, roles.high))
        low[:, :, 0, moves] = high[:, :, 0, moves] = starts[:, None]
        for step in range(self._form.steps - 1):
            slopes, offsets = self._slopes[:, :, step, moves], self._offsets[:, :, step, moves]
            high[:, :, step + 1, moves] = offsets + _largest(slopes, low[:, :, step], high[:, :, step])
            low[:, :, step + 1, moves] = offsets - _largest(-slopes, low[:, :, step], high[:, :, step])
        return low, high

    def _objective(self) -> Floats:
        slopes, scenarios = self._slopes[..., -1, :], self._form.scenarios
        scales = _scale_for(abs(slopes).reshape(self._count, -1).max(axis=1))
        slopes = slopes * scales[:, None, None, None]
        if not self._form.worst:
            places = np.arange(self._count)[:, None] * self._width + self._variables.ravel()
            gains = np.bincount(places.ravel(), slopes.ravel(), self._count * self._width)
            return np.asarray(gains, float).reshape(self._count, -1)
        least = self._columns((1,), -np.inf, np.inf, 0)
        # A running sum adds in one order, whatever the number of states.
        offsets = self._offsets[..., -1].cumsum(axis=2)[..., -1] * scales[:, None]
        rows = self._rows(np.full((self._count, scenarios), -np.inf), offsets)
        self._put(rows[:, None, None], self._variables, -slopes)
        self._put(rows, least, 1.0)
        return np.tile(np.arange(self._width) == least, (self._count, 1)).astype(float)

    def _scaled(self, part: slice) -> tuple[Floats, Floats, Floats]:
        slopes = self._slopes[..., part, :]
        largest = np.zeros(slopes.shape[:-1])
        for variable in range(slopes.shape[-1]):
            np.maximum(largest, abs(slopes[..., variable]), out=largest)
        scales = _scale_for(largest)
        return slopes * scales[..., None], self._offsets[..., part] * scales, scales

    def _constrain(self, variables: Integers, slopes: Floats, offsets: Floats, equal: bool) -> Integers:
        rows = self._rows(-offsets if equal else np.full(offsets.shape, -np.inf), -offsets)
        self._put(rows[..., None], variables[:, :, None], slopes)
        return rows

    def _by_step(self, shared: int, size: int, low: ArrayLike, high: ArrayLike, whole: ArrayLike) -> Integers:
        scenarios, steps = self._form.scenarios, self._form.steps
        common = self._columns((1, shared, size), low, high, whole).repeat(scenarios, axis=0)
        return np.concatenate([common, self._columns((scenarios, steps - shared, size), low, high, whole)], axis=1)

    def _columns(self, shape: tuple[int, ...], low: ArrayLike, high: ArrayLike, whole: ArrayLike) -> Integers:
        bounds = np.array([np.broadcast_to(part, shape).ravel() for part in (low, high, whole)], float)
        self._bounds.append(bounds)
        self._width += bounds.shape[1]
        return np.arange(self._width - bounds.shape[1], self._width).reshape(shape)

    def _rows(self, floor: Floats, ceiling: Array) -> Integers:
        size = floor[0].size
        self._limits.append((floor.reshape(self._count, size), ceiling.reshape(self._count, size)))
        self._height += size
        return np.arange(self._height - size, self._height).reshape(floor.shape[1:])

    def _put(self, rows: Integers, columns: Integers, values: Floats | float) -> None:
        rows, columns = np.broadcast_arrays(rows, columns)
        table = np.broadcast_to(values, (self._count, *rows.shape)).reshape(self._count, rows.size)
        used = np.flatnonzero(table.any(axis=0))
        self._entries.append((rows.ravel()[used], columns.ravel()[used], table.take(used, axis=1)))


def _scale_for(largest: Floats) -> Floats:
    """A power of two that brings coefficients to a size that suits the solver's absolute tolerances."""
    exponents = np.frexp(largest)[1]
    return np.asarray(np.ldexp(1.0, (exponents.clip(0, 14) - exponents).clip(max=900)))


def _largest(slopes: Floats, low: Floats, high: Floats) -> Floats:
    """The most that `slopes @ variables` can be within these bounds."""
    edges = np.where(slopes > 0, high[..., None, :], np.where(slopes < 0, low[..., None, :], 0))
    return np.asarray((slopes * edges).sum(axis=-1))
