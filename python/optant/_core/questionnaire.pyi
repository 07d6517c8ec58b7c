from numpy.typing import ArrayLike

from optant.support.types import Array, Floats

EDGES: int
LEAST_LEAF: int

def grow(
    cells: ArrayLike,
    targets: int,
    width: int,
    question_of: ArrayLike,
    costs: ArrayLike,
    skippable: ArrayLike,
    budget: float,
    adaptive: bool,
    edges: ArrayLike,
    labels: ArrayLike,
    classes: int,
    threads: int,
    /,
) -> tuple[Array, Floats, Array, Floats, Floats]: ...
