"""Cutting rows into the folds that judge a model on rows that it has not seen."""

import itertools
from numbers import Integral
from typing import Any

import numpy as np

from optant.supervised.rows import Rows
from optant.support.checks import whole_number
from optant.support.types import Integers

Fold = tuple[Integers, Integers]

# Each fold is this many stretches of consecutive rows.
_STRETCHES = 6
# By default, tables below these sizes are cut in two, or have two of four parts validated; larger ones have one.
SMALL, LARGE = 5000, 16_000


def read_folds(cv: Any, time_order: bool, table: Any, rows: Rows) -> list[Fold]:
    """Training and validation rows, as places in `rows`. There is no fold if the rows are too few."""
    count = len(rows)
    cut = _in_time if time_order else stretches
    if cv is None:
        folds = cut(count, min(2, count)) if count < SMALL else cut(count, 4)[-2 if count < LARGE else -1 :]
    elif isinstance(cv, Integral):
        folds = cut(count, min(whole_number("cv", cv, low=2), count))
    else:
        if time_order:
            raise ValueError("give time_order=True or a splitter as cv, not both: TimeSeriesSplit keeps time order")
        if isinstance(cv, str) or not (hasattr(cv, "split") or np.iterable(cv)):
            raise TypeError(f"cv must be a number of folds, a splitter, or pairs of row positions, not {cv!r}")
        folds = _from_splitter(cv, table, rows)
    return [(train, test) for train, test in folds if len(train) and len(test)]


def stretches(count: int, parts: int) -> list[Fold]:
    """Folds of stretches spread over the table.

    Shuffled rows would reward a model for copying a neighbour in time, and one stretch a fold would judge sorted rows
    by extrapolation.
    """
    part = np.arange(count) * min(parts * _STRETCHES, count) // count % parts
    return [(np.flatnonzero(part != which), np.flatnonzero(part == which)) for which in range(parts)]


def _in_time(count: int, parts: int) -> list[Fold]:
    """The later half in consecutive stretches, each judged by a model of all before it."""
    edges = np.linspace(count // 2, count, parts + 1).round().astype(np.int64)
    return [(np.arange(start), np.arange(start, end)) for start, end in itertools.pairwise(edges)]


def _from_splitter(cv: Any, table: Any, rows: Rows) -> list[Fold]:
    if hasattr(cv, "split"):
        return list(cv.split(rows.of(table), rows.values["y"]))
    # Pairs count the user's rows, some of which may have no weight.
    places = np.full(len(table), -1)
    places[rows.positions] = np.arange(len(rows))
    return [(places[train][places[train] >= 0], places[test][places[test] >= 0]) for train, test in cv]
