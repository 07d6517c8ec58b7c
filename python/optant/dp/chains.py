"""The Markov chain that one policy makes of an `MDP`."""

import math
from typing import Any

import numpy as np
from scipy import sparse

from optant.dp.mdp import MDP
from optant.dp.mesh import grid_shape
from optant.support.types import Array, Floats


def mixed(mdp: MDP, chances: Floats) -> Any:
    """The transition matrix under a chance per state and action."""
    pairs = np.flatnonzero(chances)
    return _weighted(mdp, pairs, chances.flat[pairs])


def followed(mdp: MDP, choices: Array) -> Any:
    """The transition matrix under a choice per state. A state without one has an empty row."""
    acting = np.flatnonzero(choices >= 0)
    return _weighted(mdp, acting * mdp.n_actions + choices[acting], np.ones(len(acting)))


def _weighted(mdp: MDP, pairs: Array, weights: Floats) -> Any:
    picks = sparse.csr_array((weights, (pairs // mdp.n_actions, pairs)), shape=(mdp.n_states, mdp.gains.size))
    return picks @ mdp.sparse


def long_run_shares(mdp: MDP, choices: Array) -> Floats:
    """The share of steps at each grid point in the long run. A state without a choice is never left."""
    from optant.dp.stationary import stationary

    resting = np.ones(mdp.n_states)
    resting[np.flatnonzero(choices >= 0)] = 0
    chain = sparse.csr_array(followed(mdp, choices) + sparse.diags_array(resting))
    chain.eliminate_zeros()
    return stationary(chain, mdp.initial)[: math.prod(grid_shape(mdp.state))]
