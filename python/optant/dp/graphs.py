"""What can and what must happen in a model, whatever the sizes of its chances."""

from typing import Any

import numpy as np
from scipy.sparse import csgraph, vstack

from optant.dp.pairs import Pairs, graph
from optant.support.types import Array, Floats

LONGEST_EDGE = 1e200


def _reached(edges: Any, sources: Array) -> Array:
    root, starts = len(sources), np.flatnonzero(sources)
    if not len(starts):
        return sources.copy()
    rooted = vstack([edges.tocsr(), graph(0 * starts, starts, (1, root))], format="csr")
    rooted.resize(root + 1, root + 1)
    reached = np.zeros(root + 1, bool)
    reached[csgraph.breadth_first_order(rooted, root, return_predecessors=False)] = True
    return reached[:root]


def _edges(pairs: Pairs, kept: Array | None) -> Any:
    """From each state to the successors of its pairs."""
    rows = np.arange(len(pairs.owner)) if kept is None else np.flatnonzero(kept)
    return graph(pairs.owner[rows], rows, (pairs.n_states, len(pairs.owner))) @ pairs.moves


def can_reach(pairs: Pairs, targets: Array, kept: Array | None = None) -> Array:
    """The states from which the pairs `kept` may lead to a target."""
    return _reached(_edges(pairs, kept).T, targets) if targets.any() else targets.copy()


def reachable(pairs: Pairs, sources: Array) -> Array:
    return _reached(_edges(pairs, None), sources)


def _strong_components(pairs: Pairs, kept: Array | None) -> tuple[Array, Array]:
    """A label per state, and which pairs may leave their state's component."""
    labels = csgraph.connected_components(_edges(pairs, kept), connection="strong")[1]
    return labels, pairs.row_sums(labels[pairs.moves.indices] != labels[pairs.entry_owner]) | (pairs.ending > 0)


def _renumber(labels: Array, members: Array) -> Array:
    dense = np.full(len(labels), -1)
    dense[members] = np.unique(labels[members], return_inverse=True)[1]
    return dense


def closed_classes(chain: Pairs) -> Array:
    """For a model with one pair per state, the number of each state's recurrent class, or -1 if it is transient."""
    labels, leaving = _strong_components(chain, None)
    return _renumber(labels, np.bincount(labels, leaving)[labels] == 0)


def _without_dead_ends(pairs: Pairs, kept: Array, safe: Array) -> Array:
    """Drop the pairs that may move to a state that is not safe and has no way on, until there are none."""
    away = pairs.moves.indices != pairs.entry_owner
    moving = kept & pairs.row_sums(away)
    staying, ways = kept & ~moving, np.bincount(pairs.owner[moving], minlength=pairs.n_states) + safe
    # A state falls with any successor that all its ways share. One search takes a whole corridor of such states.
    entries = away & moving[pairs.entry_pair]
    shared = graph(pairs.entry_owner[entries], pairs.moves.indices[entries], pairs.n_states).tocoo()
    forced = shared.data == ways[shared.row]
    dead = _reached(graph(shared.col[forced], shared.row[forced], pairs.n_states), ways == 0)
    fallen, starts, arrivals = np.flatnonzero(dead), pairs.inward.indptr, pairs.inward.indices
    while len(fallen):
        counts = starts[fallen + 1] - starts[fallen]
        ends = np.cumsum(counts)
        hit = arrivals[np.arange(ends[-1]) + np.repeat(starts[fallen] - ends + counts, counts)]
        hit = np.unique(hit[moving[hit]])
        moving[hit] = False
        touched, losses = np.unique(pairs.owner[hit], return_counts=True)
        ways[touched] -= losses
        fallen = touched[(ways[touched] == 0) & ~dead[touched]]
    left: Array = moving | staying
    return left


def end_components(pairs: Pairs, kept: Array) -> tuple[Array, Array]:
    """The largest sets of states that the pairs `kept` can stay in for ever, while reaching all of the set.

    Returns the number of each state's set, or -1, and the mask of the pairs that stay inside one.
    """
    kept = kept & (pairs.ending == 0)
    while kept.any():
        labels, leaving = _strong_components(pairs, kept)
        if not (kept & leaving).any():
            return _renumber(labels, pairs.owners(kept)), kept
        kept = _without_dead_ends(pairs, kept & ~leaving, np.zeros(pairs.n_states, bool))
    return np.full(pairs.n_states, -1), kept


def sure_pairs(pairs: Pairs, targets: Array) -> Array:
    """The pairs after which some policy reaches a target with probability 1."""
    kept = np.ones(len(pairs.owner), bool)
    while True:
        risky = kept & (pairs.moves @ ~can_reach(pairs, targets, kept) > 0)
        if not risky.any():
            return kept
        kept = _without_dead_ends(pairs, kept & ~risky, targets)


def approach(pairs: Pairs, targets: Array, costs: Floats | None = None) -> Array:
    """A policy that reaches a target or the end for sure, along cheap and likely paths; -1 at the targets.

    Every state with pairs, and every successor, must have a path. Without chance, these are the cheapest paths.
    """
    states, count = pairs.n_states, len(pairs.owner)
    policy = np.full(states, -1)
    if not count:
        return policy
    costs = np.ones(count) if costs is None else costs
    # Backward over a node per state, a node per pair, and the end.
    end, exits = states + count, np.flatnonzero(pairs.ending)
    tails = np.concatenate([pairs.moves.indices, np.full(len(exits), end), states + np.arange(count)])
    heads = np.concatenate([states + pairs.entry_pair, states + exits, pairs.owner])
    with np.errstate(over="ignore"):
        tries = [costs[pairs.entry_pair] / pairs.moves.data, costs[exits] / pairs.ending[exits], costs]
    edges = graph(tails, heads, end + 1, np.minimum(np.concatenate(tries) / 2, LONGEST_EDGE))
    sources = np.append(np.flatnonzero(targets), end)
    distance, before, _ = csgraph.dijkstra(edges, indices=sources, min_only=True, return_predecessors=True)
    # Any pair that may come closer will do. The best on average keeps the policy from drifting away.
    closer = pairs.row_sums(distance[pairs.moves.indices] < distance[pairs.entry_owner]) | (pairs.ending > 0)
    closer |= before[pairs.owner] == states + np.arange(count)
    ahead = np.minimum(costs, LONGEST_EDGE) + pairs.moves @ distance[:states]
    chosen = pairs.best(np.where(closer, -ahead, -np.inf))
    policy[pairs.owner[chosen]] = chosen
    return np.where(targets, -1, policy)
