"""Reading a user's scikit-learn trees: which rows share a leaf, and which leaves a new row reaches."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import validate_data

from optant._core import trees as native
from optant.supervised.averaging import Pilot, by_blocks
from optant.support.progress import Report
from optant.support.threads import map_in_order
from optant.support.types import Array, Floats, Integers

_BLOCK_CELLS = 2**21


class ForeignTrees:
    """The trees of a fitted model as they are now, and the steps that lead to their features."""

    def __init__(self, model: Any) -> None:
        self._steps = []
        while isinstance(model, Pipeline):
            self._steps += [copy.deepcopy(model[:-1])] if len(model) > 1 else []
            model = model[-1]
        members = getattr(model, "estimators_", [model])
        # Boosted trees are held in an array, and their leaves group residuals, not like rows.
        if not (hasattr(model, "apply") and isinstance(members, list) and all(hasattr(m, "tree_") for m in members)):
            raise TypeError(
                "the model must be a scikit-learn decision tree, random forest or extra trees, or a pipeline that ends "
                f"in one, not a {type(model).__name__}. Of a search, pass best_estimator_"
            )
        # A later fit replaces the trees and the names, and changes neither in place.
        self._model, self.trees = copy.copy(model), [member.tree_ for member in members]
        self._finite = "allow-nan" if get_tags(model).input_tags.allow_nan else True

    def encode(self, table: Any) -> Array:
        for step in self._steps:
            table = step.transform(table)
        table = table.toarray() if sparse.issparse(table) else table
        checks = {"dtype": np.float32, "order": "C", "ensure_all_finite": self._finite, "ensure_min_samples": 0}
        return np.asarray(validate_data(self._model, table, reset=False, **checks))

    def walking_order(self, features: Array) -> Integers:
        """Like rows one after another take the same branches, which the processor then foresees."""
        return np.argsort(self.trees[0].apply(features)) if len(self.trees) > 1 else np.arange(len(features))


@dataclass(frozen=True)
class Leaves:
    """The training rows in each leaf.

    Attributes:
        groups: For each tree, the row of `membership` that each of its nodes uses, if it is a leaf.
        membership: Sparse, with each training row's share of each group's weight.
    """

    source: ForeignTrees
    groups: list[Array]
    membership: Any
    weights: Floats

    @classmethod
    def fill(cls, source: ForeignTrees, features: Array, weights: Floats, threads: int, report: Report) -> Self:
        order = source.walking_order(features)
        ordered, groups, members, sizes, count = features[order], [], [], [], 0
        for group, rows, size in map_in_order(lambda tree: _group_rows(tree, ordered, order), source.trees, threads):
            groups.append(group + count)
            members.append(rows)
            sizes.append(size)
            count += len(size)
            report(len(groups) / len(source.trees))
        rows, size = np.concatenate(members), np.concatenate(sizes)
        starts, shares = np.append(0, size.cumsum()), weights[rows]
        shares /= np.repeat(np.add.reduceat(shares, starts[:-1]), size)
        starts = starts.astype(np.int32 if len(rows) < 2**31 else np.int64)
        return cls(source, groups, sparse.csr_array((shares, rows, starts), (count, len(weights))), weights)

    def mean_size(self) -> float:
        return float(self.membership.nnz / self.membership.shape[0])

    def excess_curves(self, losses: Floats, threads: int, report: Report) -> Array:
        """Each group's mean loss under each decision, above that of its best, as float32."""
        members, starts = self.membership.indices.astype(np.uint32), self.membership.indptr.astype(np.int64)
        return native.excess_curves(losses, self.weights, members, starts, threads, report)

    def pilot(self, features: Array, trees: int) -> Pilot:
        """The expected losses of these rows, by the first few trees."""
        shares = self._shares(features, min(trees, len(self.groups)))
        used = np.unique(shares.indices)
        shares, membership = shares[:, used], self.membership[used]
        return lambda losses: np.asarray(shares @ (membership @ losses))

    def for_each(self, features: Array, finish: Callable[[Any], Array], threads: int, report: Report) -> Array:
        """`finish` of the sparse (rows, groups) matrix that averages each row's leaves, block by block."""
        trees, order = len(self.groups), self.source.walking_order(features)
        size = int(np.clip(min(_BLOCK_CELLS // trees, -(-len(features) // threads)), 256, 2**15))
        found = by_blocks(lambda block: finish(self._shares(features[block], trees)), order, size, threads, report)
        answers = np.empty_like(found)
        answers[order] = found
        return answers

    def _shares(self, features: Array, trees: int) -> Any:
        reached = np.empty((trees, len(features)), dtype=np.int32)
        for place in range(trees):
            reached[place] = self.groups[place].take(self.source.trees[place].apply(features))
        starts = np.arange(0, reached.size + 1, trees, dtype=np.int32)
        shape = len(features), self.membership.shape[0]
        return sparse.csr_array((np.full(reached.size, 1 / trees), reached.T.ravel(), starts), shape)


def _group_rows(tree: Any, features: Array, names: Integers) -> tuple[Array, Array, Array]:
    """Each leaf's group, the names of the rows group by group, and the groups' sizes."""
    reached = tree.apply(features)
    counts, home = np.bincount(reached, minlength=tree.node_count), np.arange(tree.node_count)
    leaves = np.flatnonzero(tree.children_left < 0)
    if counts[leaves].all():
        # NumPy sorts 16-bit keys by radix, in linear time.
        keys = reached.astype(np.uint16) if tree.node_count <= 2**16 else reached
        used, rows, sizes = leaves, np.argsort(keys, kind="stable"), counts[leaves]
    else:
        paths, parents = tree.decision_path(features).tocsc(), home.copy()
        branches = np.flatnonzero(tree.children_left >= 0)
        parents[tree.children_left[branches]] = parents[tree.children_right[branches]] = branches
        counts = np.diff(paths.indptr)
        while (empty := counts[home] == 0).any():
            home[empty] = parents[home[empty]]
        used = np.unique(home[leaves])
        rows, sizes = paths[:, used].indices, counts[used]
    groups = np.zeros(tree.node_count, dtype=np.int32)
    groups[used] = np.arange(len(used))
    return groups[home], names[rows].astype(np.int32), sizes
