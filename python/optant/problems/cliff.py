"""Walking along a cliff (Logé 2021, section 5.2)."""

import numpy as np
from scipy import stats

from optant.model.spaces import Choice, Integer
from optant.problems.ready import ReadyProblem
from optant.support.checks import real_number, whole_number
from optant.support.types import Array

_MOVES = Choice(["up", "right", "down", "left"])
_STEPS = np.array([(1, 0), (0, 1), (-1, 0), (0, -1)])


class Cliff(ReadyProblem):
    """Cross a grid from one end of row 0 to the other. The cells between them are a cliff.

    The state is the `row`, counted up from the cliff, and the `column`. The `move` is "up", "right", "down" or "left",
    but with the chance `slip` any of the four is made, at random. A move off the grid goes nowhere. Each step has a
    reward of -1, except that a fall has -`fall_cost` and leads back to the start.
    """

    def __init__(self, *, rows: int = 4, columns: int = 12, slip: float = 0.1, fall_cost: float = 100.0) -> None:
        rows, columns = whole_number("rows", rows, 2), whole_number("columns", columns, 2)
        super().__init__(
            state={"row": Integer(0, rows - 1), "column": Integer(0, columns - 1)},
            decision={"move": _MOVES},
            noise={"slips": stats.bernoulli(real_number("slip", slip, 0, 1)), "stray": stats.randint(0, len(_STEPS))},
            initial={"row": 0, "column": 0},
            derived={
                "reached": _reached,
                "falls": lambda reached, columns: (reached[:, 0] == 0) & (reached[:, 1] % (columns - 1) != 0),
            },
            transition={
                "row": lambda reached: reached[:, 0],
                "column": lambda reached, falls: np.where(falls, 0, reached[:, 1]),
            },
            reward=lambda falls, fall_cost: np.where(falls, -fall_cost, -1.0),
            done=lambda row, column, columns: (row == 0) & (column == columns - 1),
            parameters={"rows": rows, "columns": columns, "fall_cost": real_number("fall_cost", fall_cost, 0)},
        )


def _reached(row: Array, column: Array, move: Array, slips: Array, stray: Array, rows: int, columns: int) -> Array:
    made = np.where(slips, stray, _MOVES.positions(move)).astype(np.intp)
    return np.asarray(np.clip(np.column_stack([row, column]) + _STEPS[made], 0, (rows - 1, columns - 1)))
