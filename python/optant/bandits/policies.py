"""Bandit policies. Each is an immutable setting; the native simulator holds what it learns."""

import dataclasses
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Self

from optant._core import bandits as native
from optant.beliefs.conjugate import LARGEST, Beta, Normal
from optant.support.checks import positive_number, real_number


@dataclass(frozen=True)
class BanditPolicy(ABC):
    """Every policy breaks ties at random, so the order of the arms does not matter."""

    def replace(self, **changes: Any) -> Self:
        """A copy with some settings changed."""
        return dataclasses.replace(self, **changes)

    @abstractmethod
    def _rule(self) -> native.Rule: ...

    def _check_unbounded_rewards(self, problem: str) -> None:  # noqa: B027 (most policies take any reward)
        """Raise if the policy cannot take rewards from the whole real line."""


@dataclass(frozen=True)
class Greedy(BanditPolicy):
    """Try each arm once, then always pull the arm with the highest mean reward so far."""

    def _rule(self) -> native.Rule:
        return native.greedy()


@dataclass(frozen=True)
class EpsilonGreedy(BanditPolicy):
    """Try each arm once. Then, with chance `epsilon`, pull any arm at random, and otherwise act as `Greedy`."""

    epsilon: float = 0.1

    def __post_init__(self) -> None:
        object.__setattr__(self, "epsilon", real_number("epsilon", self.epsilon, 0, 1))

    def _rule(self) -> native.Rule:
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

    def _rule(self) -> native.Rule:
        return native.ucb1(self.scale or 1.0)

    def _check_unbounded_rewards(self, problem: str) -> None:
        if self.scale is None:
            raise ValueError(
                f"UCB1 without a scale needs rewards in [0, 1], but those of {problem} can be any number. "
                "Give UCB1(scale=...): the width of the rewards' range, or twice the noise's standard deviation."
            )


@dataclass(frozen=True)
class Thompson(BanditPolicy):
    """Draw a mean from each arm's belief, and pull the arm with the highest draw. Every arm starts at `belief`."""

    belief: Beta | Normal

    def __post_init__(self) -> None:
        if not isinstance(self.belief, Beta | Normal):
            raise TypeError(f"belief must be beliefs.Beta(...) or beliefs.Normal(...), not {self.belief!r}")

    def _rule(self) -> native.Rule:
        return native.thompson(self.belief._native())

    def _check_unbounded_rewards(self, problem: str) -> None:
        if isinstance(self.belief, Beta):
            raise ValueError(
                f"A Beta belief needs rewards of 0 or 1, but those of {problem} can be any number. "
                "Use beliefs.Normal(mean, variance, noise_sd)."
            )
