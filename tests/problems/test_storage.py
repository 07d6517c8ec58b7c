import numpy as np
import pytest

import optant as op
from optant.problems import Storage

LONG_RUN_COSTS = {0: (2173.9, 120.6, -1208.8), 200: (3049.4, 101.5, -1568.3)}


def long_run_cost(problem, policy, **options):
    return op.dp.evaluate(problem.replace(discount=1), policy, **options).gain


@pytest.fixture(scope="module", params=[0, 200], ids=["no storage", "storage"])
def plant(request):
    return Storage(capacity=request.param), LONG_RUN_COSTS[request.param]


def test_the_agnostic_forecast(plant):
    problem, (agnostic, _, _) = plant
    # The cost jumps where the plan changes output, which the default cells place only to within 0.05%.
    assert long_run_cost(problem, problem.forecast_rule(), noise_points=600) == pytest.approx(agnostic, abs=1)


def test_model_2(plant):
    problem, (_, direct, _) = plant
    assert long_run_cost(problem, op.solve(problem).policy) == pytest.approx(direct, abs=1)


def test_the_perfect_forecast(plant):
    problem, (_, _, perfect) = plant
    foreseen = problem.replace(model=1)
    assert long_run_cost(foreseen, op.solve(foreseen).policy) == pytest.approx(perfect, abs=1)


@pytest.mark.parametrize("capacity", [0, 200])
def test_a_task_driven_forecast_closes_most_of_the_gap_to_model_2(capacity):
    problem = Storage(capacity=capacity, demand_points=35, storage_points=21)
    spaces = {"intercept": op.Real(60, 400)}
    tuned = op.tune(problem, problem.forecast_rule(), spaces, horizon=30, budget=3000, seed=0)
    agnostic, direct, _ = LONG_RUN_COSTS[capacity]
    assert long_run_cost(problem, tuned.policy) < direct + 0.05 * (agnostic - direct)


def test_default_noise_cells_resolve_the_long_run_optimum():
    problem = Storage(discount=1, demand_points=35, storage_points=41)
    fine = op.solve(problem, noise_points=1000).gain
    assert fine == pytest.approx(65, abs=2)
    assert op.solve(problem).gain == pytest.approx(fine, rel=0.02)


def test_four_days_by_hand():
    plan = ["store", "store", "unstore", "none"]
    runs = op.simulate(
        Storage(capacity=50),
        lambda t: {"output": 360, "storing": plan[t]},
        replications=1,
        replay={"shock": [0, 9, 9, -9]},
        record=["demand", "supply", "next_stored", "cost"],
    )
    paths = {name: np.asarray(path[0]) for name, path in runs.paths.items()}
    np.testing.assert_allclose(paths["demand"], [215, 400, 400, 60])
    np.testing.assert_allclose(paths["supply"], [324, 324, 365, 360])
    np.testing.assert_allclose(paths["next_stored"], [36, 50, 45, 45])
    np.testing.assert_allclose(paths["cost"] - 4000, [-20 * 215, 7600 - 20 * 324, 3500 - 20 * 365, -20 * 60])


def test_the_plan_behind_a_forecast_uses_a_replaced_cost():
    frugal = Storage(capacity=0).replace(cost=lambda output: output)
    assert frugal.forecast_rule().act(last_demand=400, stored=0)["output"] == 90
