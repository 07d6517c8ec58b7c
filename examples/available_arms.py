"""Does a greedy policy explore enough when only some arms are on offer? Chapter 10 of Logé's 2021 thesis.

python examples/available_arms.py --out plots
"""

import argparse
from pathlib import Path

import numpy as np

import optant as op
from optant import bandits
from optant.support.figures import line_styles, new_figure

ARMS, OFFERED, HORIZON = 11, 5, 1000
# The chance that the arm that looks best is not on offer.
EPSILON = round(1 - OFFERED / ARMS, 3)
ALL_ARMS = bandits.Gaussian(np.linspace(0, 1, ARMS), noise_sd=0.5, horizon=HORIZON)
GAMES = {
    "greedy": (ALL_ARMS, bandits.Greedy()),
    f"{EPSILON}-greedy": (ALL_ARMS, bandits.EpsilonGreedy(EPSILON)),
    f"greedy, {OFFERED} of {ARMS} on offer": (ALL_ARMS.replace(available=OFFERED), bandits.Greedy()),
}
STEPS = (10, 20, 50, 100, 200, 500, HORIZON)


def plot_best_found(replications):
    """A shorter horizon gives the start of the same runs."""
    figure, (panel,) = new_figure()
    for (name, game), style in zip(GAMES.items(), line_styles(), strict=False):
        found = [op.simulate(*game, replications, seed=0, horizon=steps).found_best.mean() for steps in STEPS]
        panel.plot(STEPS, found, marker="o", label=name, **style)
    panel.set(xscale="log", ylim=(0, 1), xlabel="steps", ylabel="chance that the best arm looks best")
    panel.legend()
    return figure


def plot_curves(results):
    figure, panels = new_figure(2)
    for measure, label, panel in zip(("total", "regret"), ("reward", "regret"), panels, strict=True):
        for (name, runs), style in zip(results.items(), line_styles(), strict=False):
            curve = runs.curves[measure]
            panel.plot(curve.steps, curve.mean, label=name, **style)
        panel.set(xlabel="steps", ylabel=f"mean cumulative {label}")
    panels[0].legend()
    return figure


def plot_spread(results):
    """Greedy's mean regret hides that it either finds the best arm at once or never does."""
    figure, (panel,) = new_figure()
    for (name, runs), style in zip(results.items(), line_styles(), strict=False):
        panel.ecdf(runs.regret, label=name, **style)
    panel.set(xlabel=f"regret after {HORIZON:,} steps", ylabel="share of runs with at most that regret")
    panel.legend(loc="lower right")
    return figure


def main(replications, out):
    results = {name: op.simulate(*game, replications, seed=0) for name, game in GAMES.items()}
    print(f"{replications:,} runs of {HORIZON:,} steps, with standard errors")
    print(f"  {'':<28}{'finds the best arm':<22}regret")
    for name, runs in results.items():
        found, regret = runs.estimate("found_best"), runs.estimate("regret")
        print(f"  {name:<28}{found:.4f} +- {found.stderr:<12.4f}{regret:.2f} +- {regret.stderr:.2f}")
    out.mkdir(parents=True, exist_ok=True)
    plot_best_found(replications).savefig(out / "available_arms_best_found.png")
    plot_curves(results).savefig(out / "available_arms_curves.png")
    plot_spread(results).savefig(out / "available_arms_spread.png")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--replications", type=int, default=100_000, help="the runs of each game")
    parser.add_argument("--out", type=Path, default=Path("plots"), help="the folder for the plots")
    main(**vars(parser.parse_args()))
