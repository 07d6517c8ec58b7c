import numpy as np
import pytest
from scipy import stats

import optant as op


def expectation(function, noise_points=None, **noise):
    problem = op.Problem(decision={"nothing": op.Choice([0])}, noise=noise, reward=function, horizon=1)
    return op.solve(problem, noise_points=noise_points).initial_value


def normal_excess(level):
    return stats.norm.pdf(level) - level * stats.norm.sf(level)


@pytest.mark.parametrize("level", [0, 1, 2, 2.02, 3, 4])
def test_default_cells_see_a_rare_tail(level):
    assert expectation(lambda z: np.maximum(z - level, 0), z=stats.norm()) == pytest.approx(
        normal_excess(level), rel=0.01
    )


@pytest.mark.parametrize("count", [2, 3, 4])
def test_default_cells_see_a_tail_of_several_noises(count):
    noise = {f"z{i}": stats.norm(0, count**-0.5) for i in range(count)}
    excess = expectation(lambda **values: np.maximum(sum(values[name] for name in noise) - 2, 0), **noise)
    assert excess == pytest.approx(normal_excess(2), rel=0.02)


@pytest.mark.parametrize(
    "law",
    [
        stats.lognorm(1.5),
        stats.gamma(0.3, 2, 3),
        stats.pareto(2.5),
        stats.beta(2, 5),
        stats.t(3, 1),
        stats.uniform(1, 2),
    ],
)
@pytest.mark.parametrize("cells", [1, 4, None])
def test_cells_keep_the_mean(law, cells):
    assert expectation(lambda x: x, cells, x=law) == pytest.approx(law.mean(), rel=1e-4)


def test_a_zero_scale_is_a_constant():
    assert expectation(lambda x: x**2, x=stats.norm(3, 0)) == 9


def test_scipys_newer_interface():
    assert expectation(lambda x: x**2, x=stats.Normal(mu=1, sigma=2)) == pytest.approx(5, rel=1e-3)


def test_a_vector_has_independent_components():
    assert expectation(lambda x: x[:, 0] * x[:, 1] ** 2, x=stats.poisson([2, 3])) == pytest.approx(2 * 12)
    assert expectation(lambda x: x[:, 0] * x[:, 1], x=stats.gamma([2, 3], scale=[1, 2])) == pytest.approx(12)


def test_rows_of_an_array_are_resampled_whole():
    assert expectation(lambda x: x[:, 0] * x[:, 1], x=[[1, 1], [-1, -1]]) == 1


def test_noise_can_depend_on_other_noise():
    second_moment = expectation(lambda count: count**2, rate=stats.gamma(3), count=lambda rate: stats.poisson(rate))
    assert second_moment == pytest.approx(3 + 12, rel=1e-3)


def test_a_long_sample_is_merged_only_on_request():
    sample = np.random.default_rng(0).normal(size=5000)
    assert expectation(lambda x: x**2, x=sample) == pytest.approx(np.mean(sample**2), rel=1e-12)
    assert expectation(lambda x: x, {"x": 5}, x=sample) == pytest.approx(sample.mean(), abs=1e-12)
    assert expectation(lambda x: x**2, {"x": 5}, x=sample) < 0.95 * np.mean(sample**2)


def test_demand_that_depends_on_the_price():
    """The mean is negative, so no distribution, for the infeasible prices."""
    problem = op.Problem(
        decision={"price": op.Integer(0, 30)},
        noise={"demand": lambda price: stats.poisson(20 - price)},
        reward=lambda price, demand: price * demand,
        feasible=lambda price: price <= 20,
        horizon=1,
    )
    best = op.solve(problem)
    assert (best.policy.act(t=0), best.initial_value) == (10, pytest.approx(100))
    with pytest.raises(ValueError, match=r"NaN.*price=21"):
        op.solve(problem.replace(feasible=None))


def test_two_transitions_that_share_a_noise_move_together():
    problem = op.Problem(
        state={"left": op.Integer(0, 1), "right": op.Integer(0, 1)},
        decision={"nothing": op.Choice([0])},
        noise={"coin": stats.bernoulli(0.5)},
        initial={"left": 0, "right": 1},
        derived={"copy": lambda coin: coin},
        transition={"left": lambda coin: coin, "right": lambda copy: copy},
        reward=lambda: 0,
        final=lambda left, right: left == right,
        horizon=1,
    )
    assert op.solve(problem).initial_value == pytest.approx(1)


def test_too_many_outcomes_are_refused():
    with pytest.raises(ValueError, match="noise_points"):
        expectation(lambda **noise: 0, **{f"z{i}": stats.norm() for i in range(8)})
    with pytest.raises(TypeError, match="multivariate"):
        expectation(lambda x: x[:, 0], x=stats.multivariate_normal([0, 0]))
    with pytest.raises(ValueError, match="Did you mean 'demand'"):
        expectation(lambda demand: demand, {"demnd": 5}, demand=stats.norm())


def test_a_table_made_in_pieces_is_the_whole_table():
    problem = op.Problem(
        state={"x": op.Integer(0, 70), "y": op.Integer(0, 300)},
        decision={"a": op.Integer(0, 8)},
        initial={"x": 0, "y": 0},
        derived={"aim": lambda x, a: x + 3 * a},
        transition={"x": lambda x: x, "y": lambda y: y},
        reward=lambda aim, y: np.sin(aim * y),
        horizon=1,
    )
    x, y, a = np.ogrid[:71, :301, :9]
    assert op.solve(problem).values[0] == pytest.approx(np.sin((x + 3 * a) * y).max(axis=2))
