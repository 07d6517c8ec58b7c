"""A user's table of candidates: which columns are features, and which rows are repeats."""

import re
import unicodedata
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from optant.io.lookup import find_column, numeric_column
from optant.io.numerals import allowed_notations, is_identifier, is_number
from optant.support.types import Array, Floats

_SERIAL = r"(id|no|nr|number|#)"
# Headings of what is written down about a run, and of what names a thing.
_DONE = r"(done|completed?|finished|tested|tried|measured|planned|run)"
_RECORD = re.compile(
    rf"(.* )?(notes?|comments?|remarks?)|status|operator|analyst|technician|timestamp|{_DONE}( by| on| ?\?)?"
    rf"|(({_DONE}|test|experiment|measurement|analysis) )?date|date (of )?({_DONE}|test|experiment)"
    rf"|(run|trial|rep|replicate|repeat)( ?{_SERIAL})?|(run|std|standard) order"
)
_NAME = re.compile(
    rf"(.* )?(id|name|label|code)|{_SERIAL}|index|row|(candidate|sample|experiment|compound)( ?{_SERIAL})?"
    rf"|(expt?|entry|test|recipe|formulation) ?{_SERIAL}"
)


@dataclass(frozen=True)
class Candidates:
    """M candidates, and n measurements of them.

    Attributes:
        rows: The position in the table of each candidate's first row, (M,).
        names: The columns that tell candidates apart, but say nothing of how alike they are.
        features: (M, d).
        ignored: The columns that play no part.
        skipped: The positions of rows that hold neither a feature nor an outcome.
        arms: The candidate of each measurement, (n,).
    """

    rows: Array
    names: list[Hashable]
    features: pd.DataFrame
    ignored: list[Hashable]
    skipped: Array
    arms: Array
    outcomes: Floats

    @classmethod
    def read(
        cls, table: pd.DataFrame, outcome: Hashable, features: Sequence[Hashable], ignore: Sequence[Hashable]
    ) -> Self:
        if table.columns.has_duplicates:
            raise ValueError(f"two columns are called {table.columns[table.columns.duplicated()][0]!r}: rename one")
        if len(table) == 0:
            raise ValueError("the table has no rows: list the candidates, one to a row")
        outcomes = numeric_column(table, outcome, allow_missing=True)
        measured = ~np.isnan(outcomes)
        chosen = [find_column(table, name) for name in features]
        left_out = {outcome, *(find_column(table, name) for name in ignore)}
        if clashes := [name for name in chosen if name in left_out]:
            raise ValueError(f"column {clashes[0]!r} cannot be a feature: it is the outcome, or is ignored")
        others = [name for name in table if name not in left_out and table[name].notna().any()]
        kept = [name for name in others if name in chosen or not _is_record(table[name], measured)]
        columns = pd.DataFrame({name: _typed(table, name, name in chosen) for name in kept}, range(len(table)))
        distinct = columns.dropna(thresh=min(len(kept), 2)).drop_duplicates()
        names = [name for name in kept if name not in chosen and _is_name(distinct[name], len(kept) == 1)]
        used = [name for name in kept if name not in names and (not chosen or name in chosen)]
        columns = _with_repeats_filled(columns[names + used], names, used)

        # A footnote, or a candidate that is not described yet. A single gap may well mean "none".
        blank = columns[used].isna().all(axis=1).to_numpy() & ~measured & (len(used) > 1)
        keys = [columns[name] for name in names + used] or [columns.index]
        groups = columns.groupby(keys, dropna=False, sort=False, observed=True).ngroup().to_numpy()
        _, first, arms = np.unique(groups[~blank], return_index=True, return_inverse=True)
        rows = np.flatnonzero(~blank)[first]
        ignored = [name for name in table if name not in (outcome, *names, *used)]
        described = columns[used].iloc[rows]
        return cls(rows, names, described, ignored, np.flatnonzero(blank), arms[measured[~blank]], outcomes[measured])


def _heading(column: pd.Series) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(column.name))
    return re.sub(r"[\s_.-]+", " ", spaced).strip().casefold()


def _is_record(column: pd.Series, measured: Array) -> bool:
    """A column that is filled in only after a run, such as a second outcome, cannot describe an untried candidate."""
    filled = column.notna().to_numpy()
    afterwards = not measured.all() and not filled[~measured].any() and filled[measured].mean() > 0.5
    return bool(afterwards or _RECORD.fullmatch(_heading(column)))


def _typed(table: pd.DataFrame, name: Hashable, chosen: bool) -> pd.Series:
    """A number that names a thing is a category. Numbers beside a stray word are a fault, unless the user chose so."""
    column = table[name].reset_index(drop=True)
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column
    if chosen:
        return _spelled_alike(column)
    counts_rows = _heading(column).startswith("unnamed:") and column.dtype.kind == "i" and column.diff()[1:].eq(1).all()
    if counts_rows or _NAME.fullmatch(_heading(column)):
        return _spelled_alike(column).astype("category")
    if column.dtype.kind != "O":
        return column
    words, notations = [str(word) for word in column.dropna().unique()[:200]], allowed_notations()
    if any(map(is_identifier, words)) or np.mean([is_number(word, notations) for word in words]) <= 0.5:
        return _spelled_alike(column)
    try:
        return pd.Series(numeric_column(table, name, allow_missing=True), name=name)
    except ValueError as error:
        error.add_note("If that column holds categories, list it among the features.")
        raise


def _spelled_alike(column: pd.Series) -> pd.Series:
    """Water, WATER and "water." are one word. Case still tells Co from CO, and one chemical formula from another."""

    def spelled(value: object) -> object:
        word = unicodedata.normalize("NFKC", value).strip().rstrip(".") if isinstance(value, str) else ""
        is_plain = len(word) > 2 and word.replace(" ", "").isalpha()
        if is_plain and word in (word.upper(), word.title(), word.capitalize()):
            return word.lower()
        return word or value

    return column.map(spelled, na_action="ignore") if column.dtype.kind == "O" else column


def _is_name(column: pd.Series, alone: bool) -> bool:
    """Text that hardly ever recurs among the candidates."""
    is_text = column.dtype.kind == "O" and pd.api.types.infer_dtype(column) != "boolean"
    return bool(is_text and (alone or column.nunique() > 0.75 * column.count()))


def _with_repeats_filled(columns: pd.DataFrame, names: list[Hashable], features: list[Hashable]) -> pd.DataFrame:
    """A row that gives only a name repeats the first row of that name that has features."""
    bare = columns[features].isna().all(axis=1)
    if not names or not features or not bare.any():
        return columns
    rows, name = pd.Series(columns.index).mask(bare), columns[names[0]]
    described = rows.groupby(name, observed=True).transform("first")
    # Failing that, a name in another letter case, if only one candidate has it.
    folded = name.astype("string").str.casefold()
    only_one = name.astype("string").mask(bare).groupby(folded).transform("nunique").eq(1).fillna(False)
    described = described.fillna(rows.groupby(folded).transform("first").where(only_one))
    sources = described.where(bare).fillna(pd.Series(columns.index)).astype(int)
    return columns.iloc[sources].reset_index(drop=True)
