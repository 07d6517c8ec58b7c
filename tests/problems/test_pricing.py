import numpy as np
import pytest

import optant as op
from optant.policies import Excitation
from optant.problems import Pricing


def price_errors(problem, policy):
    paths = op.simulate(problem, policy, 300, seed=0, record=["price", "best_price"]).paths
    return np.abs(paths["price"] - paths["best_price"])


def test_a_fixed_price_earns_its_closed_form():
    runs = op.simulate(Pricing(horizon=10), op.Rule(lambda: 8.0), 20_000, seed=0)
    assert runs.mean == pytest.approx(10 * 8 * (100 - 5 * 8), abs=4 * runs.stderr)


@pytest.mark.parametrize(("intercept", "slope"), [(100, 4), (100, 1), (10, 9), (100, 0), (100, -1), (-50, -1)])
def test_the_best_price_is_that_of_a_search(intercept, slope):
    problem = Pricing(intercepts=intercept, slopes=slope, horizon=1)
    best = op.simulate(problem, op.Rule(lambda: 8.0), 1, seed=0, record="best_price").paths["best_price"]
    prices = np.linspace(2, 20, 181)
    assert best.item() == pytest.approx(prices[np.argmax(prices * (intercept - slope * prices))])


def test_the_learner_charges_the_best_price_of_the_ridge_fit():
    problem = Pricing(horizon=30)
    policy = Excitation(problem, problem.certainty_equivalent(), sd=2.0, decay=0.0)
    paths = op.simulate(problem, policy, 3, seed=0, record=["price", "demand"]).paths
    for prices, demands in zip(paths["price"], paths["demand"], strict=True):
        rows = np.vstack([np.eye(2), np.column_stack([np.ones(29), -prices[:-1]])])
        intercept, slope = np.linalg.lstsq(rows, np.r_[100, 5, demands[:-1]])[0]
        assert prices[-1] == pytest.approx(intercept / (2 * slope))


def test_without_excitation_the_learner_stalls_at_a_wrong_price():
    problem = Pricing(horizon=2000)
    learner = problem.certainty_equivalent()
    stalled, excited = price_errors(problem, learner), price_errors(problem, Excitation(problem, learner, sd=0.25))
    assert stalled[:, -1].mean() > 0.9 * stalled[:, 200].mean()
    assert (stalled[:, -1] > 1).mean() > 0.3
    assert excited[:, -1].mean() < 0.7 * stalled[:, -1].mean()


def test_tuned_excitation_earns_more():
    problem = Pricing()
    learner = problem.certainty_equivalent()
    tuned = op.tune(
        problem,
        Excitation(problem, learner, sd=0.0),
        {"sd": op.Choice([0.0, 0.25, 0.5, 1.0, 2.0])},
        budget=6000,
        seed=0,
    )
    result = op.compare(problem, {"plain": learner, "excited": tuned.policy}, 2000, seed=1)
    gains = result["excited"].total - result["plain"].total
    assert gains.mean() > 3 * gains.std() / np.sqrt(len(gains))


class Peeking(op.Policy):
    def decide(self):
        return 8.0


@pytest.mark.parametrize("method", ["start", "decide", "observe"])
@pytest.mark.parametrize(
    ("name", "peek"),
    [
        ("slope", lambda self, slope: 8.0),
        ("intercept", lambda self, intercept: 8.0),
        ("best_price", lambda self, best_price: 8.0),
        ("shock", lambda self, shock: 8.0),
    ],
)
def test_a_learner_cannot_name_hidden_values(method, name, peek):
    problem, cheat = Pricing(horizon=3), type("Cheat", (Peeking,), {method: peek})()
    for policy in (cheat, Excitation(problem, cheat, sd=1.0)):
        with pytest.raises(ValueError, match=name):
            op.simulate(problem, policy, 2, seed=0)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Pricing(lowest_price=20), "highest_price must be above"),
        (lambda: Pricing(slopes=np.nan), "slopes must be finite"),
        (lambda: Pricing(slopes=[[1, 2], [3, 4]]), "not a vector"),
        (lambda: Pricing.certainty_equivalent(ridge=0), "ridge must be above 0"),
    ],
)
def test_bad_settings_are_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()
