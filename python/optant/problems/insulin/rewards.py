"""What a minute at some glucose is worth."""

from collections.abc import Callable
from typing import Any

import numpy as np

from optant.model.functions import NamedFunction, frozen
from optant.model.quantities import Formula, as_numbers
from optant.problems.insulin.meals import DAY
from optant.problems.insulin.patients import SURVIVABLE
from optant.support.types import Array, Floats

LOWEST, HIGHEST = SURVIVABLE


class OwnReward:
    """A user's function of `glucose` and of `time`, the minute of the day.

    Attributes:
        floor: What each minute earns from a failure on: the function's least value, or 0 if that is less. So no
            failure earns more than going on would have, with a discount or without.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = NamedFunction(function, "the reward", ["glucose", "time"])
        timed = "time" in self._function.names
        levels = np.linspace(LOWEST, HIGHEST, (HIGHEST - LOWEST) * (1 if timed else 100) + 1)
        glucose, time = (axis.ravel() for axis in np.meshgrid(levels, np.arange(DAY if timed else 1)))
        with np.errstate(all="ignore"):
            worth = Formula(self._function, ()).numbers(frozen({"glucose": glucose, "time": time}), len(glucose))
        self.floor = min(float(_finite(worth, glucose, time).min()), 0.0)

    def summed(self, trace: Floats, start: Array, minutes: Array) -> Floats:
        """Each row's sum over its `minutes` from `start` on. The trace is NaN past them, and from a failure on."""
        lived = ~np.isnan(trace)
        worth = np.zeros(trace.shape)
        if lived.any():
            glucose, time = trace[lived], (start.astype(np.int64)[:, None] + np.arange(trace.shape[1]))[lived] % DAY
            answer = as_numbers(np.asarray(self._function({"glucose": glucose, "time": time})), "the reward")
            worth[lived] = _finite(np.broadcast_to(answer, glucose.shape), glucose, time)
        # A running sum rounds alike however far the row is padded.
        sums = worth.cumsum(axis=1)[:, -1] if worth.size else np.zeros(len(worth))
        return np.asarray(sums + self.floor * (minutes - lived.sum(axis=1)))


def _finite(worth: Array, glucose: Array, time: Array) -> Array:
    if not np.isfinite(worth).all():
        at = np.isfinite(worth).argmin()
        raise ValueError(
            f"the reward is {worth[at]} at glucose={glucose[at]:g}, time={time[at]}: it must be finite for every "
            f"glucose from {LOWEST} to {HIGHEST}"
        )
    return worth
