"""An `MDP` under a discount or over a horizon."""

import numpy as np

from optant.dp.mdp import MDP
from optant.dp.solved import Solved
from optant.support.progress import Report
from optant.support.types import Array, Floats

METHODS = ("value_iteration", "policy_iteration", "modified_policy_iteration")


def solve_tabular(mdp: MDP, tolerance: float, method: str | None, threads: int, progress: Report | None) -> Solved:
    from scipy.sparse import diags_array, eye_array
    from scipy.sparse.linalg import spsolve

    held = (mdp.gains == -np.inf).all(axis=1) if mdp.horizon else mdp.unknown
    held = held if mdp.done is None else held | mdp.done
    states, rounding = np.arange(mdp.n_states), (np.diff(mdp.sparse.indptr).max() + 4) * 4.5e-16

    def back_up(values: Floats) -> tuple[Floats, Array]:
        worth = mdp.gains + mdp.discount * (mdp.sparse @ values).reshape(mdp.gains.shape)
        return np.where(held, mdp.final_gains, worth.max(axis=1)), np.where(held, -1, worth.argmax(axis=1))

    if mdp.horizon is not None:
        values, choices = np.empty((mdp.horizon + 1, mdp.n_states)), np.empty((mdp.horizon, mdp.n_states), np.int32)
        values[-1] = mdp.final_gains
        for t in reversed(range(mdp.horizon)):
            values[t], choices[t] = back_up(values[t + 1])
        bound = float(rounding * np.abs(values).max(axis=1).sum())
        if mdp.steps_to_dead_end is not None:
            unknown = mdp.steps_to_dead_end < np.arange(mdp.horizon, -1, -1)[:, None]
            values[unknown], choices[unknown[:-1]] = np.nan, -1
        return Solved(values, choices, bound, "backward_induction")
    values, choices = back_up(mdp.final_gains)
    while True:
        chain = diags_array(mdp.discount * ~held) @ mdp.sparse[states * mdp.n_actions + choices.clip(0)]
        rewards = np.where(held, mdp.final_gains, mdp.gains[states, choices])
        followed = spsolve((eye_array(mdp.n_states) - chain).tocsc(), rewards)
        values, choices = back_up(followed)
        change, noise = np.abs(values - followed).max(), rounding * np.abs(values).max()
        if change <= 8 * noise:
            bound = float((change + noise) / (1 - mdp.discount))
            return Solved(np.where(mdp.unknown, np.nan, values), choices.astype(np.int32), bound, "policy_iteration")
