"""No class of policy is always best: `recommend` on variants of a storage problem.

python examples/storage_variants.py --out plots
"""

import argparse
from pathlib import Path

import pandas as pd
from scipy import stats

import optant as op
from optant.problems import EnergyStorage, StorageBenchmark
from optant.support.figures import COLOURS, new_figure

CLASSES = ["function", "cost", "value", "lookahead"]
TRADING = {"demand_swing": 0, "line_limit": 30, "lags": (0, 0, 0), "capacity": 3, "horizon": 24}
VARIANTS = {
    "erratic prices": EnergyStorage(**TRADING, price_sd=25),
    "heavy tails": EnergyStorage(**TRADING, price_sd=15, forecast_hours=1).replace(shock=stats.t(2)),
    "sure forecasts": EnergyStorage(
        line_limit=5, wind_sd=0.05, demand_sd=0.05, forecast_sd=0.05, price_sd=2, horizon=24
    ),
    "noisy forecasts": EnergyStorage(line_limit=6, wind_sd=1.5, demand_sd=2, forecast_sd=0.5, horizon=24),
    "benchmark S8": StorageBenchmark("S8"),
}


def class_losses(problem, budget, seed):
    """What each class loses against the best, with its standard error, on runs that played no part in the search."""
    found = op.recommend(problem, seed=seed, budget=budget)
    sign = -1 if found[found.best].maximize else 1
    losses = {kind: found.difference(kind, found.best) for kind in CLASSES if kind in found}
    rows = {kind: [found.names[kind], sign * loss.mean + 0, loss.stderr] for kind, loss in losses.items()}
    return pd.DataFrame.from_dict(rows, orient="index", columns=["policy", "loss", "standard error"])


def plot_losses(tables):
    figure, panels = new_figure(len(tables))
    for axes, (variant, table) in zip(panels, tables.items(), strict=True):
        axes.bar(table.index, table["loss"], yerr=2 * table["standard error"], color=COLOURS[0])
        axes.set(title=variant, ylabel="loss against the best class")
    return figure


def main(variants, budget, seed, out):
    tables = {name: class_losses(VARIANTS[name], budget, seed) for name in variants}
    together = pd.concat(tables).round(1)
    print(together.to_string())
    out.mkdir(parents=True, exist_ok=True)
    together.to_csv(out / "storage_variants.csv", index_label=["variant", "class"])
    plot_losses(tables).savefig(out / "storage_variants.png")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--variants", nargs="+", choices=list(VARIANTS), default=list(VARIANTS))
    parser.add_argument("--budget", type=int, default=2_000_000, help="the steps that each recommendation simulates")
    parser.add_argument("--seed", type=int, default=0, help="the seed of the searches and the comparisons")
    parser.add_argument("--out", type=Path, default=Path("plots"), help="the folder for the plot and the table")
    main(**vars(parser.parse_args()))
