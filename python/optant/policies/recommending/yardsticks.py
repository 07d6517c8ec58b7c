"""What the classes are measured against: the optimum where it is affordable, or else perfect foresight."""

import math

from optant.dp.limits import check_solvable
from optant.dp.mesh import grid_shape
from optant.dp.solver import solve
from optant.model.policies import Policy
from optant.model.problem import Problem
from optant.policies.foresight import perfect_foresight
from optant.policies.plans.search import steered_states
from optant.policies.proposals.proposal import Inapplicable
from optant.policies.recommending.criteria import Criterion
from optant.support.types import Floats

# Without a horizon, `solve` takes about this many sweeps.
_SWEEPS = 200
# One simulated step costs about as much as this many pairs of a state and a decision in a sweep.
_PAIRS_PER_STEP = 20
# A pair's reward and transition are worked out in NumPy for each outcome, which costs about this many steps.
_STEPS_PER_PAIR = 10
_FEWEST_PLANS, _MOST_PLANS = 20, 2000


def optimal_policy(problem: Problem, work: int, n_jobs: int) -> Policy:
    """The policy of `solve`, if the grid's size alone shows that it takes no more than about `work` steps."""
    states, decisions = _grid_sizes(problem)
    stages = problem.horizon if problem.horizon and problem.dynamics.names_time() else 1
    each = max((problem.horizon or _SWEEPS) / _PAIRS_PER_STEP, _STEPS_PER_PAIR * math.sqrt(stages))
    if states * decisions > work / each:
        raise Inapplicable(f"{states:,} states with {decisions:,} decisions are too many to solve within the budget")
    try:
        check_solvable(problem)
    except ValueError as error:
        raise Inapplicable(str(error)) from error
    return solve(problem, n_jobs=n_jobs).policy


def foreseen_totals(criterion: Criterion, work: int, seed: int, n_jobs: int) -> Floats:
    """The perfect-foresight total of the first replications under a seed: as many as `work` steps allow."""
    problem = criterion.problem
    if criterion.warm_up:
        raise Inapplicable("it needs a horizon, a discount or an end")
    decisions = math.prod((space.size or math.inf) ** math.prod(space.shape) for space in problem.decision.values())
    count = work / (steered_states(problem) * decisions * criterion.usual_steps)
    if count < _FEWEST_PLANS:
        raise Inapplicable("there are too many plans to search within the budget")
    try:
        return perfect_foresight(problem, int(min(count, _MOST_PLANS)), seed, n_jobs=n_jobs).total
    except ValueError as error:
        raise Inapplicable(str(error)) from error


def _grid_sizes(problem: Problem) -> tuple[int, int]:
    if problem.hidden:
        raise Inapplicable(f"{next(iter(problem.hidden))!r} is hidden")
    for name, space in {**problem.state, **problem.decision}.items():
        if space.size is None:
            raise Inapplicable(f"{name!r} has no grid of `points`")
    return math.prod(grid_shape(problem.state)), math.prod(grid_shape(problem.decision))
