"""Trade a battery on day-ahead prices: fit 2017-18, solve, and replay 2019.

    python examples/battery_trading.py day_ahead_prices_2017_2019.csv

The file has hourly rows, with the time in its first column and a "DA Price" column in euros per MWh
(Stratigakos, Camal, Michiorri and Kariniotakis). The battery decides each hour, knowing only the prices so far.
"""

import argparse
from dataclasses import dataclass

import numpy as np
import pandas as pd

import optant as op
from optant.beliefs import RecursiveLeastSquares

CAPACITY = 4  # MWh, moved at up to 1 MW
EFFICIENCY = 0.95  # each way


def cash(price: np.ndarray, charge: np.ndarray) -> np.ndarray:
    return -price * np.where(charge > 0, charge / EFFICIENCY, charge * EFFICIENCY)


def fitted_battery(history: pd.Series) -> op.Problem:
    """Next hour's price is linear in this hour's, with a line for each hour of the day."""
    price, hours = history.to_numpy(), np.eye(24)[history.index.hour[:-1]]
    features = np.hstack([hours, hours * price[:-1, None]])
    model = RecursiveLeastSquares(n_features=48)
    model.update_many(features, price[1:])
    intercept, slope = model.coef.reshape(2, 24)
    low, high = price.min() - 20, price.max() + 20
    return op.Problem(
        state={"level": op.Integer(0, CAPACITY), "hour": op.Integer(0, 23), "price": op.Real(low, high, points=150)},
        decision={"charge": op.Integer(-1, 1)},
        noise={"surprise": price[1:] - model.predict(features)},
        initial={"level": 0, "hour": 0, "price": price[-1]},
        transition={
            "level": lambda level, charge: level + charge,
            "hour": lambda hour: (hour + 1) % 24,
            "price": lambda hour, price, surprise: intercept[hour] + slope[hour] * price + surprise,
        },
        reward=cash,
        feasible=lambda level, charge: (level + charge >= 0) & (level + charge <= CAPACITY),
        discount=0.999,
    )


@dataclass
class BuyLowSellHigh(op.Policy):
    low: float | np.ndarray
    high: float | np.ndarray

    def decide(self, level: np.ndarray, price: np.ndarray) -> np.ndarray:
        return 1 * ((price < self.low) & (level < CAPACITY)) - ((price > self.high) & (level > 0))


def backtest(battery: op.Problem, policy: op.Policy, prices: pd.Series, replications: int = 1) -> np.ndarray:
    recorded = {"price": prices, "hour": prices.index.hour}
    return op.simulate(battery.replace(discount=1), policy, replications, seed=0, replay=recorded).total


def best_thresholds(battery: op.Problem, history: pd.Series) -> BuyLowSellHigh:
    """Every pair of thresholds is tried on the history at once, as a replication each."""
    levels = history.quantile(np.linspace(0.05, 0.95, 19)).to_numpy()
    low, high = (levels[index] for index in np.triu_indices(len(levels)))
    best = backtest(battery, BuyLowSellHigh(low, high), history, replications=len(low)).argmax()
    return BuyLowSellHigh(low[best], high[best])


def perfect_foresight(battery: op.Problem, prices: pd.Series) -> float:
    known = battery.replace(
        state={"level": battery.state["level"]},
        noise={},
        initial={"level": 0},
        transition={"level": battery.transition["level"]},
        reward=lambda charge, prices, t: cash(prices[t], charge),
        parameters={"prices": prices.to_numpy()},
        horizon=len(prices),
        discount=1,
    )
    return op.solve(known).initial_value


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("path", help="the CSV file of hourly prices")
    prices = pd.read_csv(parser.parse_args().path, index_col=0, parse_dates=True)["DA Price"]
    history, future = prices[:"2018"], prices["2019":]

    battery = fitted_battery(history)
    profits = {
        "buy low, sell high": backtest(battery, best_thresholds(battery, history), future)[0],
        "solved": backtest(battery, op.solve(battery, noise_points={"surprise": 100}).policy, future)[0],
        "perfect foresight": perfect_foresight(battery, future),
    }
    for name, profit in profits.items():
        print(f"{name:<20}{profit:>9,.0f} euros{profit / profits['perfect foresight']:>7.0%}")


if __name__ == "__main__":
    main()
