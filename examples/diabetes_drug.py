"""Which drug suits this patient? Learning policies gain during the trials, and choose better at their end.

python examples/diabetes_drug.py --out plots
"""

import argparse
from pathlib import Path

import numpy as np

import optant as op
from optant import bandits
from optant.problems import Diabetes
from optant.support.figures import COLOURS, new_figure


def plot_first_trial(problem):
    prior = problem.prior
    figure, (beliefs, values) = new_figure(panels=2)
    beliefs.errorbar(prior.mean, problem.names, xerr=np.sqrt(prior.variance), fmt="o", color=COLOURS[0])
    beliefs.set(title="Prior mean and standard deviation", xlabel="fall in A1c")
    values.sharey(beliefs)
    values.barh(problem.names, prior.knowledge_gradient(), color=COLOURS[1])
    values.set(title="What a first trial is worth", xlabel="knowledge gradient")
    values.tick_params(labelleft=False)
    return figure


def main(trials, patients, out):
    problem = Diabetes(horizon=trials)
    prior = problem.prior
    policies = {
        "knowledge gradient": bandits.KnowledgeGradient(prior),
        "online knowledge gradient": bandits.KnowledgeGradient(prior, online=True),
        "Gittins": bandits.Gittins(prior, discount=min(1 - 1 / trials, 0.999)),
        "greedy": bandits.Gittins(prior, discount=0),
        "at random": bandits.Uniform(),
    }
    results = op.compare(problem, policies, patients, seed=0)
    print(f"{'':28}{'regret':>8}{'opportunity cost':>18}")
    for name, runs in results.items():
        print(f"{name:28}{runs.regret.mean():8.3f}{runs.opportunity_cost.mean():18.4f}")
    out.mkdir(parents=True, exist_ok=True)
    plot_first_trial(problem).savefig(out / "diabetes_first_trial.png")
    results.plot("opportunity_cost").savefig(out / "diabetes_policies.png")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--trials", type=int, default=20, help="for each patient")
    parser.add_argument("--patients", type=int, default=20_000)
    parser.add_argument("--out", type=Path, default=Path("plots"), help="the folder for the plots")
    main(**vars(parser.parse_args()))
