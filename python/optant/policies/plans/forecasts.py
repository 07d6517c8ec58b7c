"""Paths that stand in for luck: a point forecast, and the scenarios of an uncertainty set."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from optant.model.dynamics import following
from optant.model.functions import NamedFunction, frozen
from optant.model.problem import Problem
from optant.model.quantities import Conditional, MarkovMove
from optant.model.sampling import Distribution, as_series
from optant.model.spaces import Integer, Real, Space
from optant.policies.distinct import distinct
from optant.policies.futures import Batch, picked
from optant.policies.plans.laws import mean_of, quantile_of, range_of, type_of
from optant.policies.plans.paths import Paths
from optant.support.checks import on_offer
from optant.support.seeds import key_for
from optant.support.types import Array, Floats, Integers

# An unbounded law has no 0 or 1 quantile.
_EDGE = 1e-9


def markov_moves(problem: Problem) -> dict[str, MarkovMove]:
    return {move.variable: move for move in problem.dynamics.step.values() if isinstance(move, MarkovMove)}


def uncertain(problem: Problem) -> list[str]:
    """The noises, the `Markov` variables and the hidden values."""
    return [*problem.noise, *markov_moves(problem), *problem.hidden]


class Forecaster:
    """The forecast of each uncertain quantity: shift + scale x (the user's, or else a quantile, or else the mean)."""

    def __init__(
        self,
        problem: Problem,
        forecast: Mapping[str, Any] = {},
        quantile: Mapping[str, Any] = {},
        scale: Mapping[str, Any] = {},
        shift: Mapping[str, Any] = {},
    ) -> None:
        self.problem, self.quantile, self.scale, self.shift = problem, quantile, scale, shift
        self.moves = markov_moves(problem)
        self.told: dict[str, NamedFunction | Array] = {}
        known = [*problem.noise, *problem.state, *problem.hidden]
        offered = [*problem.state, *problem.dynamics.constants, "t", "ahead"]
        for name, source in forecast.items():
            label = f"the forecast of {name!r}"
            if name not in known:
                raise ValueError(f"{name!r} cannot have a forecast. {on_offer(name, known)}")
            if name in quantile:
                raise ValueError(f"{name!r} has both a forecast and a quantile: give one")
            if callable(source):
                self.told[name] = NamedFunction(source, label, offered)
            else:
                self.told[name] = series = np.atleast_1d(as_series(source, label))
                if not series.size or series.dtype.kind not in "biufU":
                    raise TypeError(f"{label} must be a value, a value per step or a function, not {source!r}")
        named = {name for source in self.told.values() if isinstance(source, NamedFunction) for name in source.names}
        self._depends_on = [name for name in problem.state if name in named or name in self.moves]
        countable = [following(name) for name, space in problem.state.items() if not space.continuous]
        # A law's parameter may have to be whole too, as a binomial's count does.
        laws = [item for item in problem.dynamics.step.values() if isinstance(item, Conditional)]
        self.counted = problem.dynamics.behind([*countable, *(name for law in laws for name in law.inputs)])

    def paths(self, state: Batch, rows: int, t: int) -> tuple["Forecast", Integers]:
        """The forecasts made at step `t`, and the one that each row follows."""
        examples, followed = distinct([state[name] for name in self._depends_on], rows)
        return Forecast(self, frozen(picked(state, examples)), len(examples), t), followed


class Forecast(Paths):
    """Path i is the forecast made in row i of `origins`, at step `start`."""

    def __init__(self, forecaster: Forecaster, origins: Batch, count: int, start: int) -> None:
        self._forecaster, self._origins, self._count, self._start = forecaster, origins, count, start
        self._problem = forecaster.problem
        self._chances: dict[str, list[Floats]] = {}
        self._states: dict[tuple[str, int], Array] = {}

    def given(self, t: int) -> dict[str, Array]:
        told = [name for name in self._forecaster.told if name in self._problem.state]
        return {following(name): self._state(name, t + 1)[self.followed] for name in told}

    def moved(self, name: str, move: MarkovMove, positions: Floats, t: int) -> Array:
        return self._state(move.variable, t + 1)[self.followed]

    def drawn(self, name: str, law: Distribution, rows: int, t: int, shape: tuple[int, ...] | None) -> Array:
        forecaster, kind = self._forecaster, type_of(law)
        if name in forecaster.told:
            value = self._adjusted(name, self._told(name, t, law.shape)[self.followed])
        else:
            level = forecaster.quantile.get(name)
            value = mean_of(law) if level is None else quantile_of(law, np.clip(level, _EDGE, 1 - _EDGE))
            if name in forecaster.scale or name in forecaster.shift:
                value = np.clip(self._adjusted(name, value), *range_of(law))
        if kind.kind in "bi" and value.dtype.kind == "f":
            value = value.round(9)
            if name in forecaster.counted or kind.kind == "b":
                # Rounding the running total keeps the mean: 4.5 gives 5, 4, 5, 4...
                ahead = t - self._start
                value = np.floor(value * (ahead + 1) + 0.5) - np.floor(value * ahead + 0.5)
            if not (value % 1).any():
                value = value.astype(kind)
        return np.broadcast_to(value, (rows, *(law.shape if shape is None else shape)))

    def next_means(self, followed: Integers) -> dict[str, Array]:
        """The mean of each `Integer` `Markov` variable after one step, which a walk has to round."""
        whole = [name for name, move in self._forecaster.moves.items() if isinstance(move.space, Integer)]
        return {name: self._expected(name, 1)[followed] for name in whole}

    def _state(self, name: str, t: int) -> Array:
        """A state variable at step `t` on each path."""
        if (name, t) not in self._states:
            space, told = self._problem.state[name], name in self._forecaster.told
            value = self._told(name, t, space.shape) if told else self._expected(name, t - self._start)
            self._states[name, t] = _fitted(self._adjusted(name, value), space, inside=not told)
        return self._states[name, t]

    def _expected(self, name: str, ahead: int) -> Array:
        move = self._forecaster.moves[name]
        grid = move.space.grid
        if name not in self._chances:
            self._chances[name] = [_next_chances(move, move.space.positions(self._origins[name]))]
        chances = self._chances[name]
        while len(chances) < ahead:
            chances.append(chances[-1] @ move.markov.matrix)
        if (level := self._forecaster.quantile.get(name)) is not None:
            return _quantiles(grid, chances[ahead - 1], np.full(self._count, level))
        if grid.dtype.kind not in "if":
            return np.asarray(grid[chances[ahead - 1].round(12).argmax(axis=1)])
        return np.asarray((chances[ahead - 1] @ grid).round(9))

    def _told(self, name: str, t: int, shape: tuple[int, ...]) -> Array:
        source = self._forecaster.told[name]
        if isinstance(source, NamedFunction):
            now = {"t": self._start, "ahead": t - self._start}
            value = np.asarray(source({**self._problem.dynamics.constants, **self._origins, **now}))
        else:
            value = source[min(t, len(source) - 1), ...]
        if value.shape not in ((), shape, (self._count, *shape)):
            raise ValueError(f"the forecast of {name!r} has shape {value.shape}; each row's must have shape {shape}")
        if value.dtype.kind == "f" and not np.isfinite(value).all():
            raise ValueError(f"the forecast of {name!r} for step {t} is not a finite number")
        return np.broadcast_to(value, (self._count, *shape))

    def _adjusted(self, name: str, value: Array) -> Array:
        scale, shift = self._forecaster.scale, self._forecaster.shift
        if name not in scale and name not in shift:
            return value
        if value.dtype.kind not in "biuf":
            raise TypeError(f"{name!r} is no number, so its forecast cannot have a scale or a shift")
        return np.asarray(value * scale.get(name, 1.0) + shift.get(name, 0.0))


class UncertaintySet(Paths):
    """Paths on which each quantity keeps to the central `coverage` of its law.

    The first are corners that stay put: all low, all high, and the other mixtures while they fill at most half of the
    paths. Of the rest, every other one moves from corner to corner, and the others lie inside.
    """

    def __init__(self, problem: Problem, seed: int, count: int, coverage: float) -> None:
        self._names = uncertain(problem)
        self._seed, self._count, self._coverage = seed, count, min(coverage, 1 - _EDGE)

    def drawn(self, name: str, law: Distribution, rows: int, t: int, shape: tuple[int, ...] | None) -> Array:
        shape = law.shape if shape is None else shape
        # Labels have no order, so that none of them lies outside the set.
        levels = self._levels(name, t, shape, self._coverage if law.numeric else 1 - _EDGE)
        return quantile_of(law, levels[self.followed]).astype(type_of(law), copy=False)

    def moved(self, name: str, move: MarkovMove, positions: Floats, t: int) -> Array:
        grid = move.space.grid
        levels = self._levels(move.variable, t, (), self._coverage if grid.dtype.kind in "if" else 1 - _EDGE)
        examples, kinds = distinct([self.followed, positions], len(positions))
        return _quantiles(grid, _next_chances(move, positions[examples]), levels[self.followed[examples]])[kinds]

    def _levels(self, name: str, t: int, shape: tuple[int, ...], coverage: float) -> Floats:
        places = np.random.default_rng([key_for(self._seed, name), t]).random((self._count, *shape))
        places[::2] = places[::2].round()
        corners = np.arange(min(2 ** min(len(self._names), 30), max(self._count // 2, 2), self._count))
        # Each odd corner is the opposite of the one before.
        high = ((corners >> 1 >> min(self._names.index(name), 30)) ^ corners) & 1
        places[corners] = high.reshape(-1, *[1] * len(shape))
        return 0.5 + coverage * (places - 0.5)


def _next_chances(move: MarkovMove, positions: Floats) -> Floats:
    matrix, below = move.markov.matrix, positions.astype(np.intp)
    share = (positions - below)[:, None]
    return np.asarray((1 - share) * matrix[below] + share * matrix[np.minimum(below + 1, len(matrix) - 1)])


def _quantiles(grid: Array, chances: Floats, levels: Floats) -> Array:
    order = np.argsort(grid) if grid.dtype.kind in "if" else np.arange(len(grid))
    below = chances[:, order].cumsum(axis=1) < np.clip(levels, _EDGE, 1)[:, None] - 1e-12
    return np.asarray(grid[order].take(below.sum(axis=1), mode="clip"))


def _fitted(value: Array, space: Space, inside: bool) -> Array:
    """The nearest values that a variable can take. With `inside`, they keep to its range too."""
    if value.dtype.kind not in "if":
        return value
    if isinstance(space, Integer | Real):
        return space.cast(value.clip(space.low, space.high) if inside else value)
    if space.grid.dtype.kind not in "if":
        return value
    return np.asarray(space.grid[np.abs(value[:, None] - space.grid).argmin(axis=1)])
