"""The loss that `optant fit` is given, and the faults in a user's file."""

import contextlib
import runpy
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from optant.supervised import Newsvendor
from optant.support.checks import on_offer


def read_loss(given: str | None, underage: float | None, overage: float | None) -> Callable[..., Any]:
    if given is None and underage is not None and overage is not None:
        return Newsvendor(underage, overage)
    if given is None or underage is not None or overage is not None:
        raise ValueError("give both --underage and --overage, or else --loss file.py:name")
    path, name = path_of(given), given.rpartition(":")[2]
    with faults_named(given):
        defined = runpy.run_path(str(path))
    if not callable(defined.get(name)):
        known = [other for other, value in defined.items() if callable(value) and not other.startswith("_")]
        raise ValueError(f"{path} has no function {name!r}. {on_offer(name, known)}")
    loss: Callable[..., Any] = defined[name]
    return loss


def path_of(given: str) -> Path:
    path = given.rpartition(":")[0]
    if not path.endswith(".py"):
        raise ValueError(f"--loss must be a Python file and a name in it, as in costs.py:my_loss, not {given!r}")
    return Path(path)


@contextlib.contextmanager
def faults_named(given: str | None, **tables: pd.DataFrame | None) -> Iterator[None]:
    """Turns whatever the user's file raises into a ValueError with its line and, for a missing key, the columns."""
    try:
        yield
    except Exception as error:
        path = given and str(path_of(given))
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == path]
        if isinstance(error, SyntaxError) and path and Path(error.filename or "").resolve() == Path(path).resolve():
            lines = [error.lineno]
        if not lines:
            raise
        message = [f"{path}, line {lines[-1]}: {type(error).__name__}: {error}", *getattr(error, "__notes__", [])]
        if isinstance(error, KeyError):
            message += [f"{name} has the columns {list(table)}" for name, table in tables.items() if table is not None]
        raise ValueError("\n".join(message)) from error
