"""Where a sheet's header is, and which of MOLTE's two layouts it has."""

import pandas as pd

from optant.io.numerals import allowed_notations, is_number

PROBLEM, PRIOR, NOISE, BUDGET = "Problem class", "Prior", "Noise Level", "Measurement Budget"
BELIEF, OBJECTIVE, COUNT = "Belief Model", "Offline/Online", "Number of Policies"

# Headings vary from sheet to sheet, but each has its word.
_WORDS = {
    PROBLEM: "problem",
    PRIOR: "prior",
    NOISE: "noise",
    BUDGET: "budget",
    BELIEF: "belief",
    OBJECTIVE: "offline",
    COUNT: "number",
}
_EXPECTED = f"The columns are {', '.join(_WORDS)}, and then the policies; {NOISE} may be left out."


def policy_column(place: int) -> str:
    return f"policy {place}"


def split_sheet(table: pd.DataFrame) -> tuple[list[str], list[list[str]]]:
    """From a table read without a header: the columns before the policies, and the cells under the header."""
    texts = table.astype(object).map(lambda cell: "" if pd.isna(cell) else str(cell))
    # Titles above the header fill fewer cells.
    wide = (texts != "").sum(axis=1) >= len(_WORDS) - 1
    if not wide.any():
        raise ValueError(f"it has too few columns. {_EXPECTED}")
    texts = texts[wide.cummax()]
    header, *body = texts.loc[:, (texts != "").any()].to_numpy().tolist()
    if _is_number(header[2]):
        raise ValueError(f"its first row holds an experiment, where the header should be. {_EXPECTED}")
    if not body:
        raise ValueError("it has no experiment under its header")

    noisy = _WORDS[NOISE] in "".join(header[:4]).casefold() or all(_is_number(line[3]) for line in body)
    columns = [column for column in _WORDS if noisy or column != NOISE]
    for column, heading in zip(columns, header, strict=False):
        named = [other for other, word in _WORDS.items() if word in heading.casefold()]
        if named and column not in named:
            raise ValueError(f"{heading!r} stands where {column!r} should. {_EXPECTED}")
    return columns, [line + [""] * (len(columns) - len(line)) for line in body]


def _is_number(text: str) -> bool:
    return is_number(text, allowed_notations())
