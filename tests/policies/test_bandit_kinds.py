import runpy
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import optant as op

KINDS = Path(__file__).parents[2] / "examples" / "bandit_kinds"


@pytest.mark.parametrize(
    "kind", ["continuous", "dueling", "extreme", "graph_feedback", "preference", "quantile", "team"]
)
def test_each_policy_beats_random_play_and_the_simpler_policy(kind):
    result = runpy.run_path(str(KINDS / f"{kind}.py"))["main"](150)
    *others, best = result
    assert others[0] == "random"
    for other in others:
        lead = result.difference(best, other)
        assert (lead.mean if result[best].maximize else -lead.mean) > 4 * lead.stderr


def test_the_extreme_bandit_pays_the_highest_payoff():
    problem = runpy.run_path(str(KINDS / "extreme.py"))["problem"]
    runs = op.simulate(problem, op.Rule(lambda: 4), 20, seed=1, record="payoff")
    np.testing.assert_allclose(runs.total, runs.paths["payoff"].max(axis=1))


def test_the_preference_bandit_counts_the_pairs_that_kendall_does():
    problem = runpy.run_path(str(KINDS / "preference.py"))["problem"]
    fixed = op.Rule(lambda: {"pair": np.array([0, 1]), "rating": np.arange(8.0)})
    runs = op.simulate(problem, fixed, 10, seed=1, record="appeal")
    taus = np.array([stats.kendalltau(path[0], np.arange(8)).statistic for path in runs.paths["appeal"]])
    np.testing.assert_allclose(runs.total, 28 * (1 - taus) / 2)
