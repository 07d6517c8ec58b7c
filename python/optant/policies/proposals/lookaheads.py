"""The direct lookaheads that `recommend` tries, each as large as the work allows."""

from collections.abc import Iterator

from optant.model.feasibility import Feasibility
from optant.model.problem import Problem
from optant.policies.candidates import Candidates
from optant.policies.proposals.proposal import Effort, Inapplicable, Proposal
from optant.policies.rollout import Rollout
from optant.policies.tree_search import TreeSearch

_CANDIDATES = 32
_DEPTH = 30
# The work should buy this many replications of a proposal, to score it and then to compare it.
_REPLICATIONS = 50
_FEWEST_SCENARIOS, _MOST_SCENARIOS = 8, 256
_PLAYOUTS, _FEWEST_ITERATIONS, _MOST_ITERATIONS = 8, 200, 1000
# Playouts run in large batches, so their steps take this share of the work of a simulation's.
_STEP_COST = 0.25


def propose(problem: Problem, effort: Effort) -> Iterator[Proposal]:
    try:
        options = Candidates(problem, Feasibility(problem), _CANDIDATES).count + 1
    except ValueError as error:
        raise Inapplicable(str(error)) from error
    depth = min(_DEPTH, effort.horizon)
    playouts = int(effort.work / (_REPLICATIONS * effort.horizon * depth * _STEP_COST))

    scenarios = min(max(playouts // options, _FEWEST_SCENARIOS), _MOST_SCENARIOS)
    rollout = Rollout(
        problem, effort.best_rule, depth=depth, scenarios=scenarios, candidates=_CANDIDATES, seed=effort.seed
    )
    yield Proposal("rollout", rollout, cost=options * scenarios * depth * _STEP_COST)
