"""`Problem.to_mdp`, against matrices that are written out by hand."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tests.dp.test_brute_force import brute_force, random_problem, written_out

import optant as op
from optant.dp.cells import NoisePoints
from optant.dp.flattening import entries, leaving_chances
from optant.dp.gridded import Gridded
from optant.dp.stage import Exit


def on_grid(problem):
    return Gridded(problem, NoisePoints(None, problem.noise))


def iterated(mdp, steps):
    """Plain value iteration, in the model's own sign."""
    done = np.zeros(mdp.n_states, bool) if mdp.done is None else mdp.done
    values = mdp.final_gains
    for _ in range(steps):
        best = (mdp.gains + mdp.discount * (mdp.sparse @ values).reshape(mdp.gains.shape)).max(axis=1)
        values = np.where(done, mdp.final_gains, best)
    return values if mdp.maximize else -values


def walk(**changes):
    parts = {
        "state": {"x": op.Integer(0, 4)},
        "decision": {"step": op.Integer(0, 1)},
        "initial": {"x": 0},
        "transition": {"x": lambda x, step: x + step},
        "cost": lambda step: 2 - step,
        "discount": 0.5,
    }
    return op.Problem(**parts | changes)


@settings(max_examples=60)
@given(st.integers(0, 10**6))
def test_the_matrix_and_the_values_are_the_problems(seed):
    problem = random_problem(seed)
    if problem.dynamics.names_time():
        with pytest.raises(ValueError, match="names `t`"):
            problem.to_mdp()
        return
    mdp = problem.to_mdp()
    rewards, chances = written_out(problem, 0)
    used = np.isfinite(rewards) & (True if mdp.done is None else ~mdp.done[:, None])
    assert mdp.sparse.toarray().reshape(chances.shape)[used] == pytest.approx(chances[used], abs=1e-8)
    assert mdp.gains[used] == pytest.approx(rewards[used])
    assert (mdp.state, mdp.decision, mdp.initial[0]) == (problem.state, problem.decision, 1)
    if problem.done is None:
        assert entries(on_grid(problem)) == np.count_nonzero(chances[used])
    if problem.discount != 0.99:
        exact = brute_force(problem)
        assert iterated(mdp, problem.horizon or 350) == pytest.approx(exact[0] if problem.horizon else exact)


@pytest.mark.parametrize("high", [4, 3])
def test_final_is_paid_where_the_episode_ends_even_off_the_grid(high):
    problem = walk(
        state={"x": op.Real(0, high, high + 1)},
        transition={"x": lambda x, step: x + 3.5 * step},
        done=lambda x: x > 3.2,
        final=lambda x: x / 10,
    )
    mdp = problem.to_mdp()
    assert mdp.n_states == 5
    assert iterated(mdp, 60)[:4] == pytest.approx(1 + 0.5 * (np.arange(4) + 3.5) / 10)


def test_a_faulty_state_is_an_error_only_within_reach():
    problem = walk(transition={"x": lambda x, step: np.where(x < 3, step, 4)}, feasible=lambda x: x < 4)
    assert problem.to_mdp().unknown.tolist() == [False, False, False, True, True]
    with pytest.raises(ValueError, match="no decision on the grid is feasible at x=4"):
        problem.replace(initial={"x": 3}).to_mdp()


def test_clamping_is_an_error_only_if_the_optimal_policy_relies_on_it():
    assert walk(cost=lambda step: step).to_mdp().sparse[[9]].toarray().tolist() == [[0, 0, 0, 0, 1]]
    with pytest.raises(ValueError, match="'x' leaves its grid"):
        walk().to_mdp()


def test_leaving_chances_follow_the_choices():
    problem = walk(
        state={"x": op.Integer(0, 2), "y": op.Integer(0, 1)},
        initial={"x": 0, "y": 0},
        noise={"slip": [0, 1, 1, 1]},
        transition={"x": lambda x, step, slip: x + step * slip, "y": op.Markov(np.full((2, 2), 0.5))},
    )
    chances = leaving_chances(on_grid(problem), np.array([1, 1, 1, -1, 0, 1]))
    assert chances[Exit("x", False)].tolist() == [0, 0, 0, 0, 0, 0.75]


def test_a_matrix_beyond_memory_is_refused():
    names = ("x", "y", "z")
    problem = walk(
        state=dict.fromkeys(names, op.Integer(0, 99)),
        initial=dict.fromkeys(names, 0),
        transition=dict.fromkeys(names, op.Markov(np.full((100, 100), 0.01))),
    )
    with pytest.raises(ValueError, match="transition matrix is too large"):
        problem.to_mdp()
