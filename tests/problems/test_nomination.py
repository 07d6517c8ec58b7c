import numpy as np
import pytest

from optant.problems import Nomination
from optant.supervised import Imbalance


def test_an_hour_settled_by_hand():
    y = np.array([[0.3, 0.2, 0.1, 0.0]])
    z = {
        "day_ahead": np.array([50.0]),
        "positive": np.array([[40.0, 1, 2, 3]]),
        "negative": np.array([[4.0, 5, 60, 70]]),
    }
    assert Nomination().loss(np.array([0.8]), y, z) == pytest.approx(-(50 * 0.8 + 40 * 0.1 - 60 * 0.1 - 70 * 0.2))


def test_the_loss_is_the_imbalance_cost_less_the_worth_of_the_production():
    X, y, z = Nomination().sample(500, 0)
    assert X.shape == (500, 10)
    assert y.shape == z["positive"].shape == z["negative"].shape == (500, 4)
    decision, price = X["idle_1"].to_numpy(), z["day_ahead"][:, None]
    imbalance = Imbalance()(decision, 4 * y, {"down": price - z["positive"], "up": z["negative"] - price})
    assert imbalance.min() >= 0
    np.testing.assert_allclose(Nomination().loss(decision, y, z), imbalance - (price * y).sum(axis=1), atol=1e-10)


def test_the_loss_is_flat_at_the_oracle_in_each_part_of_the_day():
    problem = Nomination(idle_features=0)
    X, y, z = problem.sample(200_000, 0)
    best = problem.oracle(X)
    slopes = (problem.loss(best + 1e-6, y, z) - problem.loss(best - 1e-6, y, z)) / 2e-6
    for quarter in range(4):
        part = slopes[(best > 0.01) & (best < 0.99) & (X["time_of_day"] // 0.25 == quarter)]
        assert abs(part.mean()) < 4 * part.std() / np.sqrt(len(part))
