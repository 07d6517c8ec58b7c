"""Checks of the rows and targets that a regression is given."""

from typing import Any

import numpy as np

from optant._core import linear
from optant.support.types import Floats

MAX_FEATURES = 4096


def as_floats(name: str, values: object) -> Floats:
    if hasattr(values, "mask") and isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values):
        raise ValueError(f"{name} has masked values: drop or fill them first")
    try:
        array = np.asarray(values)
        if array.dtype.kind in "biufO":
            return array.astype(np.float64, copy=False)
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"{name} must be an array of real numbers: {error}") from None
    raise TypeError(f"{name} must hold real numbers, not {array.dtype.name} values")


def check_range(name: str, values: Floats) -> None:
    in_range = np.abs(values) <= linear.LARGEST_VALUE
    if in_range.all():
        return
    position = np.unravel_index(np.argmin(in_range), values.shape)
    place = f"{name}[{', '.join(map(str, position))}]" if position else name
    raise ValueError(f"{place} must be finite and at most {linear.LARGEST_VALUE:g} in size, not {values[position]}")


def check_same_index(X: Any, y: Any) -> None:
    if hasattr(X, "iloc") and hasattr(y, "iloc") and not X.index.equals(y.index):
        raise ValueError("X and y have different pandas indexes: align them, or pass arrays to pair rows by position")
