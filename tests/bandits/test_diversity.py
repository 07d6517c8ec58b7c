import numpy as np
import pytest
from scipy import stats

from optant import bandits


def diversity(coef, **parts):
    return bandits.context_diversity(bandits.Linear(coef, **{"horizon": 1} | parts))


@pytest.mark.parametrize(
    ("means", "expected"),
    [([0, 1], 0), ([1, 3], 1), ([-3, -2], 4), ([-4, 0, 3, 4], (16 + 9 + 16) / 4)],
    ids=["trap", "lowest", "highest", "uniform"],
)
def test_fixed_contexts_give_the_least_of_the_three_terms(means, expected):
    assert diversity([5], contexts=stats.norm(means, 0)) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("sd", [0.3, 1])
def test_the_second_model_has_clarks_moment_of_a_minimum(sd):
    spread = sd * np.sqrt(2)
    expected = sd**2 + stats.norm.cdf(-1 / spread) - spread * stats.norm.pdf(1 / spread)
    assert diversity([5], contexts=stats.norm([0, 1], sd)) == pytest.approx(expected, rel=0.015)


def test_standard_normal_contexts_give_one_with_many_features_too():
    # Across the estimate, picked contexts are still standard normal.
    assert diversity(np.ones(24), n_arms=5) == pytest.approx(1, abs=0.04)


def test_ordinary_arms_have_none():
    assert diversity([3, 2, 1], contexts=np.eye(3)[None]) == 0


def test_collinear_features_have_none():
    table = np.random.default_rng(0).normal(size=(50, 2)) @ [[1, 0, 0.3], [0, 1, 0.7]]
    assert diversity(np.ones(3), n_arms=4, contexts=table, in_order=True, horizon=12) == 0


def test_an_arm_that_does_nothing_is_a_trap_in_a_narrow_cone():
    steps = np.random.default_rng(0).exponential(size=(300, 6, 20)) * np.geomspace(1e-2, 1e2, 20)
    assert diversity(np.ones(20), contexts=steps, in_order=True, horizon=300) > 0
    steps[:, 3] = 0
    assert diversity(np.ones(20), contexts=steps, in_order=True, horizon=300) == 0


@pytest.mark.parametrize("seed", range(4))
def test_the_search_agrees_with_a_fine_grid_of_directions(seed):
    rng = np.random.default_rng(seed)
    steps = rng.normal(size=(3, 2)) + rng.uniform(0.2, 1, (3, 2)) * rng.normal(size=(1000, 3, 2))
    least = np.inf
    for angle in np.linspace(0, 2 * np.pi, 720):
        picked = steps[np.arange(1000), (steps @ [np.cos(angle), np.sin(angle)]).argmax(axis=1)]
        least = min(least, np.linalg.eigvalsh(picked.T @ picked / 1000)[0])
    assert diversity([1, 1], contexts=steps, in_order=True, horizon=1000) == pytest.approx(least, rel=0.03)


def test_a_coefficient_per_arm():
    # Each of two arms gets half of the plane, unless a constant feature lets one win everywhere.
    assert diversity(np.eye(2)) == pytest.approx(0.5, rel=0.02)
    assert diversity(np.eye(2), contexts=stats.norm([1, 0], [0, 1])) == 0
    assert diversity(np.eye(3)) == 0


@pytest.mark.parametrize(
    ("problem", "error", "cause"),
    [
        (bandits.Bernoulli([0.1, 0.2], horizon=5), TypeError, "needs a bandits.Linear"),
        (bandits.Linear(np.ones(101), n_arms=2, horizon=5), ValueError, "at most 100 coefficients"),
        (bandits.Linear(np.ones(50), n_arms=20_000, horizon=5), ValueError, "20,000 arms"),
    ],
)
def test_what_cannot_be_measured_is_refused(problem, error, cause):
    with pytest.raises(error, match=cause):
        bandits.context_diversity(problem)
