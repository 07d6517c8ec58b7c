import numpy as np
import pytest
from scipy import stats

import optant as op
from optant.problems import RunIn
from optant.problems.run_in import _daily_shocks


@pytest.fixture(scope="module")
def best():
    return op.solve(RunIn())


def test_the_optimum(best):
    assert best.initial_value == pytest.approx(783.7, abs=0.3)


@pytest.mark.parametrize(("t", "threshold"), [(1, 0.965), (2, 0.86), (3, 0.305)])
def test_it_pays_to_act_below_a_threshold_of_quality(best, t, threshold):
    quality = np.linspace(0, 1, 201)
    acts = best.policy.act(quality=quality, observance=np.full(201, 240.0), t=t)
    clear = np.abs(quality - threshold) > 0.006
    np.testing.assert_array_equal(acts[clear], quality[clear] < threshold)


@pytest.mark.parametrize(("action", "value"), [(0, 652.2), (1, 731.7)], ids=["never", "always"])
def test_the_value_of_one_action_throughout(action, value):
    forced = RunIn().replace(decision={"action": op.Integer(action, action)})
    assert op.solve(forced, noise_points=64).initial_value == pytest.approx(value, abs=0.3)


def test_simulated_rules_differ_by_their_exact_values():
    rules = {
        "never": lambda: 0,
        "always": lambda: 1,
        "random": lambda rng: rng.integers(2),
        "optimal": lambda quality, t: quality < [0, 0.965, 0.86, 0.305][t],
    }
    result = op.compare(RunIn(), rules, replications=8000, seed=0)
    assert result["never"].mean == pytest.approx(652.2, abs=3 * result["never"].stderr)
    for name, value in {"always": 731.7, "random": 711.3, "optimal": 783.7}.items():
        gain = result.difference(name)
        assert gain == pytest.approx(value - 652.2, abs=3 * gain.stderr)


def test_totals_have_the_law_of_a_day_by_day_simulation():
    rng, n = np.random.default_rng(0), 6000
    quality, observance, total = np.full(n, 0.04), np.full(n, 10.0), np.zeros(n)
    for day in range(1, 271):
        if day - 1 in (30, 60, 90):
            centre = quality - {30: 0.1, 60: 0.05, 90: 0}[day - 1]
            limits = (0.05 - centre) / 0.01, (0.95 - centre) / 0.01
            quality = stats.truncnorm.rvs(*limits, centre, 0.01, random_state=rng)
        observance = np.clip(observance + 0.01 * (480 * quality - observance) + 5 * rng.normal(size=n), 0, 480)
        total += observance * (0 if day <= 30 else 1 / 30 if day <= 90 else 1 / 180)
    # So near the floor, the daily clipping makes up much of the total.
    low = RunIn().replace(initial={"quality": 0.04, "observance": 10})
    assert stats.ks_2samp(op.simulate(low, lambda: 0, replications=n, seed=0).total, total).pvalue > 0.01


def test_one_number_gives_independent_normal_shocks():
    shocks = _daily_shocks(np.random.default_rng(0).normal(size=40_000), 30, 0.01)
    np.testing.assert_allclose(np.cov(shocks), np.eye(30), atol=0.025)
    np.testing.assert_allclose(np.corrcoef(shocks**2), np.eye(30), atol=0.025)
    assert stats.kstest(shocks.ravel(), "norm").pvalue > 0.01
