"""The best long-run average within each end component, with a certificate.

For any h, no policy that stays in a component averages more than the largest reward + E[h(s')] - h(s) over its pairs,
and a policy averages at least the smallest over its own. Both ends are computed with rounding counted against them.
"""

from typing import NamedTuple

import numpy as np

from optant.dp.equations import Equations
from optant.dp.graphs import approach, can_reach, closed_classes
from optant.dp.improvement import Search, greedy, look_ahead
from optant.dp.pairs import EPSILON, Pairs, numbered
from optant.dp.stationary import class_distributions
from optant.support.types import Array, Floats


class Gains(NamedTuple):
    """Per component, `gain` within `bound`. Per state, a pair that stays, and the bias; -1 and 0 outside components."""

    gain: Floats
    bound: Floats
    policy: Array
    bias: Floats


def best_gains(pairs: Pairs, labels: Array, inside: Array, search: Search, guess: Floats | None = None) -> Gains:
    """Solve the components that `end_components` found, all at once. `guess` is as for `best_total`."""
    members = labels >= 0
    inner, groups = pairs.regroup(inside, numbered(members)), labels[members]

    def settled(change: Floats, _: Floats) -> bool:
        return bool((_largest(change, groups) + _largest(-change, groups)).max() <= search.allowed(change))

    # Half steps keep a periodic chain from swinging for ever.
    policy = inner.best(inner.rewards if guess is None else inner.backup(guess[inner.names]))
    policy, _ = search.sweep(inner, policy, np.zeros(len(groups)), settled, pace=0.5)
    shaped, bias = inner, np.zeros(len(groups))
    # Slow mixing makes the bias so large that its last digit matters. A second pass solves for the digits beyond.
    for _ in range(2):
        policy, gain, relative = _improve(shaped, groups, policy, search)
        advantages, errors = shaped.advantages(relative)
        chain = inner.take(policy)
        classes = closed_classes(chain)
        over = _largest(advantages + errors, groups[inner.owner]) - gain
        under = gain + _largest(np.where(classes >= 0, (errors - advantages)[policy], -np.inf), groups)
        bound = np.maximum(over, under) * (1 + 4 * EPSILON) + EPSILON * np.abs(gain)
        shaped, bias = inner.paying(advantages, errors), bias + relative
        if bound.max() <= search.allowed(gain) / 16:
            break
    bias -= np.bincount(groups, class_distributions(chain, classes) * bias)[groups]
    found = Gains(gain, bound, np.full(len(labels), -1), np.zeros(len(labels)))
    found.policy[members], found.bias[members] = inner.origin[policy], bias
    return found


def _largest(numbers: Floats, groups: Array) -> Floats:
    largest = np.full(groups.max() + 1, -np.inf)
    np.maximum.at(largest, groups, numbers)
    return largest


def _improve(pairs: Pairs, groups: Array, policy: Array, search: Search) -> tuple[Array, Floats, Floats]:
    """Policy iteration through policies with one recurrent class per component: the last, its gains and values."""
    seen = set[int]()
    policy, anchors = _one_class_each(pairs, groups, policy)
    while True:
        search.tick()
        seen.add(hash(policy.tobytes()))
        values = Equations(pairs.take(policy), anchors[groups]).values()
        gain = values[anchors]
        values[anchors] = 0
        # Looking further is quicker as a rule, but only one step is sure to lead to a better policy.
        for better in (look_ahead(pairs, policy, values), greedy(pairs, policy, values)[0]):
            if not np.array_equal(better, policy):
                better, anchors = _one_class_each(pairs, groups, better)
            if hash(better.tobytes()) not in seen:
                policy = better
                break
        else:
            return policy, gain, values


def _one_class_each(pairs: Pairs, groups: Array, policy: Array) -> tuple[Array, Array]:
    """The policy, changed to lead to its best recurrent class in each component, and a state of each such class."""
    chain = pairs.take(policy)
    classes = closed_classes(chain)
    recurrent = np.flatnonzero(classes >= 0)
    several = classes.max() > groups.max()
    if several:
        earned = np.bincount(classes[recurrent], (class_distributions(chain, classes) * chain.rewards)[recurrent])
        recurrent = recurrent[np.argsort(-earned[classes[recurrent]], kind="stable")]
    anchors = recurrent[np.unique(groups[recurrent], return_index=True)[1]]
    if not several:
        return policy, anchors
    astray = can_reach(chain, (classes >= 0) & (classes != classes[anchors][groups]))
    return np.where(astray, approach(pairs, ~astray), policy), anchors
