"""Problems whose answers are published or have a closed form."""

from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import optant as op


def test_jacks_car_rental():
    """Sutton and Barto's example 4.2, with untruncated Poisson tails."""
    problem = op.Problem(
        state={"first": op.Integer(0, 20), "second": op.Integer(0, 20)},
        decision={"move": op.Integer(-5, 5)},
        noise={
            "asked_first": stats.poisson(3),
            "asked_second": stats.poisson(4),
            "back_first": stats.poisson(3),
            "back_second": stats.poisson(2),
        },
        initial={"first": 10, "second": 10},
        derived={
            "held_first": lambda first, move: np.minimum(first - move, 20),
            "held_second": lambda second, move: np.minimum(second + move, 20),
            "rented_first": lambda held_first, asked_first: np.minimum(held_first, asked_first),
            "rented_second": lambda held_second, asked_second: np.minimum(held_second, asked_second),
        },
        transition={
            "first": lambda held_first, rented_first, back_first: np.minimum(
                held_first - rented_first + back_first, 20
            ),
            "second": lambda held_second, rented_second, back_second: np.minimum(
                held_second - rented_second + back_second, 20
            ),
        },
        reward={
            "first": lambda rented_first: 10 * rented_first,
            "second": lambda rented_second: 10 * rented_second,
            "moving": lambda move: -2 * abs(move),
        },
        feasible=lambda first, second, move: (move <= first) & (-move <= second),
        discount=0.9,
    )
    best = op.solve(problem, tolerance=1e-11)
    expected = [421.41406339595744, 574.9483239846917, 636.9896068038124]
    assert best.values[[0, 10, 20], [0, 10, 20]] == pytest.approx(expected, abs=1e-7)
    assert np.array_equal(best.decisions, np.loadtxt(Path(__file__).with_name("jacks_policy.txt")))
    assert best.initial_value == best.value(first=10, second=10)


def test_putermans_inventory():
    """Puterman 2005, sections 3.2 and 4.6.1."""
    problem = op.Problem(
        state={"stock": op.Integer(0, 3)},
        decision={"order": op.Integer(0, 3)},
        noise={"demand": [0, 1, 1, 2]},
        initial={"stock": 0},
        transition={"stock": lambda stock, order, demand: np.maximum(stock + order - demand, 0)},
        reward=lambda stock, order, demand: (
            8 * np.minimum(stock + order, demand) - (4 + 2 * order) * (order > 0) - (stock + order)
        ),
        feasible=lambda stock, order: stock + order <= 3,
        horizon=3,
    )
    best = op.solve(problem)
    expected = np.array([[67, 129, 194, 227], [32, 100, 160, 168], [0, 80, 96, 80], [0, 0, 0, 0]]) / 16
    assert np.abs(best.values - expected).max() <= best.error_bound < 1e-12
    assert best.decisions.tolist() == [[3, 0, 0, 0], [2, 0, 0, 0], [0, 0, 0, 0]]
    assert best.policy.act(stock=0, t=1) == 2
    assert best.policy.act(stock=[0, 1], t=0).tolist() == [3, 0]


def test_growth_model_approaches_its_closed_form():
    """With log utility V(k) = c1 + c2 log k. The reward is NaN on infeasible pairs."""
    capital = op.Real(1e-6, 2, points=500)
    problem = op.Problem(
        state={"k": capital},
        decision={"saved": capital},
        initial={"k": 1.0},
        transition={"k": lambda saved: saved},
        reward=lambda k, saved: np.log(k**0.65 - saved),
        feasible=lambda k, saved: saved < k**0.65,
        discount=0.95,
    )
    closed_form = -34.78560754549539 + 1.699346405228758 * np.log(capital.grid)
    gap = np.abs(op.solve(problem, tolerance=1e-10).values - closed_form)[1:].max()
    assert gap == pytest.approx(0.012681735027225471, abs=1e-6)


@pytest.mark.parametrize(
    ("limit", "expected"), [({"discount": 0.99}, 0.5420259319988), ({"horizon": 100}, 0.74419028783)]
)
def test_frozen_lake(limit, expected):
    lake = np.array([list(row) for row in ("SFFF", "FHFH", "FFFH", "HFFG")])
    down, right = np.array([0, 1, 0, -1]), np.array([-1, 0, 1, 0])
    problem = op.Problem(
        state={"row": op.Integer(0, 3), "column": op.Integer(0, 3)},
        decision={"heading": op.Integer(0, 3)},
        noise={"slip": [-1, 0, 1]},
        initial={"row": 0, "column": 0},
        derived={"way": lambda heading, slip: (heading + slip) % 4},
        transition={
            "row": lambda row, way: np.clip(row + down[way], 0, 3),
            "column": lambda column, way: np.clip(column + right[way], 0, 3),
        },
        reward=lambda next_row, next_column: lake[next_row, next_column] == "G",
        done=lambda row, column: np.isin(lake[row, column], ["H", "G"]),
        **limit,
    )
    best = op.solve(problem, tolerance=1e-10)
    assert best.initial_value == pytest.approx(expected, abs=1e-9)
    assert abs(best.simulated - expected) < 4 * best.simulated.stderr
    assert best.decisions.mask[..., 1, 1].all()


def test_linear_quadratic_control():
    """The Riccati equation gives V(x) = p x² + c and u = -g x. Interpolation adds about p h² / 6 a step."""
    discount, p = 0.9, 1.0
    for _ in range(200):
        p = 1 + discount * p / (1 + discount * p)
    problem = op.Problem(
        state={"x": op.Real(-6, 6, points=241)},
        decision={"u": op.Real(-4, 4, points=161)},
        noise={"w": stats.norm(0, 0.5)},
        initial={"x": 1.0},
        transition={"x": lambda x, u, w: x + u + w},
        cost=lambda x, u: x**2 + u**2,
        discount=discount,
    )
    best = op.solve(problem, noise_points=60)
    assert best.value(x=1.0) == pytest.approx(p + 0.25 * p * discount / (1 - discount), rel=0.003)
    assert best.policy.act(x=1.234) == pytest.approx(-(p - 1) * 1.234, abs=0.03)


def test_newsvendor_needs_no_state():
    problem = op.Problem(
        decision={"order": op.Integer(0, 60)},
        noise={"demand": stats.poisson(30)},
        cost=lambda order, demand: 9 * np.maximum(demand - order, 0) + np.maximum(order - demand, 0),
        horizon=1,
    )
    best = op.solve(problem)
    assert best.policy.act(t=0) == stats.poisson(30).ppf(0.9)
    assert abs(best.simulated - best.value()) < 4 * best.simulated.stderr
