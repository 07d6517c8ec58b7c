"""The Markov chain that one policy makes of an `MDP`."""

import math
from typing import Any

import numpy as np
from scipy import sparse

from optant.dp.mdp import MDP
from optant.dp.mesh import grid_shape
from optant.dp.stationary import stationary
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
    """The share of steps at each grid point in the long run, with a new episode after each that ends."""
    acting = np.zeros(mdp.n_states, bool)
    acting[np.flatnonzero(choices >= 0)] = True
    # One more state stands between episodes, which keeps the chain sparse.
    blocks = [[followed(mdp, choices), sparse.csr_array(1.0 * ~acting[:, None])], [mdp.initial[None], None]]
    chain = sparse.block_array(blocks, format="csr")
    chain.eliminate_zeros()
    shares = stationary(chain, np.append(mdp.initial, 0))[:-1] * acting
    return np.asarray(shares / (shares.sum() or 1))[: math.prod(grid_shape(mdp.state))]
