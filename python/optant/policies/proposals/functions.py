"""Policy functions for `recommend`, from the problem's spaces alone. Each richer one starts from the best so far."""

import contextlib
import math
from collections.abc import Iterator

import numpy as np

from optant.experiments.simulation import simulate
from optant.model.problem import Problem
from optant.model.spaces import Space
from optant.policies.affine import Affine, NeuralNetwork
from optant.policies.inputs import controlled_states
from optant.policies.levels import OrderUpTo, Thresholds
from optant.policies.lookup import LookupTable
from optant.policies.parametric import Parametric
from optant.policies.projection import as_number, is_numeric
from optant.policies.proposals.proposal import Effort, Inapplicable, Proposal
from optant.support.seeds import key_for

_MOST_WEIGHTS, _MOST_CELLS, _MOST_SIGNALS = 200, 40, 2
_WATCHED_STEPS = 20_000
# The work of a step of these rules, against that of the plainest one.
_COST = 1.5


def propose(problem: Problem, effort: Effort) -> Iterator[Proposal]:
    def proposal(name: str, policy: Parametric, share: float) -> Proposal:
        # Few settings need few replications, however short the episodes are.
        spaces = policy.spaces()
        budget = min(effort.replications(share, _COST), max(int(20_000 * _count(spaces) * effort.scale), 20))
        return Proposal(name, policy, spaces, budget)

    try:
        affine = Affine(problem)
        weights = _count(affine.spaces())
    except ValueError as error:
        raise Inapplicable(str(error)) from error
    if weights > _MOST_WEIGHTS:
        raise Inapplicable(f"even an affine rule would have {weights:,} weights to tune")

    for name, policy in _simple_rules(problem):
        yield proposal(name, policy, 0.06)
    yield proposal("affine", _like_the_best(affine, effort), 0.2)
    if len(affine.inputs):
        start = effort.best_rule if type(effort.best_rule) is Affine else _like_the_best(affine, effort)
        network = NeuralNetwork(**start.settings, seed=key_for(effort.seed, "network") >> 1)
        if _count(network.spaces()) <= _MOST_WEIGHTS:
            yield proposal("neural network", network, 0.6)


def _count(spaces: dict[str, Space]) -> int:
    return sum(math.prod(space.shape) for space in spaces.values())


def _simple_rules(problem: Problem) -> list[tuple[str, Parametric]]:
    rules: list[tuple[str, Parametric]] = []
    # Each class knows what it suits, and refuses the rest.
    with contextlib.suppress(ValueError):
        rule = OrderUpTo(problem)
        rules += [("order-up-to", rule), ("reorder point", rule.replace(reorder_point=rule.level))]
    moved = controlled_states(problem)
    signals = [name for name, space in problem.state.items() if is_numeric(space) and not space.shape]
    outside = sorted((name for name in signals if name not in moved), key=lambda n: -(problem.state[n].size or math.inf))
    rules += [(f"thresholds on {name}", Thresholds(problem, name)) for name in outside[:_MOST_SIGNALS]]
    with contextlib.suppress(ValueError):
        table = LookupTable(problem)
        if problem.state and np.size(table.table) <= _MOST_CELLS:
            rules.append(("lookup table", table))
    return rules


def _like_the_best(affine: Affine, effort: Effort) -> Affine:
    """Scaled to the states that the best rule visits, and fitted to its decisions there by least squares."""
    problem = affine.problem
    if effort.best_rule is None or not len(affine.inputs):
        return affine
    count, seed = max(_WATCHED_STEPS // effort.horizon, 8), key_for(effort.seed, "watched") >> 1
    names = [*problem.state, *problem.decision]
    paths = simulate(problem, effort.best_rule, count, seed, horizon=effort.horizon, record=names, n_jobs=1).paths
    if not (steps := range(paths[names[0]].shape[1])):
        return affine
    seen = np.concatenate([affine.inputs({n: paths[n][:, t] for n in problem.state}, count, t) for t in steps])
    taken = np.column_stack(
        [as_number(space, paths[n].swapaxes(0, 1)).reshape(len(seen), -1) for n, space in problem.decision.items()]
    )
    center, scale = seen.mean(axis=0), np.maximum(2 * seen.std(axis=0), np.asarray(affine.scale) / 4)
    weights = np.linalg.lstsq((seen - center) / scale, taken - taken.mean(axis=0), rcond=1e-6)[0].T
    reach = 2 * np.ptp(affine.bounds())
    return affine.replace(
        center=center,
        scale=scale,
        weights=weights.clip(-reach, reach).reshape(np.shape(affine.weights)),
        intercept=taken.mean(axis=0).reshape(affine.per_output),
        floor=taken.min(axis=0).reshape(affine.per_output),
        cap=taken.max(axis=0).reshape(affine.per_output),
    )
