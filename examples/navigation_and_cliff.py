"""Two journeys that end at a goal, solved exactly and learned by trial: section 5.2 of Logé's 2021 thesis.

python examples/navigation_and_cliff.py --out plots
"""

import argparse
import itertools
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial import Delaunay

import optant as op
from optant import rl
from optant.problems import Cliff, Navigation
from optant.support.figures import COLOURS, line_styles, new_figure

ARROWS = {"up": "↑", "right": "→", "down": "↓", "left": "←"}


def random_town(places=30):
    """The places' coordinates, from west to east, and winding roads between neighbours."""
    rng = np.random.default_rng(0)
    points = rng.random((places, 2)) * (20, 10)
    points = points[points[:, 0].argsort()]
    pairs = {pair for corners in Delaunay(points).simplices for pair in itertools.combinations(sorted(corners), 2)}
    return points, {(a, b): np.hypot(*(points[a] - points[b])) * rng.uniform(1, 2.5) for a, b in sorted(pairs)}


def plot_routes(points, roads, trip, policies):
    figure, (axes,) = new_figure()
    for ends in roads:
        axes.plot(*points[list(ends)].T, ".-", color="0.8")
    for (name, policy), style in zip(policies.items(), line_styles(), strict=False):
        visited = op.simulate(trip, policy, 1, seed=0, record=["to"]).paths["to"][0]
        axes.plot(*points[[0, *np.ma.compressed(visited)]].T, marker="o", linewidth=2.5, label=name, **style)
    figure.suptitle("From the west end to the east end")
    axes.set_aspect("equal")
    axes.axis("off")
    figure.legend(loc="outside lower center", ncols=2)
    return figure


def plot_moves(cliff, policies):
    figure, panels = new_figure(len(policies), height=2.4)
    rows, columns = cliff.parameters["rows"], cliff.parameters["columns"]
    for axes, (name, policy) in zip(panels, policies.items(), strict=True):
        for row, column in [(0, 0), *itertools.product(range(1, rows), range(columns))]:
            axes.text(column, row, ARROWS[policy.act(row=row, column=column)], ha="center", va="center", size=16)
        axes.fill_between([0.5, columns - 1.5], -0.5, 0.5, color="0.3")
        axes.text((columns - 1) / 2, 0, "the cliff", color="white", ha="center", va="center")
        axes.plot(columns - 1, 0, "*", color=COLOURS[1], markersize=15)
        axes.set(title=name, xlim=(-0.5, columns - 0.5), ylim=(-0.5, rows - 0.5), aspect="equal", xticks=[], yticks=[])
    return figure


def main(episodes, out):
    points, roads = random_town()
    trip, cliff = Navigation(roads, start=0, goal=len(points) - 1, traffic_sd=0.2), Cliff()
    policies, values = {}, {}
    for label, problem in {"navigation cost": trip, "cliff reward": cliff}.items():
        learned = rl.q_learning(problem, episodes=episodes, seed=0)
        policies[problem] = {"optimal": op.solve(problem).policy, "Q-learning": learned}
        for name, policy in policies[problem].items():
            values[f"{label}, {name}"] = op.dp.evaluate(problem, policy).initial_value
    print(f"Exact values from the start, after {episodes:,} episodes of learning:")
    print(pd.Series(values).round(2).to_string())
    out.mkdir(parents=True, exist_ok=True)
    plot_routes(points, roads, trip, policies[trip]).savefig(out / "navigation.png")
    plot_moves(cliff, policies[cliff]).savefig(out / "cliff.png")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--episodes", type=int, default=5000, help="the journeys to learn from")
    parser.add_argument("--out", type=Path, default=Path("plots"), help="the folder for the plots")
    main(**vars(parser.parse_args()))
