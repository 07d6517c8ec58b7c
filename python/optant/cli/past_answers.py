"""The roles of a table's columns in `optant questionnaire fit`."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from optant.cli.common import column_names
from optant.io.lookup import find_column, numeric_column
from optant.supervised.by_column import features_of, kinds_of

_FEWEST_COUNTED = 20


def split(
    table: pd.DataFrame, target: str, ignore: Sequence[str], categorical: Sequence[str], known: Sequence[str]
) -> tuple[pd.DataFrame, Any, list[str]]:
    """The answers, the target, and notes on what is left out: dates, row numbers, and rows without a target."""
    label = find_column(table, target)
    taken = [label, *found(table, ignore)]
    kept = [*taken, *found(table, known)]
    counters = [name for name in table.columns if name not in kept and _counts_rows(table[name])]
    kinds = kinds_of(table, [name for name in table.columns if name not in taken + counters])
    asked = {name: kind for name, kind in kinds.items() if kind in ("number", "text")}
    if not asked:
        raise ValueError("no column is left to be a question")
    X = features_of(table, asked)
    # Yes and no, and whole numbers, are to be shown as the file has them.
    for name in asked:
        if table[name].dtype.kind in "bi":
            X[str(name)] = table[name].array
    for name in found(X, categorical):
        X[name] = X[name].convert_dtypes().astype("category")

    y = table[label]
    if kinds_of(table, [label])[label] != "text":
        numbers = pd.Series(numeric_column(table, label, allow_missing=True))
        y = numbers.convert_dtypes() if y.dtype.kind != "b" else y
    if not (filled := y.notna().to_numpy()).any():
        raise ValueError(f"column {label!r} is empty")
    notes = []
    if dates := [str(name) for name in kinds if name not in asked]:
        notes.append(f"dates are not asked, so these columns are left out: {', '.join(dates)}")
    if counters:
        notes.append(f"these columns only number the rows, and are left out: {', '.join(map(str, counters))}")
    if not filled.all():
        notes.append(f"{(~filled).sum():,} row(s) have no {label}, and are left out")
    return X[filled], y[filled].to_numpy(), notes


def _counts_rows(column: pd.Series) -> bool:
    """No respondent can give a row's number, though in a sorted table it foretells the target."""
    return len(column) >= _FEWEST_COUNTED and column.dtype.kind in "iuf" and bool(column.diff().iloc[1:].eq(1).all())


def found(table: pd.DataFrame, names: Sequence[str]) -> list[Any]:
    return [find_column(table, name) for name in column_names(table.columns, names)]


def read_costs(table: pd.DataFrame, given: Sequence[str]) -> dict[Any, float]:
    costs = {}
    for text in given:
        name, _, amount = text.rpartition("=")
        if not name or pd.isna(cost := pd.to_numeric(amount, errors="coerce")):
            raise ValueError(f"--cost takes a column's name and a number, such as age=2.5, not {text!r}")
        costs[find_column(table, name)] = float(cost)
    return costs
