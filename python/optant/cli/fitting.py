"""The work of `optant fit`: the table's roles, the loss, and the comparison with a plain forecast."""

import runpy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone

from optant.experiments.estimates import Estimate
from optant.io.lookup import find_column, numeric_column
from optant.supervised import CostMatrix, Newsvendor, TaskLearner
from optant.supervised.by_column import TableModel, features_of, kinds_of, labels_of
from optant.supervised.folds import stretches
from optant.supervised.loss import Loss
from optant.supervised.rows import read_rows
from optant.support.checks import on_offer
from optant.support.types import Array

_LEAST_ROWS = 8


@dataclass(frozen=True)
class Data:
    kinds: dict[Any, str]
    X: pd.DataFrame
    y: Array
    z: pd.DataFrame | None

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
        z, ignore = (_column_names(table, names) for names in (z, ignore))
        taken = {find_column(table, name) for name in (target, *z, *ignore)}
        kinds = kinds_of(table, [name for name in table.columns if name not in taken])
        if not kinds:
            raise ValueError("no column is left to be a feature")
        order = np.arange(len(table)) if time is None else _time_order(table, time)
        revealed = pd.DataFrame({name: _outcome(table, name, True) for name in z}).iloc[order] if z else None
        return cls(kinds, features_of(table, kinds).iloc[order], _outcome(table, target, any_target)[order], revealed)

    def describe(self) -> list[str]:
        return [
            f"{len(self.y):,} rows. Features: {', '.join(map(str, self.kinds))}.",
            "Leave out with --ignore any that is not known when you decide.",
        ]

    def part(self, rows: Array | slice) -> tuple[pd.DataFrame, Array, pd.DataFrame | None]:
        return self.X.iloc[rows], self.y[rows], None if self.z is None else self.z.iloc[rows]

    def fitted(self, learner: TaskLearner) -> TableModel:
        return TableModel(self.kinds, labels_of(self.X, self.kinds), learner.fit(*self.part(slice(None))))


def read_loss(given: str | None, underage: float | None, overage: float | None) -> Callable[..., Any]:
    if given is None and underage is not None and overage is not None:
        return Newsvendor(underage, overage)
    if given is None or underage is not None or overage is not None:
        raise ValueError("give both --underage and --overage, or else --loss file.py:name")
    path, _, name = given.rpartition(":")
    if not path.endswith(".py"):
        raise ValueError(f"--loss must be a Python file and a name in it, as in costs.py:my_loss, not {given!r}")
    defined = runpy.run_path(path)
    if not callable(defined.get(name)):
        known = [other for other, value in defined.items() if callable(value) and not other.startswith("_")]
        raise ValueError(f"{path} has no function {name!r}. {on_offer(name, known)}")
    loss: Callable[..., Any] = defined[name]
    return loss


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
    if (forecast := _plain_forecast(learner, *data.part(train)[:2], X)) is None:
        return lines
    plain = loss(forecast, rows)
    lines.append(f"  {plain.mean():,.6g} for a plain forecast, which ignores the loss")
    if np.isfinite(plain).all() and np.isfinite(learned).all():
        saving = Estimate.of(plain - learned)
        share = f" ({saving / abs(plain.mean()):.1%})" if plain.mean() else ""
        lines.append(f"Saving: {saving} a row{share}")
    return lines


def leaderboard(model: TableModel) -> str:
    board = model.model.leaderboard_.rename(columns={"loss": "validated loss"})[["validated loss", "weight"]]
    return str(board.dropna().rename_axis(None).to_string(float_format="{:.6g}".format))


def _plain_forecast(learner: TaskLearner, X: pd.DataFrame, y: Array, new: pd.DataFrame) -> Array | None:
    """The mean of a numeric outcome, or else the likeliest one, as the nearest allowed decision; None if it is none."""
    decisions, bounds = learner._decision_space()
    plain = TaskLearner(_squared_error, time_order=learner.time_order, random_state=learner.random_state)
    if y.dtype.kind != "f":
        labels = pd.unique(y).tolist()
        if decisions is None or not set(labels) <= set(decisions.tolist()):
            return None
        misses = CostMatrix(1 - np.eye(len(labels)), outcomes=labels)
        return np.asarray(plain.set_params(loss=misses).fit(X, y).predict(new))
    if decisions is not None and decisions.dtype.kind not in "biuf":
        return None
    means = np.clip(plain.fit(X, y).predict(new), *bounds)
    return np.asarray(means if decisions is None else decisions[np.abs(means[:, None] - decisions).argmin(axis=1)])


def _squared_error(decision: Array, y: Array) -> Array:
    return np.asarray((y - decision) ** 2)


def _column_names(table: pd.DataFrame, given: Sequence[str]) -> list[str]:
    """Names may come one to an option, or with commas between."""
    return [name.strip() for text in given for name in ([text] if text in table.columns else text.split(","))]


def _outcome(table: pd.DataFrame, name: str, may_be_text: bool) -> Array:
    label = find_column(table, name)
    if not may_be_text or kinds_of(table, [label])[label] != "text":
        return numeric_column(table, name)
    if (missing := table[label].isna()).any():
        raise ValueError(
            f"column {label!r} has no value in data row {missing.argmax() + 1}: fill it in, or delete that row"
        )
    return np.array(table[label], dtype=object)


def _time_order(table: pd.DataFrame, name: str) -> Array:
    column = table[find_column(table, name)]
    if column.dtype.kind != "M":
        return np.argsort(numeric_column(table, name), kind="stable")
    if column.isna().any():
        raise ValueError(f"column {column.name!r} has no time in data row {column.isna().argmax() + 1}")
    return np.asarray(column.argsort(kind="stable"))
