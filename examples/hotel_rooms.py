"""A hotel prices its last rooms while it learns whether the market is weak or strong.

python examples/hotel_rooms.py --out plots
"""

import argparse
from pathlib import Path

import numpy as np

import optant as op
from optant.policies import RollingHorizon, Rollout
from optant.problems import Hotel
from optant.support.figures import COLOURS, line_styles, new_figure


def plot_prices(hotel, best):
    figure, (rule, prices, beliefs) = new_figure(3)
    rooms, middle = np.arange(1, hotel.parameters["rooms"] + 1), hotel.horizon // 2
    for belief, style in zip([1.0, 0.5, 0.0], line_styles(), strict=False):
        rule.plot(rooms, best.act(rooms_left=rooms, belief=belief, t=middle), label=f"belief {belief}", **style)
    rule.set(title=f"The optimal price on day {middle}", xlabel="rooms left", ylabel="price")
    rule.legend()
    paths = op.simulate(hotel, best, replications=12, seed=0, record=["price", "belief"]).paths
    for price, belief in zip(paths["price"], paths["belief"], strict=True):
        colour = COLOURS[0] if belief.compressed()[-1] > 0.5 else COLOURS[2]
        prices.plot(price, color=colour, alpha=0.6)
        beliefs.plot(belief, color=colour, alpha=0.6)
    days = range(0, hotel.horizon, 5)
    prices.set(title="Prices for twelve nights", xlabel="day", ylabel="price", xticks=days)
    beliefs.set(title="What they teach", xlabel="day", ylabel="chance of a strong market", xticks=days)
    return figure


def main(rooms, days, replications, out):
    hotel = Hotel(rooms=rooms, horizon=days)
    best, tuning = op.solve(hotel), {"budget": 20 * replications, "seed": 0}
    policies = {
        "optimal": best.policy,
        "fixed price": op.tune(hotel, hotel.fixed_price(100), {"level": op.Real(50, 350)}, **tuning).policy,
        "sell out": op.tune(hotel, hotel.sell_out(), {"markup": op.Real(0.7, 1.5)}, **tuning).policy,
        "rolling horizon": RollingHorizon(hotel),
    }
    policies["rollout"] = Rollout(hotel, policies["sell out"])
    result = op.compare(hotel, policies, replications=replications, seed=1)
    print(f"the optimum is {best.initial_value:.0f}")
    print(result.table()[["difference_low", "difference_high", "mean"]].round(1))
    out.mkdir(parents=True, exist_ok=True)
    result.plot().savefig(out / "hotel_revenue.png")
    plot_prices(hotel, best.policy).savefig(out / "hotel_prices.png")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rooms", type=int, default=30)
    parser.add_argument("--days", type=int, default=20, help="the days on which rooms are sold")
    parser.add_argument("--replications", type=int, default=500)
    parser.add_argument("--out", type=Path, default=Path("plots"), help="the folder for the plots")
    main(**vars(parser.parse_args()))
