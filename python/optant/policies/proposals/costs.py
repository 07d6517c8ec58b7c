"""The cost function approximations that `recommend` tries."""

from collections.abc import Iterator

from optant.model.problem import Problem
from optant.policies.one_step import OneStep
from optant.policies.plans.search import steered_states
from optant.policies.proposals.proposal import Effort, Inapplicable, Proposal
from optant.policies.rolling_horizon import RollingHorizon

_SCENARIOS = 16
_STEPS = 8
_MOST_STATES = 1000


def propose(problem: Problem, effort: Effort) -> Iterator[Proposal]:
    """A one-step objective with tuned weights on the next state, and a rolling horizon where its plans are exact."""
    one_step = OneStep(problem, scenarios=_SCENARIOS, candidates=64, seed=effort.seed)
    try:
        spaces = one_step.spaces()
    except ValueError as error:
        raise Inapplicable(f"its decisions cannot be weighed one by one: {error}") from error
    cost = one_step.tries
    yield Proposal("one step with a bonus", one_step, spaces, min(effort.replications(0.5, cost), 4000), cost)

    if 1 < (states := steered_states(problem)) <= _MOST_STATES:
        rolling = RollingHorizon(problem, _STEPS, candidates=64)
        cost = int(_STEPS * states * cost / _SCENARIOS) + 1
        yield Proposal("rolling horizon", rolling, rolling.spaces(), effort.replications(0.5, cost), cost)
