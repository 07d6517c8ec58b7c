"""MOLTE's bounds pick between vectors by a scalar flag, which GCC 12 can get wrong for AVX-512."""

import numpy as np
import pytest

import optant as op
from optant import bandits
from optant._core.bandits import told_noise
from optant.molte.policies import _Ready


@pytest.mark.parametrize("bound", ["ucb", "ucb_e", "ucb_v", "kl_ucb", "ucb_normal"])
def test_every_simd_level_chooses_alike(bound, at_each_simd_level):
    problem = bandits.Gaussian(np.linspace(0, 1, 8), noise_sd=1, horizon=80)
    policy = _Ready(told_noise.bound(bound, 1.0, np.ones((1, 8)), 0))
    first, *others = at_each_simd_level(lambda: op.simulate(problem, policy, 19, seed=1, record=["arm"]).paths["arm"])
    for arms in others:
        np.testing.assert_array_equal(arms, first)
