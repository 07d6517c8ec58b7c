"""The conjugate beliefs on their own, against closed forms and SciPy."""

import copy
import pickle
from dataclasses import dataclass

import numpy as np
import pytest
from scipy import integrate, stats

import optant as op
from optant import bandits, beliefs

BELIEFS = [
    beliefs.Beta([0.5, 2, 9], 3),
    beliefs.Gamma([0.5, 2, 9], 3),
    beliefs.Gamma([3, 4, 9], 3, rewards="exponential"),
    beliefs.Normal([-1, 0, -2], [2, 3, 0.1], noise_sd=[1, 0.5, 2]),
    beliefs.NormalGamma([-1, 0, -2], 2, [1.5, 3, 9], 4),
]
each_belief = pytest.mark.parametrize("belief", BELIEFS, ids=repr)


def law_of(belief, arm=...):
    """SciPy's distribution of the mean reward."""
    match belief:
        case beliefs.Beta():
            return stats.beta(belief.alpha[arm], belief.beta[arm])
        case beliefs.Gamma(rewards="poisson"):
            return stats.gamma(belief.shape[arm], scale=1 / belief.rate[arm])
        case beliefs.Gamma():
            return stats.invgamma(belief.shape[arm], scale=belief.rate[arm])
        case beliefs.Normal():
            return stats.norm(belief.mean[arm], belief.variance[arm] ** 0.5)
    scale = np.sqrt(belief.rate / (belief.shape * belief.weight))
    return stats.t(2 * belief.shape[arm], belief.mean[arm], scale[arm])


@each_belief
def test_moments_and_samples_are_those_of_scipy(belief):
    law = law_of(belief)
    np.testing.assert_allclose([belief.mean, belief.variance], [law.mean(), law.var()])
    assert stats.kstest(law.cdf(belief.sample(0, size=5000)).ravel(), "uniform").pvalue > 1e-3


def test_moments_that_do_not_exist_are_infinite():
    assert beliefs.Gamma(1, 2, "exponential").mean == beliefs.Gamma(1.5, 2, "exponential").variance == np.inf
    assert beliefs.NormalGamma(0, 1, 0.5, 1).variance == np.inf


@pytest.mark.parametrize(
    ("belief", "rewards", "likelihood"),
    [
        (BELIEFS[0], [1, 0, 0, 1, 1], stats.bernoulli.pmf),
        (BELIEFS[1], [3, 0, 1], stats.poisson.pmf),
        (BELIEFS[2], [0.3, 2.5], lambda reward, mean: stats.expon.pdf(reward, scale=mean)),
        (BELIEFS[3], [-0.7, 1.2], lambda reward, mean: stats.norm.pdf(reward, mean, 0.5)),
    ],
)
def test_an_update_is_bayes_rule(belief, rewards, likelihood):
    after, means = copy.copy(belief), np.linspace(0.1, 0.9, 9)
    after.update(1, rewards)
    ratio = law_of(after, 1).pdf(means) / (law_of(belief, 1).pdf(means) * likelihood(np.c_[rewards], means).prod(0))
    np.testing.assert_allclose(ratio, ratio[0])
    assert np.array_equal(after.variance[::2], belief.variance[::2])


def test_a_normal_gamma_update_has_its_closed_form():
    belief, rewards = beliefs.NormalGamma(1, 2, 3, 4), np.array([-3.0, 0.5, 8, 1])
    for reward in rewards:
        belief.update(reward)
    rate = 4 + 2 * rewards.var() + 2 * 4 * (rewards.mean() - 1) ** 2 / 12
    assert (belief.mean, belief.weight, belief.shape, belief.rate) == pytest.approx((8.5 / 6, 6, 5, rate))


def test_each_copy_of_a_batch_learns_alone():
    belief = beliefs.Beta([1, 5], batch=3)
    earlier = belief.alpha
    belief.update([0, 1, 0], [True, True, False])
    assert (belief.alpha.tolist(), belief.beta.tolist()) == ([[2, 5], [1, 6], [1, 5]], [[1, 1], [1, 1], [2, 1]])
    assert earlier.tolist() == [[1, 5]] * 3
    demand = beliefs.Gamma(2, 1, batch=2)
    demand.update([4, 0])
    assert demand.mean.tolist() == [3, 1]
    assert (belief.sample(0).shape, demand.sample(0).shape, type(beliefs.Beta().sample())) == ((3, 2), (2,), float)


@dataclass
class OwnThompson(op.Policy):
    def start(self, n, n_arms):
        self.belief = beliefs.Beta(n_arms=n_arms, batch=n)

    def decide(self, rng):
        return self.belief.sample(rng).argmax(axis=1)

    def observe(self, arm, reward):
        self.belief.update(arm, reward)


def test_a_batch_serves_a_users_policy():
    problem = bandits.Bernoulli([0.2, 0.5, 0.7], horizon=60)
    own, built = (op.simulate(problem, p, 2000, seed=0) for p in (OwnThompson(), bandits.Thompson(beliefs.Beta())))
    assert stats.ttest_ind(own.regret, built.regret).pvalue > 1e-3


@each_belief
@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((0, np.nan), ValueError, "reward must be finite, not nan"),
        (([0, 1], [1, np.inf]), ValueError, r"reward\[1\] must be finite"),
        ((0, 1e60), ValueError, r"but reward is 1e\+60"),
        (([0, 3], 1), ValueError, r"arm\[1\] must be a position from 0 to 2, not 3"),
        ((-1, 1), ValueError, "position from 0 to 2"),
        ((0.5, 1), ValueError, "position from 0 to 2"),
        (([0, 1], [1, 1, 1]), ValueError, "vectors of one length"),
        ((0, "1"), TypeError, "reward must be a number"),
        ((0, [1, None]), TypeError, "reward must be a number"),
        ((1,), TypeError, r"update\(arm, reward\)"),
    ],
)
def test_a_refused_update_changes_nothing(belief, arguments, error, message):
    used = copy.copy(belief)
    with pytest.raises(error, match=message):
        used.update(*arguments)
    assert used == belief


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: beliefs.Beta().update(0.5), "rewards of 0 or 1, but reward is 0.5"),
        (lambda: beliefs.Gamma(1, 1).update(0.5), "rewards='exponential'"),
        (lambda: beliefs.Gamma(1, 1, "exponential").update(-1), "rewards from 0"),
        (lambda: beliefs.Gamma(1, 1, "normal"), "'poisson' or 'exponential'"),
        (lambda: beliefs.Beta([1, 2], [1, 2, 3]), "alpha gives 2, beta gives 3"),
        (lambda: beliefs.Beta([1, 0]), r"alpha\[1\] must be above 0"),
        (lambda: beliefs.Beta([]), "at least one arm"),
        (lambda: beliefs.Beta(np.ones((2, 2))), "batch="),
        (lambda: beliefs.Beta(n_arms=10**6, batch=10**6), "at most"),
        (lambda: beliefs.Beta(batch=3).update([1, 0]), "each of 3 copies"),
        (lambda: beliefs.Beta().chance_of_best(), "no arms"),
        (lambda: beliefs.Beta.from_saved({"alpha": -1.0, "beta": 1.0}), "out of range"),
        (lambda: beliefs.Beta.from_saved({"alpha": 1e20, "beta": 1.0}), "out of range"),
    ],
)
def test_mistakes_are_named(make, message):
    with pytest.raises(ValueError, match=message):
        make()


@pytest.mark.parametrize("shape", [{}, {"batch": 3}, {"n_arms": 3}, {"n_arms": 3, "batch": 3}])
def test_a_belief_is_saved_with_what_it_learned(shape, tmp_path):
    belief = beliefs.Beta(1e9, 2, **shape)
    belief.update(*([1, 1] if "n_arms" in shape else [1]))
    op.save(belief, tmp_path / "belief")
    assert op.load(tmp_path / "belief") == pickle.loads(pickle.dumps(belief)) == belief != beliefs.Beta(1e9, 2, **shape)


@pytest.mark.parametrize(
    "belief",
    [
        *BELIEFS,
        beliefs.Beta([1, 300, 40, 0.2], [1, 700, 160, 4]),
        beliefs.Gamma([0.1, 900, 30], [1, 100, 6]),
        beliefs.Gamma([0.3, 900, 30], [1, 100, 2], "exponential"),
        beliefs.Normal([0, -4, -1e-3], [1e-6, 1, 1e-7], 1),
        beliefs.NormalGamma([0, -4, 1], [1, 50, 900], [0.2, 25, 450], [1, 90, 400]),
    ],
    ids=repr,
)
def test_the_chance_of_being_best_is_its_integral(belief):
    tail = np.geomspace(1e-7, 0.5, 3000)
    below = law_of(belief).cdf(np.sort(law_of(belief).ppf(np.c_[np.r_[tail, 1 - tail]]), axis=None)[:, None])
    exact = [integrate.trapezoid(np.delete(below, arm, 1).prod(1), below[:, arm]) for arm in range(below.shape[1])]
    np.testing.assert_allclose(belief.chance_of_best(), exact, rtol=0.01, atol=1e-7)


def test_chances_serve_thousands_of_arms_and_are_never_zero():
    chances = beliefs.Normal(np.r_[1.0, np.zeros(2998), -1e6], 1, 1).chance_of_best()
    first = integrate.quad(lambda x: stats.norm.pdf(x - 1) * stats.norm.cdf(x) ** 2998, 0, 9)[0]
    np.testing.assert_allclose(chances[:-1], np.r_[first, np.full(2998, (1 - first) / 2998)], rtol=0.01)
    assert 0 < chances[-1] < 1e-9


@pytest.mark.parametrize("gap", [0, 1, 2, 3, 4, 4.7])
def test_chances_are_right_between_a_narrow_and_a_wide_belief(gap):
    sds = np.geomspace(1e-9, 1e9, 37)
    means, variances = np.c_[0 * sds, gap * np.hypot(1, sds)], np.c_[sds**2, np.ones(37)]
    chances = beliefs.Normal(means, variances, 1, batch=37).chance_of_best()
    np.testing.assert_allclose(chances[:, 0], stats.norm.sf(gap), rtol=0.01)


def test_a_saved_belief_that_omits_a_part_takes_its_default():
    assert beliefs.Beta.from_saved({"alpha": 3}) == beliefs.Beta(3, 1)
    with pytest.raises(TypeError, match="rate"):
        beliefs.Gamma.from_saved({"shape": 3})
