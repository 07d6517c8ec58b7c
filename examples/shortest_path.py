"""Across a town whose streets may be jammed, reacting to each jam beats the best route fixed in advance.

python examples/shortest_path.py --out plots
"""

import argparse
import itertools
from collections import Counter
from pathlib import Path

import numpy as np

import optant as op
from optant.policies import RollingHorizon, Rollout, backward_adp
from optant.problems import ShortestPath
from optant.support.figures import COLOURS, new_figure


def town(side):
    corners, rng = list(itertools.product(range(side), repeat=2)), np.random.default_rng(0)
    streets = [((x, y), end) for x, y in corners for end in [(x + 1, y), (x, y + 1)] if max(end) < side]
    return ShortestPath({street: rng.uniform(1, 2) for street in streets}, start=corners[0], goal=corners[-1])


def plot_traffic(trip, result, names):
    figure, panels = new_figure(len(names))
    for axes, name in zip(panels, names, strict=True):
        runs = result[name]
        legs = zip(runs.paths["place"].compressed(), runs.paths["next_place"].compressed(), strict=True)
        trips = Counter(map(frozenset, legs))
        for street in trip.parameters["roads"]:
            share = trips[frozenset(street)] / runs.replications
            axes.plot(*zip(*street, strict=True), color=COLOURS[0] if share else "0.85", linewidth=0.5 + 8 * share)
        axes.set(title=f"{name}: {runs.mean:.1f}", aspect="equal")
        axes.axis("off")
    figure.suptitle("The share of trips on each street, from the bottom left to the top right")
    return figure


def main(side, replications, out):
    trip = town(side)
    best, tuning = op.solve(trip), {"budget": 20 * replications, "seed": 0}
    policies = {
        "optimal": best.policy,
        "planned route": trip.planned_route(),
        "rerouting": op.tune(trip, trip.rerouting(), {"weight": op.Real(0.5, 1.5)}, **tuning).policy,
        "rolling horizon": RollingHorizon(trip),
        "fitted values": backward_adp(trip),
    }
    policies["rollout"] = Rollout(trip, policies["planned route"])
    result = op.compare(trip, policies, replications=replications, seed=1, record=["place", "next_place"])
    print(f"the optimum is {best.initial_value:.2f}")
    print(result.table()[["difference_low", "difference_high", "mean"]].round(2))
    out.mkdir(parents=True, exist_ok=True)
    result.plot().savefig(out / "path_costs.png")
    plot_traffic(trip, result, ["planned route", "rerouting", "optimal"]).savefig(out / "path_traffic.png")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--side", type=int, default=6, help="the corners along each side of the town")
    parser.add_argument("--replications", type=int, default=1000)
    parser.add_argument("--out", type=Path, default=Path("plots"), help="the folder for the plots")
    main(**vars(parser.parse_args()))
