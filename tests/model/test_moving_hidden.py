import numpy as np
import pytest

import optant as op


def doubling(**changes):
    parts = {
        "decision": {"push": op.Integer(0, 1)},
        "hidden": {"level": np.array([1.0])},
        "transition": {"level": lambda level, push: 2 * level + push},
        "derived": {"worth": lambda level: level},
        "reward": lambda worth: worth,
        "horizon": 4,
    }
    return op.Problem(**parts | changes)


def test_a_hidden_value_with_a_transition_moves():
    assert op.simulate(doubling(), lambda: 1, 3, seed=0).mean == 1 + 3 + 7 + 15
    assert op.simulate(doubling(done=lambda level: level > 5), lambda: 1, 3, seed=0).mean == 1 + 3


def test_neither_a_policy_nor_a_reward_names_it():
    with pytest.raises(ValueError, match="cannot be given"):
        op.simulate(doubling(), lambda level: level > 2, 3, seed=0)
    with pytest.raises(ValueError, match="cannot be given"):
        doubling(reward=lambda level: level)
