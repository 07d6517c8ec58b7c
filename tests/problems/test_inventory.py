import numpy as np
import pytest
from scipy import stats

import optant as op
from optant.problems import Inventory


def newsvendor(mean, level, holding=1, shortage=4):
    demand = np.arange(200)
    return stats.poisson(mean).pmf(demand) @ np.maximum(holding * (level - demand), shortage * (demand - level))


@pytest.mark.parametrize(("lead_time", "backorders"), [(0, False), (0, True), (1, True), (2, True)])
def test_the_optimum_is_a_newsvendor_over_the_lead_time(lead_time, backorders):
    problem = Inventory(lead_time=lead_time, backorders=backorders)
    level = min(range(40), key=lambda level: newsvendor(5 * (lead_time + 1), level))
    cost = pytest.approx(newsvendor(5 * (lead_time + 1), level), abs=1e-3)
    assert op.solve(problem).gain == cost
    assert op.dp.evaluate(problem, problem.order_up_to(level)).gain == cost


def test_the_published_optimum_with_lost_sales():
    """Zipkin (2008), "Old and new methods for lost-sales inventory systems": a lead time of 4 and a penalty of 4."""
    assert op.solve(Inventory(lead_time=4, max_order=8, max_stock=30)).gain == pytest.approx(4.73, abs=0.005)


@pytest.mark.parametrize("backorders", [False, True])
@pytest.mark.parametrize("lead_time", range(4))
def test_a_short_horizon_against_every_history(lead_time, backorders):
    demands, periods = [0, 1, 1, 3], 5

    def least_cost(stock, orders):
        def after(orders, demand):
            t = len(orders) - 1
            left = stock + (orders[t - lead_time] if t >= lead_time else 0) - demand
            rest = least_cost(left if backorders else max(left, 0), orders) if t + 1 < periods else 0
            return max(2 * left, -7 * left) + rest

        return min((after((*orders, q), 0) + 2 * after((*orders, q), 1) + after((*orders, q), 3)) / 4 for q in range(3))

    problem = Inventory(demand=demands, holding_cost=2, shortage_cost=7, max_order=2, max_stock=15, horizon=periods)
    solution = op.solve(problem.replace(lead_time=lead_time, backorders=backorders))
    assert solution.initial_value == pytest.approx(least_cost(0, ()))


def test_the_best_order_up_to_rule_under_a_lead_time_of_six():
    problem = Inventory(lead_time=6)
    rules = {level: problem.order_up_to(level) for level in (31, 33, 35)}
    result = op.compare(problem, rules, replications=1000, horizon=300, seed=0, record=["cost"])
    lower, best, higher = (runs.paths["cost"][:, 50:].mean() for runs in result.values())
    assert best == pytest.approx(5.5, abs=0.05)
    assert best < min(lower, higher)


def test_a_policy_sees_sales_but_not_lost_demand():
    assert Inventory().dynamics.observed == ("sold",)
