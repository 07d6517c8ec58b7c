from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

_Floats: TypeAlias = NDArray[np.float64]
_Choices: TypeAlias = NDArray[np.int32]
_IndexPair: TypeAlias = tuple[ArrayLike, ArrayLike]

class Factor:
    def __init__(self, sizes: Sequence[int], positions: Sequence[ArrayLike], chances: ArrayLike, /) -> None: ...
    @staticmethod
    def join(parts: Sequence[Factor], /) -> Factor: ...
    @staticmethod
    def product(groups: Sequence[tuple[Factor, ArrayLike]], /) -> Factor: ...
    @property
    def rows(self) -> int: ...
    @property
    def mean_length(self) -> float: ...
    def row_lengths(self) -> NDArray[np.int64]: ...
    def scattered(self, kept: ArrayLike, /) -> Factor: ...
    def entries(self) -> tuple[_Choices, _Floats]: ...

class Model:
    def __init__(
        self,
        contractions: Sequence[tuple[Factor, ArrayLike, ArrayLike, int]],
        last: Factor,
        indices: Sequence[_IndexPair],
        terms: Sequence[tuple[ArrayLike, _IndexPair, bool]],
        discount: float,
        /,
    ) -> None: ...
    def improve(self, values: ArrayLike, threads: int, /) -> tuple[_Floats, _Choices]: ...
    def trace(self, labels: ArrayLike, threads: int, /) -> tuple[_Floats, _Choices]: ...
    def step(self, choices: ArrayLike, rewards: ArrayLike, values: ArrayLike, threads: int, /) -> _Floats: ...
    def relative_rounding(self) -> float: ...
    def optimize(
        self,
        held: ArrayLike,
        can_end: bool,
        tolerance: float,
        threads: int,
        progress: Callable[[float], None] | None,
        /,
    ) -> tuple[_Floats, _Choices, float]: ...
    def evaluate(
        self, choices: ArrayLike, rewards: ArrayLike, can_end: bool, tolerance: float, threads: int, /
    ) -> tuple[_Floats, _Choices, float]: ...

def flatten(
    groups: Sequence[tuple[Factor, _IndexPair, ArrayLike]], kept: ArrayLike, threads: int, /
) -> tuple[_Floats, NDArray[np.int32], NDArray[np.int64]]: ...
def look_ahead(
    values: ArrayLike, groups: Sequence[tuple[Factor, ArrayLike, Sequence[int], Sequence[int]]], /
) -> _Floats: ...
