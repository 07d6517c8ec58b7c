"""What a table's columns hold, and their values as numbers."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from optant.supervised.rows import NUMBER_KINDS
from optant.support.types import Floats

_DATE_KINDS = ("datetime64", "datetime", "date", "period")
_TIME_KINDS = (*_DATE_KINDS, "time", "timedelta64", "timedelta")


@dataclass(frozen=True)
class Columns:
    """What a fit saw: the names, if there were any, and which columns held a "date" or a "duration"."""

    names: list[Any] | None
    times: list[str | None]

    @classmethod
    def of(cls, table: Any) -> Self:
        return cls(table.columns.tolist() if isinstance(table, pd.DataFrame) else None, _time_columns(table))

    def check(self, table: Any, model: str) -> None:
        if table.shape[1] != len(self.times):
            raise ValueError(
                f"X has {table.shape[1]} features, but {model} is expecting {len(self.times)} features as input"
            )
        if self.names is not None and isinstance(table, pd.DataFrame) and table.columns.tolist() != self.names:
            raise ValueError(
                f"X must have the columns that fit saw, in the same order: {self.names}, not {table.columns.tolist()}"
            )
        for column, (now, then) in enumerate(zip(_time_columns(table), self.times, strict=True)):
            if now != then and pd.DataFrame(table).iloc[:, column].notna().any():
                name, held = self.names[column] if self.names else column, f"{then}s" if then else "no times"
                raise ValueError(f"column {name!r} of X held {held} in fit, and must not change its type")


def _time_columns(table: Any) -> list[str | None]:
    if is_numeric(table):
        return [None] * int(table.shape[1])
    kinds = (pd.api.types.infer_dtype(column) for _, column in pd.DataFrame(table).items())
    return ["date" if kind in _DATE_KINDS else "duration" if kind in _TIME_KINDS else None for kind in kinds]


def is_numeric(table: Any) -> bool:
    dtypes = table.dtypes if isinstance(table, pd.DataFrame) else [table.dtype]
    return all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in dtypes)


def is_categorical(column: pd.Series) -> bool:
    return pd.api.types.infer_dtype(column) not in (*NUMBER_KINDS, *_TIME_KINDS, "boolean", "complex")


def check_not_disguised(name: Any, values: pd.Index) -> None:
    """Numbers or dates as text would all be rare categories, and the column would silently count for nothing."""
    if isinstance(values, pd.CategoricalIndex):
        return
    text = pd.Series(values.astype(str))
    if (dates := text.str.match(r"\s*\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}")).mean() > 0.9:
        raise ValueError(
            f"column {name!r} of X holds dates as text, such as {text[dates].iloc[0]!r}: convert or drop it"
        )
    if (numbers := pd.to_numeric(text, errors="coerce").notna()).mean() > 0.9:
        odd = text[~numbers].tolist() or text.tolist()
        raise ValueError(
            f"column {name!r} of X holds numbers as text, or beside text such as {odd[0]!r}: convert or drop it"
        )


def as_numbers(table: Any, categories: list[list[Any] | None]) -> Floats:
    if is_numeric(table) and all(known is None for known in categories):
        return np.ascontiguousarray(table, dtype=np.float64)
    numbers = np.empty(table.shape)
    for position, ((name, column), known) in enumerate(zip(pd.DataFrame(table).items(), categories, strict=True)):
        numbers[:, position] = _numbers_of(name, column) if known is None else _ranks_of(name, column, known)
    return numbers


def _numbers_of(name: Any, column: pd.Series) -> Any:
    kind = pd.api.types.infer_dtype(column)
    if kind == "period":
        column = pd.Series(pd.PeriodIndex(column).to_timestamp())
    if kind in _DATE_KINDS:
        column = pd.to_datetime(column, utc=True) - pd.Timestamp(0, tz="UTC")
    elif kind in ("time", "timedelta"):
        column = pd.to_timedelta(column.map(str, na_action="ignore") if kind == "time" else column)
    if column.dtype.kind == "m":
        column = column.dt.total_seconds()
    if kind == "complex":
        raise TypeError(f"column {name!r} of X holds complex numbers, such as {column.iloc[0]}")
    try:
        return column.to_numpy(dtype=np.float64, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise ValueError(f"column {name!r} of X held numbers in fit, but now does not: {error}") from error


def _ranks_of(name: Any, column: pd.Series, known: list[Any]) -> Any:
    codes, values = pd.factorize(column)
    was_text, is_text = ({isinstance(value, str) for value in group} for group in (known, values))
    if was_text and is_text and was_text.isdisjoint(is_text):
        held = "text" if True in was_text else f"values such as {known[0]}"
        raise ValueError(f"column {name!r} of X held {held} in fit, but now has {values.tolist()[0]!r}")
    ranks = pd.Index(known, dtype=object).get_indexer(values.astype(object))
    # A missing value has the code -1, which picks the NaN at the end.
    return np.append(np.where(ranks < 0, np.nan, ranks), np.nan)[codes]
