"""The best nomination is not the best forecast: chapter 3 of Logé's 2021 thesis, in a simulated market.

python examples/electricity_nomination.py --out plots
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestRegressor

from optant.problems import Nomination
from optant.supervised import TaskForest
from optant.support.figures import COLOURS, line_styles, new_figure

SETTINGS = {"min_samples_leaf": 40, "max_features": 0.5, "max_samples": 0.5, "random_state": 0, "n_jobs": -1}


def plot(rules, costs, columns):
    figure, (day, bars) = new_figure(2)
    hours = np.linspace(0, 24, 97)
    X = pd.DataFrame(0.5, index=hours, columns=columns).assign(time_of_day=hours / 24)
    for (name, decide), style in zip(rules.items(), line_styles(), strict=False):
        day.plot(hours, decide(X), label=name, **style)
    day.set(title="A day on which the forecast is 0.5 MWh", xlabel="hour", ylabel="nomination, MWh")
    day.set_xticks(range(0, 25, 6))
    day.legend()
    bars.bar_label(bars.barh(list(costs), list(costs.values()), color=COLOURS[: len(costs)]), fmt="%.3f", padding=3)
    bars.set(title="Revenue lost to imbalances", xlabel="EUR per hour")
    bars.margins(x=0.15)
    bars.invert_yaxis()
    return figure


def main(rows, out):
    problem = Nomination()
    train, test = problem.sample(rows, seed=0), problem.sample(2 * rows, seed=1)
    rules = {
        "squared-error forest": RandomForestRegressor(**SETTINGS).fit(train.X, train.y.sum(axis=1)).predict,
        "TaskForest": TaskForest(problem.loss, bounds=problem.bounds, **SETTINGS).fit(*train).predict,
        "oracle": problem.oracle,
    }
    # The loss is minus the revenue. With no imbalance, all that is produced would earn the day-ahead price.
    ideal = np.mean(test.z["day_ahead"] * test.y.sum(axis=1))
    costs = {name: ideal + problem.mean_loss(decide(test.X), test) for name, decide in rules.items()}
    print(f"Of {ideal:.2f} EUR per hour, imbalances take")
    for name, cost in costs.items():
        print(f"  {name:<24}{cost:.3f}")
    out.mkdir(parents=True, exist_ok=True)
    plot(rules, costs, train.X.columns).savefig(out / "nomination.png")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=20_000, help="the hours to learn from")
    parser.add_argument("--out", type=Path, default=Path("plots"), help="the folder for the plots")
    main(**vars(parser.parse_args()))
