"""A plant with a storage unit, run on a forecast of demand or without one (Logé 2021, chapter 6)."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import stats

from optant.dp.solver import solve
from optant.model.policies import Rule
from optant.model.spaces import Choice, Integer, Real
from optant.problems.ready import ReadyProblem
from optant.support.checks import real_number, whole_number
from optant.support.types import Array, Floats

_LEAST_DEMAND, _MOST_DEMAND = 60.0, 400.0
_OUTPUTS = np.linspace(90, 360, 5)
# Product per unit of energy, and the share of the output or of the store that moves in a day.
_YIELD, _MOVED = 0.9, 0.1


class Storage(ReadyProblem):
    """Each day, choose the plant's `output` and its `storing`: "store", "unstore" or "none".

    Storing puts a tenth of the output into `stored`, and vents what does not fit. Unstoring adds a tenth of `stored`
    to the supply. The cost is the energy bought, plus a penalty on unmet demand, less the sales, where

        demand = clip(mean_demand + persistence (last_demand - mean_demand) + noise_sd Z, 60, 400).

    Args:
        model: In model 2 the state holds `last_demand`. In model 1 it holds the day's own `demand`, so its optimal
            policy is that of a perfect forecast.
        capacity: 0 leaves the plant without storage.
        demand_points, storage_points: The grid for `solve`.
    """

    def __init__(
        self,
        *,
        model: int = 2,
        capacity: float = 200.0,
        energy_price: float = 10.0,
        shortage_penalty: float = 100.0,
        sale_price: float = 20.0,
        mean_demand: float = 215.0,
        persistence: float = 0.3,
        noise_sd: float = 125.0,
        discount: float = 0.95,
        demand_points: int = 171,
        storage_points: int = 101,
    ) -> None:
        parameters = {
            "capacity": real_number("capacity", capacity, 0),
            "energy_price": real_number("energy_price", energy_price),
            "shortage_penalty": real_number("shortage_penalty", shortage_penalty, 0),
            "sale_price": real_number("sale_price", sale_price, 0),
            "mean_demand": real_number("mean_demand", mean_demand, _LEAST_DEMAND, _MOST_DEMAND),
            "persistence": real_number("persistence", persistence, -1, 1),
            "noise_sd": real_number("noise_sd", noise_sd, 0),
        }
        demands = Real(_LEAST_DEMAND, _MOST_DEMAND, points=whole_number("demand_points", demand_points, 2))
        levels = whole_number("storage_points", storage_points, 2)
        derived: dict[str, Callable[..., Any]] = {"supply": _supply}
        moves: Callable[..., Any]
        if whole_number("model", model, 1, 2) == 1:
            seen, moves = "demand", _following_demand
        else:
            seen, moves, derived["demand"] = "last_demand", (lambda demand: demand), _todays_demand
        super().__init__(
            state={seen: demands, "stored": Real(0, capacity, points=levels) if capacity else Integer(0, 0)},
            decision={
                "output": Choice(_OUTPUTS),
                "storing": Choice(["store", "unstore", "none"] if capacity else ["none"]),
            },
            noise={"shock": stats.norm()},
            initial={seen: mean_demand, "stored": 0},
            derived=derived,
            transition={seen: moves, "stored": _next_stored},
            cost={"energy": lambda output, energy_price: energy_price * output / _YIELD, "delivery": _delivery_cost},
            discount=discount,
            parameters=parameters,
        )

    def forecast_rule(self) -> Rule:
        """Model 1's optimal plan, fed the forecast `intercept + slope * last_demand` as if it were the demand.

        The plan is read at the nearest grid point. The two settings start at the demand's own equation, which is the
        agnostic forecast, and `tune` makes them task-driven.
        """
        if "last_demand" not in self.state:
            raise ValueError("model 1 knows the day's demand and needs no forecast: use model=2")
        shared = {part: getattr(self, part) for part in ("decision", "noise", "cost", "feasible")}
        foreseen = Storage(**self._settings).replace(parameters=self.parameters, model=1, **shared)
        plan, spaces = solve(foreseen).decisions, list(foreseen.state.values())

        def follow(last_demand: Floats, stored: Floats, intercept: float, slope: float) -> dict[str, Array]:
            believed = zip(spaces, (intercept + slope * last_demand, stored), strict=True)
            nearest = tuple(np.rint(space.positions(values)).astype(np.intp) for space, values in believed)
            return {name: table[nearest] for name, table in plan.items()}

        mean, persistence = self.parameters["mean_demand"], self.parameters["persistence"]
        return Rule(follow, intercept=mean * (1 - persistence), slope=persistence)


def _following_demand(demand: Floats, shock: Floats, mean_demand: float, persistence: float, noise_sd: float) -> Floats:
    return np.clip(mean_demand + persistence * (demand - mean_demand) + noise_sd * shock, _LEAST_DEMAND, _MOST_DEMAND)


def _todays_demand(
    last_demand: Floats, shock: Floats, mean_demand: float, persistence: float, noise_sd: float
) -> Floats:
    return _following_demand(last_demand, shock, mean_demand, persistence, noise_sd)


def _supply(output: Floats, storing: Array, stored: Floats) -> Floats:
    return np.asarray(output + _MOVED * (stored * (storing == "unstore") - output * (storing == "store")))


def _next_stored(output: Floats, supply: Floats, stored: Floats, capacity: float) -> Floats:
    return np.clip(stored + output - supply, 0, capacity)


def _delivery_cost(demand: Floats, supply: Floats, shortage_penalty: float, sale_price: float) -> Floats:
    return shortage_penalty * demand - (shortage_penalty + sale_price) * np.minimum(demand, supply)
