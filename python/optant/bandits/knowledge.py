"""Policies that measure the arm whose outcome should teach most about which is best.

Only the arms on offer count as rivals. Pending choices narrow a belief as if their rewards were just what it expects.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from optant._core.bandits import Rule
from optant._core.bandits import knowledge as native
from optant.bandits import joint
from optant.bandits.base import Arena, BanditPolicy, Rewards
from optant.bandits.priors import native_priors
from optant.beliefs.conjugate import Beta, Conjugate, Normal
from optant.support.types import Floats


@dataclass(frozen=True)
class _Informed(BanditPolicy):
    belief: Any

    def _own_belief(self, *conjugates: type) -> None:
        if isinstance(self.belief, Conjugate) and not isinstance(self.belief, conjugates):
            kinds = " or ".join(f"beliefs.{kind.__name__}" for kind in conjugates)
            raise TypeError(
                f"{type(self).__name__} has no formula for a {type(self.belief).__name__} belief. "
                f"For independent arms, use {kinds}."
            )
        object.__setattr__(self, "belief", joint.own_belief(self.belief))

    def _priors(self, arena: Arena) -> Floats:
        """Raises if they do not fit the arms."""
        native_priors(self.belief, arena)
        parts: Floats = self.belief._parts()
        return parts

    def _rewards(self) -> Rewards:
        return joint.rewards_of(self.belief)


@dataclass(frozen=True)
class KnowledgeGradient(_Informed):
    """Measure the arm with the highest knowledge gradient, KG: the expected rise of the highest mean.

    The rule is Frazier, Powell and Dayanik's (2008). It aims at the best final choice, whatever is earned on the way.

    Attributes:
        belief: The prior: `Normal` or `Beta` for independent arms, or a belief that links the arms.
        online: Aim at the total reward instead: with n of the horizon's N choices made, score mean + (N - n) KG.
        repeated: For KG, take the most that m measurements of the arm are worth per measurement, max V(m) / m.
            Use it where one measurement is too noisy to change the best arm. For independent arms m runs from 1
            to the number of choices left, and a Beta belief is taken for the normal one of its mean and variance.

    Under a Beta belief one trial is often worth exactly nothing for every arm. The offline policy then ranks the
    arms as if `repeated` were set, and the online one takes the highest mean.
    """

    online: bool = False
    repeated: bool = False

    def __post_init__(self) -> None:
        self._own_belief(Normal, Beta)
        for name in ("online", "repeated"):
            if not isinstance(value := getattr(self, name), bool | np.bool_):
                raise TypeError(f"{name} must be True or False, not {value!r}")
            object.__setattr__(self, name, bool(value))

    def _rule(self, arena: Arena) -> Rule:
        if self.online and arena.horizon is None:
            raise ValueError("KnowledgeGradient(online=True) weighs the choices left, so give the agent a horizon.")
        if not isinstance(self.belief, Normal | Beta):
            return joint.joint_rule(
                self.belief, "knowledge_gradient", arena, online=self.online, repeated=self.repeated
            )
        policy = native.normal_policy if isinstance(self.belief, Normal) else native.beta_policy
        return policy(self._priors(arena), self.online, self.repeated)


@dataclass(frozen=True)
class ExpectedImprovement(_Informed):
    """Measure the arm whose true mean is expected to pass the highest mean by most: sd f((mean - highest) / sd).

    Here f(z) = z Φ(z) + φ(z). The score ignores how noisy a measurement is. `belief` is the prior: `Normal` for
    independent arms, or a belief that links the arms.
    """

    def __post_init__(self) -> None:
        self._own_belief(Normal)

    def _rule(self, arena: Arena) -> Rule:
        if isinstance(self.belief, Normal):
            return native.expected_improvement_policy(self._priors(arena))
        return joint.joint_rule(self.belief, "expected_improvement", arena)


@dataclass(frozen=True)
class Kriging(_Informed):
    """As `ExpectedImprovement`, but over the mean of the arm with the highest mean + sd."""

    def __post_init__(self) -> None:
        self._own_belief(Normal)

    def _rule(self, arena: Arena) -> Rule:
        if isinstance(self.belief, Normal):
            return native.kriging_policy(self._priors(arena))
        return joint.joint_rule(self.belief, "kriging", arena)
