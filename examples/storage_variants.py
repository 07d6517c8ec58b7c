"""No class of policy is always best: `recommend` on variants of one battery.

python examples/storage_variants.py --out plots
"""

import argparse
from pathlib import Path

import pandas as pd

import optant as op
from optant.problems import EnergyStorage
from optant.support.figures import COLOURS, new_figure

CLASSES = ["function", "cost", "value", "lookahead"]
VARIANTS = {
    "spiky prices": EnergyStorage(demand_swing=0, line_limit=30, lags=(0, 0, 0), price_sd=25, capacity=3, horizon=24),
    "sure forecasts": EnergyStorage(
        line_limit=5, wind_sd=0.05, demand_sd=0.05, forecast_sd=0.05, price_sd=2, horizon=24
    ),
    "noisy forecasts": EnergyStorage(line_limit=6, wind_sd=1.5, demand_sd=2, forecast_sd=0.5, horizon=24),
}


def extra_costs(problem, budget):
    """What each class loses against the best, with its standard error, on runs that played no part in the search."""
    found = op.recommend(problem, seed=0, budget=budget)
    losses = {kind: found.difference(kind, found.best) for kind in CLASSES if kind in found}
    rows = {kind: [found.names[kind], loss.mean, loss.stderr] for kind, loss in losses.items()}
    return pd.DataFrame.from_dict(rows, orient="index", columns=["policy", "extra cost", "standard error"])


def plot_costs(tables):
    figure, panels = new_figure(len(tables))
    for axes, (variant, table) in zip(panels, tables.items(), strict=True):
        axes.bar(table.index, table["extra cost"], yerr=2 * table["standard error"], color=COLOURS[0])
        axes.set(title=variant, ylabel="cost over the best class")
    return figure


def main(variants, budget, out):
    tables = {name: extra_costs(VARIANTS[name], budget) for name in variants}
    print(pd.concat(tables).round(1).to_string())
    out.mkdir(parents=True, exist_ok=True)
    plot_costs(tables).savefig(out / "storage_variants.png")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--variants", nargs="+", choices=list(VARIANTS), default=list(VARIANTS))
    parser.add_argument("--budget", type=int, default=2_000_000, help="the steps that each recommendation simulates")
    parser.add_argument("--out", type=Path, default=Path("plots"), help="the folder for the plots")
    main(**vars(parser.parse_args()))
