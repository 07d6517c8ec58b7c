"""Varied contexts explore for a greedy policy, and fixed ones can trap it: chapter 12 of Logé's 2021 thesis.

python examples/greedy_contexts.py --out plots
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

import optant as op
from optant import bandits
from optant.support.figures import line_styles, new_figure

# The arms' mean contexts, the noise's standard deviation and the horizon.
MODELS = {1: ([-4, 0, 3, 4], 500, 5000), 2: ([0, 1], 50, 500)}
CONTEXT_SDS = (0, 1, 5)


def one_feature(model, context_sd):
    """The problem of section 12.3.1, and its two policies."""
    means, noise_sd, horizon = MODELS[model]
    problem = bandits.Linear([5], contexts=stats.norm(means, context_sd), noise_sd=noise_sd, horizon=horizon)
    return problem, {"greedy": bandits.ExploitASAP(), "randomised draws": bandits.RandomizedDraws(noise_sd)}


def three_features():
    """The problems of section 12.4.1, by title."""
    kinds = {"ordinary arms": np.eye(3)[None], "normal contexts": stats.norm()}
    return {
        f"{kind}, β = {coef}": bandits.Linear(coef, n_arms=3, contexts=contexts, noise_sd=10, horizon=200)
        for kind, contexts in kinds.items()
        for coef in ((5, 1, 0), (3, 2, 1))
    }


def draw_regrets(axes, title, comparison):
    for name, style in zip(comparison, line_styles(), strict=False):
        curve = comparison[name].curves["regret"]
        axes.plot(curve.steps, curve.mean, label=name, **style)
        margin = 1.96 * curve.stderr
        axes.fill_between(curve.steps, curve.mean - margin, curve.mean + margin, color=style["color"], alpha=0.2, lw=0)
    axes.set(title=title, xlabel="step", ylabel="mean regret", ylim=0)
    axes.legend(frameon=False)


def study_model(model, replications):
    figure, panels = new_figure(2 * len(CONTEXT_SDS), height=3.2)
    rows = []
    for sd, above, below in zip(CONTEXT_SDS, panels, panels[len(CONTEXT_SDS) :], strict=False):
        problem, policies = one_feature(model, sd)
        diversity = bandits.context_diversity(problem)
        comparison = op.compare(problem, policies, replications=replications, seed=0)
        draw_regrets(above, f"Model {model}, context sd {sd}: λ = {diversity:.3g}", comparison)
        for name, style in zip(comparison, line_styles(), strict=False):
            runs = comparison[name]
            below.ecdf(runs.regret, label=name, **style)
            # With one feature, the recommended arm is the best unless the estimate has the wrong sign.
            wrong = np.mean(runs.opportunity_cost > 0)
            rows.append((model, sd, diversity, name, wrong, runs.regret.mean(), stats.sem(runs.regret)))
        below.set(xlabel="final regret", ylabel="share of runs with no more")
        below.locator_params(axis="x", nbins=5)
    columns = ["model", "context sd", "diversity", "policy", "wrong sign", "regret", "stderr"]
    return figure, pd.DataFrame(rows, columns=columns)


def plot_three_features(replications):
    problems = three_features()
    policies = {"greedy": bandits.ExploitASAP(), "LinUCB": bandits.LinUCB(alpha=10, ridge=1)}
    figure, panels = new_figure(len(problems), height=3.2)
    for axes, (title, problem) in zip(panels, problems.items(), strict=True):
        comparison = op.compare(problem, policies, replications=replications, seed=0)
        draw_regrets(axes, f"{title}: λ = {bandits.context_diversity(problem):.1f}", comparison)
    return figure


def main(replications, out):
    out.mkdir(parents=True, exist_ok=True)
    tables = []
    for model in MODELS:
        figure, table = study_model(model, replications)
        figure.savefig(out / f"contexts_model_{model}.png")
        tables.append(table)
    print(pd.concat(tables).round(3).to_string(index=False))
    plot_three_features(replications).savefig(out / "contexts_three_features.png")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--replications", type=int, default=2000, help="the runs of each policy on each problem")
    parser.add_argument("--out", type=Path, default=Path("plots"), help="the folder for the plots")
    main(**vars(parser.parse_args()))
