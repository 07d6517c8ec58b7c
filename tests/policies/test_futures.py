import numpy as np
import pytest
from scipy import stats

import optant as op
from optant.model.feasibility import Feasibility
from optant.policies.candidates import Candidates, for_each_distinct
from optant.policies.futures import Futures
from optant.policies.luck import Scenarios

WALK = op.Problem(
    state={"x": op.Integer(0, 3)},
    decision={"step": op.Integer(0, 2)},
    initial={"x": 0},
    transition={"x": lambda x, step: x + step},
    cost=lambda step: step + 1,
    feasible=lambda x, step: x + step <= 3,
    done=lambda x: x == 3,
    final=lambda x: 8 * x,
    horizon=2,
    discount=0.5,
)


def test_gains_are_discounted_and_end_with_the_episode():
    futures = Futures(WALK, {"x": np.array([0, 2])}, 2, 0, Scenarios(0, 1))
    assert futures.step({"step": np.array([1, 1])}).tolist() == [-2, -2 - 12]
    futures.step({"step": np.array([0, 2])})
    assert futures.over
    assert futures.total.tolist() == [-2 - 0.5 * (1 + 4), -14]


@pytest.mark.parametrize(
    "noise",
    [stats.norm(), lambda a: stats.poisson(a + 3), lambda a: stats.gamma(a + 1), lambda a: stats.norm(a)],
    ids=["fixed", "by inversion", "by rejection", "shifted"],
)
def test_rows_a_period_apart_meet_the_same_luck(noise):
    problem = op.Problem(decision={"a": op.Integer(0, 1)}, noise={"w": noise}, reward=lambda w: w, horizon=1)
    gains = Futures(problem, {}, 300, 0, Scenarios(1, 100)).step({"a": np.repeat([0, 1, 0], 100)}).reshape(3, 100)
    assert gains[0].tolist() == gains[2].tolist()
    assert gains[0].std() > 0.5
    assert np.corrcoef(gains)[0, 1] > 0.5


def test_candidates_are_feasible_and_reach_the_edge():
    pairs = Candidates(WALK, Feasibility(WALK)).pairs({"x": np.array([0, 2])}, 2, 0)
    assert (pairs.owners.tolist(), pairs.decisions["step"].tolist()) == ([0, 0, 0, 1, 1], [0, 1, 2, 0, 1])
    assert pairs.best(np.array([1.0, 5, 5, -2, -3])).tolist() == [1, 3]
    real = WALK.replace(state={"x": op.Real(0, 3)}, decision={"step": op.Real(0, 2)})
    pairs = Candidates(real, Feasibility(real)).pairs({"x": np.array([2.27])}, 1, 0)
    assert pairs.decisions["step"].max() == pytest.approx(0.73)


def test_each_distinct_state_is_decided_once():
    seen = []

    def choose(state, count):
        seen.append(count)
        return {"sum": state["x"] + state["pair"].sum(axis=1)}

    state = {"x": np.array([1, 2, 1, 1]), "pair": np.array([[0, 1], [0, 1], [0, 1], [5, 0]])}
    assert for_each_distinct(state, 4, 2, choose)["sum"].tolist() == [2, 3, 2, 6]
    assert seen == [2, 1]
