"""A model as a list of state-action pairs, which can be thinned out and merged."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.sparse import csr_array

from optant.support.types import Array, Floats

if TYPE_CHECKING:
    from optant.dp.mdp import MDP

EPSILON = float(np.finfo(float).eps)


@dataclass(frozen=True)
class Pairs:
    """The allowed pairs, sorted by state. A policy is the index of one pair per state.

    Attributes:
        owner: The state of each pair.
        moves: The chances of the next states, CSR with a row per pair and no stored zero.
        ending: The rest of each row: the chance that the episode ends.
        rewards: In the maximising sign, with what the end pays.
        doubt: A bound on the rounding already in each reward.
        precision: A bound on the relative rounding of a sum over one row, that of the chances included.
        origin: Each pair's index in the model that this one was made from.
        names: For each state, one of the user's states that it stands for.
    """

    owner: Array
    moves: Any
    ending: Floats
    rewards: Floats
    doubt: Floats
    precision: float
    origin: Array
    names: Array

    @classmethod
    def of_rows(cls, rows: Any, origin: Array, owner: Array, rewards: Floats) -> "Pairs":
        """The rows `origin` of a CSR matrix, each divided by its sum."""
        moves = csr_array(rows)[origin].astype(float, copy=False)
        moves.sum_duplicates()
        moves.eliminate_zeros()
        moves.data /= np.repeat(moves @ np.ones(moves.shape[1]), np.diff(moves.indptr))
        nothing = np.zeros(len(origin))
        return cls(owner, moves, nothing, rewards, nothing, row_precision(moves), origin, np.arange(moves.shape[1]))

    @classmethod
    def of_mdp(cls, mdp: "MDP") -> "Pairs":
        """Done and unknown states keep their numbers, but have no pairs."""
        active = ~mdp.unknown if mdp.done is None else ~(mdp.unknown | mdp.done)
        rows = np.flatnonzero((mdp.gains > -np.inf) & active[:, None])
        return cls.of_rows(mdp.sparse, rows, rows // mdp.n_actions, mdp.gains.ravel()[rows])

    @property
    def n_states(self) -> int:
        return len(self.names)

    @cached_property
    def entry_pair(self) -> Array:
        """The pair of each stored chance."""
        return np.repeat(np.arange(len(self.owner), dtype=np.int32), np.diff(self.moves.indptr))

    @cached_property
    def entry_owner(self) -> Array:
        return np.repeat(self.owner.astype(np.int32), np.diff(self.moves.indptr))

    @cached_property
    def inward(self) -> Any:
        """`moves` by column: the pairs that lead to each state."""
        return self.moves.tocsc()

    @cached_property
    def firsts(self) -> Array:
        """The first pair of each state that has one."""
        return np.flatnonzero(np.diff(self.owner, prepend=-1))

    def row_sums(self, entries: Array) -> Array:
        """For each pair, the sum of numbers given one per stored chance; for a mask, whether any is set."""
        sums, filled = np.zeros(len(self.owner), entries.dtype), np.diff(self.moves.indptr) > 0
        sums[filled] = np.add.reduceat(entries, self.moves.indptr[:-1][filled], dtype=entries.dtype)
        return sums

    def owners(self, mask: Array) -> Array:
        """Which states have a pair in the mask."""
        return np.bincount(self.owner[mask], minlength=self.n_states) > 0

    def paying(self, rewards: Floats, doubt: Floats | None = None) -> "Pairs":
        return replace(self, rewards=rewards, doubt=np.zeros(len(rewards)) if doubt is None else doubt)

    def take(self, rows: Array) -> "Pairs":
        parts = {name: getattr(self, name)[rows] for name in ("owner", "moves", "ending", "rewards", "doubt")}
        return replace(self, **parts, origin=rows)

    def regroup(self, kept: Array, labels: Array, worth: Floats | None = None) -> "Pairs":
        """The pairs in the mask `kept`, with state s renumbered `labels[s]`. States that share a label merge.

        A state labelled -1 loses its pairs, and reaching it ends the episode and pays its `worth`.
        """
        if kept.all() and np.array_equal(labels, np.arange(self.n_states)):
            return replace(self, origin=np.arange(len(kept)))
        rows = np.flatnonzero(kept & (labels[self.owner] >= 0))
        rows = rows[np.argsort(labels[self.owner[rows]], kind="stable")]
        old, inner = self.take(rows), np.flatnonzero(labels >= 0)
        size = int(labels.max(initial=-1)) + 1
        names = np.empty(size, int)
        names[labels[inner]] = self.names[inner]
        moves = old.moves @ graph(inner, labels[inner], (len(labels), size))
        rewards, doubt, precision = old.rewards, old.doubt, self.precision + row_precision(old.moves)
        if worth is not None:
            paid = np.where(labels < 0, worth, 0)
            rewards, doubt = rewards + old.moves @ paid, doubt + precision * (old.moves @ np.abs(paid))
        ending = old.ending + old.moves @ (labels < 0).astype(float)
        return Pairs(labels[old.owner], moves, ending, rewards, doubt, precision, rows, names)

    def best(self, scores: Floats) -> Array:
        """For each state that has pairs, the first with the highest score."""
        counts = np.diff(self.firsts, append=len(scores))
        tops = np.repeat(np.maximum.reduceat(scores, self.firsts), counts)
        winners = np.flatnonzero(~(scores < tops))
        first: Array = winners[np.diff(self.owner[winners], prepend=-1) > 0]
        return first

    def backup(self, values: Floats) -> Floats:
        """reward + E[V(s')] for each pair."""
        totals: Floats = self.moves @ values + self.rewards
        return totals

    def advantages(self, values: Floats) -> tuple[Floats, Floats]:
        """reward + E[V(s')] - V(s) for each pair, and a bound on its error.

        Differences are taken first, so that rounding grows with the steps between values and not with their size.
        """
        steps = values[self.moves.indices]
        steps -= values[self.entry_owner]
        steps *= self.moves.data
        lost = self.ending * values[self.owner]
        advantages = self.rewards + self.row_sums(steps) - lost
        size = np.abs(self.rewards) + self.row_sums(np.abs(steps, out=steps)) + np.abs(lost)
        return advantages, self.doubt + self.precision * size


def graph(tails: Array, heads: Array, shape: int | tuple[int, int], lengths: Floats | None = None) -> Any:
    """A CSR matrix of edges. The lengths, 1 by default, add up over repeats."""
    ends = tails.astype(np.int32, copy=False), heads.astype(np.int32, copy=False)
    shape = shape if isinstance(shape, tuple) else (shape, shape)
    return csr_array((np.ones(len(tails)) if lengths is None else lengths, ends), shape=shape)


def row_precision(moves: Any) -> float:
    return (int(np.diff(moves.indptr).max(initial=0)) + 4) * EPSILON


def numbered(mask: Array) -> Array:
    """Labels that count the states in the mask, and are -1 elsewhere."""
    return np.where(mask, np.cumsum(mask) - 1, -1)
