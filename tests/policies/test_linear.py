import itertools
from pathlib import Path

import cloudpickle
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.optimize import linprog

import optant as op
from optant.policies import LinearModel, RollingHorizon, perfect_foresight
from optant.policies.linear import model

PRICES = Path(__file__).parents[3] / "shared" / "data" / "energy" / "pjm_hourly_2005-01.csv"


class Given:
    """Luck from arrays (rows, steps)."""

    def __init__(self, **paths):
        self.paths = {name: np.atleast_2d(path) for name, path in paths.items()}

    def drawn(self, name, law, rows, t, shape):
        return self.paths[name][:, t]

    def moved(self, name, move, positions, t):
        return self.paths[name][:, t]


def battery(**changes):
    return op.Problem(
        state={"level": op.Real(0, 1)},
        decision={"buy": op.Real(0, 2), "sell": op.Real(0, 2)},
        noise={"price": stats.uniform(10, 40)},
        initial={"level": 1.0},
        transition={"level": lambda level, buy, sell: level + 0.9 * buy - sell},
        reward=lambda price, buy, sell: price * (0.9 * sell - buy),
        feasible=lambda level, buy, sell: (sell <= level) & (level + 0.9 * buy - sell <= 1),
    ).replace(**changes)


LIMITS = LinearModel({"empty": lambda level, sell: sell - level, "full": lambda next_level: next_level - 1})


def trade(prices, level=0.5, problem=None, linear=LIMITS, **options):
    levels = np.atleast_1d(level)
    luck = Given(price=prices)
    return linear.plan(problem or battery(), {"level": levels}, len(levels), 0, luck, np.shape(prices)[-1], **options)


def best_trade(prices, level, worth=0.0, discount=1.0, reserve=0.0):
    """By linprog, over the purchases and then the sales, with the levels summed out."""
    steps = len(prices)
    after = np.kron([0.9, -1], np.tri(steps))
    before = np.kron([0.9, -1], np.tri(steps, k=-1))
    gains = np.kron([-1, 0.9], prices * discount ** np.arange(steps)) + worth * discount**steps * after[-1]
    limits = np.vstack([np.kron([0, 1], np.eye(steps)) - before, after])
    found = linprog(-gains, limits, np.repeat([level - reserve, 1 - level], steps), bounds=(0, 2))
    return worth * discount**steps * level - found.fun


def test_a_rolling_horizon_matches_linprog():
    generator = np.random.default_rng(0)
    prices, levels = generator.normal(20, 20, (12, 7)), generator.random(12)
    plan = trade(prices, levels, battery(discount=0.95), terminal=lambda level: 18 * level)
    assert plan.gain == pytest.approx([best_trade(*row, 18, 0.95) for row in zip(prices, levels, strict=True)])


def test_final_is_paid_at_the_horizon_and_terminal_only_short_of_it():
    prices, problem = np.array([30.0, 10, 20, 50]), battery(horizon=3, final=lambda level: 40 * level)
    for steps, reached, worth in [(2, 2, 5), (3, 3, 40), (4, 3, 40)]:
        plan = trade(prices[:steps], 0.5, problem, terminal=lambda level: 5 * level)
        assert plan.gain == pytest.approx(best_trade(prices[:reached], 0.5, worth))


@pytest.mark.parametrize("unit", [1e-12, 1e9])
def test_the_unit_of_money_does_not_matter(unit):
    prices = np.random.default_rng(1).uniform(10, 50, 20)
    assert trade(prices * unit).gain / unit == pytest.approx(best_trade(prices, 0.5))


def test_buffers_are_kept_and_yield_no_more_than_they_must():
    prices = np.array([50.0, 10, 40, 20])
    assert trade(prices, buffers={"empty": 0.2}).gain == pytest.approx(best_trade(prices, 0.5, reserve=0.2))
    short = trade([50.0, 10], 0.1, buffers={"empty": 0.2})
    assert (short.decisions["sell"], short.decisions["buy"]) == pytest.approx((0, 0.1 / 0.9))
    with pytest.raises(ValueError, match="'emty', which names no constraint"):
        trade(prices, buffers={"emty": 0.2})


@pytest.mark.skipif(not PRICES.is_file(), reason="the real tables are not beside the checkout")
def test_perfect_foresight_on_real_prices():
    assert trade(pd.read_csv(PRICES)["rt_lmp"].to_numpy()[:192], 1.0).gain == pytest.approx(635.45444444, abs=1e-7)


def test_a_row_is_the_same_to_the_bit_in_any_batch(monkeypatch):
    generator = np.random.default_rng(2)
    # Few distinct prices and no losses make many ties.
    problem = battery(
        reward=lambda price, buy, sell: price * (sell - 0.9 * buy),
        noise={"price": stats.uniform(0, 3), "leak": stats.uniform()},
        transition={"level": lambda level, buy, sell, leak: leak * level + 0.9 * buy - sell},
        feasible=None,
    )
    prices, leaks = generator.integers(0, 3, (2, 40, 12)) * np.array([1, 0.5])[:, None, None]
    levels = generator.random(40)

    def answers(rows):
        luck = Given(price=prices[rows], leak=leaks[rows])
        plan = LIMITS.plan(problem, {"level": levels[rows]}, len(rows), 0, luck, 12)
        return np.column_stack([plan.gain, *plan.decisions.values()])

    together, order = answers(np.arange(40)), generator.permutation(40)
    np.testing.assert_array_equal(answers(order), together[order])
    np.testing.assert_array_equal(np.vstack([answers([row]) for row in range(10)]), together[:10])
    monkeypatch.setattr(model, "_CELLS_AT_ONCE", 1)
    np.testing.assert_array_equal(answers(np.arange(5)), together[:5])


@pytest.mark.parametrize("scale", [1, 1e6])
def test_decisions_pass_an_exact_feasible(scale):
    generator = np.random.default_rng(3)
    mix = generator.uniform(0.1, 1, (3, 4))

    def excess(x, need):
        met = x @ mix.T
        return np.column_stack([need - met[:, 0], 0.7 * need - met[:, 1], met[:, 2] - 3 * need])

    problem = op.Problem(
        state={"need": op.Real(0, scale)},
        decision={"x": op.Real(0, 50 * scale, shape=4)},
        noise={"prices": stats.uniform(np.zeros(4), 1)},
        initial={"need": scale},
        transition={"need": lambda need: need},
        cost=lambda x, prices: (x * prices).sum(axis=1),
        feasible=lambda x, need: (excess(x, need) <= 0).all(axis=1),
    )
    state, prices = {"need": generator.random(200) * scale}, generator.normal(0.3, 0.5, (200, 1, 4))
    plan = LinearModel(excess).plan(problem, state, 200, 0, Given(prices=prices), 1)
    assert problem.feasible(plan.decisions["x"], state["need"]).all()
    # A matrix product rounds differently for one row.
    assert all(problem.feasible(x[None], need) for x, need in zip(plan.decisions["x"], state["need"], strict=True))
    assert (plan.decisions["x"] * prices[:, 0]).sum(axis=1) == pytest.approx(-plan.gain, abs=1e-7 * scale)


def plant():
    return op.Problem(
        state={"stock": op.Integer(-20, 20)},
        decision={"make": op.Integer(0, 3), "run": op.Integer(0, 1)},
        noise={"demand": stats.poisson(2)},
        initial={"stock": 0},
        transition={"stock": lambda stock, make, demand: stock + make - demand},
        cost={"making": lambda make, run, demand: (2.5 - demand) * make + 2 * run, "held": lambda stock: 0.3 * stock},
        feasible=lambda make, run: make <= 3 * run,
        discount=0.9,
    )


RUNNING = LinearModel(lambda make, run: make - 3 * run)
DEMANDS = np.array([[0, 4, 1], [3, 0, 5], [1, 4, 4], [2, 2, 0]])


def played(makes, demands):
    """The gain of a plan, and its lowest stock."""
    stocks = np.cumsum([1, *(makes - demands)])
    costs = (2.5 - demands) * makes + 2 * (np.array(makes) > 0) + 0.3 * stocks[:-1]
    return -costs @ 0.9 ** np.arange(3), stocks.min()


@pytest.mark.parametrize("worst", [False, True])
@pytest.mark.parametrize("shared", [1, 2, 3])
def test_integer_scenarios_match_brute_force(shared, worst):
    def worth(first):
        rests = list(itertools.product(range(4), repeat=3 - shared))
        gains = [max(played((*first, *rest), demands)[0] for rest in rests) for demands in DEMANDS]
        return min(gains) if worst else np.mean(gains)

    options = {"scenarios": 4, "shared_steps": shared, "worst": worst}
    plan = RUNNING.plan(plant(), {"stock": np.array([1])}, 1, 0, Given(demand=DEMANDS), 3, **options)
    worths = {first: worth(first) for first in itertools.product(range(4), repeat=shared)}
    assert plan.gain == pytest.approx(max(worths.values()))
    assert plan.gain == pytest.approx(max(v for first, v in worths.items() if first[0] == plan.decisions["make"][0]))
    assert plan.decisions["make"].dtype == np.int64


@pytest.mark.parametrize("risk", [0, 0.25, 0.5, 1])
@pytest.mark.parametrize("floor", [0, 1, 2])
def test_chance_constraints_match_brute_force(risk, floor):
    outcomes = []
    for makes in itertools.product(range(4), repeat=3):
        gains = [played(makes, demands)[0] for demands in DEMANDS]
        failures = ((1 + np.cumsum(makes - DEMANDS, axis=1)).min(axis=1) < floor).sum()
        outcomes.append((-max(failures, 4 * risk), np.mean(gains)))
    options = {"scenarios": 4, "shared_steps": 3, "chance": lambda next_stock: floor - next_stock, "risk": risk}
    plan = RUNNING.plan(plant(), {"stock": np.array([1])}, 1, 0, Given(demand=DEMANDS), 3, **options)
    assert plan.gain == pytest.approx(max(outcomes)[1])


def test_two_stages_order_the_newsvendors_quantile():
    problem = op.Problem(
        state={"stock": op.Real(0, 200), "demand": op.Real(0, 100)},
        decision={"order": op.Real(0, 100), "sell": op.Real(0, np.inf)},
        noise={"coming": stats.uniform(0, 100)},
        initial={"stock": 0, "demand": 0},
        transition={"stock": lambda stock, order, sell: stock + order - sell, "demand": lambda coming: coming},
        reward=lambda order, sell: 10 * sell - 3 * order,
    )
    linear = LinearModel(lambda sell, stock, demand: np.column_stack([sell - stock, sell - demand]))
    demands = np.random.default_rng(4).uniform(0, 100, (2, 21))
    luck, state = Given(coming=demands.reshape(-1, 1).repeat(2, axis=1)), {"stock": np.zeros(2), "demand": np.zeros(2)}
    assert linear.plan(problem, state, 2, 0, luck, 2, scenarios=21).decisions["order"] == pytest.approx(
        np.sort(demands)[:, 14]
    )
    robust = linear.plan(problem, state, 2, 0, luck, 2, scenarios=21, worst=True)
    assert robust.gain == pytest.approx(7 * demands.min(axis=1))


def test_a_markov_state_may_enter_in_any_way_and_end_the_episode():
    problem = battery(
        state={"level": op.Real(0, 1), "mood": op.Choice(["low", "high", "shut"])},
        initial={"level": 0.0, "mood": "low"},
        transition={**battery().transition, "mood": op.Markov(np.full((3, 3), 1 / 3))},
        reward=lambda mood, buy, sell: np.where(mood == "low", 10, 40) * (0.9 * sell - buy),
        done=lambda mood: mood == "shut",
        final=lambda level: 15 * level,
    )
    moods = np.array([["shut", "high", "low"], ["high", "shut", "high"], ["high", "low", "low"]])
    state, luck = {"level": np.zeros(3), "mood": np.array(["low"] * 3)}, Given(next_mood=moods, price=np.zeros((3, 3)))
    expected = [best_trade(np.array(p), 0, worth) for p, worth in [([10], 15), ([10, 40], 15), ([10, 40, 10], 0)]]
    assert LIMITS.plan(problem, state, 3, 0, luck, 3).gain == pytest.approx(expected)


def test_only_the_given_luck_needs_to_be_valid():
    problem = battery(price=np.zeros(1), reward=lambda price, buy, sell: (0.9 * sell - buy) / price)
    assert trade([0.1, 0.02], 0.5, problem).gain == pytest.approx(best_trade(np.array([10, 50]), 0.5))


def test_a_rolling_horizon_that_is_told_the_future_earns_the_bound():
    prices, problem = np.random.default_rng(5).uniform(5, 60, 12), battery(horizon=12)
    policy = RollingHorizon(problem, 12, linear=LIMITS, forecast={"price": prices})
    earned = op.simulate(problem, policy, 2, seed=0, replay={"price": prices}).total
    bound = perfect_foresight(problem, 2, seed=0, replay={"price": prices}, linear=LIMITS).total
    assert [*earned, *bound] == pytest.approx([best_trade(prices, 1.0)] * 4)


def test_equalities_hold():
    linear = LinearModel(LIMITS.constraints, equalities=lambda buy, sell: buy + sell - 0.3)
    plan = trade([20.0], 0.1, linear=cloudpickle.loads(cloudpickle.dumps(linear)))
    assert (plan.decisions["buy"], plan.decisions["sell"]) == pytest.approx((0.2, 0.1))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"reward": lambda buy, sell: sell - buy**2}, "the reward is not linear"),
        ({"reward": lambda buy, sell, level: level * sell - buy}, "the reward is not linear"),
        ({"reward": {"sales": lambda sell: 1e9 * sell, "fee": lambda buy: -1e-3 * (buy > 0)}}, "term 'fee' is not"),
        ({"reward": lambda sell: np.log(sell)}, "the reward is not linear"),
        ({"reward": lambda sell, t: sell ** (1 + (t == 2))}, "not linear .* t=2"),
        ({"reward": lambda sell: sell - 9 * (abs(sell - 0.5) < 1e-4)}, "the reward is not linear"),
        ({"transition": {"level": lambda level, buy: np.minimum(level + buy, 1)}}, "transition of 'level' is not"),
        ({"final": lambda level: np.sqrt(level), "horizon": 3}, "final is not linear"),
        ({"price": lambda sell: stats.norm(30 - sell)}, "noise 'price' in advance, but it depends on 'sell'"),
        ({"done": lambda level: level <= 0}, "done in advance"),
        ({"decision": {"buy": op.Choice([0, 1, 5]), "sell": op.Real(0, 1)}}, "'buy' to be Integer or Real"),
        ({"feasible": lambda sell: sell <= 0.1}, "the problem's `feasible` does not"),
    ],
)
def test_what_is_not_linear_is_refused_by_name(changes, message):
    problem = battery(**changes)
    linear = LinearModel({**LIMITS.constraints, "rate": lambda sell: sell - 0.5})
    with pytest.raises(ValueError, match=message):
        trade([50.0, 20, 10], 0.9, problem, linear)


@pytest.mark.parametrize(
    ("constraint", "error", "message"),
    [
        (lambda buy, sell: buy * sell, ValueError, "the constraint 'mine' is not linear"),
        (lambda sell, level: sell <= level, TypeError, "return a - b"),
        (lambda sel: sel, ValueError, "names 'sel'"),
        (lambda sell: 3 - sell, ValueError, r"t=0, level=0.5 has no plan"),
        (3, TypeError, "must be a function"),
    ],
)
def test_bad_constraints_are_explained(constraint, error, message):
    with pytest.raises(error, match=message):
        trade([50.0, 20], linear=LinearModel({"mine": constraint}))


def test_a_missing_constraint_and_a_huge_program_are_explained():
    endless = battery(decision={"buy": op.Real(0, 1), "sell": op.Real(0, np.inf)})
    with pytest.raises(ValueError, match="without limit"):
        trade([50.0, 20], 0.5, endless, LinearModel())
    with pytest.raises(ValueError, match="fewer steps or scenarios"):
        trade([50.0, 20], scenarios=10**8)
