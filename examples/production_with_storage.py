"""A plant with a storage unit, run on forecasts or without one: chapter 6 of Logé's 2021 thesis.

python examples/production_with_storage.py --out plots
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

import optant as op
from optant.problems import Storage
from optant.support.figures import line_styles, new_figure

FORECASTS = {"intercept": op.Real(60, 400), "slope": op.Real(0, 1)}


def long_run_costs(plant, budget, days):
    """Each policy is made for a discount of 0.95, and judged by its exact long-run cost a day."""
    foreseen, agnostic = plant.replace(model=1), plant.forecast_rule()
    tuned = op.tune(plant, agnostic, FORECASTS, horizon=days, budget=budget, seed=0)
    print("With a capacity of {:g}, the task-driven forecast is".format(plant.parameters["capacity"]), end=" ")
    print("{intercept:.0f} + {slope:.2f} * last_demand.".format(**tuned.settings))
    policies = {
        "agnostic forecast": (plant, agnostic),
        "task-driven forecast": (plant, tuned.policy),
        "no forecast (model 2)": (plant, op.solve(plant).policy),
        "perfect forecast": (foreseen, op.solve(foreseen).policy),
    }
    return {name: op.dp.evaluate(on.replace(discount=1), policy).gain for name, (on, policy) in policies.items()}


def plot_days(solution):
    names = ["demand", "supply", "stored"]
    paths = op.simulate(solution.problem, solution.policy, 1, seed=0, horizon=60, record=names).paths
    figure, (axes,) = new_figure()
    for name, style in zip(names, line_styles(), strict=False):
        axes.plot(np.arange(1, 61), paths[name][0], label=name, **style)
    axes.set(title="Sixty days with a perfect forecast", xlabel="day", ylabel="units of product")
    figure.legend(loc="outside right center")
    return figure


def main(points, budget, days, out):
    plant = Storage(demand_points=points)
    plants = {"without storage": plant.replace(capacity=0), "with storage": plant}
    print(pd.DataFrame({name: long_run_costs(each, budget, days) for name, each in plants.items()}).round(1))
    out.mkdir(parents=True, exist_ok=True)
    foreseen = op.solve(plant.replace(model=1))
    foreseen.plot_decisions().savefig(out / "storage_model_1.png")
    op.solve(plant).plot_decisions().savefig(out / "storage_model_2.png")
    plot_days(foreseen).savefig(out / "storage_days.png")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--points", type=int, default=171, help="the demands on the grid")
    parser.add_argument("--budget", type=int, default=15_000, help="the replications for tuning a forecast")
    parser.add_argument("--days", type=int, default=80, help="the length of each of those replications")
    parser.add_argument("--out", type=Path, default=Path("plots"), help="the folder for the plots")
    main(**vars(parser.parse_args()))
