import numpy as np
import pytest

import optant as op
from optant.problems import ObjectOnRule


@pytest.mark.parametrize(("sigma", "reward"), [(0, 0.501), (0.05, 0.452), (0.1, 0.761), (0.15, 0.968), (0.25, 0.907)])
def test_the_mean_reward_of_greedy(sigma, reward):
    problem = ObjectOnRule(sigma=sigma)
    # The reference values have a standard error of 0.003.
    assert op.simulate(problem, problem.greedy(), 20_000, seed=0).mean / 50 == pytest.approx(reward, abs=0.009)


def test_without_jitter_the_optimum_walks_straight_to_the_top():
    problem = ObjectOnRule(sigma=0, landscape=lambda position: position, horizon=8)
    total = np.minimum(0.5 + 0.1 * np.arange(1, 9), 1).sum()
    assert op.solve(problem).initial_value == pytest.approx(total)
    assert op.simulate(problem, problem.head_for(1), 2, seed=0).mean == pytest.approx(total)


def test_the_optimum_beats_heading_for_the_top_by_leaning_on_the_end_of_the_rule():
    problem = ObjectOnRule(sigma=0.15, horizon=12, points=51)
    best = op.solve(problem, noise_points=40)
    result = op.compare(problem, {"oracle": problem.head_for(0.9), "best": best.policy}, 300, seed=0)
    assert result.difference("best").interval()[0] > 0
    assert result["best"].mean == pytest.approx(best.initial_value, abs=3 * result["best"].stderr)
    assert best.policy.act(position=0.9, t=0) > 0
