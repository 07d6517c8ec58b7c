"""With lost sales, an order-up-to rule falls further behind the optimum as the lead time grows.

python examples/inventory_lead_time.py --out plots
"""

import argparse
from pathlib import Path

import pandas as pd

import optant as op
from optant.problems import Inventory
from optant.support.figures import line_styles, new_figure


def long_run_costs(problem, periods):
    tuned = op.tune(problem, problem.order_up_to(0), {"level": op.Integer(0, 40)}, horizon=periods, budget=4000, seed=0)
    return {
        "level": tuned.settings["level"],
        "order up to": op.dp.evaluate(problem, tuned.policy).gain,
        "optimal": op.solve(problem).gain,
    }


def plot_costs(costs):
    figure, (axes,) = new_figure()
    for name, style in zip(["order up to", "optimal"], line_styles(), strict=False):
        axes.plot(costs[name], marker="o", label=name, **style)
    axes.set(title="Lost sales", xlabel="lead time", ylabel="long-run cost a period", xticks=costs.index)
    axes.legend()
    return figure


def main(longest, periods, out):
    # Each period of lead time multiplies the states by max_order + 1, so the grid is kept tight.
    shop = Inventory(max_order=12, max_stock=30)
    costs = pd.DataFrame(
        [long_run_costs(shop.replace(lead_time=lead_time), periods) for lead_time in range(longest + 1)]
    )
    print(costs.rename_axis("lead time").round(3))
    out.mkdir(parents=True, exist_ok=True)
    plot_costs(costs).savefig(out / "inventory_costs.png")
    op.solve(shop.replace(lead_time=2)).plot_decisions().savefig(out / "inventory_orders.png")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--longest", type=int, choices=range(5), default=3, help="the longest lead time")
    parser.add_argument("--periods", type=int, default=300, help="the length of the runs that tune the rule")
    parser.add_argument("--out", type=Path, default=Path("plots"), help="the folder for the plots")
    main(**vars(parser.parse_args()))
