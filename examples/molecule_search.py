"""A linear belief finds a good molecule among a hundred in far fewer experiments than there are molecules.

python examples/molecule_search.py --out plots
"""

import argparse
from pathlib import Path

import pandas as pd

import optant as op
from optant import bandits, beliefs
from optant.problems import Molecule
from optant.support.figures import line_styles, new_figure


def plot_costs(costs):
    figure, (axes,) = new_figure()
    for name, style in zip(costs, line_styles(), strict=False):
        axes.plot(costs[name], marker="o", label=name, **style)
    axes.set(title="Activity lost by the final choice", xlabel="experiments", ylabel="opportunity cost", ylim=0)
    axes.legend()
    return figure


def main(replications, out):
    problem = Molecule()
    linear = problem.prior
    independent = beliefs.Normal(linear.mean, linear.variance, problem.noise_sd)
    policies = {
        "knowledge gradient, linear": bandits.KnowledgeGradient(linear),
        "Thompson, linear": bandits.Thompson(linear),
        "knowledge gradient, independent": bandits.KnowledgeGradient(independent),
        "at random": bandits.Uniform(),
    }
    results = {
        budget: op.compare(problem, policies, replications, seed=0, horizon=budget) for budget in (5, 10, 20, 40)
    }
    costs = pd.DataFrame(
        {name: {budget: runs[name].opportunity_cost.mean() for budget, runs in results.items()} for name in policies}
    )
    print(costs.T.rename_axis(columns="opportunity cost after").round(3))
    out.mkdir(parents=True, exist_ok=True)
    plot_costs(costs).savefig(out / "molecule_budgets.png")
    results[20].plot("opportunity_cost").savefig(out / "molecule_policies.png")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--replications", type=int, default=500)
    parser.add_argument("--out", type=Path, default=Path("plots"), help="the folder for the plots")
    main(**vars(parser.parse_args()))
