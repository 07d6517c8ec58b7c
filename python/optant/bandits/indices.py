"""Policies that pull the arm with the highest score."""

from dataclasses import dataclass

from optant._core.bandits import Rule
from optant._core.bandits import index as native
from optant.bandits.base import Arena, BanditPolicy, Rewards
from optant.beliefs.conjugate import LARGEST
from optant.support.checks import positive_number, real_number


@dataclass(frozen=True)
class Greedy(BanditPolicy):
    """Try each arm once, then always pull the arm with the highest mean reward so far."""

    def _rule(self, arena: Arena) -> Rule:
        return native.greedy()


@dataclass(frozen=True)
class EpsilonGreedy(BanditPolicy):
    """Try each arm once. Then, with chance `epsilon`, pull any arm at random, and otherwise act as `Greedy`."""

    epsilon: float = 0.1

    def __post_init__(self) -> None:
        object.__setattr__(self, "epsilon", real_number("epsilon", self.epsilon, 0, 1))

    def _rule(self, arena: Arena) -> Rule:
        return native.epsilon_greedy(self.epsilon)


@dataclass(frozen=True)
class UCB1(BanditPolicy):
    """Try each arm once. Then, at step t = 1, 2, ..., pull the arm with the highest mean + scale sqrt(2 ln t / pulls).

    The rule is Auer, Cesa-Bianchi and Fischer's (2002), and its regret grows as the logarithm of the horizon.
    `scale` is the width of the range of rewards or, for normal noise, twice its standard deviation.
    Without it rewards must lie in [0, 1].
    """

    scale: float | None = None

    def __post_init__(self) -> None:
        if self.scale is not None:
            object.__setattr__(self, "scale", positive_number("scale", self.scale, LARGEST))

    def _rule(self, arena: Arena) -> Rule:
        return native.ucb(0, self.scale or 1.0)

    def _rewards(self) -> Rewards:
        if self.scale is not None:
            return Rewards()
        advice = "Give UCB1(scale=...): the width of the rewards' range, or twice the noise's standard deviation."
        return Rewards(0, 1, False, "UCB1 without a scale needs rewards in [0, 1]", advice)
