"""The storage benchmarks S5 to S21 of Salas and Powell (2018), which are small enough to solve exactly."""

import numpy as np

from optant.model.markov import Markov
from optant.model.policies import Rule
from optant.model.spaces import Integer
from optant.problems.ready import ReadyProblem
from optant.support.checks import on_offer
from optant.support.types import Array, Floats

_CAPACITY, _RATE, _PERIOD = 30, 5, 100
_WIND, _PRICE = Integer(1, 7), Integer(30, 70)
_JUMP_CHANCE = 0.03
# The spread of the wind's step (None if it is uniform), that of the price's step, and whether the price jumps.
_CASES: dict[str, tuple[float | None, float, bool]] = {
    "S5": (None, 0.5, True),
    "S6": (None, 1, True),
    "S7": (None, 2.5, True),
    "S8": (None, 5, True),
    "S9": (0.5, 5, True),
    "S10": (1, 5, True),
    "S11": (1.5, 5, True),
    "S12": (2, 5, True),
    "S13": (0.5, 1, True),
    "S14": (1, 1, True),
    "S15": (1.5, 1, True),
    "S16": (0.5, 1, False),
    "S17": (1, 1, False),
    "S18": (1.5, 1, False),
    "S19": (0.5, 5, False),
    "S20": (1, 5, False),
    "S21": (1.5, 5, False),
}


class StorageBenchmark(ReadyProblem):
    """For t = 0 to 100, choose the net `charge`, from -5 to 5, of a lossless store whose `level` is 0 to 30.

    The `wind` (1 to 7) and the `price` (30 to 70) are clipped random walks, and the run starts at level 0, wind 4 and
    price 30. The demand, floor(max(0, 3 - 4 sin(2 pi t / 100))), pays the price and is met from the wind, the store or
    the grid. Wind reaches the grid only through the store. A step earns

        price (min(wind, demand + intake) - charge),   intake = min(5, 30 - level, min(5, level) + charge),

    where `intake` is the most that can flow in, given that what flows out must be there already. These are the best of
    the source's six flows for that net charge, so the single decision loses nothing.

    Args:
        name: "S5" to "S21". They differ in how far wind and price move, and the price of S5 to S15 also jumps.
    """

    def __init__(self, name: str = "S5") -> None:
        if not isinstance(name, str) or name not in _CASES:
            raise ValueError(f"there is no storage benchmark {name!r}. {on_offer(name, _CASES)}")
        wind_sd, price_sd, jumps = _CASES[name]
        wind_step = np.full(3, 1 / 3) if wind_sd is None else _bell(wind_sd, 3)
        price_step = _bell(price_sd, 8)
        if jumps:
            jump = _JUMP_CHANCE * _bell(50, 40)
            jump[40] += 1 - _JUMP_CHANCE
            price_step = np.convolve(price_step, jump)
        super().__init__(
            state={"level": Integer(0, _CAPACITY), "wind": _WIND, "price": _PRICE},
            decision={"charge": Integer(-_RATE, _RATE)},
            initial={"level": 0, "wind": 4, "price": 30},
            transition={
                "level": lambda level, charge: level + charge,
                "wind": _clipped_walk(wind_step, len(_WIND.grid)),
                "price": _clipped_walk(price_step, len(_PRICE.grid)),
            },
            reward=_earnings,
            feasible=lambda level, charge: (level + charge >= 0) & (level + charge <= _CAPACITY),
            horizon=_PERIOD + 1,
        )

    @staticmethod
    def do_nothing() -> Rule:
        """The rule that leaves the store empty, so that the wind serves the demand and no more."""
        return Rule(lambda level: 0 * level)


def _earnings(level: Array, wind: Array, price: Array, charge: Array, t: int) -> Array:
    # Unrounded, sin(pi) lies just above 0, and the floor would lose a unit at t = 50.
    demand = np.floor(np.maximum(0, 3 - 4 * np.sin(2 * np.pi * t / _PERIOD).round(12)))
    intake = np.minimum(np.minimum(_RATE, _CAPACITY - level), np.minimum(_RATE, level) + charge)
    return np.asarray(price * (np.minimum(wind, demand + intake) - charge))


def _bell(sd: float, reach: int) -> Floats:
    """Chances on -reach to reach, in proportion to the normal density."""
    weights = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sd) ** 2)
    return np.asarray(weights / weights.sum())


def _clipped_walk(step: Floats, points: int) -> Markov:
    starts = np.arange(points)[:, None]
    ends = np.clip(starts + np.arange(len(step)) - len(step) // 2, 0, points - 1)
    matrix = np.zeros((points, points))
    np.add.at(matrix, (starts, ends), step)
    return Markov(matrix)
