"""No class of policy is always best: `recommend` on the storage benchmarks, and on variants of one battery.

python examples/storage_variants.py --out plots
"""

import argparse
from pathlib import Path

import pandas as pd

import optant as op
from optant.problems import EnergyStorage, StorageBenchmark
from optant.support.figures import COLOURS, new_figure

CLASSES = ["function", "cost", "value", "lookahead"]
VARIANTS = {
    "spiky prices": EnergyStorage(demand_swing=0, line_limit=30, lags=(0, 0, 0), price_sd=25, capacity=3),
    "sure forecasts": EnergyStorage(line_limit=5, wind_sd=0.05, demand_sd=0.05, forecast_sd=0.05, price_sd=2),
    "noisy forecasts": EnergyStorage(line_limit=6, wind_sd=1.5, demand_sd=2, forecast_sd=0.5),
    "trades move prices": EnergyStorage(learning="active").as_believed(),
    "S8": StorageBenchmark("S8"),
}


def savings(problem, budget):
    """Each class's gain over an idle battery, on common runs that played no part in the search."""
    found = op.recommend(problem, seed=0, budget=budget)
    result = op.compare(problem, {"idle": problem.do_nothing(), **found.policies}, 500, seed=1)
    gains = {name: result.difference(name).mean * (1 if problem.maximize else -1) for name in found.policies}
    first, second = sorted(gains.keys() & CLASSES, key=gains.get, reverse=True)[:2]
    lead = result.difference(first, second)
    return gains | {"best": f"{first} ({found.names[first]})", "lead": f"{abs(lead.mean):.0f} ± {2 * lead.stderr:.0f}"}


def plot_shares(table):
    gains = table.reindex(columns=CLASSES).astype(float)
    figure, (axes,) = new_figure()
    gains.div(gains.max(axis=1), axis=0).plot.barh(ax=axes, color=COLOURS)
    axes.set(xlabel="share of the best class's gain")
    return figure


def main(variants, budget, out):
    table = pd.DataFrame.from_dict({name: savings(VARIANTS[name], budget) for name in variants}, orient="index")
    print(table.round(0).to_string())
    out.mkdir(parents=True, exist_ok=True)
    plot_shares(table).savefig(out / "storage_variants.png")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--variants", nargs="+", choices=list(VARIANTS), default=list(VARIANTS))
    parser.add_argument("--budget", type=int, default=40_000_000, help="the steps that each recommendation simulates")
    parser.add_argument("--out", type=Path, default=Path("plots"), help="the folder for the plots")
    main(**vars(parser.parse_args()))
