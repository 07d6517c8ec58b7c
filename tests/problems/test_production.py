import numpy as np
import pytest
from scipy import stats
from sklearn.ensemble import RandomForestRegressor

from optant.problems import Production
from optant.supervised import Newsvendor, TaskForest

SD = 10.79 * np.sqrt(5)
# A newsvendor with normal demand loses (underage + overage) sd pdf(z), at the best standard quantile z.
LEAST = 120 * SD * stats.norm.pdf(stats.norm.ppf(1 - 10 / 0.9 / 120))


def test_a_unit_short_costs_108_9_and_a_unit_over_11_1():
    forecast, y = np.random.default_rng(0).uniform(100, 400, (2, 100))
    np.testing.assert_allclose(Production().loss(forecast, y), Newsvendor(120 - 100 / 9, 100 / 9)(forecast, y))


def test_the_plant_keeps_within_its_levels():
    # These levels make 90 and 360 units.
    problem = Production(min_level=0, max_level=1)
    np.testing.assert_allclose(problem.plan(np.array([0, 225, 500])), [0, 0.5, 1], atol=1e-12)
    losses = problem.loss(np.array([500, 400, 0, 20]), np.array([351, 900, 99, 50]))
    np.testing.assert_allclose(losses, [100, 0, 980, 0], atol=1e-9)


def test_demand_is_stationary_from_the_first_day():
    X, y, _ = Production().sample(200_000, 0)
    np.testing.assert_array_equal(X["last_demand"][1:], y[:-1])
    assert (y.mean(), y.std()) == pytest.approx((238.5, SD / 0.6), abs=1)
    assert np.corrcoef(y[1:], y[:-1])[0, 1] == pytest.approx(0.8, abs=0.005)
    firsts = [Production().sample(1, seed).X.iloc[0, 0] for seed in range(500)]
    assert np.std(firsts) == pytest.approx(SD / 0.6, rel=0.12)


def test_the_oracle_loses_480():
    problem = Production()
    sample = problem.sample(1_000_000, 0)
    losses = problem.loss(problem.oracle(sample.X), sample.y)
    assert round(LEAST) == 480
    assert abs(losses.mean() - LEAST) < 4 * stats.sem(losses)


def test_a_squared_error_forest_loses_about_1200_and_a_task_forest_nears_the_oracle():
    problem, settings = (
        Production(),
        {"n_estimators": 20, "min_samples_leaf": 100, "max_samples": 0.5, "random_state": 0},
    )
    plain, task = [], []
    for seed in range(10):
        (X, y, _), test = problem.sample(2500, seed), problem.sample(10_000, 10 + seed)
        plain.append(problem.mean_loss(RandomForestRegressor(**settings).fit(X, y).predict(test.X), test))
        task.append(problem.mean_loss(TaskForest(problem.loss, **settings).fit(X, y).predict(test.X), test))
    assert abs(np.mean(plain) - 1200) < 4 * stats.sem(plain) < 60
    assert LEAST < np.mean(task) < 1.05 * LEAST
