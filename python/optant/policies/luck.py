"""The luck that a planner imagines. It never shares a key with the luck that a simulation deals."""

from typing import Protocol

from optant.model.quantities import MarkovMove
from optant.model.sampling import Distribution
from optant.support.seeds import key_for
from optant.support.types import Array, Floats


class Luck(Protocol):
    """Gives each random quantity of step `t` its value, as an array (rows, *shape)."""

    def drawn(self, name: str, law: Distribution, rows: int, t: int, shape: tuple[int, ...] | None) -> Array:
        """For a noise or a hidden value. `law` may have parameters for each row."""

    def moved(self, name: str, move: MarkovMove, positions: Floats, t: int) -> Array:
        """For a `Markov` variable at these positions on its grid."""


class Scenarios:
    """Row i meets scenario i % count, so that decisions are weighed on common random numbers.

    The rows must be a multiple of `count`. Each `label` under a seed has scenarios of its own.
    """

    def __init__(self, seed: int, count: int, label: object = "") -> None:
        self.count = count
        self._seed = key_for(seed, f"imagined {label}")

    def drawn(self, name: str, law: Distribution, rows: int, t: int, shape: tuple[int, ...] | None) -> Array:
        return law.draw_repeating(key_for(self._seed, name), self.count, rows, t, shape)

    def moved(self, name: str, move: MarkovMove, positions: Floats, t: int) -> Array:
        return move.space.grid.take(move.markov.draw(positions, key_for(self._seed, name), 0, t, self.count))
