"""Tables for people to open in a spreadsheet."""

import re
from typing import Any

import pandas as pd

from optant.io.numerals import allowed_notations, is_number

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_NOTATIONS = allowed_notations()
# A telephone number, or a dash for a gap: nothing in it can be run.
_HARMLESS = re.compile(r"[-+][\d ]*|--")


def as_csv(table: pd.DataFrame) -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it. A signed number is no formula."""
    safe = pd.concat(
        [column.map(_inert) if column.dtype.kind == "O" else column for _, column in table.items()], axis=1
    )
    return str(safe.set_axis(list(map(_inert, table.columns)), axis=1).to_csv(index=False, lineterminator="\n"))


def _inert(value: Any) -> Any:
    if not isinstance(value, str) or not value.startswith(_FORMULA_STARTS):
        return value
    return value if _HARMLESS.fullmatch(value) or is_number(value.rstrip(), _NOTATIONS) else f"'{value}"
