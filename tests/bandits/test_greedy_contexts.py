"""Chapter 12 of the thesis, through its example."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import optant as op
from optant import bandits

EXAMPLE = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "greedy_contexts.py"))


# From an independent simulation.
@pytest.mark.parametrize(
    ("context_sd", "policy", "wrong_sign", "regret", "stderr"),
    [
        (0, "greedy", 0.866, 2129, 6),
        (0, "randomised draws", 0.148, 766, 5),
        (1, "greedy", 0.014, 390, 5),
        (1, "randomised draws", 0.006, 430, 3),
    ],
)
def test_the_second_model(context_sd, policy, wrong_sign, regret, stderr):
    problem, policies = EXAMPLE["one_feature"](2, context_sd)
    runs = op.simulate(problem, policies[policy], 6000, seed=0)
    assert abs(runs.regret.mean() - regret) < 4 * np.hypot(stderr, stats.sem(runs.regret))
    wrong = runs.opportunity_cost > 0
    assert abs(wrong.mean() - wrong_sign) < 4 * stats.sem(wrong)


def test_greedy_keeps_losing_on_ordinary_arms_and_not_on_varied_contexts():
    late_shares = {}
    for title, problem in EXAMPLE["three_features"]().items():
        early, late = (
            op.simulate(problem, bandits.ExploitASAP(), 300, seed=0, horizon=steps) for steps in (1000, 2000)
        )
        late_shares[title] = late.regret.mean() / early.regret.mean() - 1
    assert all(share > 0.8 if "ordinary" in title else share < 0.25 for title, share in late_shares.items())


def test_the_example_prints_its_table_and_draws_its_plots(tmp_path, capsys):
    EXAMPLE["main"](8, tmp_path)
    assert capsys.readouterr().out.count("randomised draws") == 6
    assert len(list(tmp_path.glob("*.png"))) == 3
