"""Each rule's chances, against its definition."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import optant as op
from optant import bandits, beliefs, rl
from optant.rl.exploration import Exploring, native_rule

DRAWS = 40_000
# Decision 3 has no data, and 4 is forbidden.
PROBLEM = op.Problem(
    state={"s": op.Integer(0, 0)},
    decision={"a": op.Integer(0, 4)},
    initial={"s": 0},
    transition={"s": lambda s: s},
    reward=lambda a: 1.0 * a,
    feasible=lambda a: a != 4,
    discount=0,
)


def learned(values, visits):
    taken = np.repeat(np.arange(len(values)), visits)
    return rl.q_learning(
        pd.DataFrame({"s": 0, "a": taken, "reward": np.array(values)[taken], "next_s": 0}), problem=PROBLEM
    )


def shares(policy, rule, **more):
    return np.bincount(Exploring(policy, rule, **more).act(s=np.zeros(DRAWS, int), rng=0), minlength=5) / DRAWS


def softmax(scores):
    return [*np.exp(scores) / np.exp(scores).sum(), 0, 0]


@pytest.mark.parametrize(
    ("rule", "wanted"),
    [
        (rl.Greedy(), [0, 0.5, 0.5, 0, 0]),
        (rl.Uniform(), [0.25, 0.25, 0.25, 0.25, 0]),
        (rl.EpsilonGreedy(0.2), [0.05, 0.45, 0.45, 0.05, 0]),
        (rl.Softmax(0.5), softmax([0, 1, 1])),
        (rl.Softmax(), softmax([0, 3, 3])),
        (rl.Softmax(0), softmax([0, 0, 0])),
        (rl.Softmax(1e40), [0, 0.5, 0.5, 0, 0]),
        (rl.UCB(), [0, 0, 0, 1, 0]),
        (rl.PosteriorSampling(), [0, 0, 0, 1, 0]),
    ],
)
def test_chances(rule, wanted):
    found = shares(learned([-3.0, -1.0, -1.0], 1), rule)
    assert found == pytest.approx(wanted, abs=0.01)
    assert (found[np.array(wanted) == 0] == 0).all()


def test_the_bound_turns_where_its_formula_says():
    policy = learned([1.0, 0.0, -50.0, -50.0], [16, 4, 1, 1])
    turning = 1 / (np.sqrt(np.log(23)) * (1 / 2 - 1 / 4))
    assert shares(policy, rl.UCB(0.999 * turning))[0] == 1
    assert shares(policy, rl.UCB(1.001 * turning))[1] == 1


def test_posterior_sampling_takes_a_decision_as_often_as_it_may_be_best():
    found = shares(learned([1.0, 0.0, -50.0, -50.0], [16, 4, 1, 1]), rl.PosteriorSampling(3))
    assert found[0] == pytest.approx(stats.norm.cdf(1 / (3 * np.sqrt(1 / 16 + 1 / 4))), abs=0.01)


def test_untried_first():
    assert shares(learned([5.0, 1.0], 1), rl.Greedy(), untried_first=True) == pytest.approx(
        [0, 0, 0.5, 0.5, 0], abs=0.01
    )


def test_an_exploring_policy_gathers_what_was_missing():
    log = rl.collect(PROBLEM, Exploring(learned([0.0, 1.0], 1), rl.EpsilonGreedy(0.5)), 100, seed=0)
    assert rl.q_learning(log, problem=PROBLEM).act(s=0) == 3


def test_settings():
    assert rl.Greedy is bandits.Greedy
    assert rl.EpsilonGreedy is bandits.EpsilonGreedy
    with pytest.raises(ValueError, match="beta must be at least 0"):
        rl.Softmax(-1)
    with pytest.raises(ValueError, match="takes no belief"):
        native_rule(rl.Greedy(belief=beliefs.Linear()))
    with pytest.raises(TypeError, match="exploration must be"):
        rl.q_learning(PROBLEM, exploration=bandits.UCB1())
