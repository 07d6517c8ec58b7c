"""Problems without a horizon on their factors: the long-run average, and the switch to the matrix."""

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy.optimize import linprog
from tests.dp.test_brute_force import random_problem, written_out
from tests.dp.test_flattening import on_grid, walk

import optant as op
from optant.dp.discounted import solve_average_factored, solve_discounted


def averaged(problem, tolerance=1e-8):
    return solve_average_factored(on_grid(problem), tolerance, lambda _: None)


def discounted(problem):
    return solve_discounted(on_grid(problem), 1e-8, lambda _: None)


def best_gains(rewards, chances):
    """Each state's optimal gain, by the multichain linear program."""
    state, action = np.nonzero(np.isfinite(rewards))
    here = np.eye(len(rewards))[state]
    drift = chances[state, action] - here
    rows = np.block([[drift, 0 * drift], [-here, drift]])
    limits = np.concatenate([np.zeros(len(state)), -rewards[state, action]])
    return linprog(np.repeat([1, 0], len(rewards)), rows, limits, bounds=(None, None)).x[: len(rewards)]


@settings(max_examples=30)
@given(st.integers(0, 10**6), st.sampled_from([1e-2, 1e-8]))
def test_the_gain_is_within_its_bound(seed, tolerance):
    problem = random_problem(seed).replace(done=None, final=None, discount=1)
    assume(not problem.dynamics.names_time())
    answer = averaged(problem.replace(horizon=None), tolerance)
    assume(answer is not None)
    _, _, gain, bound = answer
    assert np.abs(best_gains(*written_out(problem, 0)) - gain).max() <= bound + 1e-7
    assert bound <= tolerance * max(1, abs(gain))


def test_a_periodic_chain_has_a_gain_and_centred_values():
    prices = np.random.default_rng(0).normal(size=24)
    problem = walk(
        state={"x": op.Integer(0, 23)},
        transition={"x": lambda x: (x + 1) % 24},
        cost=lambda x, step: -step * prices[x],
        discount=1,
    )
    values, choices, gain, bound = averaged(problem)
    earned = np.maximum(prices, 0)
    assert abs(gain - earned.mean()) <= bound <= 1e-8
    assert np.array_equal(choices, prices > 0)
    bias = -np.concatenate([[0], (earned - earned.mean()).cumsum()[:-1]])
    assert values == pytest.approx(bias - bias.mean(), abs=1e-6)


def test_several_gains_are_left_to_the_matrix():
    assert averaged(walk(transition={"x": lambda x: x}, cost=lambda x: x, discount=1)) is None


def test_states_out_of_reach_may_be_faulty():
    problem = walk(transition={"x": lambda step: step}, feasible=lambda x: x < 4, discount=1)
    values, choices, gain, _ = averaged(problem)
    assert (gain, choices.tolist(), np.isnan(values).tolist()) == (-1, [1, 1, 1, 1, -1], [False] * 4 + [True])


@pytest.mark.parametrize(
    ("transition", "how_often"),
    [
        (lambda x, step, slip: x + step * slip, "with a chance of 0.5 a step"),
        (lambda x, step: np.where(x == 0, 9 * step, x - (x > 1)), "for certain"),
    ],
)
def test_leaving_the_grid_is_an_error_in_the_long_run_and_on_the_way(transition, how_often):
    problem = walk(noise={"slip": [0, 1]}, transition={"x": transition}, discount=1)
    with pytest.raises(ValueError, match=f"'x' leaves its grid.*{how_often}"):
        averaged(problem)


def corridor(**changes):
    """A long walk whose steps succeed half of the time."""
    parts = {
        "state": {"x": op.Integer(0, 400), "y": op.Integer(0, 1)},
        "initial": {"x": 0, "y": 0},
        "noise": {"slip": [0, 1]},
        "transition": {"x": lambda x, step, slip: x + step * slip, "y": lambda y: 1 - y},
        "cost": lambda: 1,
        "done": lambda x: x == 400,
        "discount": 0.9999,
    }
    return walk(**parts | changes)


def test_a_slow_chain_is_solved_through_its_matrix():
    values, choices, bound, method = discounted(corridor())
    per_cell = 0.9999 / (2 - 0.9999)
    exact = -(1 - per_cell ** np.arange(400, -1, -1)) / (1 - 0.9999)
    assert np.abs(values - exact[:, None]).max() <= bound + 1e-8 <= 1e-4
    assert choices.tolist() == [[1, 1]] * 400 + [[-1, -1]]
    assert method != "modified_policy_iteration"


def test_the_matrix_does_not_hide_a_variable_that_leaves_its_grid():
    with pytest.raises(ValueError, match="'x' leaves its grid"):
        discounted(corridor(done=None, cost=lambda x, step: -x * step))
