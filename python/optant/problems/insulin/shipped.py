"""The tables of patients and devices that come with the package."""

import csv
import functools
from collections.abc import Mapping
from importlib.resources import files

from optant.support.checks import on_offer


@functools.cache
def shipped_table(file: str) -> Mapping[str, Mapping[str, float]]:
    """Each row's numbers, by the row's name. Read without pandas, so that stating a problem stays quick."""
    lines = (files("optant.problems.insulin") / "tables" / file).read_text(encoding="utf-8").splitlines()
    return {
        row["Name"]: {column: float(cell) for column, cell in row.items() if column != "Name"}
        for row in csv.DictReader(lines)
    }


def shipped_row(file: str, name: str, kind: str) -> Mapping[str, float]:
    table = shipped_table(file)
    if name not in table:
        raise ValueError(f"There is no {kind} named {name!r}. {on_offer(name, table)}")
    return table[name]
