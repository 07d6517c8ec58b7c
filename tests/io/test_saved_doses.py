"""A policy from `learn_doses`: saved now, and as format version 1 stored it."""

from pathlib import Path

import numpy as np
import pytest

import optant as op
from optant import problems

STORED = Path(__file__).with_name("version_1") / "doses.optant"


def test_a_learned_policy_comes_back_with_its_hand_over(tmp_path):
    policy = problems.learn_doses(problems.Insulin(days=2), seed=1, rounds=1, episodes=30).policy
    op.save(policy, tmp_path / "doses")
    states = {"meal": 0, "carbs": np.array([[30], [50]]), "glucose": np.arange(40, 600)}
    np.testing.assert_array_equal(op.load(tmp_path / "doses").act(**states), policy.act(**states))


def test_a_stored_policy_gives_its_dose_and_hands_over_at_an_unseen_count():
    stored = op.load(STORED)
    assert stored["policy"].act(meal=0, glucose=125, carbs=[50, 30]) == pytest.approx([stored["dose"], 30 / 10])
