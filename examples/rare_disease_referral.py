"""When to send a patient to a centre for rare diseases: chapter 2 of Logé's 2021 thesis, on simulated patients.

python examples/rare_disease_referral.py --out plots
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from optant.problems import Referral
from optant.supervised import CostMatrix, TaskForest
from optant.support.figures import COLOURS, line_styles, new_figure

SETTINGS = {"max_features": None, "min_samples_leaf": 20, "random_state": 0}


def learn_risk(train):
    """The rows hold the syndromes in their true shares, so the share of rare cases in a leaf is a probability."""
    forest = TaskForest(CostMatrix([[0, 1], [1, 0]]), **SETTINGS).fit(train.X, train.y)
    # Deciding 0 costs 1 on each rare case, so its expected loss is their chance.
    return lambda X: forest.expected_loss(X, [0])[:, 0]


def plot_pathway(patients, risks):
    """The first patient with the rare disease whose symptoms are weeks apart, or else the nearest to that."""
    delays = patients.onsets.sub(patients.first_day, axis=0)[patients.rare].replace(np.inf, np.nan)
    onsets, days = delays.loc[delays.max(axis=1).clip(upper=25).idxmax()], np.arange(80)
    X = pd.DataFrame({name: (onset <= days).astype(int) for name, onset in onsets.items()} | {"days": days})
    figure, (axes,) = new_figure()
    for (name, risk), style in zip(risks.items(), line_styles(), strict=False):
        axes.step(days, risk(X), where="post", label=name, **style)
    for name, day in onsets.dropna().items():
        axes.axvline(day, color="0.5", linewidth=0.8)
        axes.text(day + 0.5, 1.02, name.replace("_", " "), rotation=90, va="top", color="0.3")
    axes.set(title="One patient with the rare disease", xlabel="days since the first symptom", ylim=(-0.03, 1.05))
    axes.set_ylabel("chance of the rare disease")
    figure.legend(loc="outside lower center", ncols=2)
    return figure


def plot_thresholds(curves, baselines):
    figure, (axes,) = new_figure(height=4.5)
    for (name, curve), style in zip(curves.items(), line_styles(), strict=False):
        axes.plot(curve, label=name, **style)
    for name, cost in baselines.items():
        axes.axhline(cost, color=COLOURS[-1], linestyle=":", linewidth=1)
        axes.annotate(
            name, (1, cost), (4, 0), xycoords=("axes fraction", "data"), textcoords="offset points", va="center"
        )
    axes.set(title="Refer when the risk exceeds a threshold", xlabel="threshold", ylabel="mean cost per patient")
    figure.legend(loc="outside lower center", ncols=2)
    return figure


def main(patients, out):
    problem = Referral()
    train = problem.sample(patients, seed=0)
    tuning, test = problem.pathways(patients, seed=1), problem.pathways(4 * patients, seed=2)
    risks = {"exact risk": problem.risk, "learned risk": learn_risk(train)}
    delays = {"refer all": 0, "refer none": np.inf, "clairvoyant": np.where(test.rare, 0, np.inf)}
    baselines = {name: problem.costs(test, days).mean() for name, days in delays.items()}

    print("Mean cost per new patient")
    for name, cost in baselines.items():
        print(f"  {name:<28}{cost:.2f}")
    curves = {name: problem.threshold_costs(risk, test) for name, risk in risks.items()}
    for name, risk in risks.items():
        # The threshold is chosen on other patients than those who score it.
        best = problem.threshold_costs(risk, tuning).idxmin()
        print(f"  {f'{name} above {best:.2f}':<28}{curves[name][best]:.2f}")
    # A forest that learns from the costs themselves decides 0 or 1, and needs no search for a threshold.
    direct = TaskForest(problem.loss, decisions=problem.decisions, **SETTINGS).fit(*train)
    print(f"  {'TaskForest on the costs':<28}{problem.threshold_costs(direct.predict, test, [0.5]).item():.2f}")

    out.mkdir(parents=True, exist_ok=True)
    plot_pathway(test, risks).savefig(out / "referral_pathway.png")
    plot_thresholds(curves, baselines).savefig(out / "referral_thresholds.png")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--patients", type=int, default=50_000, help="the patients to learn from, at least 1,000")
    parser.add_argument("--out", type=Path, default=Path("plots"), help="the folder for the plots")
    arguments = parser.parse_args()
    if arguments.patients < 1000:
        parser.error(f"{arguments.patients} patients would hold too few cases of the rare disease: take at least 1,000")
    main(**vars(arguments))
