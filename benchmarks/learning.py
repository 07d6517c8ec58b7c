"""TaskLearner's test loss beside the rivals', with default settings and no sight of the test rows.

Set OPTANT_DATA to a folder with demand/bakery.csv.gz and energy/dk2_wind_2019_2020.csv to include those.
"""

import os
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
from econml.policy import PolicyForest
from quantile_forest import RandomForestQuantileRegressor
from scipy import signal, stats
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor

from benchmarks.trees import friedman, nomination
from optant.supervised import Imbalance, Newsvendor, Pinball, TaskForest, TaskLearner


@dataclass
class Case:
    """The first `split` rows train. A unit above the decision costs `above`, and one below it `below`."""

    name: str
    loss: Callable
    X: np.ndarray | pd.DataFrame
    y: np.ndarray
    split: int
    leaf: int
    above: np.ndarray | float = 0.9
    below: np.ndarray | float = 0.1
    bounds: tuple | None = None

    def __post_init__(self):
        self.numbers = pd.get_dummies(pd.DataFrame(self.X)).to_numpy(float)
        self.train, self.test = slice(self.split), slice(self.split, None)
        self.target = self.y.reshape(len(self.y), -1).mean(axis=1)[self.train]
        self.above, self.below = (np.broadcast_to(cost, self.y.shape) for cost in (self.above, self.below))
        self.level = self.above[self.train].mean() / (self.above + self.below)[self.train].mean()

    def z(self, rows):
        return {"down": self.above[rows], "up": self.below[rows]} if isinstance(self.loss, Imbalance) else None

    def losses(self, decisions, rows):
        return self.loss(decisions, self.y[rows], *([self.z(rows)] if self.z(rows) else []))

    def test_loss(self, decisions):
        return self.losses(np.clip(decisions, *(self.bounds or (None, np.inf))), self.test).mean()


def lost_revenue(decision, y):
    return -decision * (decision <= y)


def production(seed):
    """The thesis's chapter 4: an autoregressive demand, and its last value as the feature."""
    shocks = np.sqrt(5) * np.random.default_rng(seed).standard_normal(5101)
    demand = 238.5 + 10.79 * signal.lfilter([1], [1, -0.8], np.append(0, shocks[1:]))[100:]
    short, spare = 120 - 10 / 0.9, 10 / 0.9
    return Case("production", Newsvendor(short, spare), demand[:-1, None], demand[1:], 2500, 100, short, spare)


def pricing():
    rng = np.random.default_rng(0)
    X = rng.random((30_000, 10))
    budget = np.where(rng.random(len(X)) < 0.15 + 0.4 * X[:, 0], 30, 10) * (1 + 0.3 * X[:, 1])
    return Case("pricing", lost_revenue, X, budget * np.exp(0.08 * rng.standard_normal(len(X))), 10_000, 40, 0.5, 0.5)


def restaurant() -> Iterator[Case]:
    days, demand = (pd.read_csv(files("optant.cli") / "yaz" / f"yaz_{part}.csv") for part in ("data", "target"))
    for name, sold in demand.items():
        yield Case(f"YAZ {name}", Pinball(0.9), days.drop(columns="date"), sold.to_numpy(float), 3 * len(days) // 4, 10)


def wind(folder):
    hours = pd.read_csv(folder / "energy/dk2_wind_2019_2020.csv", index_col=0)
    X = hours.filter(regex="_FC|shore").assign(hour=hours.index % 24, weekday=hours.index // 24 % 7).to_numpy()
    down, up = (gap.clip(lower=0).to_numpy() for gap in (hours.forward_RE - hours.DW, hours.UP - hours.forward_RE))
    return Case("Danish wind", Imbalance(), X, hours.production_RE.to_numpy(), 8760, 40, down, up, (0, 1))


def bakery(folder):
    days = pd.read_csv(folder / "demand/bakery.csv.gz", parse_dates=["date"]).sort_values("date", kind="stable")
    sold = days.groupby(["store", "product"]).demand
    days = days.assign(**{f"lag{lag}": sold.shift(lag) for lag in (7, 14, 21, 28)}).dropna()
    X = days.drop(columns=["date", "demand"]).assign(weekday=days.date.dt.day_of_week, month=days.date.dt.month)
    return Case("bakery", Pinball(0.9), X.to_numpy(float), days.demand.to_numpy(float), int(0.8 * len(days)), 10)


def forest_settings(case):
    features = max(round(case.numbers.shape[1] / 3), 1)
    return {"min_samples_leaf": case.leaf, "max_features": features, "max_samples": 0.5, "random_state": 0, "n_jobs": 1}


def quantile_forest(case):
    model = RandomForestQuantileRegressor(max_samples_leaf=None, **forest_settings(case))
    model.fit(case.numbers[case.train], case.target)
    if case.loss is not lost_revenue:
        return model.predict(case.numbers[case.test], quantiles=case.level)
    levels = np.linspace(0.01, 0.99, 50)
    prices = model.predict(case.numbers[case.test], quantiles=list(levels))
    return prices[np.arange(len(prices)), (prices * (1 - levels)).argmax(axis=1)]


def loss_table(case):
    grid = np.quantile(case.target, np.linspace(0.002, 0.998, 32))
    return grid, np.column_stack([case.losses(np.full(case.split, point), case.train) for point in grid])


def forest_on_losses(case):
    grid, table = loss_table(case)
    model = RandomForestRegressor(**forest_settings(case)).fit(
        case.numbers[case.train], (table.T - table.mean(axis=1)).T
    )
    return grid[model.predict(case.numbers[case.test]).argmin(axis=1)]


def policy_forest(case):
    grid, table = loss_table(case)
    model = PolicyForest(honest=False, max_depth=None, **forest_settings(case)).fit(case.numbers[case.train], -table)
    return grid[model.predict_value(case.numbers[case.test]).argmax(axis=1)]


def scikit_boosting(case):
    leaves = 4 if case.split < 5000 else 31
    model = HistGradientBoostingRegressor(
        loss="quantile", quantile=case.level, early_stopping=False, max_leaf_nodes=leaves
    )
    return model.fit(case.numbers[case.train], case.target).predict(case.numbers[case.test])


def boosted(case, objective, leaves, start=None, stop_early=False):
    """LightGBM's predictions for every row. Early stopping watches the task's own loss on the last 15% of the rows."""
    settings = {"objective": objective, "alpha": case.level, "metric": "None", "verbose": -1, "num_threads": 1}
    settings |= {"num_leaves": 4 if case.split < 5000 else leaves, "min_data_in_leaf": max(case.leaf, 20)}

    def dataset(rows, **more):
        return lightgbm.Dataset(case.numbers[rows], case.target[rows], init_score=start and start[0][rows], **more)

    if not stop_early:
        return lightgbm.train(settings, dataset(case.train), 100).predict(case.numbers, num_threads=1)
    head, tail = slice(int(0.85 * case.split)), slice(int(0.85 * case.split), case.split)
    training = dataset(head)
    model = lightgbm.train(
        settings | {"learning_rate": 0.05},
        training,
        2000,
        valid_sets=[dataset(tail, reference=training)],
        feval=lambda decisions, _: ("task", case.losses(decisions, tail).mean(), False),
        callbacks=[lightgbm.early_stopping(30, verbose=False)],
    )
    return model.predict(case.numbers, num_threads=1) + (start[0] if start else 0)


def hand_gradient(case):
    pilot = boosted(case, "l2", 8)
    step = 3 * np.std(case.target - pilot[case.train]) / (case.above + case.below)[case.train].mean()

    def gradient(decisions, _):
        y, above, below = (
            part[: len(decisions)].reshape(len(decisions), -1) for part in (case.y, case.above, case.below)
        )
        return step * np.where(y > decisions[:, None], -above, below).mean(axis=1), np.ones(len(decisions))

    return boosted(case, gradient, 8, [pilot], stop_early=True)[case.test]


RIVALS = {
    "quantile-forest": quantile_forest,
    "forest on losses": forest_on_losses,
    "econml": policy_forest,
    "sklearn boosting": scikit_boosting,
    "LightGBM": lambda case: boosted(case, "quantile", 31)[case.test],
    "LightGBM stopped": lambda case: boosted(case, "quantile", 8, stop_early=True)[case.test],
    "LightGBM by hand": hand_gradient,
}


def learned(case):
    """TaskLearner's test loss, and its time in default forests."""
    data, seconds = (case.X[case.train], case.y[case.train], case.z(case.train)), []
    for kind in (TaskForest, TaskForest, TaskLearner):
        start = time.perf_counter()
        model = kind(case.loss, bounds=case.bounds, random_state=0, n_jobs=1).fit(*data)
        seconds.append(time.perf_counter() - start)
    return {"TaskLearner": case.test_loss(model.predict(case.X[case.test])), "forests": seconds[2] / min(seconds[:2])}


def row(case, rivals=RIVALS):
    return learned(case) | {name: case.test_loss(RIVALS[name](case)) for name in rivals}


def generated():
    a, c = friedman(100_000), nomination(40_000)
    yield Case("pinball", Pinball(0.9), a.X, a.y, 100_000, 10)
    yield Case("imbalance", Imbalance(), c.X, c.y, 40_000, 40, c.z["down"], c.z["up"], (0, 1))


def varied():
    yield from [pricing(), *restaurant()]
    if folder := os.environ.get("OPTANT_DATA"):
        yield from (read(Path(folder)) for read in (wind, bakery))


def main():
    boosters = ["LightGBM", "LightGBM by hand"]
    table = pd.DataFrame({case.name: row(case, boosters) for case in generated()})
    table["production, 10 seeds"] = pd.DataFrame([row(production(seed), boosters) for seed in range(10)]).mean()
    print(table.T.round(4).to_string(), flush=True)

    table = pd.DataFrame({case.name: row(case) for case in varied()}).T
    # Below 1, TaskLearner is ahead. Pricing's loss is minus the revenue.
    ratios = table[list(RIVALS)].rdiv(table["TaskLearner"], axis=0).pow(np.sign(table["TaskLearner"]), axis=0)
    print(table.assign(to_best=ratios.max(axis=1)).round(4).to_string())
    print(f"Geometric mean of TaskLearner's ratios:\n{ratios.apply(stats.gmean).round(3).to_string()}")


if __name__ == "__main__":
    main()
