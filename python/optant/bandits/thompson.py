"""Thompson sampling."""

from dataclasses import dataclass

from optant._core.bandits import Rule
from optant.bandits.base import Arena, BanditPolicy, Rewards
from optant.bandits.linear_policies import linear_thompson
from optant.beliefs.conjugate import Beta, Normal
from optant.beliefs.linear import Linear


@dataclass(frozen=True)
class Thompson(BanditPolicy):
    """Draw a mean from each arm's belief, and pull the arm with the highest draw. Every arm starts at `belief`."""

    belief: Beta | Normal | Linear

    def __post_init__(self) -> None:
        if not isinstance(self.belief, Beta | Normal | Linear):
            raise TypeError(f"belief must be beliefs.Beta(...) or beliefs.Normal(...), not {self.belief!r}")

    def _rule(self, arena: Arena) -> Rule:
        if isinstance(self.belief, Linear):
            return linear_thompson(self.belief, arena)
        return self.belief._native().thompson()

    def _rewards(self) -> Rewards:
        if not isinstance(self.belief, Beta):
            return Rewards()
        advice = "Use beliefs.Normal(mean, variance, noise_sd)."
        return Rewards(0, 1, True, "A Beta belief needs rewards of 0 or 1", advice)
