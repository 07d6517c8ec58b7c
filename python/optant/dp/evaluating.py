"""`evaluate`: the exact values of a given policy, as the solution of a problem that leaves no other choice."""

import dataclasses
import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from optant.dp.chains import mixed
from optant.dp.evaluation import Evaluation, Solvable
from optant.dp.mdp import MDP
from optant.dp.mesh import grid_shape
from optant.dp.sampled import as_problem
from optant.dp.solved import Solved
from optant.dp.solver import check_model, evaluated, solve
from optant.dp.states import axis_positions, nearest_places, points_at
from optant.model.blocks import Settings
from optant.model.dynamics import following
from optant.model.episodes import EpisodeRunner
from optant.model.functions import Naming, frozen
from optant.model.policies import Policy, Rule
from optant.model.problem import Problem
from optant.model.spaces import SLACK, Integer, Real, Space
from optant.model.stepping import Stepper
from optant.support.types import Array, Floats


def evaluate(
    problem: Solvable,
    policy: Any,
    tolerance: float = 1e-6,
    noise_points: int | Mapping[str, int] | None = None,
    n_jobs: int = -1,
) -> Evaluation:
    """A policy's values on the grid, with a proven bound: V(s) = E[reward + discount V(s')] under its decisions.

    Args:
        policy: A `Policy`, `Rule` or function that has no memory and draws nothing; its decisions need not lie on
            their grid. Or a table over the grid of states: an action's index each, or a chance per action.

    The criteria and the other arguments are those of `solve`.
    """
    check_model(problem, noise_points)
    is_table = not isinstance(policy, Policy) and not callable(policy)
    try:
        if isinstance(problem, Problem) and not is_table:
            found: Evaluation = solve(_obeying(problem, policy), tolerance, noise_points, n_jobs)
        else:
            mdp = problem if isinstance(problem, MDP) else problem.to_mdp(noise_points)
            if is_table or mdp.horizon is None:
                chances = _read_table(mdp, policy) if is_table else _tabulated(mdp, policy)(0)
                found = solve(_mixed(mdp, chances), tolerance, n_jobs=n_jobs)
            else:
                solved = _step_by_step(mdp, mdp.horizon, _tabulated(mdp, policy))
                found = Evaluation(**evaluated(mdp, solved, (slice(None), mdp.initial), tolerance))
    except ValueError as error:
        error.add_note("This happened with the policy's decision as the only one on offer.")
        raise
    parts = {part.name: getattr(found, part.name) for part in dataclasses.fields(Evaluation)}
    return dataclasses.replace(Evaluation(**parts), problem=None)


class _Decider:
    """A policy's decisions for a batch of states, and under "_fits" whether each lies in its space."""

    def __init__(self, problem: Problem, policy: Any) -> None:
        self._problem = problem
        self._actor = actor = EpisodeRunner(problem, policy, Settings(seed=0, horizon=1)).new_actor()
        if actor.learns or "rng" in actor.names:
            raise ValueError(f"this policy {'learns' if actor.learns else 'draws random numbers'}: use simulate")
        is_rule = not isinstance(policy, Policy) or isinstance(policy, Rule)
        self.names_time = "t" in actor.names or (problem.horizon is not None and not is_rule)

    def __call__(self, given: Mapping[str, Any], rows: int) -> dict[str, Array]:
        problem, t = self._problem, given.get("t", 0)
        state, values = {name: given[name] for name in problem.state}, problem.dynamics.constants_at(t)
        answer = {name: _stand_in(space, rows) for name, space in problem.decision.items()}
        answer["_fits"] = np.ones(rows, bool)
        # A policy need not know what to do once the episode is over.
        arrived = {following(name): part for name, part in (state | {"t": t}).items()}
        ended = Stepper(problem, 0, 0, rows).ended(values | arrived)
        if not len(asked := np.arange(rows) if ended is None else np.flatnonzero(~ended)):
            return answer
        values |= frozen({name: part[asked] for name, part in state.items()})
        self._actor.start(values, len(asked))
        decisions = Stepper(problem, 0, 0, len(asked)).decisions(self._actor.decide(values, len(asked)))
        for name, space in problem.decision.items():
            fits = np.ones(len(asked), bool)
            for wrong in (space.misfits(decisions[name]), space.outside(decisions[name])):
                fits &= True if wrong is None else ~wrong.reshape(len(asked), -1).any(axis=1)
            answer[name][asked[fits]] = space.cast(decisions[name][fits])
            answer["_fits"][asked[~fits]] = False
        return answer


def _stand_in(space: Space, rows: int) -> Array:
    if isinstance(space, Integer | Real):
        return space.cast(np.full((rows, *space.shape), np.clip(0, space.low, space.high)))
    return space.grid[:1].repeat(rows)


def _obeying(problem: Problem, policy: Any) -> Problem:
    """The problem with its decisions derived from the state, by the policy."""
    decider = _Decider(problem, policy)
    names = [*problem.state, "_choice", *(["t"] if decider.names_time else [])]

    def decided(name: str) -> Naming:
        return Naming(names, lambda values: decider(values, len(values["_choice"]))[name])

    derived: dict[str, Any] = {**problem.derived, **{name: decided(name) for name in (*problem.decision, "_fits")}}
    return dataclasses.replace(
        problem,
        decision={"_choice": Integer(0, 0)},
        derived=derived | {"_feasible": problem.feasible or (lambda: True)},
        feasible=lambda _fits, _feasible: np.logical_and(_fits, _feasible),
    )


def _tabulated(mdp: MDP, policy: Any) -> Callable[[int], Floats]:
    """A function from the step to each state's chance of each action. A decision off the grid has none."""
    problem = as_problem(mdp)
    decider = _Decider(problem, policy)
    if decider.names_time and mdp.horizon is None:
        raise ValueError("the policy names `t`, so evaluate needs a horizon")
    asked = np.flatnonzero(~mdp.unknown[: math.prod(grid_shape(mdp.state))])
    state = dict.fromkeys(problem.state, np.zeros_like(asked)) | points_at(mdp.state, asked)

    def chances_at(t: int) -> Floats:
        decided = decider(state | {"t": t}, len(asked))
        for positions in axis_positions(mdp.decision, decided):
            decided["_fits"] &= np.abs(positions - np.rint(positions)) <= SLACK
        chances = np.zeros(mdp.gains.shape)
        chances[asked, nearest_places(mdp.decision, decided)] = decided["_fits"]
        return chances

    return chances_at


def _read_table(mdp: MDP, given: Any) -> Floats:
    shape, table = grid_shape(mdp.state), np.ma.filled(given, -1)
    chances = np.zeros(mdp.gains.shape)
    if table.dtype.kind in "biuf" and table.shape == (*shape, *grid_shape(mdp.decision)):
        rows = chances[: math.prod(shape)] = table.reshape(-1, mdp.n_actions)
        if len(wrong := np.flatnonzero(~(rows >= 0).all(axis=1) | ~(np.abs(rows.sum(axis=1) - 1) <= 1e-6))):
            raise ValueError(f"the policy's chances in state {wrong[0]} are {rows[wrong[0]]}: they must sum to 1")
    elif table.dtype.kind in "iu" and table.shape == shape:
        if table.min() < -1 or table.max() >= mdp.n_actions:
            raise ValueError(f"actions run from 0 to {mdp.n_actions - 1}, not from {table.min()} to {table.max()}")
        acting = np.flatnonzero(table.ravel() >= 0)
        chances[acting, table.ravel()[acting]] = 1
    else:
        hint = ": pass its .policy" if hasattr(given, "policy") else ""
        raise TypeError(
            f"policy must be a Policy, a function, actions' indices of shape {shape} or chances of shape "
            f"{(*shape, *grid_shape(mdp.decision))}, not a {type(given).__name__} of shape {table.shape}{hint}"
        )
    return chances


def _mixed_gains(mdp: MDP, chances: Floats) -> Floats:
    gains = (chances * np.where(chances > 0, mdp.gains, 0)).sum(axis=1)
    return np.where(chances.any(axis=1), gains, -np.inf)


def _mixed(mdp: MDP, chances: Floats) -> MDP:
    """The model whose only action is the policy's."""
    rewards = _mixed_gains(mdp, chances)[:, None] * (1 if mdp.maximize else -1)
    return MDP(
        mixed(mdp, chances),
        rewards,
        mdp.discount,
        mdp.horizon,
        initial=mdp.initial,
        maximize=mdp.maximize,
        state=mdp.state,
        decision={"_choice": Integer(0, 0)},
        done=[] if mdp.done is None else mdp.done,
        final=mdp.final,
    )


def _step_by_step(mdp: MDP, horizon: int, chances_at: Callable[[int], Floats]) -> Solved:
    values, bound = np.tile(mdp.final_gains, (horizon + 1, 1)), 0.0
    for t in reversed(range(horizon)):
        chances = chances_at(t)
        chain, gains = mixed(mdp, chances), _mixed_gains(mdp, chances)
        totals = np.where(gains > -np.inf, gains, np.nan) + mdp.discount * (chain @ values[t + 1])
        values[t] = totals if mdp.done is None else np.where(mdp.done, mdp.final_gains, totals)
        rounding = (np.diff(chain.indptr).max() + 4) * np.finfo(float).eps
        bound += 2 * rounding * np.abs(np.nan_to_num(values[t : t + 2])).max()
    if len(lost := np.flatnonzero(np.isnan(values[0]) & (mdp.initial > 0))):
        raise ValueError(f"from state {lost[0]}, the policy comes to a decision that is not allowed")
    return Solved(values, np.zeros(0), float(bound), "backward_induction")
