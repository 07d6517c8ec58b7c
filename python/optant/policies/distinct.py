"""Telling equal rows apart from unequal ones, so that each is worked on once."""

from collections.abc import Iterable, Mapping

import numpy as np

from optant.support.types import Array, Integers


def distinct(parts: Iterable[Array] | Mapping[str, Array], rows: int) -> tuple[Integers, Integers]:
    """One row of each kind, and each row's kind. Kinds are in the order of the first part, then of the second..."""
    codes, count = np.zeros(rows, np.int64), 1
    arrays = parts.values() if isinstance(parts, Mapping) else parts
    for column in (column for part in arrays for column in part.reshape(rows, -1).T):
        ranks, size = _ranks(column)
        if count * size >= 2**62:
            codes, count = _dense(codes, count)
        codes, count = codes * size + ranks, count * size
    kinds, count = _dense(codes, count)
    examples = np.empty(count, np.int64)
    examples[kinds[::-1]] = np.arange(rows)[::-1]
    return examples, kinds


def _ranks(column: Array) -> tuple[Integers, int]:
    if column.dtype.hasobject:
        seen: dict[object, int] = {}
        return np.array([seen.setdefault(label, len(seen)) for label in column]), len(seen)
    if column.dtype.kind == "i" and (size := int(column.max()) - int(low := column.min()) + 1) < 2**31:
        return column - low, size
    # Neighbouring rows mostly come from one state, so that sorting one of each run is far quicker.
    starts = np.flatnonzero(np.concatenate([[True], column[1:] != column[:-1]]))
    found, ranks = np.unique(column[starts], return_inverse=True)
    return ranks.repeat(np.diff(starts, append=len(column))), len(found)


def _dense(codes: Integers, count: int) -> tuple[Integers, int]:
    if count > 32 * len(codes):
        found, ranks = np.unique(codes, return_inverse=True)
        return ranks, len(found)
    met, numbers = np.zeros(count, bool), np.empty(count, np.int64)
    met[codes] = True
    found = met.nonzero()[0]
    numbers[found] = np.arange(len(found))
    return numbers[codes], len(found)
