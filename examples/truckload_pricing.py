"""What should a freight broker offer carriers, when an answer on one lane tells about the others?

python examples/truckload_pricing.py --out plots
"""

import argparse
from pathlib import Path

import numpy as np

import optant as op
from optant import bandits, beliefs, problems
from optant.support.figures import line_styles, new_figure

MARKET = problems.Truckload()
PRIOR = MARKET.belief()
POLICIES = {
    "knowledge gradient": bandits.KnowledgeGradient(PRIOR, online=True),
    "Thompson": bandits.Thompson(PRIOR),
    "greedy": bandits.Greedy(PRIOR),
    "each price on its own": bandits.Thompson(beliefs.Normal(0.5, 0.5, noise_sd=0.7)),
    "random prices": bandits.Uniform(),
}


def plot_regret(results):
    figure, (panel,) = new_figure()
    for (name, runs), style in zip(results.items(), line_styles(), strict=False):
        panel.plot(runs.curves["regret"].steps, runs.curves["regret"].mean, label=name, **style)
    panel.set(xlabel="loads", ylabel="mean profit lost against the best prices")
    panel.legend()
    return figure


def plot_lanes():
    """One broker's belief about each lane's profit, before and after all the loads."""
    runs = op.simulate(MARKET, POLICIES["knowledge gradient"], 1, seed=0, record=["arm", "reward"])
    learned = MARKET.belief()
    for arm, reward in zip(runs.paths["arm"][0], runs.paths["reward"][0], strict=True):
        learned.update(arm, reward)
    truth = MARKET.acceptance(seed=0).ravel() * MARKET.payoffs
    figure, panels = new_figure(len(MARKET.lanes), height=3)
    lane_arms = np.arange(len(truth)).reshape(len(panels), -1)
    for panel, (start, end), arms in zip(panels, MARKET.lanes, lane_arms, strict=True):
        for (name, belief), style in zip({"before": PRIOR, "after": learned}.items(), line_styles(), strict=False):
            mean, sd = belief.mean[arms], np.sqrt(belief.variance[arms])
            panel.plot(MARKET.prices, mean, label=f"{name}, ± 1 sd", **style)
            panel.fill_between(MARKET.prices, mean - sd, mean + sd, color=style["color"], alpha=0.2, linewidth=0)
        panel.plot(MARKET.prices, truth[arms], "k.", label="truth")
        panel.set(title=f"city {start} to city {end}", xlabel="price", ylabel="expected profit")
    panels[0].legend()
    return figure


def main(replications, out):
    results = {name: op.simulate(MARKET, policy, replications, seed=0) for name, policy in POLICIES.items()}
    print(f"Profit lost over {MARKET.horizon} loads on {len(MARKET.lanes)} lanes, in {replications:,} markets")
    for name, runs in results.items():
        regret = runs.estimate("regret")
        print(f"  {name:<24}{regret:.2f} +- {regret.stderr:.2f}")
    out.mkdir(parents=True, exist_ok=True)
    plot_regret(results).savefig(out / "truckload_regret.png")
    plot_lanes().savefig(out / "truckload_lanes.png")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--replications", type=int, default=200, help="the markets that each policy meets")
    parser.add_argument("--out", type=Path, default=Path("plots"), help="the folder for the plots")
    main(**vars(parser.parse_args()))
