"""Telling equal rows apart from unequal ones, so that each is worked on once."""

import numpy as np

from optant.policies.futures import Batch
from optant.support.types import Array, Integers


def distinct(batch: Batch, rows: int) -> tuple[Integers, Integers]:
    """One row of each kind, and each row's place among those."""
    codes, count = np.zeros(rows, np.int64), 1
    for column in (column for part in batch.values() for column in part.reshape(rows, -1).T):
        ranks, kinds = _ranks(column)
        if count * kinds > 2**62:
            codes, count = _packed(codes, count)
        codes, count = codes * kinds + ranks, count * kinds
    places, count = _packed(codes, count)
    chosen = np.empty(count, np.int64)
    chosen[places] = np.arange(rows)
    return chosen, places


def _ranks(column: Array) -> tuple[Integers, int]:
    if column.dtype.kind == "i" and (span := int(column.max()) - int(column.min())) < 2**20:
        return column - column.min(), span + 1
    if column.dtype.hasobject:
        seen: dict[object, int] = {}
        return np.array([seen.setdefault(label, len(seen)) for label in column], np.int64), len(seen)
    kinds, ranks = np.unique(column, return_inverse=True)
    return ranks, len(kinds)


def _packed(codes: Integers, count: int) -> tuple[Integers, int]:
    """Codes below `count`, numbered afresh without gaps."""
    if count > 8 * len(codes):
        kinds, places = np.unique(codes, return_inverse=True)
        return places, len(kinds)
    present = np.zeros(count, bool)
    present[codes] = True
    ranks = present.cumsum()
    return ranks[codes] - 1, int(ranks[-1])
