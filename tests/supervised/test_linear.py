import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression, QuantileRegressor, Ridge

from optant.supervised import CostMatrix, Imbalance, Pinball, TaskLinear


def squared(decision, y):
    return (y - decision) ** 2


def sample(seed, rows=400):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 4))
    return X, 5 + X @ [2, -1, 0, 0.5] + np.exp(X[:, 0] / 2) * rng.standard_t(3, rows)


def test_squared_loss_gives_ridge_regression():
    X, y = sample(0)
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    model, ridge = TaskLinear(squared, alpha=30).fit(X, y), Ridge(alpha=30).fit(X, y)
    assert [model.intercept_, *model.coef_] == pytest.approx([ridge.intercept_, *ridge.coef_], abs=1e-3)


@given(st.integers(0, 1000), st.sampled_from([0.05, 0.5, 0.9]), st.sampled_from([1e-6, 1, 1e6]))
def test_pinball_loss_reaches_the_linear_programs_optimum(seed, level, unit):
    X, y = sample(seed, 200)
    loss = Pinball(level)
    exact = loss(QuantileRegressor(quantile=level, alpha=0).fit(X, y).predict(X), y).mean()
    model = TaskLinear(lambda decision, y: 1e6 * unit + loss(decision, y), alpha=0).fit(X / unit, y * unit)
    assert loss(model.predict(X / unit) / unit, y).mean() == pytest.approx(exact, rel=1e-3)


def test_a_loss_whose_rows_have_no_optimum_gives_logistic_regression():
    X, y = sample(1)
    sign = np.where(y > 5, 1, -1)
    model = TaskLinear(lambda decision, y: np.logaddexp(0, -y * decision), alpha=0).fit(X, sign)
    assert model.coef_.to_numpy() == pytest.approx(LogisticRegression(C=1e9, tol=1e-9).fit(X, sign).coef_[0], abs=0.01)


def test_prices_bounds_and_weights():
    X, y = sample(2)
    z = {"down": np.where(X[:, 2] > 0, 9.0, 1.0), "up": np.ones(400)}
    counts = np.arange(400) % 3
    weighted = TaskLinear(Imbalance(), bounds=(0, 9)).fit(X, y, z, sample_weight=counts)
    repeated = TaskLinear(Imbalance(), bounds=(0, 9)).fit(
        X.repeat(counts, axis=0), y.repeat(counts), {name: cost.repeat(counts) for name, cost in z.items()}
    )
    assert weighted.predict(X) == pytest.approx(repeated.predict(X), abs=0.02)
    assert weighted.coef_["x2"] > 0.3
    assert (weighted.predict(X).min(), weighted.predict(X).max()) == (0, 9)


def test_categories_and_missing_values():
    X = pd.DataFrame({"day": ["mon", "sat"] * 50, "rain": [0, 1, 2, np.nan, 4] * 20, "same": 0.1})
    y = 10 * (X["day"] == "sat") + X["rain"].fillna(-7)
    model = TaskLinear(squared, alpha=0).fit(X, y)
    assert model.predict(X) == pytest.approx(y, abs=1e-4)
    assert model.coef_.index.tolist() == ["day=mon", "day=sat", "rain", "rain is missing", "same"]
    assert model.predict(pd.DataFrame({"day": ["new"], "rain": 1, "same": 5})) == pytest.approx(6, abs=1e-3)


@pytest.mark.parametrize(
    ("loss", "message"),
    [
        (lambda decision, y: y - decision, "falls without end"),
        (lambda decision, y: (y.clip(4, 6) - 5) * decision + 0.3 * abs(decision), "falls without end"),
        (CostMatrix(np.eye(2)), "use TaskForest"),
    ],
)
def test_what_has_no_linear_answer_is_refused(loss, message):
    with pytest.raises(ValueError, match=message):
        TaskLinear(loss, alpha=0).fit(*sample(3))
