"""Stating an `MDP`."""

import pickle

import numpy as np
import pytest
from scipy import sparse

import optant as op
from optant.dp.mdp import MDP

CHANCES = np.array([[[0.5, 0.5, 0], [0, 1, 0]], [[0, 0, 1], [0, 1, 0]], [[0, 0, 1], [0, 0, 1]]])
REWARDS = np.array([[1.0, 2], [3, -1], [0, 0]])


def as_sparse(chances):
    return sparse.csr_array(chances.reshape(6, 3))


every_form = pytest.mark.parametrize("form", [np.asarray, as_sparse])


def changed(array, where, value):
    copy = array.copy()
    copy[where] = value
    return copy


@pytest.mark.parametrize("index", [np.int32, np.int64])
def test_nothing_is_copied_and_nothing_can_change(index):
    rows = as_sparse(CHANCES)
    rows.indices, rows.indptr = rows.indices.astype(index), rows.indptr.astype(index)
    mdp = MDP(rows, REWARDS, 0.9)
    assert all(np.shares_memory(getattr(mdp.sparse, name), getattr(rows, name)) for name in ("data", "indices"))
    assert np.shares_memory(MDP(CHANCES, REWARDS, 0.9).transitions, CHANCES)
    assert np.shares_memory(mdp.rewards, REWARDS)
    with pytest.raises(AttributeError, match="cannot be changed"):
        mdp.discount = 0.5


@pytest.mark.parametrize(
    ("settings", "criterion"),
    [({}, "until done"), ({"done": []}, "average"), ({"discount": 0.5}, "discounted"), ({"horizon": 2}, "horizon")],
)
@every_form
def test_the_criterion_survives_pickling(form, settings, criterion):
    assert pickle.loads(pickle.dumps(MDP(form(CHANCES), REWARDS, **settings))).criterion == criterion


@every_form
@pytest.mark.parametrize(
    ("row", "reward", "message"),
    [
        ([0.5, 0.4, 0], 1, "chances of state 1, action 0 sum to 0.9"),
        ([1.5, -0.5, 0], 1, "state 1, action 0 leads to state 1 is -0.5"),
        ([np.nan, 1, 0], 1, "state 1, action 0 leads to state 0 is nan"),
        ([1, 0, 0], np.nan, "reward of state 1, action 0 is nan"),
        ([1, 0, 0], np.inf, "reward of state 1, action 0 is inf"),
    ],
)
def test_a_faulty_pair_raises_unless_it_is_ignored(form, row, reward, message):
    chances, rewards = form(changed(CHANCES, (1, 0), row)), changed(REWARDS, (1, 0), reward)
    with pytest.raises(ValueError, match=message):
        MDP(chances, rewards, 0.5)
    assert op.solve(MDP(chances, changed(REWARDS, (1, 0), -np.inf), 0.5)).values == pytest.approx([1, -2, 0])
    assert op.solve(MDP(chances, rewards, 0.5, done=[1], final=8)).values == pytest.approx([6, 8, 0])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"discount": 1.1}, "discount"),
        ({"initial": 3}, "initial"),
        ({"initial": [0.5, 0.1, 0]}, "sum to 0.6"),
        ({"done": [3]}, "state 3"),
        ({"done": [0, 0, 1]}, "booleans"),
        ({"discount": 0.5, "final": 1}, "has neither"),
        ({"state": {"stock": op.Integer(0, 3)}}, "4 points"),
    ],
)
def test_bad_settings_raise(settings, message):
    with pytest.raises((ValueError, TypeError), match=message):
        MDP(CHANCES, REWARDS, **settings)


def test_a_sparse_column_out_of_range_raises():
    rows = as_sparse(CHANCES)
    rows.indices[0] = 3
    with pytest.raises(ValueError, match="not there"):
        MDP(rows, REWARDS)


@every_form
def test_single_precision_chances_lose_no_mass(form):
    chances = np.full((3, 2, 3), 1 / 3, np.float32)
    mdp = MDP(form(chances), np.ones((3, 2)), 0.999999)
    assert op.solve(mdp).values == pytest.approx(1e6)
    assert mdp.sparse @ np.ones(3) == pytest.approx(1, abs=1e-14)


@every_form
def test_a_dead_end_matters_only_where_it_can_be_reached(form):
    rewards = changed(REWARDS, 1, -np.inf)
    assert np.array_equal(op.solve(MDP(form(CHANCES), rewards, 0.5)).values, [np.nan, np.nan, 0], equal_nan=True)
    with pytest.raises(ValueError, match="state 1 has no allowed action"):
        MDP(form(CHANCES), rewards, 0.5, initial=0)
    assert op.solve(MDP(form(CHANCES), rewards, horizon=1, initial=0)).values[0, 0] == 2
