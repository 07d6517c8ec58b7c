"""The `rng` that a policy may name."""

from collections.abc import Callable
from typing import Any

import numpy as np


class RowGenerator(np.random.Generator):
    """A NumPy generator in which a request for one number gives one per replication.

    Replications that shared a draw would not be independent, and every interval would be false.
    """

    def __init__(self, bits: np.random.BitGenerator, rows: int = 1) -> None:
        super().__init__(bits)
        self.rows = rows


def _per_row(draw: Callable[..., Any]) -> Callable[..., Any]:
    def method(self: RowGenerator, *args: Any, **kwargs: Any) -> Any:
        drawn = draw(self, *args, **kwargs)
        return drawn if "size" in kwargs or np.ndim(drawn) else draw(self, *args, **kwargs, size=self.rows)

    return method


_UNSIZED = ("bit_generator", "bytes", "permutation", "permuted", "shuffle", "spawn")
for _name in dir(np.random.Generator):
    if not _name.startswith("_") and _name not in _UNSIZED:
        setattr(RowGenerator, _name, _per_row(getattr(np.random.Generator, _name)))
