import functools
import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import optant as op


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"reward": lambda stok: stok}, "names 'stok'.*Did you mean 'stock'.*on offer are: stock, order, demand"),
        ({"parameters": {"price": 8, "stock": 1}}, "'stock' is both a state and a parameter"),
        ({"parameters": {"price": 8, "t": 1}}, "'t' is both the step number"),
        ({"parameters": {"price": 8, "unit cost": 1}}, "cannot be the name"),
        ({"feasible": lambda sold: sold > 0}, "feasible depends on 'demand'"),
        ({"derived": {"sold": lambda lost: lost, "lost": lambda sold: sold}}, "circle"),
        ({"initial": {}}, "initial lacks the state variable 'stock'"),
        ({"initial": {"stock": 21}}, r"21, which is not in Integer\(0, 20\)"),
        ({"initial": {"stock": 0.5}}, "0.5, which is not in"),
        ({"transition": {"stock": op.Markov(np.eye(3))}}, "3 rows"),
        ({"transition": {"stock": np.eye(21)}}, "must be a function"),
        ({"transition": {"stock": np.minimum}}, "by name|signature"),
        ({"reward": None}, "either reward or cost"),
        ({"decision": {"order": range(5)}}, "needs a space"),
        ({"discount": 1.1}, "discount must be at most 1"),
        ({"horizon": 2.5}, "whole number"),
        ({"observed": ["sales"]}, "observed lists 'sales'"),
        ({"done": lambda order: order > 0}, "done names 'order'"),
        ({"prize": 9}, "Did you mean 'price'"),
    ],
)
def test_a_bad_statement_raises_at_definition(inventory, parts, message):
    with pytest.raises((TypeError, ValueError), match=message):
        inventory.replace(**parts)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: op.Integer(3, 2), "high must be at least 3"),
        (lambda: op.Real(1, 1), "below high"),
        (lambda: op.Real(0, 1, points=1), "at least 2"),
        (lambda: op.Real(0, 1, points=[0.5, 0.2]), "rising order"),
        (lambda: op.Real(0, 1, points=[0, 2]), "must lie from"),
        (lambda: op.Real(0, math.inf, points=5), "finite range"),
        (lambda: op.Choice([1, 1]), "no repeat"),
        (lambda: op.Choice("abc"), "list of values"),
        (lambda: op.Markov([[0.5, 0.4], [0, 1]]), "row 0 .* sums to 0.9"),
        (lambda: op.Markov([[1.5, -0.5], [0, 1]]), r"-0.5 at \[0, 1\]"),
        (lambda: op.Markov([[np.nan, 1], [0, 1]]), r"nan at \[0, 0\]"),
        (lambda: op.Rule(lambda stock: 0, lo=3), "does not name its setting 'lo'"),
    ],
)
def test_bad_parts_are_refused(make, message):
    with pytest.raises((TypeError, ValueError), match=message):
        make()


def test_replace_changes_a_copy(inventory, reorder):
    sold = op.simulate(inventory, reorder, 50, seed=0, record="sold")
    dearer = op.simulate(inventory.replace(price=9), reorder, 50, seed=0)
    assert dearer.total - sold.total == pytest.approx(sold.paths["sold"].sum(axis=1))
    assert inventory.parameters == {"price": 8.0}


def test_parameters_reach_the_noise_and_are_kept_safe():
    rates = np.array([0.0, 1.0])
    problem = op.Problem(
        decision={"nothing": op.Choice([0])},
        noise={"coin": lambda rate: stats.bernoulli(rate)},
        derived={"rate": lambda rates, t: rates[t]},
        reward=lambda coin, t: coin * (t + 1),
        parameters={"rates": rates},
        horizon=2,
    )
    rates[:] = 0
    assert op.simulate(problem, lambda: 0, 5).mean == op.solve(problem).initial_value == 2


def writes_into_its_arguments(stock, order, sold):
    stock += order
    stock -= sold
    order[:] = -1
    return stock


def test_a_function_that_writes_into_its_arguments_corrupts_nothing(inventory, reorder):
    writing = inventory.replace(transition={"stock": writes_into_its_arguments})
    assert np.array_equal(op.simulate(writing, reorder, 20, 0).total, op.simulate(inventory, reorder, 20, 0).total)
    assert np.array_equal(op.solve(writing).values, op.solve(inventory).values)


def test_defaults_and_partials_keep_their_values(inventory, reorder):
    def paid(sold, price, tax=2):
        return 0 * sold + price - tax

    assert op.simulate(inventory.replace(reward=functools.partial(paid, price=5)), reorder, 3).mean == 52 * 3


@pytest.mark.parametrize(
    ("sold", "message"),
    [
        (lambda stock, demand: np.min([stock, demand]), "mixes rows.*np.minimum"),
        (lambda stock, demand: np.minimum(stock, demand.max()) // 4, "mixes rows"),
        (lambda stock, demand: np.sort(demand) * 0 + np.minimum(stock, np.sort(demand)), "mixes rows"),
        (lambda stock, demand: min(stock, demand), "one number.*np.minimum"),
        (lambda stock, demand: stock if stock < demand else demand, "one number.*np.where"),
        (lambda demand: math.floor(demand), "one number"),
        (lambda demand: demand[:3], r"derived 'sold' returned shape \(3,\)"),
        (lambda demand: None, "returned None"),
    ],
)
def test_functions_that_are_not_row_by_row_are_found(inventory, reorder, sold, message):
    problem = inventory.replace(derived={"sold": sold})
    for _ in range(2):
        with pytest.raises((TypeError, ValueError), match=message):
            op.simulate(problem, reorder, 100, seed=0)
    with pytest.raises((TypeError, ValueError), match=message):
        op.solve(problem)


@pytest.mark.parametrize(
    "paid",
    [
        lambda t, least: np.where(t < 10, least, 0),
        lambda t, least: np.where(t >= 10, least, 0),
        lambda t, least: least,
    ],
)
def test_mixing_is_found_in_a_late_branch_and_beside_a_huge_penalty(inventory, reorder, paid):
    def reward(t, stock, order, demand):
        return np.where(demand > 11, -1e12, paid(t, np.min([stock + order, demand]))) - order

    with pytest.raises(ValueError, match="mixes rows"):
        op.simulate(inventory.replace(reward=reward), reorder, 1000, seed=0)
    with pytest.raises(ValueError, match="mixes rows"):
        op.solve(inventory.replace(reward=reward))


DRAW = np.random.default_rng(0)


@pytest.mark.parametrize(
    "parts",
    [
        {"noise": {"demand": lambda: DRAW.poisson(0.001)}},
        {"noise": {"demand": lambda price: DRAW.poisson(price, 50)}},
        {"noise": {"demand": lambda t: DRAW.poisson(5)}},
        {"initial": {"stock": lambda: DRAW.integers(20)}},
        {"reward": lambda: DRAW.normal()},
        {"reward": lambda sold: sold + DRAW.normal(size=len(sold))},
    ],
)
def test_a_function_that_draws_its_own_numbers_is_refused(inventory, reorder, parts):
    with pytest.raises((TypeError, ValueError), match="draw"):
        op.simulate(inventory.replace(**parts), reorder, 10, seed=0)


@pytest.mark.parametrize("kind", [list, pd.Series, lambda values: dict(enumerate(values))])
def test_no_kind_of_parameter_can_be_corrupted(inventory, reorder, kind):
    def reward(sold, prices):
        prices[0] += 1
        return 0 * sold + prices[0]

    prices = kind([1.0, 2.0])
    problem = inventory.replace(reward=reward, parameters={"prices": prices})
    prices[0] = 50
    assert op.simulate(problem, reorder, 5).mean == 2 * 52
    assert prices[0] == 50


def test_writing_with_ufunc_at_corrupts_nothing(inventory, reorder):
    def after(stock, order, sold):
        np.subtract.at(stock, np.arange(len(stock)), sold)
        return stock + order

    paths = [
        op.simulate(problem, reorder, 1, seed=0, record="stock").paths["stock"]
        for problem in (inventory, inventory.replace(transition={"stock": after}))
    ]
    assert np.array_equal(*paths)


def test_a_labelled_markov_matrix_is_matched_by_label():
    levels = ["low", "mid", "high"]
    matrix = pd.DataFrame([[0, 1, 0], [0, 0, 1], [0, 0, 1]], index=levels, columns=levels)

    def value(table):
        problem = op.Problem(
            state={"price": op.Choice(levels)},
            decision={"nothing": op.Choice([0])},
            initial={"price": "low"},
            transition={"price": op.Markov(table)},
            reward=lambda price: price == "high",
            horizon=5,
        )
        return op.solve(problem).initial_value

    assert value(matrix) == value(matrix.sort_index()) == value(matrix.sort_index(axis=1)) == 3
    with pytest.raises(ValueError, match="labels"):
        value(matrix.rename(index=str.upper, columns=str.upper))


def test_tuples_as_states_and_decisions():
    places = op.Choice([(0, 0), (0, 1)])
    problem = op.Problem(
        state={"place": places},
        decision={"move": places},
        initial={"place": (0, 0)},
        transition={"place": lambda move: move},
        reward=lambda place: np.array([sum(pair) for pair in place]),
        horizon=3,
    )
    assert op.solve(problem).initial_value == 2
    assert op.simulate(problem, op.Rule(lambda place: (0, 1 - place[1])).per_row(), 4).mean == 1
