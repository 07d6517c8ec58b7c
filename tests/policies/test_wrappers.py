from dataclasses import dataclass

import numpy as np
import pytest
from scipy import stats

import optant as op
from optant.policies import Excitation, OnlineTuning

AIM = op.Problem(
    decision={"x": op.Real(-10, 10)},
    hidden={"target": stats.randint(-2, 3)},
    noise={"z": stats.norm()},
    cost=lambda x, target, z: (x - target) ** 2 + z,
    horizon=300,
)
CONSTANT = op.Rule(lambda level: level, level=0.0)


@dataclass
class Repeats(op.Policy):
    shift: float = 0.0

    def start(self, n):
        self.last = np.zeros(n)

    def decide(self):
        return self.last + self.shift

    def observe(self, x):
        self.last = x


def decisions(problem, policy, replications, horizon=None):
    return op.simulate(problem, policy, replications, 0, horizon=horizon, record="x").paths["x"]


def test_the_noise_has_its_spread_and_decays():
    assert decisions(AIM, Excitation(AIM, CONSTANT, 2, 0.5), 5000, 3).std(axis=0) == pytest.approx([2, 1, 0.5], 0.05)


def test_a_learner_observes_the_excited_decision():
    assert decisions(AIM, Excitation(AIM, Repeats(), 1), 5000, 3).var(axis=0) == pytest.approx([1, 2, 3], 0.08)


def test_excited_decisions_are_whole_and_feasible():
    problem = AIM.replace(decision={"x": op.Integer(-2, 5)}, feasible=lambda x: x != 1)
    assert Excitation(problem, CONSTANT, 0).act(t=0) == 0
    assert set(decisions(problem, Excitation(problem, CONSTANT, 3), 100, 5).ravel()) == {-2, -1, 0, 2, 3, 4, 5}


@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_each_replication_finds_its_own_best_setting(unit):
    problem = AIM.replace(cost=lambda x, target, z: unit * ((x - target) ** 2 + z))
    runs = op.simulate(
        problem, OnlineTuning(problem, CONSTANT, {"level": op.Integer(-2, 2)}), 200, 0, record=["x", "target"]
    )
    assert (runs.paths["x"] == runs.paths["target"])[:, -60:].mean() > 0.97


def test_a_controller_repeats_the_simulation():
    tuning = OnlineTuning(AIM, Repeats(), {"shift": [-0.1, 0, 0.1]}, period=2)
    policy = Excitation(AIM, tuning, 0.1)
    paths = op.simulate(AIM, policy, 1, 4, horizon=40, record=["x", "cost"]).paths
    live = op.Controller(AIM, policy, seed=4)
    for x, cost in zip(paths["x"][0], paths["cost"][0], strict=True):
        assert live.decide() == x
        live.observe(cost=cost)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Excitation(AIM, CONSTANT, -1), "sd"),
        (lambda: Excitation(AIM, CONSTANT, {"y": 1}), "no numeric decision"),
        (lambda: OnlineTuning(AIM, CONSTANT, {"levl": [1]}), "no setting"),
        (lambda: OnlineTuning(AIM, CONSTANT, {"level": op.Real(0, 1)}), "give a list"),
        (lambda: OnlineTuning(AIM, CONSTANT, {"level": range(10**9)}), "at most"),
        (lambda: OnlineTuning(AIM, CONSTANT, {"level": [0, 1]}, 5, 5), "settling"),
    ],
)
def test_bad_settings_name_their_cause(make, message):
    with pytest.raises(ValueError, match=message):
        make()


@pytest.mark.parametrize(("objective", "order"), [("cost", [1, 2, 3]), ("reward", [3, 2, 1])])
def test_standings_rank_the_settings_by_what_they_were_paid(objective, order):
    problem = op.Problem(decision={"x": op.Real(0, 5)}, **{objective: lambda x: x**2})
    online = OnlineTuning(problem, CONSTANT, {"level": [2, 1, 3]}, period=5)
    live = op.Controller(problem, online, seed=0)
    assert online.standings(live) == []
    for _ in range(52):
        live.decide()
        live.observe()
    assert online.standings(live) == [({"level": x}, n, x**2) for x, n in zip(order, [6, 2, 2], strict=True)]
    with pytest.raises(TypeError, match="runs an OnlineTuning"):
        online.standings(op.Controller(problem, CONSTANT))
