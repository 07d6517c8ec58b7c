"""REINFORCE and actor-critic on linear features (thesis 5.6)."""

from typing import Any

import numpy as np

from optant.model.problem import Problem
from optant.model.spaces import Real
from optant.rl.ascent import Pace
from optant.rl.bases import Basis
from optant.rl.columns import Rows, read_variable, refuse
from optant.rl.experience import Experience
from optant.rl.off_policy import learn_from_log
from optant.rl.on_policy import learn_by_simulation
from optant.rl.parametric import GradientPolicy
from optant.rl.sources import check_bounded, check_criterion, resolve
from optant.rl.task import Variables
from optant.support.blas import one_blas_thread
from optant.support.checks import positive_number, real_number, whole_number
from optant.support.seeds import MAX_COUNT, resolve_seed
from optant.support.types import Floats

ITERATIONS = 100
DISTANCE = 0.05
TRACE = 0.5
TEMPERATURE = 0.1


def reinforce(
    source: Any,
    basis: Basis | None = None,
    *,
    state: Variables | None = None,
    decision: Variables | None = None,
    problem: Problem | None = None,
    discount: float | None = None,
    horizon: int | None = None,
    episodes: int | None = None,
    seed: int | None = None,
    iterations: int | None = None,
    distance: float = DISTANCE,
    steps: int | None = None,
    probability: str | None = None,
) -> GradientPolicy:
    """Climb the gradient of the expected total, E sum_t discount^t (G_t - b(s_t)) grad log pi(a_t | s_t).

    G_t is the return from step t, and the baseline b its least-squares fit on the features. Each iteration steps
    along the natural gradient, so the units of the rewards do not matter. It finds a local optimum.

    Args:
        source: A `Problem` or an `MDP` to simulate, or a log of whole episodes with their `probability`.
        basis: The features of the state, and of `t` if there is a horizon. By default, radial ones.
        state, decision, problem, discount, horizon: As for `Experience`.
        episodes: To simulate in all. By default each iteration takes about 10,000 steps.
        iterations: The number of updates: 100, or fewer if `episodes` are few. On a log, learning stops sooner if
            the importance weights leave too few episodes.
        distance: The mean Kullback-Leibler divergence of the first update. It shrinks towards 0 by the last.
        steps: Cut simulated episodes here. By default at the horizon, where the discount leaves little, or at 1,000.
        probability: The log's column with the chance that each decision had; "probability" by default.
    """
    how = {"state": state, "decision": decision, "problem": problem, "discount": discount, "horizon": horizon}
    return _learn(source, basis, how, episodes, seed, iterations, distance, steps, probability, False, None)


def actor_critic(
    source: Any,
    basis: Basis | None = None,
    *,
    state: Variables | None = None,
    decision: Variables | None = None,
    problem: Problem | None = None,
    discount: float | None = None,
    horizon: int | None = None,
    episodes: int | None = None,
    seed: int | None = None,
    iterations: int | None = None,
    distance: float = DISTANCE,
    steps: int | None = None,
    probability: str | None = None,
    trace: float | None = None,
) -> GradientPolicy:
    """As `reinforce`, with sum_k (discount trace)^k delta_(t+k) for G_t - b(s_t), which has less noise.

    delta_t = r_t + discount V(s_(t+1)) - V(s_t), and the critic V is linear in the features, fitted by LSTD(trace).
    `trace` is 0.5 by default; towards 1 it leans less on the critic.

    A log is weighted one step at a time, with a trace of 0, so its episodes may be long or broken. Without a
    `probability` column, the chances are estimated by a softmax on the same features.
    """
    how = {"state": state, "decision": decision, "problem": problem, "discount": discount, "horizon": horizon}
    trace = None if trace is None else real_number("trace", trace, 0, 1)
    return _learn(source, basis, how, episodes, seed, iterations, distance, steps, probability, True, trace)


def _learn(
    source: Any,
    basis: Basis | None,
    how: dict[str, Any],
    episodes: int | None,
    seed: int | None,
    iterations: int | None,
    distance: float,
    steps: int | None,
    probability: str | None,
    critic: bool,
    trace: float | None,
) -> GradientPolicy:
    episodes = None if episodes is None else whole_number("episodes", episodes, 2, MAX_COUNT)
    if iterations is None:
        iterations = ITERATIONS if episodes is None else min(max(episodes // 10, 1), ITERATIONS)
    iterations = whole_number("iterations", iterations, 1, 10**7)
    if episodes is not None and episodes < 2 * iterations:
        raise ValueError(f"{iterations:,} iterations need at least {2 * iterations:,} episodes, not {episodes:,}")
    distance, shares = positive_number("distance", distance), (1 - np.arange(iterations) / iterations) ** 2
    paces = [Pace(distance * share, TEMPERATURE * share**2) for share in shares.tolist()]
    steps, seed = None if steps is None else whole_number("steps", steps, 1, MAX_COUNT), resolve_seed(seed)
    found = resolve(source, episodes=episodes, **how)

    if not isinstance(found, Experience):
        if probability is not None:
            raise ValueError("probability= names a column of a log, but the source is a problem")
        check_bounded(found, found.problem is not None and found.problem.done is not None)
        trace = TRACE if critic and trace is None else trace
        with np.errstate(all="ignore"), one_blas_thread():
            return learn_by_simulation(found, basis, trace, paces, episodes, steps, seed)

    if steps is not None or trace:
        raise ValueError(f"{'trace' if trace else 'steps'}= is for simulating, but the source is a log")
    check_criterion(found)
    chances = _logged_chances(source, found.rows, probability)
    if chances is None and not critic:
        raise ValueError(
            "reinforce can only reweight a log whose column 'probability' has the chance of each decision, as an "
            "episode's weight multiplies the errors of estimated ones. actor_critic needs no such column"
        )
    with np.errstate(all="ignore"), one_blas_thread():
        return learn_from_log(found, chances, basis, paces, critic)


def _logged_chances(log: Any, rows: Rows, name: str | None) -> Floats | None:
    if isinstance(log, Experience):
        if name is not None:
            raise ValueError("an Experience keeps no probabilities: give the DataFrame")
        return None
    if name is None and "probability" not in log:
        return None
    name = name or "probability"
    chances = read_variable(log, name, Real(0, 1), rows, "it must be a chance")
    if (wrong := (chances <= 0) | (chances > 1 + 1e-9)).any():
        refuse(log, name, rows, wrong, "the chance of a decision that was taken is above 0 and at most 1")
    return chances
