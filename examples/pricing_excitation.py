"""A seller who always charges the price that looks best stops learning. A little noise on the price earns more.

python examples/pricing_excitation.py --out plots
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

import optant as op
from optant.policies import Excitation
from optant.problems import Pricing
from optant.support.figures import line_styles, new_figure


def plot_prices(result):
    figure, panels = new_figure(len(result))
    for axes, (name, runs), style in zip(panels, result.items(), line_styles(), strict=False):
        errors = runs.paths["price"] - runs.paths["best_price"]
        axes.plot(errors[:20].T, color=style["color"], linewidth=0.6)
        axes.set(title=name, xlabel="period", ylabel="price less the best price", ylim=(-5, 5))
    return figure


def lost_revenue(runs):
    """What knowing the demand would have added, free of the sales' own noise."""
    price, best, intercept, slope = (runs.paths[name] for name in ("price", "best_price", "intercept", "slope"))
    return (best * (intercept - slope * best) - price * (intercept - slope * price)).sum(axis=1).mean()


def main(periods, budget, out):
    market = Pricing(horizon=periods)
    learner = market.certainty_equivalent()
    spaces = {"sd": op.Real(0, 3), "decay": op.Real(0.9, 1)}
    tuned = op.tune(market, Excitation(market, learner, sd=0.0), spaces, budget=budget, seed=0)
    policies = {"no excitation": learner, "tuned excitation": tuned.policy}
    result = op.compare(market, policies, 2000, seed=1, record=["price", "best_price", "intercept", "slope"])
    rows = {
        name: {
            "last price's error": np.abs(runs.paths["price"] - runs.paths["best_price"])[:, -1].mean(),
            "lost revenue": lost_revenue(runs),
        }
        for name, runs in result.items()
    }
    print(tuned.settings, pd.DataFrame(rows).T.round(2), sep="\n")
    out.mkdir(parents=True, exist_ok=True)
    plot_prices(result).savefig(out / "pricing_paths.png")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--periods", type=int, default=500, help="the length of a run")
    parser.add_argument("--budget", type=int, default=30_000, help="the replications that tune the noise")
    parser.add_argument("--out", type=Path, default=Path("plots"), help="the folder for the plots")
    main(**vars(parser.parse_args()))
