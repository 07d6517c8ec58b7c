"""Monte Carlo tree search, with a tree for each distinct state and one model call for all of them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from optant._core.search import Trees
from optant.model.spaces import Choice, Integer, Real, Space
from optant.policies.candidates import for_each_distinct
from optant.policies.futures import Batch, Futures, picked
from optant.policies.luck import NumberedScenarios
from optant.policies.playouts import PlayoutPlanner
from optant.support.checks import real_number
from optant.support.types import Array, Floats, Integers

_CELLS_AT_ONCE = 2**23
_CELLS_IN_A_NODE = 12
_MOST_ITERATIONS = 10**6
_GOLDEN = (math.sqrt(5) - 1) / 2


@dataclass(frozen=True, eq=False, kw_only=True)
class TreeSearch(PlayoutPlanner):
    """Grows a tree of decisions and their outcomes, and takes the first decision that is surest to be good.

    An iteration goes down by the decision with the highest Q + exploration * range * sqrt(log N / n), where the node
    has had N visits and the decision n, and `range` spans the returns seen from the node. It ends in drawing one
    outcome, which is valued by playing `base` on `scenarios` futures. Q is the mean, over the decision's draws, of
    gain + discount * V, and a node's V moves from its playouts' mean to the Q of its surest decision: the one with
    the highest Q - range / (2 sqrt(n)). The base's decision stands unless that one leads it by a standard error.

    A node tries the base's decision first. After n visits it has tried at most 2 (n + 1)^widening decisions, and a
    decision has drawn as many outcomes, or more if they all end the lookahead. Equal outcomes share a node,
    and meeting one again is no visit, unless it ends the lookahead.

    `base`, `depth`, `terminal`, `candidates` and `seed` are as in `Rollout`. Hidden values are drawn anew at each node.
    """

    scenarios: int = 16
    iterations: int = 200
    exploration: float = 1.0
    widening: float = 0.5

    def __post_init__(self) -> None:
        self._settle_whole("iterations", 1, _MOST_ITERATIONS)
        real_number("exploration", self.exploration, low=0)
        real_number("widening", self.widening, 0, 1)
        super().__post_init__()

    def spaces(self) -> dict[str, Space]:
        """Ranges for `tune`."""
        return {"depth": Integer(1, 2 * self.depth), "exploration": Real(0.05, 3, log=True), "widening": Real(0.2, 0.9)}

    def choose(self, state: Batch, rows: int, t: int) -> Batch:
        cells = _CELLS_IN_A_NODE + 2 * _width(self.problem.state) + self.playouts.most_options
        at_once = max(_CELLS_AT_ONCE // (cells * self.iterations), 1)
        return for_each_distinct(state, rows, at_once, lambda roots, count: _Search(self, roots, count, t).run())


class _Search:
    """Holds the states of the core's nodes and the decisions of its options, and plays the model for it."""

    def __init__(self, policy: TreeSearch, roots: Batch, count: int, t: int) -> None:
        self._policy, self._t = policy, t
        self._problem = problem = policy.problem
        places = policy.iterations + 1
        self._trees = Trees(
            count, policy.iterations, _width(problem.state), problem.discount, policy.exploration, policy.widening
        )
        self._roots = np.arange(count) * places
        self._states = _Store(problem.state)
        self._states.put(self._roots, roots, count * places)
        self._decisions, self._offered = _Store(problem.decision), 0

    def run(self) -> Batch:
        for iteration in range(self._policy.iterations):
            nodes, depths, options, draws = self._trees.descend()
            # The model takes one step number at a time.
            for depth in np.flatnonzero(np.bincount(depths)).tolist():
                trees = np.flatnonzero(depths == depth)
                taken = self._with_offers(nodes[trees], options[trees], self._t + depth)
                self._draw(nodes[trees], taken, draws[trees], self._roots[trees] + iteration + 1, self._t + depth)
        return picked(self._decisions.arrays, self._trees.choices())

    def _with_offers(self, nodes: Integers, options: Integers, t: int) -> Integers:
        """The options, once the nodes that had none have been given theirs."""
        new = np.flatnonzero(options < 0)
        if new.size:
            offers = self._policy.playouts.options(picked(self._states.arrays, nodes[new]), len(new), t)
            owners, before = offers.owners, self._offered
            options[new] = self._trees.offer(nodes[new], np.bincount(owners))
            # In this order a node's first few options are spread over all of them.
            order = np.argsort(owners + (np.arange(len(owners)) - offers.starts[owners]) * _GOLDEN % 1, kind="stable")
            self._offered += len(owners)
            self._decisions.put(slice(before, self._offered), picked(offers.decisions, order), self._offered)
        return options

    def _draw(self, nodes: Integers, options: Integers, draws: Integers, children: Integers, t: int) -> None:
        policy, rows = self._policy, len(nodes)
        luck = NumberedScenarios(policy.seed, draws, f"tree {self._t}")
        futures = Futures(self._problem, picked(self._states.arrays, nodes), rows, t, luck)
        gains = futures.step(picked(self._decisions.arrays, options))
        alive = np.ones(rows, bool) if futures.alive is None else futures.alive
        values, state = np.zeros(rows), futures.state
        if count := int(alive.sum()):
            values[alive] = policy.playouts.worth(picked(state, alive), count, t + 1, self._t).mean(axis=1)
        self._states.put(children, state)
        closed = ~alive | (t + 1 == self._t + policy.depth)
        self._trees.record(options, children, self._marks(state, alive), gains, values, closed)

    def _marks(self, state: Batch, alive: Array) -> Floats:
        """Numbers that tell states apart. All that have ended are alike."""
        parts = [
            space.positions(state[name]) if isinstance(space, Choice) else state[name]
            for name, space in self._problem.state.items()
        ]
        marks = np.column_stack([np.empty((len(alive), 0)), *(part.reshape(len(alive), -1) for part in parts)])
        marks[~alive] = np.inf
        return marks


class _Store:
    """Arrays of values in these spaces, which grow as they are written."""

    def __init__(self, spaces: Mapping[str, Space]) -> None:
        self.arrays = {
            name: space.grid[:0] if isinstance(space, Choice) else space.cast(np.empty((0, *space.shape)))
            for name, space in spaces.items()
        }

    def put(self, places: Integers | slice, batch: Batch, length: int = 0) -> None:
        for name, array in self.arrays.items():
            if len(array) < length:
                self.arrays[name] = np.empty((max(length, 2 * len(array)), *array.shape[1:]), array.dtype)
                self.arrays[name][: len(array)] = array
            self.arrays[name][places] = batch[name]


def _width(spaces: Mapping[str, Space]) -> int:
    return sum(math.prod(space.shape) for space in spaces.values())
