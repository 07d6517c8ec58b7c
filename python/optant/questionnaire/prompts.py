"""How a column is put to a respondent, in the terminal and on the form alike."""

import math
from typing import Any

from optant.questionnaire.columns import Column

# No separator of thousands, since 1,500 means different numbers in different countries.
NUMERAL = r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"


def label_of(name: Any) -> str:
    return name if isinstance(name, str) else f"Column {name}"


def hint_of(column: Column) -> str:
    """Without it, a respondent cannot tell a scale of 1 to 5 from one of 0 to 100."""
    return "" if math.isnan(column.low) else f"Past answers run from {column.low:.10g} to {column.high:.10g}."


def options_of(column: Column) -> list[str] | None:
    """The levels as text, or None for a number. A last option that is no level counts as a skip.

    It stands for the rare categories, which may name the few people who gave them.
    """
    if column.kind == "number":
        return None
    words = [("Yes" if level else "No") if isinstance(level, bool) else str(level) for level in column.levels]
    return [*words, "Something else"] if column.rare or not words else words
