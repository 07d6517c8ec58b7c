"""Tables for people to open in a spreadsheet."""

from typing import Any

import pandas as pd

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def as_csv(table: pd.DataFrame) -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it."""
    safe = pd.concat(
        [column.map(_inert) if column.dtype.kind == "O" else column for _, column in table.items()], axis=1
    )
    return str(safe.set_axis(list(map(_inert, table.columns)), axis=1).to_csv(index=False, lineterminator="\n"))


def _inert(value: Any) -> Any:
    return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_STARTS) else value
