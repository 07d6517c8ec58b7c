"""The demo's three decisions. Each returns the lines to print and a figure, and uses only the public interface."""

from collections.abc import Callable
from importlib.resources import files

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy import stats

import optant as op
from optant import bandits, beliefs
from optant.supervised import TaskForest
from optant.support.figures import COLOURS, new_figure
from optant.support.types import Array

Outcome = tuple[list[str], Figure]


def restaurant() -> Outcome:
    """Train on the first three quarters of the days, and order for the rest."""
    folder = files("optant.cli") / "yaz"
    days, demand = (pd.read_csv(str(folder / f"yaz_{part}.csv")) for part in ("data", "target"))
    dates = pd.to_datetime(days.pop("date"))
    split = 3 * len(days) // 4

    def cost(decision: Array, y: Array) -> Array:
        return np.asarray(9 * np.maximum(y - decision, 0) + np.maximum(decision - y, 0))

    def squared_error(decision: Array, y: Array) -> Array:
        return np.asarray((y - decision) ** 2)

    def decided(loss: Callable[..., Array]) -> pd.DataFrame:
        model = TaskForest(loss, random_state=0)
        return pd.DataFrame(
            {name: model.fit(days[:split], demand[name][:split]).predict(days[split:]) for name in demand}
        )

    forecasts, orders = decided(squared_error), decided(cost)
    plain, learned = (cost(chosen.to_numpy(), demand[split:].to_numpy()).sum(axis=1) for chosen in (forecasts, orders))

    figure, (axes,) = new_figure()
    figure.set_figwidth(10)
    shown = slice(-70, None)
    axes.plot(dates[shown], demand["steak"][shown], "o", color="black", markersize=3, label="demand")
    axes.step(dates[shown], forecasts["steak"][shown], where="mid", color=COLOURS[1], linestyle="--", label="forecast")
    axes.step(dates[shown], orders["steak"][shown], where="mid", color=COLOURS[0], label="TaskForest's order")
    axes.set(ylabel="portions of steak", title="The last ten weeks, none of them seen in training")
    axes.legend(frameon=False, ncols=3)
    return [
        "A restaurant's orders of seven ingredients (real data). A portion short costs 9; one left over costs 1.",
        f"Ordering the forecast costs {plain.mean():.0f} a day, over {len(plain)} days held out.",
        f"TaskForest's orders cost {learned.mean():.0f} a day: {1 - learned.mean() / plain.mean():.0%} less.",
    ], figure


def battery() -> Outcome:
    """Fit a year of simulated hourly prices, solve on the fit, and score on the true prices."""
    market = op.Problem(
        state={"level": op.Integer(0, 8), "price": op.Real(0, 100, points=101)},
        decision={"charge": op.Integer(-1, 1)},
        noise={"shock": stats.norm()},
        initial={"level": 0, "price": 50},
        transition={
            "level": lambda level, charge: level + charge,
            "price": lambda price, shock, base, slope, spread: base + slope * price + spread * shock,
        },
        reward=lambda price, charge: -price * np.where(charge > 0, charge / 0.95, charge * 0.95),
        feasible=lambda level, charge: (level + charge >= 0) & (level + charge <= 8),
        final=lambda level, price: 0.95 * level * price,
        parameters={"base": 10.0, "slope": 0.8, "spread": 7.0},
        horizon=168,
    )
    history = op.simulate(market, lambda: 0, 1, seed=1, horizon=8760, record="price").paths["price"][0]
    model = beliefs.RecursiveLeastSquares(n_features=2)
    model.update_many(np.column_stack([np.ones(8759), history[:-1]]), history[1:])
    base, slope = model.coef
    solved = op.solve(market.replace(base=base, slope=slope, spread=model.residual_variance**0.5), noise_points=50)

    low, high = np.quantile(history, [0.25, 0.75])
    rule = op.Rule(lambda level, price: 1 * ((price < low) & (level < 8)) - ((price > high) & (level > 0)))
    result = op.compare(market, {"buy low, sell high": rule, "solved": solved.policy}, replications=4000, seed=0)
    usual, gain = result["buy low, sell high"].mean, result.difference("solved")
    return [
        f"A battery, against simulated prices. Recursive least squares finds next = {base:.1f} + {slope:.2f} * price.",
        f"Buying in the cheapest quarter of hours and selling in the dearest earns {usual:.0f} a week.",
        f"The solved policy earns {gain} more: {gain / usual:.0%}.",
    ], result.plot()


def offers(replications: int) -> Outcome:
    problem = bandits.Bernoulli(stats.uniform(), n_arms=5, horizon=200)
    policies = {
        "even split": bandits.EpsilonGreedy(1.0),
        "UCB1": bandits.UCB1(),
        "Thompson": bandits.Thompson(beliefs.Beta()),
    }
    result = op.compare(problem, policies, replications, seed=0)
    usual = result["even split"].mean
    return [
        f"Five offers with unknown success rates and 200 customers, over {replications:,} replications.",
        f"An even split wins {usual:.1f} of them.",
        *(
            f"{name} wins {result.difference(name)} more: {result.difference(name) / usual:.0%}."
            for name in ("UCB1", "Thompson")
        ),
    ], result.plot()
