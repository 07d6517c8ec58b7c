import pickle

import cloudpickle
import numpy as np
import pytest
from scipy import stats

import optant as op
from optant import problems
from optant.experiments.side_by_side import SideBySide
from optant.model.blocks import Settings
from optant.policies import Affine, LookupTable, NeuralNetwork, OrderUpTo, Thresholds
from optant.policies.proposals.functions import propose
from optant.policies.proposals.proposal import Effort, Inapplicable

SHOP = problems.Inventory(lead_time=3, horizon=30)
STORE = problems.StorageBenchmark("S8")
MIXED = op.Problem(
    state={"x": op.Real(-np.inf, np.inf, shape=2), "mood": op.Choice(["calm", "wild"])},
    decision={"push": op.Real(-1, 1, shape=2), "gear": op.Choice(["low", "high"])},
    hidden={"wind": stats.norm()},
    noise={"z": lambda mood: stats.norm(0, 1 + (mood == "wild"))},
    initial={"x": 0, "mood": "calm"},
    transition={"x": lambda x, push, z: x + push + z[:, None], "mood": op.Markov([[0.5, 0.5], [0.2, 0.8]])},
    feasible=lambda push: push.sum(axis=1) <= 1,
    cost=lambda x, gear, wind: (x**2).sum(axis=1) + wind * (gear == "high"),
    done=lambda x: x[:, 0] > 3,
    horizon=6,
)
LIGHT = op.Problem(
    state={"heat": op.Real(0, 10)},
    decision={"fan": op.Choice(["off", "slow", "fast"])},
    initial={"heat": 1},
    transition={"heat": lambda heat: heat},
    cost=lambda heat: heat,
)


def totals(problem, policy):
    return op.simulate(problem, policy, 40, 3).total


def test_order_up_to_and_affine_state_the_usual_rule():
    usual = totals(SHOP, SHOP.order_up_to(18))
    assert np.array_equal(totals(SHOP, OrderUpTo(SHOP, 18)), usual)
    raw = Affine(SHOP, weights=-1, intercept=18, features=["stock", "pipeline"], center=0, scale=1)
    assert np.array_equal(totals(SHOP, raw), usual)
    own = Affine(SHOP, [-1], 18, features=lambda stock, pipeline: stock + pipeline.sum(axis=1), center=0, scale=1)
    assert np.array_equal(totals(SHOP, pickle.loads(cloudpickle.dumps(own))), usual)


def test_a_reorder_point_and_a_cap():
    rule = OrderUpTo(SHOP, level=12, reorder_point=6, cap=8)
    assert rule.act(stock=[0, 4, 5, 6], pipeline=[1, 0], t=0).tolist() == [8, 7, 6, 0]


def test_the_position_leaves_out_what_the_decision_does_not_move():
    assert OrderUpTo(STORE, 5).act(level=[3, 8, 30], wind=4, price=50, t=0).tolist() == [2, -3, -5]


def test_thresholds_drift_and_stay_feasible():
    rule = Thresholds(STORE, "price", [40, 60], [5, 0, -5], drift=[0, -20])
    assert rule.act(level=[28, 9, 9, 2], wind=1, price=[39, 40, 58, 70], t=1).tolist() == [2, 0, -5, -2]
    assert rule.act(level=9, wind=1, price=[49, 50], t=97).tolist() == [0, -5]


def test_labels_as_decisions():
    heats = [-1, 2.9, 5, 11]
    assert Thresholds(LIGHT, "heat", [3, 7], ["off", "slow", "fast"]).act(heat=heats).tolist()[1:3] == ["off", "slow"]
    assert LookupTable(LIGHT, ["fast", "off"], bins={"heat": 2}).act(heat=heats).tolist() == 2 * ["fast"] + 2 * ["off"]


def test_a_table_is_read_by_step_and_state():
    entries = np.random.default_rng(0).integers(-5, 6, (101, 31, 41))
    plain = op.Rule(lambda t, level, price: np.clip(entries[t, level, price - 30], -level, 30 - level))
    table = LookupTable(STORE, entries, on=["t", "level", "price"])
    assert np.array_equal(totals(STORE, table), totals(STORE, plain))


def test_a_network_follows_its_equation():
    rng = np.random.default_rng(0)
    problem = MIXED.replace(feasible=None)
    parts = {"weights": (3, 2), "intercept": 3, "inner": (4, 2), "bias": 4, "outer": (3, 4)}
    w = {name: rng.normal(0, 0.4, shape) for name, shape in parts.items()}
    network = NeuralNetwork(problem, features="x", center=1, scale=2, cap=[0.5, 1, 1], **w)
    x = rng.normal(size=(50, 2))
    z = (x - 1) / 2
    wanted = w["intercept"] + z @ w["weights"].T + np.maximum(z @ w["inner"].T + w["bias"], 0) @ w["outer"].T
    found = network.act(x=x, mood="calm", t=0)
    assert found["push"] == pytest.approx(wanted[:, :2].clip(-1, [0.5, 1]))
    assert np.array_equal(found["gear"] == "high", wanted[:, 2] > 0.5)


@pytest.mark.parametrize(
    "policy",
    [NeuralNetwork(MIXED), Affine(STORE), OrderUpTo(SHOP), Thresholds(STORE, "price"), LookupTable(MIXED, on="mood")],
    ids=lambda policy: type(policy).__name__,
)
def test_candidates_side_by_side_meet_the_luck_that_they_meet_alone(policy):
    rng, problem = np.random.default_rng(1), policy.problem
    some = [{name: rng.uniform(s.low, s.high, s.shape) for name, s in policy.spaces().items()} for _ in range(3)]
    together = SideBySide(problem, policy, "total").run(some, 40, Settings(3), lambda share: None)
    assert together == pytest.approx(np.array([totals(problem, policy.replace(**own)) for own in some]))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Affine(SHOP, weights=[1, 2]), "shape"),
        (lambda: Affine(SHOP, intercept=np.nan), "finite"),
        (lambda: Affine(SHOP, scale=0), "above 0"),
        (lambda: Affine(SHOP, features=["stok"]), "stock"),
        (lambda: Affine(MIXED, features=lambda wind: wind), "cannot be given"),
        (lambda: Affine(SHOP, features=lambda stock: stock - stock.mean()), "mixes rows"),
        (lambda: Affine(SHOP, features=lambda stock: stock / stock).act(stock=0, pipeline=[0, 0], t=0), "NaN"),
        (lambda: OrderUpTo(LIGHT), "numeric decision"),
        (lambda: Thresholds(STORE), "one number"),
        (lambda: Thresholds(LIGHT, drift=1), "horizon"),
        (lambda: Thresholds(LIGHT, decisions=["off", "on"]), "values of"),
        (lambda: LookupTable(problems.Inventory(lead_time=9)), "at most"),
        (lambda: LookupTable(MIXED), "unbounded"),
    ],
)
def test_bad_settings_name_their_cause(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def best_proposed(problem, effort):
    sign, best = 1 if problem.maximize else -1, -np.inf
    for one in propose(problem, effort):
        tuned = op.tune(problem, one.policy, one.spaces, 100, 0, budget=one.budget + 100, horizon=effort.horizon)
        if sign * tuned.score > best:
            best, effort.best_rule = sign * tuned.score, tuned.policy
    return effort.best_rule


def test_the_defaults_beat_order_up_to_on_lost_sales():
    problem = problems.Inventory(lead_time=6)
    found = best_proposed(problem, Effort(0, 200, work=10_000_000))
    assert op.simulate(problem, found, 200, 1, horizon=2000).total.mean() / 2000 < 0.93 * 5.5


def test_the_defaults_take_labels_vectors_and_endings():
    problem = MIXED.replace(feasible=None, done=lambda x: x[:, 0] > 6)
    found = best_proposed(problem, Effort(0, 6, work=20_000_000))
    homing = op.Rule(lambda x: {"push": (-x).clip(-1, 1), "gear": "low"})
    by_hand, tuned = (op.simulate(problem, policy, 2000, 1).total.mean() for policy in (homing, found))
    assert tuned < 1.05 * by_hand


def test_an_unbounded_decision_has_no_defaults():
    problem = op.Problem(decision={"x": op.Real(0, np.inf)}, cost=lambda x: x, horizon=1)
    with pytest.raises(Inapplicable, match="unbounded"):
        next(propose(problem, Effort(0, 1)))


@pytest.mark.parametrize("seed", range(3))
def test_tuning_from_cold_leaves_the_plateau_of_constant_orders(seed):
    shop = problems.Inventory(lead_time=6, horizon=200)
    rule = OrderUpTo(shop)
    tuned = op.tune(shop, rule, rule.spaces(), seed=seed, budget=10_000).policy
    found, *constant = (op.simulate(shop, p, 200, seed=9).mean for p in (tuned, lambda: 4, lambda: 5))
    assert found < 0.97 * min(constant)
