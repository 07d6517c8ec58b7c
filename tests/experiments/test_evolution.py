import numpy as np
import pytest
from scipy import stats

import optant as op
from optant.experiments.evolution import Strategy


@pytest.mark.parametrize("count", [8, 60])
def test_many_weights_on_a_noisy_staircase(count):
    target = np.random.default_rng(0).integers(-3, 4, count)
    problem = op.Problem(
        decision={"x": op.Real(-5, 5, shape=count)},
        noise={"z": stats.norm(np.zeros(count), 0.5)},
        cost=lambda x, z: ((np.rint(x) - target - z) ** 2).sum(axis=1),
        horizon=1,
    )
    rule = op.Rule(lambda level: level, level=np.zeros(count))
    tuned = op.tune(problem, rule, {"level": op.Real(-5, 5, shape=count)}, seed=0)
    assert (np.rint(tuned.settings["level"]) == target).mean() >= 0.9
    assert tuned.simulations <= 30_000


def test_the_strategy_learns_a_narrow_slanted_valley():
    rng = np.random.default_rng(0)
    stretch = stats.ortho_group.rvs(6, random_state=0) * np.geomspace(1, 300, 6)
    strategy = Strategy(np.full(6, 0.8), 20)
    for _ in range(150):
        units = strategy.ask(rng)
        strategy.tell(units, -(((units - 0.3) @ stretch) ** 2).sum(axis=1))
    assert strategy.mean == pytest.approx(0.3, abs=1e-4)
