"""Drifting and switching means. Without noise a reward shows the pulled arm's mean."""

import numpy as np
import pytest
from scipy import stats

import optant as op
from optant import bandits
from optant.bandits import Drift, Switching


def noiseless(means, drift, horizon, **options):
    return bandits.Gaussian(means, noise_sd=0, drift=drift, horizon=horizon, **options)


def only(arm):
    return op.Rule(lambda: arm)


def paths_of(problem, replications, measure="reward"):
    """An array (replications, steps, arms), from pulling each arm throughout."""
    runs = [op.simulate(problem, only(arm), replications, seed=0, record=measure) for arm in range(problem.n_arms)]
    return np.stack([run.paths[measure] for run in runs], axis=-1)


def test_a_free_walk_takes_independent_fair_steps():
    paths = paths_of(noiseless(np.arange(70), Drift(0.25), 41), 200)
    np.testing.assert_array_equal(paths[:, 0], np.tile(np.arange(70), (200, 1)))
    steps = np.diff(paths, axis=1) / 0.25
    assert set(np.unique(steps)) == {-1, 1}
    by_arm = steps.reshape(-1, 70)
    assert np.abs(by_arm.mean(axis=0)).max() < 0.05
    assert np.abs(np.corrcoef(by_arm.T) - np.eye(70)).max() < 0.055
    assert (paths[:, -1] - paths[:, 0]).std() == pytest.approx(0.25 * 40**0.5, rel=0.03)


@pytest.mark.parametrize(("bounds", "sd"), [((0, 1), 0.07), ((0, 1), 0.5), ((0, np.inf), 0.3), ((-np.inf, 1), 0.3)])
def test_a_bounded_walk_is_the_same_steps_reflected(bounds, sd):
    steps = np.diff(paths_of(noiseless([0, 0.4, 1], Drift(sd), 100), 20), axis=1)
    paths = paths_of(noiseless([0, 0.4, 1], Drift(sd, bounds), 100), 20)
    free = paths[:, :-1] + steps
    low, high = bounds
    expected = np.where(free < low, 2 * low - free, np.where(free > high, 2 * high - free, free))
    np.testing.assert_allclose(paths[:, 1:], expected, atol=1e-12)
    assert low <= paths.min() <= paths.max() <= high


DRIFTS = [Drift(0.05, (0, 1)), Switching(every=7), Switching(rate=0.1, to=stats.uniform())]


@pytest.mark.parametrize("drift", DRIFTS)
@pytest.mark.parametrize("options", [{}, {"available": 2, "arrivals": [0, 0, 0, 9, 20], "delay": 3, "batch": 2}])
def test_regret_is_against_the_best_arm_on_offer_at_each_step(drift, options):
    problem = noiseless([0.1, 0.3, 0.5, 0.7, 0.9], drift, 60)
    means = paths_of(problem, 19)
    record = ("arm", "reward", "available")
    runs = op.simulate(problem.replace(**options), bandits.EpsilonGreedy(), 19, seed=0, record=record)
    pulled = np.take_along_axis(means, runs.paths["arm"][..., None], axis=-1)[..., 0]
    np.testing.assert_array_equal(runs.paths["reward"], pulled)
    best = np.where(runs.paths["available"], means, -np.inf).max(axis=-1)
    np.testing.assert_allclose(runs.regret, (best - pulled).sum(axis=1))
    final_gaps = means[:, -1].max(axis=1, keepdims=True) - means[:, -1]
    assert np.isclose(final_gaps, runs.opportunity_cost[:, None]).any(axis=1).all()


LAWS = {
    "Bernoulli": lambda means, **options: bandits.Bernoulli(means, **options),
    "Gaussian": lambda means, **options: bandits.Gaussian(means, noise_sd=np.add(means, 0.1), **options),
    "Poisson": lambda means, **options: bandits.Poisson(means, **options),
    "Exponential": lambda means, **options: bandits.Exponential(means, **options),
    "student": lambda means, **options: bandits.HeavyTailed(means, tail_index=5, **options),
    "pareto": lambda means, **options: bandits.HeavyTailed(means, tail_index=5, noise="pareto", **options),
    "Resampled": lambda means, **options: bandits.Resampled({m: [m - 1, m + 1] for m in means}, **options),
}


@pytest.mark.parametrize("law", LAWS)
@pytest.mark.parametrize("drift", DRIFTS)
def test_every_law_follows_the_moving_means(law, drift):
    means = paths_of(noiseless([0.2, 0.8], drift, 50), 500).ravel()
    paid = paths_of(LAWS[law]([0.2, 0.8], drift=drift, horizon=50), 500).ravel()
    for part in (means < 0.3, means > 0.7):
        assert abs(np.mean(paid[part] - means[part])) < 4 * stats.sem(paid[part] - means[part])


@pytest.mark.parametrize("law", LAWS)
@pytest.mark.parametrize("drift", DRIFTS[:2])
def test_a_replication_is_the_same_alone_and_in_lanes(law, drift, at_each_simd_level):
    problem = LAWS[law](np.linspace(0, 1, 71), drift=drift, horizon=150)

    def measures():
        both = [op.simulate(problem, bandits.EpsilonGreedy(), count, seed=0) for count in (2, 21)]
        return [[runs.total[:2], runs.regret[:2], runs.opportunity_cost[:2]] for runs in both]

    results = np.array(at_each_simd_level(measures))
    np.testing.assert_array_equal(results, np.broadcast_to(results[0, 0], results.shape))


def test_a_table_gives_the_means_in_turn():
    listed = paths_of(noiseless([0, 1], Switching(at=[2, 3], to=[[2, 3], [4, 5]]), 5), 1)
    np.testing.assert_array_equal(listed[0], [[0, 1], [0, 1], [2, 3], [4, 5], [4, 5]])
    cycled = paths_of(noiseless([0, 1], Switching(every=2, to=[[2, 3], [0, 1]]), 7), 1)
    np.testing.assert_array_equal(cycled[0, :, 0], [0, 0, 2, 2, 0, 0, 2])
    once = paths_of(noiseless([0, 1], Switching(at=1, to=[1, 0]), 3), 1)
    np.testing.assert_array_equal(once[0, :, 0], [0, 1, 1])


def test_a_shuffle_is_uniform_and_takes_the_noise_along():
    orders, counts = np.unique(
        paths_of(noiseless([0, 1, 2], Switching(at=1), 2), 6000)[:, 1], axis=0, return_counts=True
    )
    assert len(orders) == 6
    assert stats.chisquare(counts).pvalue > 1e-3
    paid = paths_of(bandits.Gaussian([0, 100], noise_sd=[0, 1], drift=Switching(every=1), horizon=50), 20)
    assert not paid[paid < 50].any()
    assert paid[paid > 50].std() == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("rate", [0, 0.05, 1])
def test_switches_come_at_their_rate_and_draw_from_their_distribution(rate):
    paths = paths_of(noiseless([9], Switching(rate=rate, to=stats.beta(2, 5)), 21), 2000)[..., 0]
    switched = np.diff(paths) != 0
    np.testing.assert_allclose(switched.mean(axis=0), rate, atol=0.02)
    assert switched.sum(axis=1).var() == pytest.approx(20 * rate * (1 - rate), abs=0.12)
    if rate:
        assert stats.kstest(paths[:, 1:][switched], stats.beta(2, 5).cdf).pvalue > 1e-3


def coins(drift, means=(0.2, 0.8)):
    return bandits.Bernoulli(means, n_arms=2, drift=drift, horizon=10)


@pytest.mark.parametrize(
    ("attempt", "error", "message"),
    [
        (lambda: coins(0.01), TypeError, "drift must be a bandits.Drift"),
        (lambda: Drift(-1), ValueError, "sd must be at least 0"),
        (lambda: Drift(1, (1, 0)), ValueError, "low below high"),
        (lambda: Drift(1, (0, np.nan)), ValueError, "low below high"),
        (lambda: coins(Drift(0.6)), ValueError, r"at most half the width of \[0, 1\]"),
        (lambda: coins(Drift(0.1, (0, 2))), ValueError, r"bounds must lie in \[0, 1\]"),
        (lambda: coins(Drift(0.1, (0, 0.5))), ValueError, r"\[0, 0.5\], but arm 1 has 0.8"),
        (lambda: coins(Drift(0.1, (0, 0.5)), stats.uniform()), ValueError, "ranges from 0 to 1"),
        (lambda: Switching(), TypeError, "but has none"),
        (lambda: Switching(every=1, rate=0.1), TypeError, "but has every and rate"),
        (lambda: Switching(every=0), ValueError, "every must be at least 1"),
        (lambda: Switching(rate=2), ValueError, "rate must be at most 1"),
        (lambda: Switching(at=[0]), ValueError, "at must be at least 1"),
        (lambda: Switching(at=[5, 5]), ValueError, "must rise"),
        (lambda: Switching(at=5, to=[[0], [1]]), ValueError, "after 2 switches, but at lists 1"),
        (lambda: Switching(at=5, to=stats.norm([0, 1])), ValueError, "single numbers"),
        (lambda: coins(Switching(at=5, to=[0, 0, 1])), ValueError, "3 means for each switch, but there are 2 arms"),
        (lambda: coins(Switching(at=5, to=[0, 2])), ValueError, "arm 1 has 2"),
        (lambda: coins(Switching(at=5, to=stats.norm())), ValueError, "ranges from -inf to inf"),
    ],
)
def test_bad_input_is_named(attempt, error, message):
    with pytest.raises(error, match=message):
        attempt()
