"""Where the decisions land, for losses whose optimum is known."""

import numpy as np
import pytest
from scipy import stats

from optant.supervised import TaskForest, TaskTree

ONE_ROW = np.zeros((1, 1))


def revenue_lost(decision, y):
    return -decision * (decision <= y)


def test_the_forest_follows_a_spread_that_depends_on_x(rng, pinball):
    X = rng.random((8000, 3))
    y = np.where(X[:, 0] > 0.5, 4, 1) * rng.normal(size=8000)
    forest = TaskForest(pinball, min_samples_leaf=100, random_state=0).fit(X, y)
    orders = forest.predict([[0.2, 0.5, 0.5], [0.8, 0.5, 0.5]])
    np.testing.assert_allclose(orders, stats.norm.ppf(0.9) * np.array([1, 4]), rtol=0.15)


def test_the_forest_follows_prices_that_depend_on_x(rng):
    X, y = rng.random((6000, 2)), rng.random(6000)
    z = {"down": np.where(X[:, 0] > 0.5, 3.0, 1.0), "up": np.ones(6000)}

    def cost(decision, y, z):
        return np.where(y > decision, z["down"] * (y - decision), z["up"] * (decision - y))

    forest = TaskForest(cost, bounds=(0, 1), min_samples_leaf=200, random_state=0).fit(X, y, z=z)
    np.testing.assert_allclose(forest.predict([[0.2, 0.5], [0.8, 0.5]]), [0.5, 0.75], atol=0.05)


@pytest.mark.parametrize("factor", [1e-6, 0.01, 30, 1e7, -2])
def test_without_bounds_the_optimum_may_lie_far_outside_y(learner, rng, factor):
    y = rng.uniform(10, 20, 200)
    model = learner(lambda decision, y: (decision - factor * y) ** 2).fit(np.zeros((200, 1)), y)
    assert model.predict(ONE_ROW) == pytest.approx(factor * y.mean(), rel=1e-4)


def test_a_price_is_found_although_the_loss_is_flat_over_the_range_of_y(learner, rng):
    y = rng.choice([1000.0, 3000.0], 200)
    model = learner(lambda decision, y: revenue_lost(decision, y / 100)).fit(np.zeros((200, 1)), y)
    assert model.predict(ONE_ROW) == pytest.approx(30, rel=1e-3)


@pytest.mark.parametrize(
    "loss",
    [
        lambda decision, y: -decision * y,
        lambda decision, y: decision * y,
        lambda decision, y: -np.exp(decision * y),
        lambda decision, y: np.where(y > 1.5, -5 * decision, np.abs(decision - y)),
    ],
)
def test_a_loss_that_falls_without_end_raises(learner, rng, loss):
    with pytest.raises(ValueError, match=r"falls without end.*bounds"):
        learner(loss).fit(rng.random((100, 1)), rng.uniform(1, 2, 100))


def test_a_few_rows_may_fall_without_end_if_the_sum_does_not(learner, rng):
    y = rng.random(200)
    model = learner(lambda decision, y, z: np.where(z, -decision, (decision - y) ** 2))
    model.fit(np.zeros((200, 1)), y, z=np.arange(200) < 20)
    assert model.predict(ONE_ROW) == pytest.approx(y[20:].mean() + 20 / 360, abs=0.01)


@pytest.mark.parametrize(("bounds", "best"), [((0, 7), 7), ((None, 7), 7), ((-np.inf, -3), -3), ((4, 4), 4)])
def test_a_linear_loss_goes_to_the_bound(learner, rng, bounds, best):
    model = learner(lambda decision, y: -decision * y, bounds=bounds).fit(rng.random((50, 1)), rng.random(50))
    assert model.predict(ONE_ROW) == best


@pytest.mark.parametrize("bounds", [(0, 1e4), (-1e9, 1e9), (0, None)])
def test_wide_bounds_cost_nothing(learner, rng, pinball, bounds):
    y = rng.normal(20, 4, 3000)
    decision = learner(pinball, bounds=bounds).fit(np.zeros((3000, 1)), y).predict(ONE_ROW)
    assert pinball(decision, y).mean() < 1.01 * pinball(np.quantile(y, 0.9), y).mean()


@pytest.mark.parametrize("sizes", [[5, 50_000], np.geomspace(1, 1e5, 12)])
def test_a_kiosk_and_a_supermarket_both_get_fine_decisions(learner, rng, pinball, sizes):
    shop = rng.integers(len(sizes), size=6000)
    y = np.array(sizes)[shop] * rng.normal(1, 0.1, 6000)
    decisions = learner(pinball).fit(shop[:, None], y).predict(np.arange(len(sizes))[:, None])
    for number, decision in enumerate(decisions):
        own = y[shop == number]
        assert pinball(decision, own).mean() < 1.03 * pinball(np.quantile(own, 0.9), own).mean()


@pytest.mark.parametrize(("offset", "penalty"), [(1e6, 0), (0, 1e12), (1e6, 1e12), (0, np.inf)])
def test_offsets_and_rare_penalties_leave_the_decisions_of_a_float64_brute_force(learner, rng, offset, penalty):
    group = rng.integers(6, size=3000)
    y = 0.3 + 0.05 * group + rng.normal(0, 0.02, 3000)
    strict = (np.arange(3000) % 500 == 0) & (group < 4)

    def loss(decision, y, z):
        return offset + (decision - y) ** 2 + np.where(z & (decision < 0.4), penalty, 0)

    choices = np.linspace(0, 1, 101)
    best = [choices[loss(choices[:, None], y[group == g], strict[group == g]).sum(axis=1).argmin()] for g in range(6)]
    groups = np.arange(6)[:, None]
    np.testing.assert_array_equal(learner(loss, decisions=choices).fit(group[:, None], y, strict).predict(groups), best)
    np.testing.assert_allclose(learner(loss).fit(group[:, None], y, strict).predict(groups), best, atol=0.012)


def test_a_penalty_that_no_decision_escapes_leaves_the_choice_to_the_other_rows(learner):
    table = np.array([[1e12, 0, 0], [0, 1e12, 1e12]] + [[3, 2, 1]] * 20)
    model = learner(lambda decision, z: z[np.arange(len(z)), decision], decisions=range(3))
    assert model.fit(np.zeros((22, 1)), np.zeros(22), z=table).predict(ONE_ROW) == 2


def test_a_forest_averages_losses_and_so_never_posts_a_price_between_two_peaks(rng):
    X = rng.random((4000, 2))
    y = np.where(rng.random(4000) < 0.1 + 0.5 * X[:, 0], 30.0, 10.0)
    prices = TaskForest(revenue_lost, min_samples_leaf=40, random_state=0).fit(X, y).predict(X)
    assert set(prices) == {10, 30}
    assert (prices[X[:, 0] < 0.15] == 10).all()
    assert (prices[X[:, 0] > 0.85] == 30).all()


def test_finite_decisions_and_outcomes_may_be_text(learner):
    labels = np.array(list("abcdefghijkl"))
    x = np.arange(600) % 12
    model = learner(lambda decision, y: decision != y, decisions=labels.tolist()).fit(x[:, None], labels[x])
    assert model.predict(np.arange(12)[:, None]).tolist() == labels.tolist()


@pytest.mark.parametrize("columns", [4, 24])
@pytest.mark.parametrize("criterion", ["slope", "loss", "squared_error"])
def test_y_may_have_several_columns_and_the_loss_may_name_x(learner, rng, columns, criterion):
    x = np.arange(200) % 2
    y = 5 * x[:, None] + rng.normal(size=(200, columns))
    model = learner(
        lambda decision, y, x: np.square((decision - x[:, 0])[:, None] - y).sum(axis=1), criterion=criterion
    )
    decisions = model.fit(x[:, None], y).predict([[0], [1]])
    np.testing.assert_allclose(decisions, [y[x == 0].mean(), 1 + y[x == 1].mean()], atol=1e-3)


def test_expected_loss_is_exact_at_any_decision(learner, rng):
    y = rng.uniform(5, 15, 100)
    prices = np.array([-3, 7.123, 14.9, 1e6])
    expected = learner(revenue_lost).fit(np.zeros((100, 1)), y).expected_loss(np.zeros((2, 1)), prices)
    np.testing.assert_allclose(expected, [revenue_lost(prices[:, None], y).mean(axis=1)] * 2)


@pytest.mark.parametrize("y", [[3.5], [0.0] * 30, [-2.0] * 3000])
@pytest.mark.parametrize("estimator", [TaskTree, TaskForest])
def test_one_row_or_a_constant_y_gives_that_value(rng, pinball, estimator, y):
    assert estimator(pinball).fit(rng.random((len(y), 2)), y).predict([[0.5, 0.5]]) == y[0]


def test_depth_zero_gives_the_best_constant(rng, pinball):
    X, y = rng.random((1001, 2)), rng.normal(size=1001)
    decisions = TaskTree(pinball, max_depth=0).fit(X, y).predict(X)
    assert len(set(decisions)) == 1
    assert decisions[0] == pytest.approx(np.quantile(y, 0.9), abs=0.005)


def test_a_tiny_share_of_the_rows_is_one_row(pinball):
    forest = TaskForest(pinball, max_samples=0.01, n_estimators=200, random_state=0).fit([[0], [1], [2]], [1, 2, 3])
    assert forest.predict([[0]]) == pytest.approx(3, abs=0.05)
