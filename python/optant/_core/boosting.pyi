import numpy as np
from numpy.typing import NDArray

MAX_DEPTH: int

def grow(
    columns: NDArray[np.uint8],
    slopes: NDArray[np.float64],
    curvatures: NDArray[np.float64],
    weights: NDArray[np.float64],
    *,
    count: int,
    depth: int,
    slots: int,
    features_per_tree: int,
    subsample: float,
    min_leaf_weight: float,
    ridge: float,
    max_step: float,
    learning_rate: float,
    key: int,
    round: int,
    threads: int,
) -> tuple[NDArray[np.float64], NDArray[np.uint32], NDArray[np.int64], NDArray[np.float64]]: ...
