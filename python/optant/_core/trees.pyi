from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

_Doubles: TypeAlias = NDArray[np.float64]
_Singles: TypeAlias = NDArray[np.float32]
_Codes: TypeAlias = NDArray[np.uint8]
_Words: TypeAlias = NDArray[np.uint32]
_Marks: TypeAlias = NDArray[np.bool_]
_Offsets: TypeAlias = NDArray[np.int64]
_Progress: TypeAlias = Callable[[float], None] | None

EDGE_COUNT: int
MAX_SAMPLE: int

def bin_features(features: _Doubles, edges: _Doubles, threads: int, /) -> _Codes: ...
def grow(
    codes: _Codes,
    weights: _Doubles,
    responses: _Singles,
    losses: _Doubles | None,
    *,
    count: int,
    sample_size: int,
    max_depth: int,
    features_per_split: int,
    min_leaf_weight: float,
    key: int,
    threads: int,
    progress: _Progress,
    honest: bool = False,
) -> tuple[_Words, _Offsets, _Offsets, _Words, _Offsets]: ...
def samples(rows: int, count: int, sample_size: int, key: int, threads: int, /) -> _Marks: ...
def mean_curves(
    losses: _Doubles, weights: _Doubles, members: _Words, first_member: _Offsets, threads: int, progress: _Progress, /
) -> _Doubles: ...
def excess_curves(
    losses: _Doubles, weights: _Doubles, members: _Words, first_member: _Offsets, threads: int, progress: _Progress, /
) -> _Singles: ...
def leaves(nodes: _Words, first_node: _Offsets, first_leaf: _Offsets, codes: _Codes, threads: int, /) -> _Offsets: ...
def average(
    nodes: _Words,
    first_node: _Offsets,
    first_leaf: _Offsets,
    codes: _Codes,
    curves: _Doubles,
    threads: int,
    progress: _Progress,
    skipped: _Marks | None = None,
) -> _Doubles: ...
def minimise(
    nodes: _Words,
    first_node: _Offsets,
    first_leaf: _Offsets,
    codes: _Codes,
    curves: _Singles,
    preferred: int,
    threads: int,
    progress: _Progress,
    skipped: _Marks | None = None,
) -> _Doubles: ...
