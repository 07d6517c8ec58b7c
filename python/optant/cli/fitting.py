"""The work of `optant fit`: the table's roles, and the comparison with a simpler way to decide."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone

from optant.cli.common import column_names
from optant.experiments.estimates import Estimate
from optant.io.lookup import find_column, numeric_column
from optant.supervised import CostMatrix, TaskLearner, TaskTree
from optant.supervised.by_column import TableModel, features_of, kinds_of, labels_of
from optant.supervised.folds import stretches
from optant.supervised.loss import Loss
from optant.supervised.rows import Rows, read_rows
from optant.support.types import Array

_LEAST_ROWS = 8


@dataclass(frozen=True)
class Data:
    kinds: dict[Any, str]
    X: pd.DataFrame
    y: Array
    z: pd.DataFrame | None
    dayfirst: bool | None

    @classmethod
    def read(
        cls,
        table: pd.DataFrame,
        target: str,
        z: Sequence[str],
        time: str | None,
        ignore: Sequence[str],
        any_target: bool,
    ) -> Self:
        """With `any_target`, the outcome may be text."""
        if len(table) < _LEAST_ROWS:
            raise ValueError(f"the table has {len(table)} rows, and at least {_LEAST_ROWS} are needed")
        z, ignore = (column_names(table.columns, names) for names in (z, ignore))
        taken = {find_column(table, name) for name in (target, *z, *ignore)}
        kinds = kinds_of(table, [name for name in table.columns if name not in taken])
        if not kinds:
            raise ValueError("no column is left to be a feature")
        order = np.arange(len(table)) if time is None else _time_order(table, time)
        revealed = pd.DataFrame({name: _outcome(table, name, True) for name in z}).iloc[order] if z else None
        X, y = features_of(table, kinds).iloc[order], _outcome(table, target, any_target)[order]
        return cls(kinds, X, y, revealed, table.attrs.get("dayfirst"))

    def describe(self) -> list[str]:
        return [
            f"{len(self.y):,} rows. Features: {', '.join(map(str, self.kinds))}.",
            "Leave out with --ignore any that is not known when you decide.",
        ]

    def part(self, rows: Array | slice) -> tuple[pd.DataFrame, Array, pd.DataFrame | None]:
        return self.X.iloc[rows], self.y[rows], None if self.z is None else self.z.iloc[rows]

    def fitted(self, learner: TaskLearner) -> TableModel:
        return TableModel(
            self.kinds, labels_of(self.X, self.kinds), learner.fit(*self.part(slice(None))), self.dayfirst
        )


def read_list(text: str) -> list[Any]:
    """Numbers if all are numbers, and otherwise text."""
    words = [word.strip() for word in text.split(",")]
    numbers = pd.to_numeric(pd.Series(words), errors="coerce")
    return words if numbers.isna().any() else list(numbers.tolist())


def held_out_report(learner: TaskLearner, data: Data) -> list[str]:
    count, loss = len(data.y), Loss(learner.loss)
    if ("z" in loss.names) != (data.z is not None):
        raise ValueError("the loss must name z exactly when --z columns are given")
    train, test = np.split(np.arange(count), [3 * count // 4]) if learner.time_order else stretches(data.X, 4)[-1]
    X, y, z = data.part(test)
    rows = read_rows(X, y, z, None, loss.names)
    learned = loss(clone(learner).fit(*data.part(train)).predict(X), rows)
    lines = [f"\nOn {'the last ' if learner.time_order else ''}{len(test):,} rows, held out, the mean loss is"]
    lines.append(f"  {learned.mean():,.6g} for optant's decisions")
    name, plain = _baseline(learner, data.part(train), X, rows)
    lines.append(f"  {plain.mean():,.6g} for {name}")
    if np.isfinite(plain).all() and np.isfinite(learned).all():
        saving = Estimate.of(plain - learned)
        share = f" ({saving / abs(plain.mean()):.1%})" if plain.mean() else ""
        lines.append(f"Saving: {saving} a row{share}")
    return lines


def leaderboard(model: TableModel) -> str:
    board = model.model.leaderboard_.rename(columns={"loss": "validated loss"})[["validated loss", "weight"]]
    return str(board.dropna().rename_axis(None).to_string(float_format="{:.6g}".format))


def _baseline(
    learner: TaskLearner, train: tuple[pd.DataFrame, Array, pd.DataFrame | None], new: pd.DataFrame, rows: Rows
) -> tuple[str, Array]:
    """The name and held-out losses of a plain forecast or, if that does better, of the best constant decision.

    A forecast need not be in the decision's units, and a saving over it would then mean nothing.
    """
    loss = Loss(learner.loss)
    stump = TaskTree(learner.loss, bounds=learner.bounds, decisions=learner.decisions, max_depth=0, random_state=0)
    constant = stump.fit(*train).predict(new)
    fixed = loss(constant, rows)
    if (forecast := _plain_forecast(learner, *train[:2], new)) is not None:
        with suppress(ValueError):  # The loss may be undefined at a forecast.
            if (plain := loss(forecast, rows)).mean() <= fixed.mean():
                return "a plain forecast, which ignores the loss", plain
    shown = f"{constant[0]:.6g}" if constant.dtype.kind == "f" else constant[0]
    return f"the best constant decision, {shown}", fixed


def _plain_forecast(learner: TaskLearner, X: pd.DataFrame, y: Array, new: pd.DataFrame) -> Array | None:
    """The likeliest outcome if all are listed decisions, or else the decision nearest the mean, if there is one."""
    decisions, bounds = learner._decision_space()
    plain = TaskLearner(_squared_error, time_order=learner.time_order, random_state=learner.random_state)
    outcomes = set(y.tolist())
    if decisions is not None and outcomes <= set(decisions.tolist()):
        labels = [label for label in decisions.tolist() if label in outcomes]
        misses = CostMatrix(1 - np.eye(len(labels)), outcomes=labels)
        return np.asarray(plain.set_params(loss=misses).fit(X, y).predict(new))
    if y.dtype.kind != "f" or (decisions is not None and decisions.dtype.kind not in "biuf"):
        return None
    means = np.clip(plain.fit(X, y).predict(new), *bounds)
    return np.asarray(means if decisions is None else decisions[np.abs(means[:, None] - decisions).argmin(axis=1)])


def _squared_error(decision: Array, y: Array) -> Array:
    return np.asarray((y - decision) ** 2)


def _outcome(table: pd.DataFrame, name: str, may_be_text: bool) -> Array:
    label = find_column(table, name)
    if not may_be_text or kinds_of(table, [label])[label] != "text":
        return numeric_column(table, name)
    if (missing := table[label].isna()).any():
        raise ValueError(
            f"column {label!r} has no value in data row {missing.argmax() + 1}: fill it in, or delete that row"
        )
    return np.array(table[label], dtype=object)


def _as_periods(column: pd.Series) -> pd.Series:
    """Months, quarters or weeks as times in the same order. Any other text is returned as it is."""
    words = column.astype("string").str.replace(r"[-/ ]+", "-", regex=True)
    # A quarter or a week only has to sort, so its number may stand for a day of the year.
    for pattern in ("%Y-%m", "%m-%Y", "%b-%Y", "%B-%Y", "%Y-%b", "%Y-Q%j", "%YQ%j", "Q%j-%Y", "%Y-W%j", "%YW%j"):
        with suppress(ValueError):
            return pd.to_datetime(words, format=pattern)
    return column


def _time_order(table: pd.DataFrame, name: str) -> Array:
    column = table[find_column(table, name)]
    if column.dtype.kind == "O":
        column = _as_periods(column)
    if column.dtype.kind != "M":
        return np.argsort(numeric_column(table, name), kind="stable")
    if column.isna().any():
        raise ValueError(f"column {column.name!r} has no time in data row {column.isna().argmax() + 1}")
    return np.asarray(column.argsort(kind="stable"))
