"""Discounted and finite-horizon tables, against published values, brute force and SciPy."""

import itertools

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.linalg import spsolve

import optant as op
from optant.dp.mdp import MDP
from optant.dp.tabular import METHODS

every_method = pytest.mark.parametrize("method", [None, *METHODS])


def as_sparse(chances):
    return sparse.csr_array(np.reshape(chances, (-1, len(chances))))


every_form = pytest.mark.parametrize("form", [np.asarray, as_sparse])


@every_form
@every_method
def test_forest_and_putermans_two_states(form, method):
    forest = [[[0.1, 0.9, 0], [1, 0, 0]], [[0.1, 0, 0.9], [1, 0, 0]], [[0.1, 0, 0.9], [1, 0, 0]]]
    for chances, rewards, discount, values in [
        (forest, [[0, 0], [0, 1], [4, 2]], 0.9, [26.244, 29.484, 33.484]),
        ([[[0.5, 0.5], [0, 1]], [[0, 1], [np.nan, 7]]], [[5, 10], [-1, -np.inf]], 0.95, [-60 / 7, -20]),
    ]:
        solution = op.solve(MDP(form(chances), rewards, discount), 1e-11, method=method)
        assert np.abs(solution.values - values).max() <= solution.error_bound < 1e-9
        assert not solution.choices.any()
        assert method in (None, solution.method)


@every_form
def test_putermans_inventory(form):
    after_demand = np.array([[4, 0, 0, 0], [3, 1, 0, 0], [1, 2, 1, 0], [0, 1, 2, 1]]) / 4
    no = -np.inf
    rewards = [[0, -1, -2, -5], [5, 0, -3, no], [6, -1, no, no], [5, no, no, no]]
    solution = op.solve(MDP(form(after_demand[np.add.outer(range(4), range(4)).clip(max=3)]), rewards, horizon=3))
    assert solution.values.tolist() == [[4.1875, 8.0625, 12.125, 14.1875], [2, 6.25, 10, 10.5], [0, 5, 6, 5], [0] * 4]
    assert solution.choices.tolist() == [[3, 0, 0, 0], [2, 0, 0, 0], [0, 0, 0, 0]]


@every_form
@every_method
def test_quantecons_stochastic_growth(form, method):
    stock, kept = np.ogrid[:16, :6]
    chances = np.broadcast_to(np.abs(np.arange(16) - kept[..., None] - 5) <= 5, (16, 6, 16)) / 11
    rewards = np.where(kept <= stock, np.abs(stock - kept) ** 0.5, -np.inf)
    solution = op.solve(MDP(form(chances), rewards, 0.9), 1e-11, method=method)
    assert solution.values[[0, 7, 15]] == pytest.approx([19.01740221696, 21.76928181080, 23.27761761887], abs=1e-9)
    assert solution.choices.tolist() == [0, 0, 0, 0, 1, 1, 1, 2, 2, 3, 3, 4, 5, 5, 5, 5]


@every_method
def test_growth_with_a_closed_form(method):
    capital = np.linspace(1e-6, 2, 500)
    consumed = capital[:, None] ** 0.65 - capital
    rewards = np.log(consumed, out=np.full(consumed.shape, -np.inf), where=consumed > 0)
    rows = sparse.eye_array(500, format="csr")[np.tile(np.arange(500), 500)]
    values = op.solve(MDP(rows, rewards, 0.95), 1e-9, method=method).values
    gaps = np.abs(values - (-34.78560754549539 + 1.699346405228758 * np.log(capital)))
    assert gaps[1:].max() == pytest.approx(0.012681735, abs=1e-6)


@every_method
@pytest.mark.parametrize("seed", range(12))
def test_costs_and_ends_against_every_policy(seed, method):
    rng = np.random.default_rng(seed)
    chances, costs = rng.dirichlet(np.full(5, 0.1), (5, 3)), rng.normal(size=(5, 3)) + 1e6 * (seed % 3 == 0)
    costs[:, 1:][rng.random((5, 2)) < 0.3] = np.inf
    done, final, discount = np.arange(5) < seed % 2, rng.normal(size=5), [0, 0.5, 0.95, 0.999][seed // 3]
    policies = np.array([p for p in itertools.product(range(3), repeat=5) if np.isfinite(costs[range(5), p]).all()])
    systems = np.eye(5) - discount * chances[range(5), policies] * ~done[:, None]
    best = np.linalg.solve(systems, np.where(done, final, costs[range(5), policies])[..., None]).min(axis=0).ravel()
    solution = op.solve(MDP(chances, costs, discount, done=done, final=final, maximize=False), method=method)
    assert np.abs(solution.values - best).max() <= solution.error_bound + 1e-15 * np.abs(best).max()


def shaped(shape, size):
    """Models that each defeat some method, with their states shuffled."""
    rng, state = np.random.default_rng(0), np.arange(size)[:, None, None]
    rewards, side = rng.random((size, 2)), int(size**0.5)
    successors = {
        "random": rng.integers(size, size=(size, 2, 4)),
        "full": np.broadcast_to(np.arange(min(size, 200)), (size, 2, min(size, 200))),
        "deterministic": rng.integers(size, size=(size, 2, 1)),
        "periodic": (state + np.array([[1], [3]])) % size,
        "corridor": (state + np.array([[-1], [1]])).clip(0, size - 1),
        "plane": (state + np.array([[-1, 1, side, -side], [-1, 1, -side, -side]])).clip(0, size - 1),
        "islands": state // 50 * 50 + rng.integers(50, size=(size, 2, 3)),
    }[shape]
    if shape == "corridor":
        rewards = np.zeros((size, 2))
        rewards[0], rewards[-1] = 0.9, 1
    order, branches = rng.permutation(size), successors.shape[2]
    chances = rng.dirichlet(np.ones(branches), 2 * size).ravel()
    columns, starts = np.argsort(order)[successors[order]].ravel(), np.arange(0, chances.size + 1, branches)
    return sparse.csr_array((chances, columns, starts), shape=(2 * size, size)), rewards[order]


SHAPES = ["random", "full", "deterministic", "periodic", "corridor", "plane", "islands"]


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("discount", "done"), [(0.9, []), (0.999, [3]), (0.999999, [])])
def test_hard_shapes_against_exact_policy_iteration(shape, discount, done):
    size = 200 if shape == "full" else 900
    rows, rewards = shaped(shape, size)
    given = rows.toarray().reshape(size, 2, size) if shape in ("full", "islands") else rows
    solution = op.solve(MDP(given, rewards, discount, done=done))
    states, choices, acts = np.arange(size), solution.choices.clip(0), solution.choices >= 0
    while True:
        chain = sparse.diags_array(discount * acts) @ rows[2 * states + choices]
        exact = spsolve((sparse.eye_array(size) - chain).tocsc(), acts * rewards[states, choices])
        worth = rewards + discount * (rows @ exact).reshape(size, 2)
        better = acts & (worth.max(axis=1) > worth[states, choices] + 1e-13 * exact.max())
        if not better.any():
            break
        choices = np.where(better, worth.argmax(axis=1), choices)
    assert np.abs(solution.values - exact).max() <= solution.error_bound + 1e-13 * exact.max()


@pytest.mark.parametrize("shape", SHAPES)
def test_backward_induction_skips_no_action_that_matters(shape):
    rows, rewards = shaped(shape, 200)
    values = np.random.default_rng(1).normal(size=200)
    solution = op.solve(MDP(rows, rewards, 0.98, 30, final=values))
    for t in reversed(range(30)):
        values = (rewards + 0.98 * (rows @ values).reshape(200, 2)).max(axis=1)
        assert np.abs(solution.values[t] - values).max() <= solution.error_bound < 1e-9


@pytest.mark.parametrize("horizon", [None, 3])
def test_threads_change_no_bit(horizon):
    mdp = MDP(*shaped("random", 70_000), 0.99, horizon)
    one, three = op.solve(mdp, n_jobs=1), op.solve(mdp, n_jobs=3)
    assert np.array_equal(one.values, three.values)
    assert np.array_equal(one.choices, three.choices)


@every_method
def test_zero_rewards_overflow_and_an_impossible_tolerance(method):
    rows, rewards = shaped("periodic", 100)
    assert not op.solve(MDP(rows, 0 * rewards, 0.999999), method=method).values.any()
    with pytest.raises(ValueError, match="overflow"):
        op.solve(MDP(rows, 1e308 * rewards, 0.99), method=method)
    with pytest.raises(ValueError, match="rounding allows"):
        op.solve(MDP(rows, rewards, 0.99), 1e-18, method=method)


def test_a_long_solve_can_be_interrupted():
    def interrupt(_):
        raise KeyboardInterrupt

    from optant.dp.tabular import solve_tabular

    with pytest.raises(KeyboardInterrupt):
        solve_tabular(MDP(*shaped("corridor", 5000), 1 - 1e-8), 1e-6, "value_iteration", 1, interrupt)
