"""The value of measuring independent alternatives: against 20-digit values, quadrature and exact sums."""

import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, optimize, stats

from optant import beliefs
from optant._core.bandits import knowledge as native
from optant.beliefs import Beta, Normal, best_repeats, plot_value_of_information

# log f(z), from 120-digit arithmetic.
LOG_LOSS = {
    5.0: 1.6094379231264313,
    1.0: 0.08002621884930694,
    0.0: -0.9189385332046728,
    -0.5: -1.6205162643873199,
    -1.0: -2.4851210257126413,
    -3.0: -7.869686059603029,
    -5.0: -16.74430116266099,
    -8.0: -37.12236426169263,
    -10.0: -55.55312203612235,
    -10.0001: -55.55414147933377,
    -15.0: -118.84817068411358,
    -20.0: -206.9178385094251,
    -30.0: -457.724653760598,
    -37.0: -692.6429601632705,
    -38.5: -749.3472742078229,
    -40.0: -808.29856835662,
    -100.0: -5010.12957880025,
    -1000.0: -500014.73445209116,
    -10000.0: -50000019.33961931,
    -1000000.0: -500000000028.55,
    -100000000.0: -5000000000000038.0,
}
# Means, standard deviations, the noise's variance, and the knowledge gradients.
TABLES = [
    (
        [3, 4, 5, 4.5, 3.5],
        [8, 8, 8, 9, 10],
        1,
        [2.2668762031236933, 2.6919875477158417, 2.9231726987611406, 3.3240937039009224, 3.2646436872206843],
    ),
    (
        [0.32, 0.28, 0.3, 0.26, 0.21],
        [0.12, 0.19, 0.17, 0.15, 0.21],
        0.25,
        [0.003906195952525138, 0.011520267098753742, 0.013273518814597617, 0.0016083862155018126, 0.003306351637925343],
    ),
]
# The gap, the belief's and the noise's variances, V(1), the best m, and V(m) / m there.
S_CURVES = [
    (1.0, 1.0, 1.0, 0.02512727083000611, 1.0416597232973193, 0.025143869286243493),
    (1.0, 1.0, 100.0, 4.4676294604864437e-26, 104.16597232973193, 0.00025143869286243495),
    (2.0, 1.0, 25.0, 1.9096173515674378e-26, 72.80671238370756, 4.1147242460878703e-05),
    (0.5, 4.0, 400.0, 0.0003836978786550961, 13.091768100770826, 0.006998851758694077),
]


def close(expected, rel=1e-12):
    return pytest.approx(expected, rel=rel, abs=0)


def expected_excess(mean, sd, bar):
    return integrate.quad(lambda z: (mean + sd * z - bar) * stats.norm.pdf(z), (bar - mean) / sd, 12, epsabs=0)[0]


def value_of_trials(alphas, betas, arm, trials):
    """By following every run of outcomes, in fractions."""
    means = [Fraction(a, a + b) for a, b in zip(alphas, betas, strict=True)]
    chances = {(alphas[arm], betas[arm]): Fraction(1)}
    for _ in range(trials):
        before, chances = chances, {}
        for (a, b), chance in before.items():
            for state, ways in ((a + 1, b), a), ((a, b + 1), b):
                chances[state] = chances.get(state, 0) + chance * Fraction(ways, a + b)
    rival = max(means[:arm] + means[arm + 1 :])
    return float(sum(chance * max(Fraction(a, a + b), rival) for (a, b), chance in chances.items()) - max(means))


@pytest.mark.parametrize("z", LOG_LOSS)
def test_the_normal_loss_is_exact_in_the_far_tails(z):
    assert native.log_normal_loss(z) == pytest.approx(LOG_LOSS[z], rel=5e-15, abs=5e-15)
    assert native.normal_loss(z) == close(math.exp(LOG_LOSS[z]) if z >= -37 else 0)


def test_the_normal_loss_between_and_beyond_the_table():
    for z in np.linspace(-6, 8, 141):
        assert native.normal_loss(z) == close(z * stats.norm.cdf(z) + stats.norm.pdf(z), rel=1e-11)
    assert native.log_normal_loss(-1e150) == close(-5e299)
    assert (native.log_normal_loss(-math.inf), native.normal_loss(-math.inf)) == (-math.inf, 0)


@pytest.mark.parametrize(("mean", "sd", "noise", "expected"), TABLES)
def test_the_reference_tables(mean, sd, noise, expected):
    assert Normal(mean, np.square(sd), noise**0.5).knowledge_gradient() == close(expected)


def test_a_dominated_alternative_is_worth_zero_but_finite_in_logs():
    belief = Normal([0, -1e8], 2, 2**0.5)
    assert belief.knowledge_gradient().tolist() == [0, 0]
    assert belief.knowledge_gradient(log=True) == close([LOG_LOSS[-1e8]] * 2)


@pytest.mark.parametrize("belief", [Normal([1], 1, 1), Beta([2], 3)], ids=repr)
def test_a_lone_alternative_is_worth_nothing(belief):
    assert belief.knowledge_gradient(measurements=3).tolist() == belief.knowledge_gradient().tolist() == [0]
    assert [part.tolist() for part in best_repeats(belief)] == [[1], [0], [-math.inf]]


def test_the_normal_scores_match_quadrature_with_noise_and_measurements_for_each_arm():
    mean, sd, noise, counts = np.array([[1, 0.2, 1, -1], [0.5, 2, 1, 3], [1, 3, 0.1, 2], [1, 2.5, 0.3, 40]])
    belief = Normal(mean, sd**2, noise)
    moves = np.sqrt(sd**2 - 1 / (1 / sd**2 + counts / noise**2))
    assert belief.knowledge_gradient(measurements=counts) == close(
        list(map(expected_excess, mean, moves, [1] * 4)), 1e-8
    )
    assert belief.expected_improvement() == close(list(map(expected_excess, mean, sd, [1] * 4)), 1e-8)
    assert belief.kriging() == close(list(map(expected_excess, mean, sd, [0.2] * 4)), 1e-8)


@given(st.lists(st.tuples(*[st.floats(-50, 50)] * 4), min_size=2, max_size=5))
def test_it_is_never_negative_at_any_scale(rows):
    mean, sd, noise, counts = np.clip(10 ** np.transpose(rows), 1.1e-50, 0.9e50)
    belief = Normal(mean, sd**2, noise)
    for values in belief.knowledge_gradient(measurements=counts), belief.kriging(), best_repeats(belief).value:
        assert ((values >= 0) & (values < math.inf)).all()


@given(st.lists(st.tuples(st.integers(1, 9), st.integers(1, 9)), min_size=2, max_size=4), st.integers(1, 12))
def test_beta_values_are_exact_and_zero_where_they_are_zero(arms, trials):
    alphas, betas = map(list, zip(*arms, strict=True))
    for count in 1, trials:
        expected = [value_of_trials(alphas, betas, arm, count) for arm in range(len(arms))]
        assert Beta(alphas, betas).knowledge_gradient(measurements=count) == close(expected)


def test_many_trials_approach_the_value_of_knowing():
    assert Beta(1, [1, 1]).knowledge_gradient(measurements=10**6) == close([1 / 8] * 2, rel=1e-5)


@pytest.mark.parametrize("kind", [Normal, Beta])
def test_a_batch_is_its_copies_side_by_side(kind):
    parts = np.random.default_rng(0).uniform(1, 4, (len(kind._LIMITS), 3, 5))
    scores = [lambda belief: belief.knowledge_gradient(measurements=[1, 2, 3, 4, 5]), lambda b: best_repeats(b).value]
    for score in scores + [Normal.expected_improvement, Normal.kriging] * (kind is Normal):
        assert np.array_equal(score(kind(*parts, batch=3)), [score(kind(*parts[:, row])) for row in range(3)])


@pytest.mark.parametrize(("gap", "variance", "noise", "one", "count", "rate"), S_CURVES)
def test_the_reference_s_curves(gap, variance, noise, one, count, rate):
    belief = Normal([0, gap], variance, noise**0.5)
    assert belief.knowledge_gradient() == close([one] * 2)
    assert best_repeats(belief).measurements == close([count] * 2)
    assert best_repeats(belief).value == close([rate] * 2)
    linked = best_repeats(beliefs.CorrelatedNormal([0, gap], variance * np.eye(2), noise**0.5))
    assert linked.measurements == close([count] * 2, rel=1e-5)
    assert linked.value == close([rate] * 2, rel=1e-10)


@pytest.mark.parametrize("gap", [1e-3, 0.1, 0.3, 0.7, 1.5, 4, 30])
def test_the_best_number_is_the_peak(gap):
    belief = Normal([0, gap], 1, 1e4)
    found = optimize.minimize_scalar(
        lambda x: x - belief.knowledge_gradient(log=True, measurements=math.exp(x))[0], bounds=(0, 40)
    )
    assert best_repeats(belief).measurements[0] == close(math.exp(found.x), rel=1e-4)


def test_the_best_number_keeps_to_its_bounds():
    assert best_repeats(Normal([0, 0], 1, 1)).measurements.tolist() == [1, 1]
    assert best_repeats(Normal([0, 1], 1, 10), most=20).measurements.tolist() == [20, 20]


def test_the_best_number_of_trials_is_that_of_trying_all():
    belief = Beta([20, 30, 3, 14], [30, 20, 9, 12])
    rates = np.array([belief.knowledge_gradient(measurements=m) / m for m in range(1, 600)])
    assert not rates[0].any()
    assert best_repeats(belief).measurements.tolist() == (rates.argmax(axis=0) + 1).tolist()
    assert best_repeats(belief, most=30).value == close(rates[:30].max(axis=0))


def test_the_plot_shows_the_curves_and_their_best_points():
    belief = Normal([0, 1, -9], 1, 10)
    figure = plot_value_of_information(belief, arms=[0], labels=["$a$", "b", "c"])
    curve, ray = figure.axes[0].lines
    assert curve.get_label() == r"\$a\$"
    assert curve.get_ydata()[-1] == belief.knowledge_gradient(measurements=curve.get_xdata()[-1])[0]
    assert ray.get_xydata()[1] == close([S_CURVES[1][4], S_CURVES[1][4] * S_CURVES[1][5]])
    assert plot_value_of_information(belief).axes[0].get_xlim()[1] < 500
    assert len(plot_value_of_information(Beta(np.arange(1, 20), 5), 50).legends[0].texts) == 7


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: Normal(0, 1, 1).knowledge_gradient(), "no arms"),
        (lambda: Normal([0, 1], 1, 1).knowledge_gradient(measurements=0), "measurements must be"),
        (lambda: Normal([0, 1], 1, 1).knowledge_gradient(measurements=[1, 2, 3]), "one for each arm"),
        (lambda: Normal([0, 1], 1, 1).knowledge_gradient(5), "True or False"),
        (lambda: Beta([1, 1]).knowledge_gradient(measurements=1.5), "whole number"),
        (lambda: Beta([1, 1]).knowledge_gradient(measurements=1e9), "measurements must be"),
        (lambda: best_repeats(beliefs.Gamma([1, 1], 1)), "must have a knowledge gradient"),
        (lambda: best_repeats(Normal([0, 1], 1, 1), most=0.5), "most must be"),
        (lambda: plot_value_of_information(Normal([0, 1], 1, 1, batch=2)), "batch="),
        (lambda: plot_value_of_information(Normal([0, 1], 1, 1), arms=[2]), "arms"),
        (lambda: plot_value_of_information(Normal([0, 1], 1, 1), labels=["a"]), "all 2"),
    ],
)
def test_bad_input_is_named(call, words):
    with pytest.raises((TypeError, ValueError), match=words):
        call()


def test_any_other_belief_is_tried_at_every_whole_number():
    class Whole:
        knowledge_gradient = Normal([0, 0.5], 4, 20).knowledge_gradient

    assert best_repeats(Whole()).measurements.tolist() == [round(S_CURVES[3][4])] * 2
    assert plot_value_of_information(Whole()).axes[0].lines[0].get_xdata().tolist() == list(range(33))
