from dataclasses import dataclass

import numpy as np
import pytest
from scipy import stats

import optant as op


def test_a_rule_acts_on_scalars_and_arrays(reorder):
    assert reorder.act(stock=2) == 10
    assert reorder.act(stock=[2, 4]).tolist() == [10, 0]
    assert reorder.replace(high=15).act(stock=2) == 13
    assert reorder.settings == {"low": 3, "high": 12}
    with pytest.raises(ValueError, match="names 'stock'"):
        reorder.act(stok=2)
    with pytest.raises(ValueError, match="no setting 'hi'"):
        reorder.replace(hi=1)


def test_per_row_allows_plain_python(inventory, reorder):
    plain = op.Rule(lambda stock, low, high: high - stock if stock <= low else 0, low=3, high=12)
    assert np.array_equal(
        op.simulate(inventory, plain.per_row(), 30, 0).total, op.simulate(inventory, reorder, 30, 0).total
    )
    with pytest.raises(ValueError, match=r"np\.where"):
        op.simulate(inventory, plain, 30, 0)


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        (lambda stock: 15, r"chose order=15 at t=1, stock=\d+, but that is not feasible"),
        (lambda stock: stock + 0.5, r"chose order=0.5 at t=0, stock=0, but 'order' must be in Integer"),
        (lambda stock: stock - 1, "chose order=-1"),
        (lambda stock: stock * np.nan, "chose order=nan"),
        (lambda stock: stock[:, None], "shape"),
        (lambda stock: {"ordr": 1}, "keys"),
        (lambda demand: demand, "names 'demand'"),
        (lambda stock: np.where(stock < stock.mean(), 1, 0) + (stock == 0) * 9, "mixes rows"),
        (op.Rule(lambda price: price, price=2), "both a setting"),
        (op.Policy, "instance of a Policy"),
        (op.Policy(), "needs a `decide`"),
    ],
)
def test_a_bad_policy_raises(inventory, policy, message):
    with pytest.raises((TypeError, ValueError), match=message):
        op.simulate(inventory, policy, 100, seed=0)


@dataclass
class RunningMean(op.Policy):
    prior: float = 0.0

    def start(self, n):
        self.sum, self.count = np.full(n, self.prior), 1

    def decide(self):
        return self.sum / self.count

    def observe(self, reading):
        self.sum += reading
        self.count += 1
        reading[:] = 0


@pytest.fixture
def guessing():
    return op.Problem(
        decision={"guess": op.Real(-np.inf, np.inf)},
        hidden={"truth": stats.norm()},
        noise={"reading": lambda truth: stats.norm(truth, 1)},
        derived={"error": lambda guess, truth: guess - truth},
        cost=lambda error: error**2,
        horizon=5,
    )


def test_a_learning_policy_reaches_the_bayes_risk(guessing):
    policy = RunningMean()
    runs = op.simulate(guessing, policy, 40_000, seed=0, record="reading")
    assert abs(runs.mean - sum(1 / k for k in range(1, 6))) < 4 * runs.stderr
    assert runs.paths["reading"].all()
    assert not hasattr(policy, "sum")
    assert policy.replace(prior=2.0).act() == 2


@pytest.mark.parametrize("name", ["truth", "error"])
def test_a_policy_cannot_see_what_is_hidden(guessing, name):
    class Peeking(RunningMean):
        observe = {"truth": lambda self, truth: None, "error": lambda self, error: None}[name]

    with pytest.raises(ValueError, match=f"names '{name}'"):
        op.simulate(guessing, Peeking(), 2)


def test_observed_limits_what_a_policy_sees(guessing):
    with pytest.raises(ValueError, match="names 'reading'"):
        op.simulate(guessing.replace(observed=[]), RunningMean(), 2)


def test_observe_sees_the_step_that_was_taken(inventory):
    seen = []

    class Watching(op.Policy):
        def decide(self, stock):
            return 10 - stock

        def observe(self, stock, order, sold, next_stock, reward, price, t):
            seen.append(t)
            assert np.array_equal(next_stock, stock + order - sold)
            assert reward == pytest.approx(price * sold - 3 * order - 10 * (order > 0) - 0.2 * stock)

    op.simulate(inventory, Watching(), 10, horizon=3)
    assert seen == [0, 1, 2]


def test_a_policys_generator_is_fixed_by_the_seed(inventory):
    def orders(seed):
        return op.simulate(inventory, lambda stock, rng: rng.integers(0, 21 - stock), 200, seed, record="order").paths[
            "order"
        ]

    assert np.array_equal(orders(1), orders(1))
    assert (orders(1)[:, 0] != orders(2)[:, 0]).mean() > 0.8


@pytest.mark.parametrize("per_row", [False, True])
def test_each_replication_gets_its_own_draw(inventory, per_row):
    rule = op.Rule(lambda rng: rng.integers(0, 4) + 0 * rng.choice([1, 2]))
    orders = op.simulate(inventory, rule.per_row() if per_row else rule, 4000, 0, horizon=1, record="order").paths[
        "order"
    ]
    assert np.bincount(orders[:, 0]) == pytest.approx([1000] * 4, abs=120)


def test_a_policy_with_memory_that_mixes_rows_is_found(inventory):
    class Mixing(op.Policy):
        def decide(self, stock):
            return np.min([20 - stock, 0 * stock + 5])

    with pytest.raises(ValueError, match="one NumPy number"):
        op.simulate(inventory, Mixing(), 10)


def test_a_solution_is_not_its_policy(inventory):
    with pytest.raises(TypeError, match=r"pass its \.policy"):
        op.simulate(inventory, op.solve(inventory))
