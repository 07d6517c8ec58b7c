"""The cost function approximations that `recommend` tries."""

from collections.abc import Iterator

from optant.experiments.settings import with_settings
from optant.model.problem import Problem
from optant.model.spaces import Real
from optant.policies.candidates import Candidates
from optant.policies.one_step import OneStep
from optant.policies.plans.search import steered_states
from optant.policies.proposals.proposal import Effort, Inapplicable, Proposal
from optant.policies.rolling_horizon import RollingHorizon

_SCENARIOS = 16
_CANDIDATES = 64
_STEPS = 8
_FEWEST_RUNS = 20
# Tuning runs small batches, in which a call costs more than its rows.
_MOST_DECISIONS = 400_000
_MOST_STATES = 1000


def propose(problem: Problem, effort: Effort) -> Iterator[Proposal]:
    """A one-step objective with tuned weights on the next state, and a rolling horizon where its plans are exact."""
    one_step = OneStep(problem, scenarios=_SCENARIOS, candidates=_CANDIDATES, seed=effort.seed)
    try:
        spaces = one_step.spaces()
    except ValueError as error:
        raise Inapplicable(f"its decisions cannot be weighed one by one: {error}") from error
    # A product of features starts at 0, and a single one at the price that decisions pay for it.
    middles = {name: (s.low + s.high) / 2 for name, s in spaces.items() if isinstance(s, Real) and not s.log}
    one_step = with_settings(one_step, middles)
    most = max(int(_MOST_DECISIONS * effort.scale / effort.horizon), 20)
    budget = min(effort.replications(0.6, one_step.tries), most)
    yield Proposal("one step with a bonus", one_step, spaces, budget, one_step.tries)

    if 1 < (states := steered_states(problem)) <= _MOST_STATES:
        rolling = RollingHorizon(problem, _STEPS, candidates=_CANDIDATES)
        cost = _STEPS * states * Candidates(problem, rolling.feasibility, _CANDIDATES).count
        if _FEWEST_RUNS * cost * effort.horizon <= 0.4 * effort.work:
            budget = min(effort.replications(0.4, cost), max(most // _STEPS, 20))
            yield Proposal("rolling horizon", rolling, rolling.spaces(), budget, cost)
