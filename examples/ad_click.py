"""Policies bid against each other for clicks, knowing neither what a click is worth nor what the others bid.

python examples/ad_click.py --out plots
"""

import argparse
from pathlib import Path

import numpy as np

import optant as op
from optant.problems import AdClick, ResponseBidder, ValueBidder
from optant.support.figures import COLOURS, new_figure


class RandomBidder(op.Policy):
    def decide(self, n, rng):
        return rng.uniform(0, 9.9, size=(n, 14))


def plot_leaderboard(board):
    figure, (axes,) = new_figure()
    means, errors = np.array([(runs.mean, runs.interval()[1] - runs.mean) for runs in board.values()]).T
    axes.barh(list(board), means, xerr=errors, color=COLOURS[5])
    axes.invert_yaxis()
    axes.set(title="The leaderboard", xlabel="mean profit, with its 95% interval")
    return figure


def plot_learning(game, policy):
    paths = op.simulate(game, policy, replications=1, seed=0, record=["bids", "conversion_chance", "mean_sale"]).paths
    bids, values = paths["bids"][0], paths["conversion_chance"][0, 0] * paths["mean_sale"][0, 0]
    figure, (axes,) = new_figure()
    for segment, colour in zip(values.argsort()[[-1, 7, 0]], COLOURS, strict=False):
        axes.plot(bids[:, segment], color=colour, label=f"segment {segment}")
        axes.axhline(values[segment], color=colour, linestyle=":")
    axes.set(title="Bids at full value find a click's hidden worth (dotted)", xlabel="hour", ylabel="bid")
    figure.legend(loc="outside right center")
    return figure


def main(hours, replications, out):
    game = AdClick(horizon=hours)
    shading = op.tune(game, ValueBidder(), {"shading": op.Real(0.2, 1.2)}, budget=4 * replications, seed=0)
    print(f"against random rivals the best shading is {shading.settings['shading']:.2f}")
    players = {
        "random": RandomBidder(),
        "always 1": game.fixed_bid(1),
        "always 3": game.fixed_bid(3),
        "full value": ValueBidder(shading=1),
        "shaded value": shading.policy,
        "optimistic value": shading.policy.replace(optimism=1),
        "response curve": ResponseBidder(),
    }
    board = game.leaderboard(players, replications=replications, seed=1)
    print(board.table()[["difference_low", "difference_high", "mean"]].round())
    out.mkdir(parents=True, exist_ok=True)
    plot_leaderboard(board).savefig(out / "ad_leaderboard.png")
    board.plot().savefig(out / "ad_profits.png")
    plot_learning(game, players["full value"]).savefig(out / "ad_learning.png")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--hours", type=int, default=168)
    parser.add_argument("--replications", type=int, default=200)
    parser.add_argument("--out", type=Path, default=Path("plots"), help="the folder for the plots")
    main(**vars(parser.parse_args()))
