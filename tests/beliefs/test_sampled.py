import copy
import math
import pickle
from fractions import Fraction

import numpy as np
import pytest
from scipy import stats

import optant as op
from optant.beliefs import Sampled

PRICES = np.array([1.0, 1.5, 2.0, 2.5, 3.0])


def logistic():
    def acceptance(theta, price):
        return 1 / (1 + np.exp(-theta[0] - theta[1] * price))

    return Sampled.from_function(acceptance, [(-3, 4), (-6, 4), (-4, 2), (-10, 4)], PRICES, payoff=3.5 - PRICES)


def exact_log_gradients(chances, payoffs, weights, count=1):
    """From the definition, in fractions."""
    chances = np.vectorize(Fraction)(chances)
    values, weights = chances * np.vectorize(Fraction)(payoffs), np.array(weights) / sum(weights)
    logs = []
    for p in chances.T:
        joint = [weights * math.comb(count, yes) * p**yes * (1 - p) ** (count - yes) for yes in range(count + 1)]
        gain = sum(max(row @ values) for row in joint) - max(weights @ values)
        logs.append(math.log(gain.numerator) - math.log(gain.denominator) if gain else -math.inf)
    return logs


def test_the_reference_logistic_example():
    expected = [0.05990019872763, 0.07099582388242, 0.05903416715824, 0.03723896770655, 0.00878258588862]
    assert logistic().knowledge_gradient() == pytest.approx(expected, abs=1e-13)


@pytest.mark.parametrize("seed", range(12))
def test_yes_or_no_gradients_match_the_definition(seed):
    rng = np.random.default_rng(seed)
    models, arms, count = rng.integers(1, 14), rng.integers(1, 12 if seed % 6 else 40), [1, 1, 5][seed % 3]
    chances = np.clip(rng.uniform(-0.1, 1.1, (models, arms)), 0, 1)
    payoffs, weights = rng.uniform(1, 1.3, arms) * (-1) ** seed, rng.random(models)
    found = Sampled(chances, payoff=payoffs, weights=weights).knowledge_gradient(log=True, measurements=count)
    assert found == pytest.approx(exact_log_gradients(chances, payoffs, list(map(Fraction, weights)), count), abs=1e-9)


def test_the_log_is_exact_where_weights_underflow():
    # The likely model ties the first two arms, so two models of weight 2^-2000 decide between them.
    chances = np.array([[0.75, 0.75, 0.5], [0.875, 0.125, 0.25], [0.125, 0.9375, 0.25]])
    belief = Sampled(chances)
    for _ in range(2000):
        belief.update(2, 1)
    expected = exact_log_gradients(chances, np.ones(3), [Fraction(2**2000), Fraction(1), Fraction(1)])
    assert -1500 < expected[0] < -1300
    assert belief.knowledge_gradient(log=True) == pytest.approx(expected, abs=1e-8)
    for _ in range(3419):
        belief.update(2, 0)
    assert belief.weights == pytest.approx([1 / 3] * 3, abs=0.05)


@pytest.mark.parametrize("noise_sd", [0.03, 0.2, 1, 5])
def test_gradients_under_noise_match_a_fine_integral(noise_sd):
    rng = np.random.default_rng(1)
    values, weights = rng.normal(size=(11, 9)), rng.dirichlet(np.ones(11))
    expected = []
    for column in values.T:
        outcomes, step = np.linspace(column.min() - 9 * noise_sd, column.max() + 9 * noise_sd, 10_001, retstep=True)
        joint = weights * stats.norm.pdf(outcomes[:, None], column, noise_sd) * step
        expected.append((joint @ values).max(axis=1).sum() - (weights @ values).max())
    found = Sampled(values, noise_sd=2 * noise_sd, weights=weights).knowledge_gradient(measurements=4)
    assert found == pytest.approx(expected, abs=1e-6 * np.ptp(values, axis=1).max())


@pytest.mark.parametrize("noise_sd", [1e-50, 0.5, 1e3])
@pytest.mark.parametrize("offset", [0, -1e9])
def test_two_opposite_models_have_a_closed_form(noise_sd, offset):
    found = Sampled(np.eye(2) + offset, noise_sd=noise_sd).knowledge_gradient()
    assert found == pytest.approx([stats.norm.cdf(0.5 / noise_sd) - 0.5] * 2, rel=1e-5)


def test_every_simd_level_gives_the_same_bits(at_each_simd_level):
    table = np.random.default_rng(0).random((21, 43))
    pair = Sampled(table), Sampled(table, noise_sd=0.3)
    assert len(set(at_each_simd_level(lambda: np.array([one.knowledge_gradient() for one in pair]).tobytes()))) == 1


def test_updates_follow_bayes_rule():
    values, noise = np.array([[0.0, 1], [1, 3], [2, -1]]), np.array([1.0, 2])
    belief = Sampled(values, noise_sd=noise, weights=[1, 2, 3])
    belief.update(0, 0.3)
    belief.update(1, 2.0)
    weights = [1, 2, 3] * stats.norm.pdf([0.3, 2], values, noise).prod(axis=1)
    weights /= weights.sum()
    assert belief.weights == pytest.approx(weights)
    assert belief.mean == pytest.approx(weights @ values)
    assert belief.variance == pytest.approx(weights @ values**2 - (weights @ values) ** 2)
    assert belief.sample(0, 20_000).mean(axis=0) == pytest.approx(belief.mean, abs=0.05)


def test_copies_keep_their_own_weights(tmp_path):
    belief = logistic()
    belief.update(1, True)
    op.save(belief, tmp_path / "belief")
    copies = [copy.copy(belief), pickle.loads(pickle.dumps(belief)), op.load(tmp_path / "belief")]
    assert copies == [belief] * 3
    belief.update(1, 2.0)
    assert belief not in copies


@pytest.mark.parametrize(
    ("table", "settings", "message"),
    [
        ([0.5, 0.5], {}, "a row for each model"),
        ([[0.5, 2]], {}, r"table\[0, 1\].*Without noise_sd"),
        ([[np.nan]], {"noise_sd": 1}, r"table\[0, 0\]"),
        ([[1]], {"noise_sd": 0}, "noise_sd must be"),
        ([[1]], {"noise_sd": 1, "payoff": 1}, "not both"),
        ([[1, 1]], {"payoff": [1, 0]}, "payoff is 0 for alternative 1"),
        ([[1]], {"weights": [1, 2]}, "one for each model"),
        ([[1]], {"weights": [0]}, "more than 0"),
    ],
)
def test_bad_settings_are_named(table, settings, message):
    with pytest.raises(ValueError, match=message):
        Sampled(table, **settings)


@pytest.mark.parametrize(
    ("arm", "reward", "message"), [(2, 0, "arm"), (1, 1, "pays 2"), (0, 2, "No model"), (0, np.nan, "finite")]
)
def test_a_bad_update_changes_nothing(arm, reward, message):
    belief = Sampled([[0, 0.5], [0, 0.2]], payoff=2)
    with pytest.raises(ValueError, match=message):
        belief.update(arm, reward)
    assert belief.weights == pytest.approx([0.5, 0.5])
