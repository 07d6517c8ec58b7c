"""What a solver hands back, before it is named and put in the user's sign."""

from typing import Any, NamedTuple

from optant.support.types import Array, Floats


class Solved(NamedTuple):
    """Values and choices over flat states.

    Attributes:
        values: In the maximising sign, (S,), or (horizon + 1, S). NaN where a state has no value.
        choices: The index of the best action, int32, (S,) or (horizon, S). -1 where there is none to take.
        error_bound: Absolute and proven, rounding included.
        method: What was used.
        gain: The long-run average reward, under that criterion.
    """

    values: Floats
    choices: Array
    error_bound: float
    method: str
    gain: Any = None
