"""Upper confidence bounds for means that change (Garivier and Moulines, 2011).

Age is counted in rewards received, of any arm. Pending choices count as pulls, and do not age.
Forgetting itself makes a policy explore, so the default `c` is below `UCB`'s.
"""

import math
from dataclasses import dataclass

from optant._core.bandits import Rule
from optant._core.bandits import index as native
from optant.bandits.base import Arena
from optant.bandits.indices import Scaled, needed_horizon
from optant.support.checks import positive_number, whole_number

# A window is held in memory, for each of the replications that run side by side.
_LONGEST_WINDOW = 10**6


@dataclass(frozen=True)
class DiscountedUCB(Scaled):
    """`UCB`, in which each new reward multiplies the weight of all earlier ones by `discount`.

    The score is the weighted mean + c scale sqrt(ln(all arms' weight) / the arm's weight). By default `discount` is
    1 - 1 / w, where w is the default window of `SlidingWindowUCB`, so that both hold the same weight.
    """

    discount: float | None = None
    c: float = 0.5
    scale: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_constant("c")
        if self.discount is not None:
            object.__setattr__(self, "discount", positive_number("discount", self.discount, 1))

    def _rule(self, arena: Arena) -> Rule:
        discount = self.discount or 1 - 1 / _usual_window(arena.n_arms, needed_horizon(self, "discount", arena))
        return native.discounted_ucb(self.c * self._unit, discount)


@dataclass(frozen=True)
class SlidingWindowUCB(Scaled):
    """`UCB` on the last `window` rewards alone: the score is mean + c scale sqrt(ln(all pulls) / the arm's pulls).

    An arm with no pull in the window is tried again. With K arms and a horizon of T, `window` is by default
    sqrt(2 K T ln T), which suits a few changes; for m changes, divide it by sqrt(m). It is at most a million.
    """

    window: int | None = None
    c: float = 0.5
    scale: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_constant("c")
        if self.window is not None:
            object.__setattr__(self, "window", whole_number("window", self.window, 1, _LONGEST_WINDOW))

    def _rule(self, arena: Arena) -> Rule:
        window = self.window or _usual_window(arena.n_arms, needed_horizon(self, "window", arena))
        return native.sliding_window_ucb(self.c * self._unit, window)


def _usual_window(n_arms: int, horizon: int) -> int:
    return min(max(round(math.sqrt(2 * n_arms * horizon * math.log(horizon))), 4), _LONGEST_WINDOW)
