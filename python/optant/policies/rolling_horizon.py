"""The deterministic lookahead."""

import functools
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np

from optant.model.functions import copied
from optant.model.spaces import Real, Space
from optant.policies.futures import Batch
from optant.policies.plans.forecasts import Forecaster, uncertain
from optant.policies.plans.lookahead import Lookahead
from optant.policies.plans.named import by_name, dotted
from optant.policies.plans.paths import Paths
from optant.support.types import Integers


@dataclass(frozen=True, eq=False)
class RollingHorizon(Lookahead):
    """Plan `steps` steps as if a forecast were certain, take the first decision, and plan afresh at the next step.

        max  sum_k discount^k gain(state_k, decision_k, forecast_k) + discount^steps terminal . state_steps

    A gain is a reward, or minus a cost. By default the forecast of a noise is its mean, and that of a `Markov` variable
    its expected path. The plan is exact while the variables that decisions move have at most 10,000 grid points, with
    `Real` ones interpolated on theirs. Beyond that it is a beam search. `tune` reaches an entry of a dict by a name
    such as "shift.demand" or "terminal.stock".

    Attributes:
        forecast: For a noise, a hidden value or a state variable: one value, an array with a value for each step from
            t=0 (the last one lasts), or a function that gives the value at step `t + ahead`. It may name the present
            state, the parameters, `t` and `ahead`.
        quantile: For an uncertain quantity, the quantile to plan on in place of its mean.
        scale, shift: The plan uses shift + scale x forecast.
        terminal: For a state variable, the gain per unit left where the plan stops before the problem does.
        floor, ceiling: Buffers: bounds on a state variable that the plan keeps to, or else breaks as little as it can.
        width: Asks for a beam search that keeps this many states at each step for each first decision.
        candidates: The most decisions to weigh in a state: their grid, or a spread of its points.
        linear: A `LinearModel` of the problem, to have the plan solved as a linear program.
        buffers: With `linear`, in place of floors and ceilings: a margin on all its constraints, or on each named one.
    """

    forecast: Mapping[str, Any] = field(default_factory=dict)
    _: KW_ONLY
    quantile: dict[str, Any] = field(default_factory=dict)
    scale: dict[str, Any] = field(default_factory=dict)
    shift: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.forecast, Mapping):
            raise TypeError(f"forecast must be a dict with an entry per name, not {type(self.forecast).__name__}")
        self._settle("forecast", copied(dict(self.forecast)))
        self._settle("quantile", by_name("quantile", self.quantile, uncertain(self.problem), 0, 1))
        for setting in ("scale", "shift"):
            self._settle(setting, by_name(setting, getattr(self, setting), self._forecast_names))
        self._forecaster  # noqa: B018  (a wrong forecast is refused at once)

    @property
    def settings(self) -> dict[str, Any]:
        names = self._forecast_names
        inner = dotted("scale", self.scale, names, 1.0) | dotted("shift", self.shift, names, 0.0)
        return super().settings | inner | dotted("quantile", self.quantile, uncertain(self.problem), None)

    def spaces(self) -> dict[str, Space]:
        """Ranges for `tune`: terminal worths, and a shift of each forecast by up to two standard deviations."""
        spaces, seen = super().spaces(), self._pilot.values
        for name in self._forecast_names:
            if seen[name].dtype.kind in "biuf" and (spread := float(np.std(seen[name], axis=0).mean())):
                spaces[f"shift.{name}"] = Real(-2 * spread, 2 * spread)
        return spaces

    @property
    def _forecast_names(self) -> list[str]:
        return list(dict.fromkeys([*uncertain(self.problem), *self.forecast]))

    @functools.cached_property
    def _forecaster(self) -> Forecaster:
        return Forecaster(self.problem, self.forecast, self.quantile, self.scale, self.shift)

    def _searched(self, state: Batch, rows: int, t: int) -> Batch:
        try:
            return super()._searched(state, rows, t)
        except (IndexError, TypeError):
            # The problem may use a whole-numbered noise in a way that a fractional mean cannot serve, as an index.
            rounding = self._with({})
            rounding._forecaster.counted |= set(uncertain(self.problem))
            return Lookahead._searched(rounding, state, rows, t)

    def _paths(self, state: Batch, rows: int, t: int) -> tuple[Paths, Integers]:
        forecast, followed = self._forecaster.paths(state, rows, t)
        return forecast, followed[:, None]
