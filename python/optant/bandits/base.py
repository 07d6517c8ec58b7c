"""What every bandit policy has, and what it asks of a problem or an agent."""

import dataclasses
import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from optant._core.bandits import Rule
from optant.support.checks import on_offer


class Rewards(NamedTuple):
    """What a problem pays, or a policy takes. `needs` is a policy's reason, and `advice` its way out."""

    low: float = -math.inf
    high: float = math.inf
    whole: bool = False
    needs: str = ""
    advice: str = ""

    def covers(self, paid: "Rewards") -> bool:
        return self.low <= paid.low and paid.high <= self.high and (paid.whole or not self.whole)

    def refusal(self, found: str) -> ValueError:
        return ValueError(f"{self.needs}, but {found}. {self.advice}")


class Arena(NamedTuple):
    """Where a policy is to play. An agent may have no horizon, and `features` is 0 without contexts."""

    n_arms: int
    horizon: int | None
    features: int = 0
    per_arm: bool = False


@dataclass(frozen=True)
class BanditPolicy(ABC):
    """Every policy breaks ties at random, so the order of the arms does not matter."""

    def replace(self, **changes: Any) -> Self:
        """A copy with some settings changed."""
        names = [field.name for field in dataclasses.fields(self)]
        for name in changes.keys() - names:
            raise TypeError(f"{type(self).__name__} has no setting {name!r}. {on_offer(name, names)}")
        return dataclasses.replace(self, **changes)

    @abstractmethod
    def _rule(self, arena: Arena) -> Rule:
        """The native settings. Raises if the policy cannot play there."""

    def _rewards(self) -> Rewards:
        return Rewards()
