import math
import pickle
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.tree import DecisionTreeRegressor

import optant
from optant.supervised import ExpectedLoss, PlanCost, Recalibrated, TaskForest, TaskLinear, TaskNeighbors, TaskTree


def book_vans(forecast):
    return {"vans": math.ceil(forecast / 10)}


def delivery_cost(plan, y):
    return 20 * plan["vans"] + 9 * np.maximum(y - 10 * plan["vans"], 0)


@pytest.fixture
def data(rng):
    X = np.repeat([[0.0], [1.0]], 100, axis=0)
    return X, rng.gamma(8, 3 + 6 * X[:, 0])


@pytest.mark.parametrize(
    "method",
    [
        TaskTree,
        lambda loss, **settings: TaskForest(loss, n_estimators=3, max_samples=None, **settings),
        TaskNeighbors,
        TaskLinear,
        ExpectedLoss,
        lambda loss, **settings: Recalibrated(DecisionTreeRegressor(), loss, **settings),
    ],
)
@pytest.mark.parametrize("bounds", [None, (0, 200)])
def test_forecasts_lead_to_the_cheapest_plans(data, method, bounds):
    loss, (X, y) = PlanCost(book_vans, delivery_cost, step=5), data
    best = np.argmin([delivery_cost({"vans": vans}, y).reshape(2, -1).mean(axis=1) for vans in range(20)], axis=0)
    model = method(loss, bounds=bounds)
    if "random_state" in model.get_params():
        model.set_params(random_state=0)
    assert loss.plans(model.fit(X, y).predict([[0], [1]])) == [{"vans": vans} for vans in best]


def test_a_whole_search_runs_the_optimiser_once_for_each_forecast(data):
    seen = Counter()

    def optimiser(forecast):
        seen[forecast] += 1
        return book_vans(forecast)

    loss = PlanCost(optimiser, delivery_cost, step=5)
    GridSearchCV(TaskTree(loss, bounds=(0, 200)), {"max_depth": [0, 1]}, cv=2).fit(*data)
    assert set(seen.values()) == {1}
    assert set(seen) <= set(range(0, 201, 5))
    assert loss.calls == len(seen)


@pytest.mark.parametrize("vectorised", [True, False])
@pytest.mark.parametrize(("columns", "calls"), [(["depot", "hill"], 6), (None, 60)])
def test_the_loss_is_the_cost_of_each_rows_own_plan(rng, vectorised, columns, calls):
    X = pd.DataFrame({"depot": ["a", "bb"] * 30, "hill": np.nan, "noise": rng.random(60)})
    forecasts, y, z = np.tile([0.31, 0.29, 0.52, 0.68, 0.7, 0.5], 10), rng.random(60), rng.random(60)
    loss = PlanCost(
        lambda forecast, x: (forecast, len(x["depot"])),
        lambda plan, y, z: (plan[0] * plan[1] - y) * z,
        step=0.1,
        columns=columns,
        vectorised=vectorised,
    )
    plans = list(zip([0.3, 0.3, 0.5, 0.7, 0.7, 0.5] * 10, [1, 2] * 30, strict=True))
    x = {name: column.to_numpy() for name, column in X.items()}
    np.testing.assert_allclose(loss(forecasts, y, x, z), (np.prod(plans, axis=1) - y) * z)
    assert loss.plans(forecasts, X) == plans
    assert loss.calls == calls


def test_forecasts_may_be_names_and_plans_any_object(data):
    small, large = object(), object()
    loss = PlanCost(
        lambda forecast, x: small if forecast == "quiet" else large,
        lambda plan, y: 50 if plan is large else max(y, 0),
        step=None,
        vectorised=False,
    )
    model = TaskTree(loss, decisions=["quiet", "busy"]).fit(*data)
    assert loss.plans(model.predict([[0], [1]]), [[0], [1]]) == [small, large]
    assert loss.calls == 4


def test_writing_into_a_plan_corrupts_nothing():
    loss = PlanCost(lambda forecast: {"stops": [[forecast]]}, lambda plan: plan["stops"][0].pop(), step=1)
    loss.plans([3])[0]["stops"].clear()
    assert [loss(np.array([3, 3])).tolist() for _ in range(2)] == [[3, 3], [3, 3]]


def test_a_model_pickles_and_saves(data, tmp_path):
    loss = PlanCost(book_vans, delivery_cost, step=5)
    model = TaskTree(loss, bounds=(0, 200)).fit(*data)
    optant.save(model, tmp_path / "model")
    for copy in (pickle.loads(pickle.dumps(model)), optant.load(tmp_path / "model", loss=loss)):
        assert copy.score(*data) == model.score(*data)


@pytest.mark.parametrize(
    ("optimiser", "cost", "message"),
    [
        (lambda forecast, y: y, delivery_cost, "names 'y'"),
        (book_vans, lambda y: y, "must name plan"),
        (book_vans, lambda plan, y: delivery_cost(plan, y).sum(), "one number per row"),
        (book_vans, lambda plan, y: delivery_cost(plan, y - y.mean()), "mixes rows"),
        (book_vans, lambda plan, y: max(y, plan["vans"]), "np.minimum"),
        (book_vans, lambda plan, y: y * np.nan, "NaN"),
        (lambda forecast: book_vans(math.sqrt(99 - forecast)), delivery_cost, "The forecast was 1"),
    ],
)
def test_faulty_functions_are_named(data, optimiser, cost, message):
    with pytest.raises(ValueError, match=message):
        TaskTree(PlanCost(optimiser, cost, step=5)).fit(*data)
