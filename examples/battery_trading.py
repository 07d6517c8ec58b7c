"""Trade a battery on day-ahead prices: fit 2017-18, and replay 2019 with each class of policy.

    python examples/battery_trading.py day_ahead_prices_2017_2019.csv --out plots

The file has hourly rows, with the time in its first column and a "DA Price" column in euros per MWh
(Stratigakos, Camal, Michiorri and Kariniotakis). The battery decides each hour, knowing only the prices so far.
"""

import argparse
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

import optant as op
from optant import policies
from optant.beliefs import RecursiveLeastSquares
from optant.support.figures import line_styles, new_figure

CAPACITY = 4  # MWh, moved at up to 1 MW
EFFICIENCY = 0.95  # each way
WEEK = 168


def cash(price: np.ndarray, charge: np.ndarray) -> np.ndarray:
    return -price * np.where(charge > 0, charge / EFFICIENCY, charge * EFFICIENCY)


def fitted_battery(history: pd.Series, points: int = 150) -> op.Problem:
    """Next hour's price is linear in this hour's, with a line for each hour of the day."""
    price, hours = history.to_numpy(), np.eye(24)[history.index.hour[:-1]]
    features = np.hstack([hours, hours * price[:-1, None]])
    model = RecursiveLeastSquares(n_features=48)
    model.update_many(features, price[1:])
    intercept, slope = model.coef.reshape(2, 24)
    low, high = price.min() - 20, price.max() + 20
    return op.Problem(
        state={"level": op.Integer(0, CAPACITY), "hour": op.Integer(0, 23), "price": op.Real(low, high, points)},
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


def recorded(prices: pd.Series) -> dict:
    return {"price": prices, "hour": prices.index.hour}


def backtest(battery: op.Problem, policy: op.Policy, prices: pd.Series, replications: int = 1, record=()) -> op.Runs:
    if isinstance(policy, policies.Planner):
        # A planner decides from the state alone, so one batch gives each hour's decision at each level, far sooner.
        level, step = np.meshgrid(np.arange(CAPACITY + 1), np.arange(len(prices)))
        table = policy.act(level=level, hour=prices.index.hour.to_numpy()[step], price=prices.to_numpy()[step])
        policy = op.Rule(lambda level, t: table[t, level])
    return op.simulate(battery.replace(discount=1), policy, replications, 0, replay=recorded(prices), record=record)


def best_thresholds(battery: op.Problem, history: pd.Series) -> BuyLowSellHigh:
    """Every pair of thresholds is tried on the history at once, as a replication each."""
    levels = history.quantile(np.linspace(0.05, 0.95, 19)).to_numpy()
    low, high = (levels[index] for index in np.triu_indices(len(levels)))
    best = backtest(battery, BuyLowSellHigh(low, high), history, replications=len(low)).total.argmax()
    return BuyLowSellHigh(low[best], high[best])


def stored_worth(charge, hour, price, follow, base, daily):
    """A stored unit's worth follows the price in part, and has a wave for the day and one for the half day."""
    angles = np.outer(hour, [np.pi / 12, np.pi / 6])
    return charge * (base + follow * price + np.hstack([np.sin(angles), np.cos(angles)]) @ daily)


def fitted_policies(battery: op.Problem, history: pd.Series, budget: int) -> dict[str, op.Policy]:
    """One policy of each class, and two to compare them with. Tuning runs on the model that was fitted to `history`."""
    timetable = policies.LookupTable(battery, on="hour")
    tunables = {"follow": 0.5, "base": history.mean() / 2, "daily": np.zeros(4)}
    greedy = policies.OneStep(battery, stored_worth, tunables=tunables)
    worths = {
        "tunables.follow": op.Real(0, 1),
        "tunables.base": op.Real(0, history.mean()),
        "tunables.daily": op.Real(-history.std() / 2, history.std() / 2, shape=(4,)),
    }
    surprises = np.quantile(battery.noise["surprise"], (np.arange(9) + 0.5) / 9)
    prices = op.Real(history.min(), history.max(), points=40)
    coarse = battery.replace(state={**battery.state, "price": prices}, surprise=surprises)
    return {
        "buy low, sell high": best_thresholds(battery, history),
        "function": op.tune(battery, timetable, timetable.spaces(), budget=budget, horizon=WEEK, seed=0).policy,
        "cost": op.tune(battery, greedy, worths, budget=budget // 4, horizon=WEEK, seed=0).policy,
        "value": policies.backward_adp(coarse),
        "lookahead": policies.RollingHorizon(battery, steps=24, forecast={"surprise": 0.0}),
        "solved": op.solve(battery, noise_points={"surprise": 100}).policy,
    }


def plot_profits(hourly: pd.DataFrame):
    figure, (axes,) = new_figure()
    for name, style in zip(hourly, line_styles(), strict=False):
        axes.plot(hourly[name].cumsum(), label=name, **style)
    axes.set(title="A battery on day-ahead prices", ylabel="profit so far, in euros")
    axes.legend()
    return figure


def main(path: Path, budget: int, out: Path) -> None:
    prices = pd.read_csv(path, index_col=0, parse_dates=True)["DA Price"]
    history, future = prices[:"2018"], prices["2019":]

    battery = fitted_battery(history)
    fitted = fitted_policies(battery, history, budget)
    runs = {name: backtest(battery, policy, future, record="reward") for name, policy in fitted.items()}
    runs["perfect foresight"] = policies.perfect_foresight(
        battery.replace(discount=1), 1, seed=0, replay=recorded(future), record="reward"
    )
    profits = pd.DataFrame({"euros": {name: run.mean for name, run in runs.items()}})
    profits["% of foresight"] = 100 * profits["euros"] / runs["perfect foresight"].mean
    print(profits.round(1).to_string())
    out.mkdir(parents=True, exist_ok=True)
    hourly = pd.DataFrame({name: run.paths["reward"][0] for name, run in runs.items()}, index=future.index)
    plot_profits(hourly).savefig(out / "battery_profits.png")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("path", type=Path, help="the CSV file of hourly prices")
    parser.add_argument("--budget", type=int, default=50_000, help="the simulated weeks that tune the timetable")
    parser.add_argument("--out", type=Path, default=Path("plots"), help="the folder for the plots")
    main(**vars(parser.parse_args()))
