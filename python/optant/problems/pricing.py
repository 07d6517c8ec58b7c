"""Setting a price against a linear demand that has to be learned from the sales (Powell 2018)."""

import numbers
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats

from optant.beliefs.linear import Linear
from optant.model.policies import Policy
from optant.model.sampling import as_distribution
from optant.model.spaces import Real
from optant.problems.ready import ReadyProblem
from optant.support.checks import positive_number, real_number
from optant.support.types import Floats

_INTERCEPTS, _SLOPES = stats.uniform(80, 40), stats.uniform(3, 4)


class Pricing(ReadyProblem):
    """Each period, choose a `price` and earn price x demand, where

        demand = intercept - slope price + noise_sd Z.

    The two coefficients are hidden, and a policy observes the `demand` alone. The line is not cut off at 0.

    Args:
        intercepts, slopes: Each a number, or a SciPy distribution or an array to draw from once per replication. By
            default they are uniform on 80 to 120, and on 3 to 7.
    """

    def __init__(
        self,
        *,
        intercepts: Any = _INTERCEPTS,
        slopes: Any = _SLOPES,
        noise_sd: float = 10.0,
        lowest_price: float = 2.0,
        highest_price: float = 20.0,
        horizon: int = 500,
    ) -> None:
        low, high = real_number("lowest_price", lowest_price, 0), real_number("highest_price", highest_price)
        if high <= low:
            raise ValueError(f"highest_price must be above lowest_price, {lowest_price}, not {highest_price}")
        super().__init__(
            decision={"price": Real(low, high)},
            noise={"shock": stats.norm()},
            hidden={"intercept": _law("intercepts", intercepts), "slope": _law("slopes", slopes)},
            derived={
                "demand": lambda intercept, slope, price, shock, noise_sd: intercept - slope * price + noise_sd * shock,
                "best_price": _best_price,
            },
            reward=lambda price, demand: price * demand,
            horizon=horizon,
            observed=["demand"],
            parameters={"noise_sd": real_number("noise_sd", noise_sd, 0), "lowest_price": low, "highest_price": high},
        )

    @staticmethod
    def certainty_equivalent(intercept: float = 100.0, slope: float = 5.0, ridge: float = 1.0) -> Policy:
        """The learner that fits the line by recursive least squares, and charges the price that is best if it is right.

        `intercept` and `slope` are its first guess, and `ridge` is the penalty on the squared distance from that.
        """
        return CertaintyEquivalent(intercept, slope, ridge)


@dataclass
class CertaintyEquivalent(Policy):
    intercept: float
    slope: float
    ridge: float

    def __post_init__(self) -> None:
        real_number("intercept", self.intercept)
        real_number("slope", self.slope)
        positive_number("ridge", self.ridge)

    def start(self, n: int) -> None:
        self._line = Linear(self.ridge, noise_sd=1.0, mean=(self.intercept, self.slope), batch=n)

    def decide(self, lowest_price: float, highest_price: float) -> Floats:
        intercept, slope = self._line.mean.T
        return _best_price(intercept, slope, lowest_price, highest_price)

    def observe(self, price: Floats, demand: Floats) -> None:
        self._line.update(np.column_stack([np.ones(len(price)), -price]), demand)


def _best_price(intercept: Floats, slope: Floats, lowest_price: float, highest_price: float) -> Floats:
    """The top of the revenue's parabola or, if demand does not fall with the price, the better end of the range."""
    falls = slope > 0
    better_end = np.where(intercept > slope * (lowest_price + highest_price), highest_price, lowest_price)
    top = np.clip(intercept / np.where(falls, 2 * slope, 1), lowest_price, highest_price)
    return np.where(falls, top, better_end)


def _law(name: str, given: Any) -> Any:
    law = [real_number(name, given)] if isinstance(given, numbers.Real) else given
    if as_distribution(law, name).shape:
        raise ValueError(f"{name} must be one number for each replication, not a vector")
    return law
