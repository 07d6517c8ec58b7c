"""The value function approximations that `recommend` tries."""

import math
from collections.abc import Iterator
from typing import Any

from optant.model.problem import Problem
from optant.policies.proposals.proposal import Effort, Inapplicable, Proposal
from optant.policies.values.backward import backward_adp, covers_grid
from optant.policies.values.forward import forward_adp
from optant.policies.values.policy import ValuePolicy, Weigher
from optant.rl.bases import LinearBasis

_CANDIDATES = 64
# The work of weighing one decision, in simulated steps.
_PAIR_COST = 3
_CUBIC_NUMBERS = 8


def propose(problem: Problem, effort: Effort) -> Iterator[Proposal]:
    try:
        weigher = Weigher(problem, None, _CANDIDATES, effort.seed)
    except ValueError as error:
        raise Inapplicable(str(error)) from error
    cost = _PAIR_COST * weigher.candidates.count
    common: dict[str, Any] = {"candidates": _CANDIDATES, "seed": effort.seed}

    def proposal(name: str, policy: ValuePolicy) -> Proposal:
        return Proposal(name, policy, {"weight": policy.spaces()["weight"]}, effort.replications(0.15, cost), cost)

    def episodes(share: float, iterations: int) -> int:
        steps = (problem.horizon or 40) * iterations
        return min(max(int(share * effort.work / (cost * steps)), 32), 1024)

    if covers_grid(weigher):
        # It is close to exact, so any other weight would only fit the noise of the tuning.
        yield Proposal("backward ADP, table", backward_adp(problem, **common), cost=cost)
        return
    samples = episodes(0.2, 40) * (2 if problem.horizon else 10)
    yield proposal("backward ADP, quadratic", backward_adp(problem, samples=samples, **common))
    yield proposal("forward ADP, quadratic", forward_adp(problem, replications=episodes(0.2, 30), **common))
    if sum(math.prod(space.shape) for space in problem.state.values()) <= _CUBIC_NUMBERS:
        cubic = forward_adp(problem, LinearBasis(3), replications=episodes(0.2, 30), **common)
        yield Proposal("forward ADP, cubic", cubic, cost=2 * cost)
