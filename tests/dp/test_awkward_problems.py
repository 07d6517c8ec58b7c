import pickle

import numpy as np
import pytest
from scipy import stats

import optant as op

LIMITS = [{"horizon": 12}, {"discount": 0.9}]


def walk(**parts):
    """A walk on 0..5 that pays its position."""
    stated = {
        "state": {"x": op.Integer(0, 5)},
        "decision": {"step": op.Integer(-1, 1)},
        "initial": {"x": 2},
        "transition": {"x": lambda x, step: x + step},
        "reward": lambda x: x,
        "feasible": lambda x, step: (x + step >= 0) & (x + step <= 5),
    }
    return op.Problem(**stated | parts)


@pytest.mark.parametrize("limit", LIMITS)
def test_leaving_the_grid_raises(limit):
    backlog = op.Problem(
        state={"stock": op.Integer(-5, 20)},
        decision={"order": op.Integer(0, 10)},
        noise={"demand": stats.poisson(5)},
        initial={"stock": 0},
        transition={"stock": lambda stock, order, demand: stock + order - demand},
        cost=lambda stock, order: 3 * order + np.maximum(-stock, 0),
        **limit,
    )
    with pytest.raises(ValueError, match="'stock' leaves its grid"):
        op.solve(backlog)


@pytest.mark.parametrize("limit", LIMITS)
@pytest.mark.parametrize(("chance", "raises"), [(0.0008, False), (0.0013, True)])
def test_leaving_is_allowed_up_to_one_in_a_thousand(limit, chance, raises):
    problem = walk(noise={"jump": stats.bernoulli(chance)}, transition={"x": lambda jump: 9 * jump}, **limit)
    if raises:
        with pytest.raises(ValueError, match="leaves its grid"):
            op.solve(problem)
    else:
        assert op.solve(problem).initial_value == pytest.approx(2, abs=0.05)


@pytest.mark.parametrize("limit", LIMITS)
def test_leaving_from_states_that_the_policy_avoids_is_harmless(limit):
    problem = walk(transition={"x": lambda x, step: np.where(x == 0, -7, x + step)}, **limit)
    assert op.solve(problem).initial_value == pytest.approx(op.solve(walk(**limit)).initial_value)


@pytest.mark.parametrize("limit", [{"horizon": 1500}, {"discount": 0.9995}])
def test_a_long_run_does_not_dilute_a_sure_exit(limit):
    with pytest.raises(ValueError, match=r"leaves its grid.*for certain"):
        op.solve(walk(transition={"x": lambda x: np.where(x == 2, 9, x)}, **limit))


def test_an_episode_may_end_beyond_the_grid():
    problem = walk(
        feasible=lambda step: step >= 0, reward=lambda: -1, done=lambda x: x > 5, final=lambda x: x, discount=0.9
    )
    best = op.solve(problem)
    assert best.initial_value == pytest.approx(-(1 + 0.9 + 0.81 + 0.729) + 0.9**4 * 6, abs=1e-5)
    assert best.simulated == pytest.approx(best.initial_value, abs=1e-5)


FAULTS = {
    "the reward is NaN or infinite at .*x=0, step=0": {"reward": lambda x: np.where(x == 0, np.nan, x)},
    "transition of 'x' gives NaN.* at .*x=0, step=0": {
        "transition": {"x": lambda x, step: np.where(x == 0, 0.5, x + step)}
    },
    "no decision on the grid is feasible at .*x=0": {"feasible": lambda x, step: (x > 0) & (x + step <= 5)},
}


@pytest.mark.parametrize("limit", LIMITS)
@pytest.mark.parametrize("message", FAULTS)
def test_a_fault_raises_only_where_it_can_be_reached(limit, message):
    faulty = walk(**FAULTS[message], **limit)
    with pytest.raises(ValueError, match=message):
        op.solve(faulty)
    fenced = faulty.replace(feasible=lambda x, step: faulty.feasible(x, step) & ((x != 2) | (step >= 0)))
    best = op.solve(fenced)
    assert best.initial_value == pytest.approx(op.solve(walk(**limit)).initial_value, abs=1e-4)
    assert np.isnan(best.value(x=[0, 1, 2])).tolist() == [True, True, False]


def test_a_fault_beyond_the_horizon_is_not_reached():
    assert op.solve(walk(reward=lambda x: np.where(x == 0, np.nan, x), horizon=2)).initial_value == 5


@pytest.mark.parametrize("noise", [{}, {"gust": stats.norm(0, 1)}])
def test_infeasible_pairs_may_run_off_the_users_tables(noise):
    prize = np.arange(6.0)
    problem = walk(noise=noise, reward=lambda x, step, **rest: prize[x + step] + rest.get("gust", 0), horizon=3)
    assert op.solve(problem).initial_value == pytest.approx(3 + 4 + 5)


def test_feasibility_may_change_with_time():
    problem = walk(
        noise={"gust": stats.norm(0, 1)},
        reward=lambda step, gust: step + gust + 2,
        transition={"x": lambda x: x},
        feasible=lambda step, t: step == t - 1,
        horizon=3,
    )
    assert op.solve(problem).initial_value == pytest.approx(1 + 2 + 3)


def test_minus_infinity_forbids_a_pair():
    problem = walk(reward=lambda x, step: np.where(step == 1, -np.inf, x), horizon=3)
    assert op.solve(problem).initial_value == 6


@pytest.mark.parametrize("offset", [0, 1e6, -1e6])
@pytest.mark.parametrize("discount", [0.999, 0.9999])
def test_a_periodic_chain_with_a_discount_near_one(offset, discount):
    problem = walk(
        transition={"x": lambda x: (x + 1) % 6},
        reward=lambda x, step: offset + (x == 0) - 0.001 * abs(step),
        feasible=None,
        discount=discount,
    )
    best = op.solve(problem)
    exact = offset / (1 - discount) + discount ** (-np.arange(6) % 6) / (1 - discount**6)
    assert np.abs(best.values - exact).max() <= best.error_bound <= 1e-6 * np.abs(exact).max()
    assert not best.decisions.any()


def test_an_offset_does_not_spoil_the_decisions(inventory):
    plain = inventory.replace(horizon=None, discount=0.999)
    shifted = plain.replace(reward={"own": plain.reward, "offset": lambda: 1e6})
    assert np.array_equal(op.solve(shifted).decisions, op.solve(plain).decisions)


@pytest.mark.parametrize("limit", LIMITS)
def test_all_rewards_zero(limit):
    best = op.solve(walk(reward=lambda: 0, **limit))
    assert not best.values.any()
    assert best.error_bound == 0


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"hidden": {"bias": stats.norm()}, "horizon": 2}, "'bias' is hidden"),
        ({"state": {"x": op.Real(0, 5)}, "horizon": 2}, "grid for 'x'"),
        ({"reward": lambda x, t: x * t, "discount": 0.9}, "names `t`"),
        ({"state": {"x": op.Integer(0, 10**10)}, "horizon": 2}, r"GB of memory.*coarsen is 'x'"),
        (
            {"state": {"x": op.Integer(0, 10**6)}, "decision": {"step": op.Real(0, 1, 10**4)}, "horizon": 2},
            "GB of memory",
        ),
        ({"initial": {"x": stats.poisson(4)}, "horizon": 2}, "initial 'x'"),
        ({"reward": lambda x: 1e308 + x, "discount": 0.9}, "overflow"),
        ({"reward": lambda x, step: np.min([x, step]), "horizon": 2}, "mixes rows"),
    ],
)
def test_what_cannot_be_solved_is_refused(parts, message):
    with pytest.raises(ValueError, match=message):
        op.solve(walk(**parts))


@pytest.mark.parametrize("limit", LIMITS)
def test_a_tolerance_below_rounding_raises(limit):
    with pytest.raises(ValueError, match="rounding allows"):
        op.solve(walk(**limit), tolerance=1e-18)


def test_a_real_decision_reaches_the_edge_of_what_is_feasible():
    problem = op.Problem(
        state={"level": op.Real(0, 1, 5)},
        decision={"sell": op.Real(0, 1, 3), "mode": op.Choice(["slow", "fast"])},
        initial={"level": 0.3},
        transition={"level": lambda level, sell: level - sell},
        reward=lambda sell, mode: sell * np.where(mode == "fast", 2, 1),
        feasible=lambda level, sell: sell <= level,
        horizon=1,
    )
    levels = np.linspace(0, 1, 5000)
    decided = op.solve(problem).policy.act(level=levels, t=0)
    assert decided["sell"] == pytest.approx(levels, abs=1e-10)
    assert (decided["sell"] <= levels).all()
    assert op.solve(problem).policy.act(level=levels[1234], t=0) == {"sell": decided["sell"][1234], "mode": "fast"}


def test_a_markov_variable_off_its_grid_mixes_rows():
    """Betting on the next price being high pays from the point where that has an even chance."""
    problem = op.Problem(
        state={"price": op.Real(0, 1, 2)},
        decision={"bet": op.Choice([False, True])},
        initial={"price": 0.0},
        transition={"price": op.Markov([[0.9, 0.1], [0.4, 0.6]])},
        reward=lambda bet, next_price: bet * (next_price - 0.5),
        horizon=1,
    )
    policy = op.solve(problem).policy
    assert policy.act(price=[-5, 0.79, 0.81, 7], t=0).tolist() == [False, False, True, True]


def test_vectors_and_objects_as_states_and_decisions():
    ways = [(0, 1), (1, 0), (1, 1)]
    problem = op.Problem(
        state={"place": op.Integer(0, 3, shape=2)},
        decision={"way": op.Choice(ways)},
        initial={"place": stats.bernoulli(0.5)},
        transition={"place": lambda place, way: np.minimum(place + np.array(way.tolist()), 3)},
        cost=lambda way: np.array([1 + 0.5 * (sum(pair) - 1) for pair in way]),
        done=lambda place: (place == 3).all(axis=1),
        horizon=6,
    )
    best = op.solve(problem)
    assert best.initial_value == pytest.approx((4.5 + 4 + 4 + 3) / 4)
    assert best.policy.act(place=[3, 0], t=0) == (0, 1)
    assert abs(best.simulated - best.initial_value) < 4 * best.simulated.stderr


def test_the_claimed_value_is_printed_beside_the_simulated_one(inventory):
    best = op.solve(inventory)
    assert abs(best.simulated - best.initial_value) < 4 * best.simulated.stderr
    assert f"{best.initial_value:,.4f}" in repr(best)
    assert str(best.simulated) in repr(best)


def test_bad_states_are_refused(inventory):
    best = op.solve(inventory)
    for call, message in [
        (lambda: best.policy.act(stock=3), "needs the step"),
        (lambda: best.policy.act(stock=3, t=52), "solved for 52 steps"),
        (lambda: best.policy.act(stock=2.5, t=0), "cannot be a value"),
        (lambda: best.policy.act(stok=2, t=0), "Did you mean 'stock'"),
        (lambda: best.policy.act(stock=25, t=0), "no feasible decision"),
        (lambda: best.value(stock=21), "off the grid"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


def stay(x):
    return x


def gain(x, step):
    return x * step


def test_a_solution_pickles():
    best = op.solve(walk(state={"x": op.Real(0, 5, 6)}, transition={"x": stay}, reward=gain, feasible=None, horizon=2))
    assert best.policy.act(x=0.5, t=0) == 1
    assert pickle.loads(pickle.dumps(best)).policy.act(x=0.5, t=0) == 1
    assert pickle.loads(pickle.dumps(best.policy)).act(x=0.5, t=0) == 1
