"""Turning a table of numbers, dates and text into the one-byte codes that trees split on."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from optant._core import trees
from optant.supervised.optima import first_least
from optant.supervised.rows import NUMBER_KINDS, Rows
from optant.support.threads import map_in_order
from optant.support.types import Array, Floats

_DATE_KINDS = ("datetime64", "datetime", "date", "period")
_TIME_KINDS = (*_DATE_KINDS, "time", "timedelta64", "timedelta")
_ROWS_WORTH_THREADS = 10_000


@dataclass(frozen=True)
class Features:
    names: list[Any] | None
    # For each column its categories, in the order of their best decisions, or None if it holds numbers.
    categories: list[list[Any] | None]
    times: list[bool]
    edges: Floats

    @classmethod
    def learn(cls, table: Any, rows: Rows, losses: Floats, min_weight: float, threads: int) -> tuple[Self, Array]:
        """The encoding, and the codes of `rows`. `losses` has a row for each of them and a column per decision."""
        if len(rows) < len(table):
            table = table.iloc[rows.positions] if isinstance(table, pd.DataFrame) else table[rows.positions]
        categories: list[list[Any] | None] = [None] * table.shape[1]
        if not _is_numeric(table):
            categories = [
                _rank_categories(column, rows.weights, losses, min_weight) if _is_categorical(column) else None
                for _, column in pd.DataFrame(table).items()
            ]
        times = _time_columns(table)
        numbers = _as_numbers(table, categories)
        weights = None if (rows.weights == 1).all() else rows.weights
        threads = threads if len(rows) > _ROWS_WORTH_THREADS else 1
        edges = np.array(list(map_in_order(lambda column: _bin_edges(column, weights), numbers.T, threads)))
        names = table.columns.tolist() if isinstance(table, pd.DataFrame) else None
        return cls(names, categories, times, edges), trees.bin_features(numbers, edges, threads)

    def encode(self, table: Any, threads: int) -> Array:
        if self.names is not None and isinstance(table, pd.DataFrame) and table.columns.tolist() != self.names:
            raise ValueError(
                f"X must have the columns that fit saw, in the same order: {self.names}, not {table.columns.tolist()}"
            )
        numbers = _as_numbers(table, self.categories)
        for column in np.flatnonzero(np.not_equal(_time_columns(table), self.times)):
            if not np.isnan(numbers[:, column]).all():
                name, held = self.names[column] if self.names else column, "times" if self.times[column] else "no times"
                raise ValueError(f"column {name!r} of X held {held} in fit, and must not change its type")
        return trees.bin_features(numbers, self.edges, threads)


def _time_columns(table: Any) -> list[bool]:
    if _is_numeric(table):
        return [False] * int(table.shape[1])
    return [pd.api.types.infer_dtype(column) in _TIME_KINDS for _, column in pd.DataFrame(table).items()]


def _is_numeric(table: Any) -> bool:
    dtypes = table.dtypes if isinstance(table, pd.DataFrame) else [table.dtype]
    return all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in dtypes)


def _is_categorical(column: pd.Series) -> bool:
    return pd.api.types.infer_dtype(column) not in (*NUMBER_KINDS, *_TIME_KINDS, "boolean", "complex")


def _rank_categories(column: pd.Series, weights: Floats, losses: Floats, min_weight: float) -> list[Any]:
    """Order categories by their own best decision, and then by the way that their loss leans around it.

    A threshold on that order parts the categories that call for less from those that call for more.
    A category too rare to fill a leaf is left out and counts as missing, or an identifier would give y away.
    """
    codes, values = pd.factorize(column)
    seen = np.flatnonzero(codes >= 0)
    membership = sparse.csr_array((weights[seen], (codes[seen], seen)), shape=(len(values), len(codes)))
    totals = membership.sum(axis=1)
    common = np.flatnonzero(totals >= min_weight)
    if totals[common].sum() < totals.sum() / 2:
        _check_not_disguised(column.name, values[:200])
    curves = membership[common] @ losses / totals[common, None]
    best, each = first_least(curves), np.arange(len(common))
    lean = curves[each, np.maximum(best - 1, 0)] - curves[each, np.minimum(best + 1, losses.shape[1] - 1)]
    # Rounding must not order categories whose curves agree.
    ranked: list[Any] = values[common[np.lexsort((lean.astype(np.float32), best))]].tolist()
    return ranked


def _check_not_disguised(name: Any, values: pd.Index) -> None:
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


def _as_numbers(table: Any, categories: list[list[Any] | None]) -> Floats:
    if _is_numeric(table) and all(known is None for known in categories):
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


def _bin_edges(column: Floats, weights: Floats | None) -> Floats:
    """Edges midway between values: between all of them if they are few, or else around bins of equal weight."""
    if weights is None:
        values = np.sort(column)
        cumulative = np.arange(1.0, len(values) + 1)
    else:
        order = np.argsort(column)
        values, cumulative = column[order], np.cumsum(weights[order])
    # Each gap between distinct values, by the position before it. NaN sorts last and compares false.
    gaps = np.flatnonzero(values[:-1] < values[1:])
    if len(gaps) >= trees.EDGE_COUNT:
        total = cumulative[np.searchsorted(values, np.inf, side="right") - 1]
        masses = np.diff(cumulative[gaps], prepend=0, append=total)
        # A very common value, such as zero, fills one bin and leaves the others to the rest.
        share = total / trees.EDGE_COUNT
        if (heavy := masses > share).any():
            masses = np.minimum(masses, masses[~heavy].sum() / max(trees.EDGE_COUNT - heavy.sum(), 1))
        ends = np.cumsum(masses)
        picks = np.searchsorted(ends, ends[-1] * np.arange(1, trees.EDGE_COUNT) / trees.EDGE_COUNT)
        gaps = gaps[np.unique(np.minimum(picks, len(gaps) - 1))]
    below, above = values[gaps], values[gaps + 1]
    with np.errstate(invalid="ignore"):
        middle = below / 2 + above / 2
    edges = np.full(trees.EDGE_COUNT, np.inf)
    edges[: len(gaps)] = np.where(middle < above, middle, below)
    return edges
