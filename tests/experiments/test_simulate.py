import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy import stats

import optant as op


def test_the_mean_matches_the_exact_value(inventory, reorder, reorder_values):
    runs = op.simulate(inventory, reorder, 20_000, seed=0)
    assert abs(runs.mean - reorder_values[3, 12]) < 4 * runs.stderr
    assert runs.interval(0.9) == pytest.approx(stats.ttest_1samp(runs.total, 0).confidence_interval(0.9))


def test_threads_give_the_same_bits(inventory, reorder):
    one, three = (op.simulate(inventory, reorder, 350_000, seed=1, horizon=5, n_jobs=jobs) for jobs in (1, 3))
    assert np.array_equal(one.total, three.total)
    assert np.array_equal(one.curves["total"].stderr, three.curves["total"].stderr)


@settings(max_examples=10, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(0, 2**70), st.integers(1, 50))
def test_more_replications_extend_the_same_ones(inventory, reorder, seed, count):
    few, many = (op.simulate(inventory, reorder, size, seed, horizon=6) for size in (count, 60))
    assert np.array_equal(few.total, many.total[:count])


def test_a_drawn_seed_is_recorded(inventory, reorder):
    runs = op.simulate(inventory, reorder, 10)
    assert np.array_equal(op.simulate(inventory, reorder, 10, runs.seed).total, runs.total)
    assert op.simulate(inventory, reorder, 10).seed != runs.seed


def test_curves_and_paths_agree_across_blocks(inventory, reorder):
    runs = op.simulate(inventory, reorder, 120_000, seed=2, horizon=4, record=["reward", "stock"])
    running = runs.paths["reward"].cumsum(axis=1)
    assert runs.curves["total"].steps.tolist() == [1, 2, 3, 4]
    assert runs.curves["total"].mean == pytest.approx(running.mean(axis=0))
    assert runs.curves["total"].stderr == pytest.approx(stats.sem(running))
    assert not runs.paths["stock"][:, 0].any()


def test_memory_does_not_grow_with_replications_times_steps(inventory, reorder):
    op.simulate(inventory, reorder, 2)
    tracemalloc.start()
    runs = op.simulate(inventory, reorder, 2000, horizon=1500)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2000 * 1500 * 8 / 10
    assert runs.curves["total"].steps[-1] == 1500
    assert runs.curves["total"].mean[-1] == pytest.approx(runs.mean)


def test_replay_is_a_backtest(inventory, reorder):
    runs = op.simulate(inventory, reorder, 1, horizon=3, replay={"demand": [5, 20, 1, 99]}, record="stock")
    assert runs.paths["stock"].tolist() == [[0, 7, 0]]
    assert runs.mean == pytest.approx((40 - 46) + (56 - 1.4) + (8 - 46))
    assert np.isnan(runs.stderr)


def test_a_state_can_be_replayed():
    problem = op.Problem(
        state={"price": op.Real(0, 1, 2)},
        decision={"sell": op.Choice([1])},
        initial={"price": 0},
        transition={"price": op.Markov(np.eye(2))},
        reward=lambda price, t: price * 10**t,
    )
    assert op.simulate(problem, lambda: 1, 1, replay={"price": [3, 2, 1]}).mean == 123
    gains = problem.replace(reward=lambda price, next_price: next_price - price)
    assert op.simulate(gains, lambda: 1, 1, replay={"price": [100, 101, 103]}).curves["total"].mean.tolist() == [1, 3]
    with pytest.raises(ValueError, match="needs the next 'price' too"):
        op.simulate(gains, lambda: 1, 1, horizon=3, replay={"price": [100, 101, 103]})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"replay": {"demand": [1, 2]}}, "2 values of 'demand', but the horizon is 52"),
        ({"replay": {"demand": [np.nan] * 52}}, "nan at step 0"),
        ({"replay": {"demand": np.ones((52, 2))}}, "one value of 'demand' per step"),
        ({"replay": {"demand": np.ma.masked_equal(np.arange(52), 3)}}, "masked"),
        ({"replay": {"demand": pd.Series(range(52)), "stock": pd.Series(range(52))[::-1]}}, "different pandas indexes"),
        ({"replay": {"sold": [1] * 52}}, "'sold' cannot be replayed"),
        ({"record": ["stok"]}, "Did you mean 'stock'"),
        ({"replications": 10**9, "horizon": 10**4, "record": "stock"}, "record less"),
        ({"replications": 0}, "at least 1"),
        ({"seed": -1}, "at least 0"),
        ({"n_jobs": 0}, "n_jobs"),
    ],
)
def test_bad_arguments_are_refused(inventory, reorder, arguments, message):
    with pytest.raises(ValueError, match=message):
        op.simulate(inventory, reorder, **arguments)


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        (
            {"reward": lambda sold: np.log(sold - 3)},
            r"the reward returned (nan|-inf) at t=0, stock=0, order=12, sold=\d",
        ),
        ({"reward": lambda sold: sold[:, None]}, r"shape \(100, 1\)"),
        ({"transition": {"stock": lambda sold: sold / 2}}, r"transition of 'stock' gave \d.5"),
        ({"noise": {"demand": lambda order: stats.poisson(5 - order)}}, "invalid parameters at t=0, stock=0, order=12"),
        ({"noise": {"demand": lambda stock: stats.poisson(1 + stock.max())}}, "mixes rows"),
        ({"feasible": lambda stock, order: 20 - stock - order}, "True or False"),
        ({"horizon": None}, "give a horizon"),
    ],
)
def test_a_bad_function_is_named(inventory, reorder, parts, message):
    with pytest.raises((TypeError, ValueError), match=message):
        op.simulate(inventory.replace(**parts), reorder, 100, seed=0)


def test_an_error_in_one_thread_reaches_the_caller(inventory):
    with pytest.raises(ValueError, match="not feasible"):
        op.simulate(inventory, lambda: 20, 300_000, n_jobs=2)


@pytest.fixture
def ruin():
    return op.Problem(
        state={"wealth": op.Integer(0, 10)},
        decision={"stake": op.Integer(1, 10)},
        noise={"luck": [-1, 1]},
        initial={"wealth": 3},
        transition={"wealth": lambda wealth, stake, luck: wealth + stake * luck},
        reward=lambda: 0,
        feasible=lambda wealth, stake: stake <= wealth,
        done=lambda wealth: (wealth == 0) | (wealth == 10),
        final=lambda wealth: wealth == 10,
    )


def test_gamblers_ruin(ruin):
    """From 3 of 10, a fair game is won with chance 0.3 and lasts 3 * 7 steps."""
    runs = op.simulate(ruin, lambda: 1, 20_000, seed=0, record="wealth")
    assert abs(runs.mean - 0.3) < 4 * runs.stderr
    assert runs.measures["length"].mean() == pytest.approx(21, abs=0.6)
    assert np.array_equal(runs.paths["wealth"].count(axis=1), runs.measures["length"])
    assert runs.curves["total"].mean[-1] == pytest.approx(runs.mean)


@pytest.mark.parametrize("start", [10, stats.randint(0, 11)])
def test_an_episode_can_be_over_at_its_start(ruin, start):
    runs = op.simulate(ruin.replace(initial={"wealth": start}), lambda: 1, 20_000, seed=0, record="wealth")
    assert abs(runs.mean - (1 if start == 10 else 0.5)) <= 4 * runs.stderr
    assert runs.measures["length"].min() == 0
    assert len(runs.paths["wealth"]) == 20_000


def test_an_episode_that_never_ends_raises(ruin, monkeypatch):
    monkeypatch.setattr("optant.model.episodes.STEP_CAP", 500)
    with pytest.raises(ValueError, match="not done after 500 steps"):
        op.simulate(ruin.replace(noise={"luck": 0}), lambda: 1, 3)


def test_a_state_is_never_clamped(ruin):
    rising = ruin.replace(noise={"luck": 1}, done=None, final=lambda wealth, t: wealth + t, horizon=20, discount=0.5)
    assert op.simulate(rising, lambda: 1, 2).mean == 0.5**20 * (23 + 20)


def test_a_discounted_run_needs_no_horizon(inventory, reorder):
    endless = inventory.replace(horizon=None, discount=0.9, reward=lambda: 1)
    assert op.simulate(endless, reorder, 2).mean == pytest.approx(10, rel=1e-6)


def test_a_markov_state_between_grid_points_mixes_rows():
    matrix = np.array([[0.7, 0, 0.3], [0.1, 0.9, 0], [0, 0, 1]])
    problem = op.Problem(
        state={"x": op.Real(0, 2, 3)},
        decision={"nothing": op.Choice([0])},
        initial={"x": 0.25},
        transition={"x": op.Markov(matrix)},
        reward=lambda: 0,
        horizon=2,
    )
    path = op.simulate(problem, lambda: 0, 50_000, seed=0, record="next_x").paths["next_x"].astype(int)
    first = 0.75 * matrix[0] + 0.25 * matrix[1]
    for step, expected in enumerate([first, first @ matrix]):
        assert np.bincount(path[:, step]) / 50_000 == pytest.approx(expected, abs=0.01)
