import pickle
from dataclasses import dataclass

import cloudpickle
import numpy as np
import pytest

import optant as op


@dataclass
class Explorer(op.Policy):
    def start(self, n):
        self.level, self.earned = np.full(n, 5.0), np.zeros(n)

    def decide(self, stock, rng):
        return np.clip(np.rint(2 * self.level + rng.normal()), stock, 20) - stock

    def observe(self, sold, reward, next_stock):
        self.level += 0.3 * (sold + (next_stock == 0) - self.level) + 0.01 * reward


def test_it_makes_the_simulators_decisions_across_a_pickle(inventory):
    paths = op.simulate(inventory, Explorer(), 1, seed=4, record=["stock", "order", "demand"]).paths
    controller = op.Controller(inventory, Explorer(), seed=4)
    for stock, order, demand in zip(*(path[0] for path in paths.values()), strict=True):
        assert controller.decide(stock=stock) == order
        if controller.t == 20:
            controller = pickle.loads(cloudpickle.dumps(controller))
        controller.observe(demand=demand)
    with pytest.raises(ValueError, match="horizon of 52 steps is over"):
        controller.decide(stock=0)
    controller.restart()
    assert controller.decide(stock=0) == paths["order"][0, 0]


def test_what_follows_from_the_outcome_is_filled_in(inventory):
    seen = []

    class Watching(op.Policy):
        def decide(self):
            return 4

        def observe(self, order, next_stock, reward):
            seen.append((order[0], next_stock[0], reward[0]))

    controller = op.Controller(inventory.replace(horizon=None), Watching())
    for outcome in ({"sold": 2}, {"demand": 99, "order": 1}, {"reward": -1, "next_stock": 7}):
        controller.decide(stock=5)
        controller.observe(**outcome)
    assert seen == [(4, 7, 16 - 12 - 10 - 1), (1, 0, 48 - 3 - 10 - 1), (4, 7, -1)]


def test_bad_input_changes_nothing(inventory):
    clean, pestered = (op.Controller(inventory, Explorer(), seed=0) for _ in range(2))
    with pytest.raises(ValueError, match="call decide first"):
        pestered.observe(sold=1)
    for state, message in [({"stock": 1.5}, "cannot be a value"), ({"stok": 1}, "Did you mean"), ({}, "missing")]:
        with pytest.raises(ValueError, match=message):
            pestered.decide(**state)
    assert clean.decide(stock=2) == pestered.decide(stock=2)
    for outcome in [
        {"sold": np.nan},
        {"demand": "3"},
        {"demand": [1, 2]},
        {"sold": None},
        {"reward": 1},
        {"sales": 1},
        {"sold": "6"},
        {"sold": 1, "order": 19},
    ]:
        with pytest.raises(ValueError, match=r"finite value|needs 'sold'|not expected|not feasible"):
            pestered.observe(**outcome)
    for controller in (clean, pestered):
        controller.observe(sold=9)
    assert clean.decide(stock=0) == pestered.decide(stock=0)


def test_an_infeasible_decision_is_never_handed_out(inventory):
    with pytest.raises(ValueError, match="not feasible"):
        op.Controller(inventory, lambda: 15).decide(stock=10)
