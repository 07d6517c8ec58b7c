"""The linear equations of one policy without a discount."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.sparse import csgraph, diags_array
from scipy.sparse.linalg import bicgstab, lgmres, splu

from optant.dp.pairs import EPSILON, Pairs, graph
from optant.support.blas import one_blas_thread
from optant.support.types import Array, Floats

# A policy met on the way may take 1e100 steps to get anywhere. A slight discount keeps its equations solvable, and
# refinement takes the discount out again wherever that is possible.
LEAK = 2.0**-46
REFINEMENTS = 12
ALWAYS_FACTORED = 400
MOST_ROUNDS = 200


class Equations:
    """(I - P) x = b for a chain that ends, or (I - P) x + gain = b for one that does not.

    Args:
        chain: One pair per state.
        anchors: For a chain that does not end, each state's anchor: one state of the only recurrent class that it
            reaches. x is 0 at an anchor, whose place holds the gain.
    """

    def __init__(self, chain: Pairs, anchors: Array | None = None) -> None:
        self._chain, self._anchors, size = chain, anchors, chain.n_states
        away = chain.moves.indices != chain.entry_owner
        rows, columns, chances = chain.entry_owner[away], chain.moves.indices[away], chain.moves.data[away]
        # Summing what leaves a state stays accurate where 1 - P[s, s] would not.
        outflow = np.bincount(rows, chances, size) + chain.ending
        self._scale = np.where(outflow > 0, outflow, 1)
        self._exact = diags_array(outflow) - graph(rows, columns, size, chances)
        leak = diags_array(LEAK * self._scale)
        if anchors is not None:
            states = np.arange(size)
            free = diags_array((anchors != states).astype(float))
            self._exact = self._exact @ free + graph(states, anchors, size)
            leak = leak @ free
        self._matrix = (diags_array(1 / self._scale) @ (self._exact + leak)).tocsr()
        self._factors: Any = None
        self._patience = _patience(rows, columns, size) if size > ALWAYS_FACTORED and len(rows) > size else 0

    def values(self, start: Floats | None = None) -> Floats:
        """x for the chain's own rewards."""
        chain, anchors = self._chain, self._anchors

        def correction(x: Floats) -> Floats:
            if anchors is None:
                residual = chain.advantages(x)[0]
            else:
                residual = chain.advantages(np.where(anchors == np.arange(len(x)), 0, x))[0] - x[anchors]
            return self._solve(residual / self._scale, transposed=False)

        return _refined(np.zeros(chain.n_states) if start is None else start, correction)

    def paying(self, chain: Pairs) -> "Equations | None":
        """These equations for another chain's rewards, with the factors found so far; None if it moves differently."""
        old, new = (
            (part.ending, part.moves.indptr, part.moves.indices, part.moves.data) for part in (self._chain, chain)
        )
        if not all(map(np.array_equal, old, new)):
            return None
        same = copy.copy(self)
        same._chain = chain
        return same

    def too_long(self) -> Array:
        """The states from which a chain that ends changes state too often for `values` to be right."""
        return self._solve(np.ones(len(self._scale)), transposed=False) > 1 / (16 * LEAK)

    def weights(self, right: Floats, start: Floats | None = None) -> Floats:
        """The solution of the transposed equations."""
        start = np.zeros(len(right)) if start is None else start
        return _refined(start, lambda x: self._solve(right - self._exact.T @ x, transposed=True) / self._scale)

    def _solve(self, right: Floats, transposed: bool) -> Floats:
        size = np.abs(right).max(initial=0)
        if size == 0 or not np.isfinite(size):
            return right
        if self._patience:
            with one_blas_thread():
                found = _krylov(self._matrix.T if transposed else self._matrix, right / size, self._patience)
            if found is not None:
                return found * float(size)
            self._patience = 0
        if self._factors is None:
            self._factors = _factored(self._matrix.tocsc(), dominant=self._anchors is None)
        solution: Floats = self._factors.solve(right, trans="T" if transposed else "N")
        return solution


def _factored(matrix: Any, dominant: bool) -> Any:
    """A dominant diagonal needs no pivots, which allows an order with less fill. That order is slow around hubs."""
    if dominant and np.diff(matrix.indptr).max() <= 100:
        return splu(matrix, "MMD_AT_PLUS_A", 0, panel_size=4, relax=2, options={"SymmetricMode": True})
    return splu(matrix, panel_size=4, relax=2)


def _patience(rows: Array, columns: Array, size: int) -> int:
    """About how many rounds of iteration a factorisation would cost; 0 where the states lie as on a line or a plane."""
    # A few states that all can jump to, as after a failure, cost a factorisation little.
    hubs = np.bincount(columns, minlength=size) > 10 * np.sqrt(size)
    local = ~hubs[columns] if np.count_nonzero(hubs) < np.sqrt(size) else slice(None)
    edges = graph(rows[local], columns[local], size)
    labels = csgraph.connected_components(edges, directed=False)[1]
    sources = np.unique(labels, return_index=True)[1]
    layers = csgraph.dijkstra(edges, directed=False, indices=sources, unweighted=True, min_only=True)
    width = int(np.bincount(layers.astype(int))[1:].max(initial=0))
    return min(2 + width**3 // (200 * len(rows)), MOST_ROUNDS) if width > 3 * np.sqrt(size) else 0


def _krylov(matrix: Any, right: Floats, patience: int) -> Floats | None:
    """A solution good to 8 digits, or to 3 if the iteration stalls there. Otherwise None."""
    solution, kept = np.zeros(len(right)), list[Any]()
    missed = first = np.linalg.norm(right)
    for _ in range(patience):
        solution, unfinished = lgmres(matrix, right, solution, rtol=1e-8, maxiter=10, inner_m=20, outer_v=kept)
        before, missed = missed, np.linalg.norm(right - matrix @ solution)
        if not (unfinished and missed < before * (0.5 if missed < 1e-3 * first else 0.99)):
            break
    if not missed < 1e-3 * first:
        # Restarts lose track of a drift along long paths. This method has none, but may break down.
        with np.errstate(all="ignore"):
            solution = bicgstab(matrix, right, solution, rtol=1e-8, maxiter=100 * patience)[0]
            missed = np.linalg.norm(right - matrix @ solution)
    return solution if missed < 1e-3 * first else None


def _refined(solution: Floats, correction: Callable[[Floats], Floats]) -> Floats:
    last = np.inf
    for _ in range(REFINEMENTS):
        step = correction(solution)
        solution = solution + step
        size, largest = np.abs(step).max(initial=0), np.abs(solution).max(initial=0)
        if not np.isfinite(largest):
            raise ValueError("the values overflow: scale the rewards down")
        # Steps shrink by a steady factor, so the next one can be foreseen.
        if size * (1 if last == np.inf else size / last) <= EPSILON * largest / 4 or size > last / 2:
            break
        last = size
    return solution
