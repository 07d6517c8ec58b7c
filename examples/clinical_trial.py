"""A trial that may stop early earns far more than one of a fixed size.

python examples/clinical_trial.py --out plots
"""

import argparse
from pathlib import Path

import numpy as np

import optant as op
from optant.policies import RollingHorizon, Rollout, backward_adp
from optant.problems import ClinicalTrial
from optant.support.figures import new_figure


def plot_invitations(trial, best):
    patients, cohort = trial.parameters["patients"], trial.parameters["cohort"]
    successes, failures = np.indices((patients + 1, patients + 1))
    invite = best.act(successes=successes, failures=failures, stopped=0, t=trial.horizon // 2)
    figure, (axes,) = new_figure(height=5)
    image = axes.imshow(np.ma.masked_where(successes + failures > patients, invite), origin="lower", vmax=cohort)
    figure.colorbar(image, label="patients to invite; 0 stops the trial")
    axes.grid(False)
    axes.set(title=f"The optimal decision in month {trial.horizon // 2}", xlabel="failures", ylabel="successes")
    return figure


def main(patients, replications, out):
    trial = ClinicalTrial(patients=patients)
    best, tuning = op.solve(trial), {"budget": 20 * replications, "seed": 0}
    policies = {
        "optimal": best.policy,
        "fixed size": op.tune(trial, trial.fixed_size(0), {"size": op.Integer(0, patients)}, **tuning).policy,
        "stop early": op.tune(trial, trial.stop_early(), {"futility": op.Real(0, 0.5)}, **tuning).policy,
        "rolling horizon": RollingHorizon(trial),
        "fitted values": backward_adp(trial),
    }
    policies["rollout"] = Rollout(trial, policies["stop early"])
    result = op.compare(trial, policies, replications=replications, seed=1)
    print(f"the optimum is {best.initial_value:.1f}")
    print(result.table()[["difference_low", "difference_high", "mean"]].round(1))
    out.mkdir(parents=True, exist_ok=True)
    result.plot().savefig(out / "trial_earnings.png")
    plot_invitations(trial, best.policy).savefig(out / "trial_invitations.png")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--patients", type=int, default=50, help="the most that the trial may enrol")
    parser.add_argument("--replications", type=int, default=4000)
    parser.add_argument("--out", type=Path, default=Path("plots"), help="the folder for the plots")
    main(**vars(parser.parse_args()))
