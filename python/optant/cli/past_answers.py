"""The roles of a table's columns in `optant questionnaire fit`."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from optant.cli.common import column_names
from optant.cli.fitting import Data
from optant.io.lookup import find_column


def split(
    table: pd.DataFrame, target: str, ignore: Sequence[str], categorical: Sequence[str]
) -> tuple[pd.DataFrame, Any, list[str]]:
    """The answers, the target, and the names of the date columns, which are left out."""
    taken = [find_column(table, target), *found(table, ignore)]
    dates = [str(name) for name, column in table.items() if column.dtype.kind == "M" and name not in taken]
    data = Data.read(table, target, [], None, [*ignore, *dates], any_target=True)
    # Yes and no, and whole numbers, are to be shown as the file has them.
    X = data.X.assign(**{name: table[name].array for name in data.X if table[name].dtype.kind in "bi"})
    for name in found(X, categorical):
        X[name] = X[name].convert_dtypes().astype("category")
    outcome = table[taken[0]]
    return X, outcome.to_numpy() if outcome.dtype.kind in "bi" else data.y, dates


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
