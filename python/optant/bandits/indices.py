"""Policies that pull the arm with the highest score.

All try each arm once first. The step t = 1, 2, ... also counts outcomes that the policy did not choose, and an arm's
pulls count its pending choices. An arm that still awaits its first reward is given the best mean of the others.
With a joint `belief`, the prior stands in for first trials, means are the posterior's, and pulls count from 1.
"""

import copy
import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from optant import beliefs
from optant._core.bandits import Rule
from optant._core.bandits import index as native
from optant.bandits.base import Arena, BanditPolicy, Rewards
from optant.bandits.joint import Joint, held_fixed, is_joint, joint_rule, rewards_of
from optant.bandits.linear_policies import linear_greedy
from optant.beliefs.conjugate import LARGEST, SMALLEST
from optant.beliefs.linear import Linear
from optant.support.checks import on_offer, positive_number, real_number

if TYPE_CHECKING:
    from optant.beliefs import CorrelatedNormal

LARGEST_CONSTANT = 1e12

_FAMILIES = ("bernoulli", "poisson", "exponential")


@dataclass(frozen=True)
class Greedy(BanditPolicy):
    """Try each arm once, then always pull the arm with the highest mean reward so far.

    Where there are contexts, the means are the predictions of `belief`, by default `beliefs.Linear()`.
    Under a joint belief, such as `beliefs.CorrelatedNormal`, they are its posterior means from the first step on.
    """

    belief: "Linear | Joint | None" = None

    def __post_init__(self) -> None:
        joint = self.belief is not None and is_joint(self.belief)
        object.__setattr__(self, "belief", copy.copy(held_fixed(self.belief)) if joint else _own_linear(self.belief))

    def _rule(self, arena: Arena) -> Rule:
        if self.belief is not None and not isinstance(self.belief, Linear):
            return joint_rule(self.belief, "greedy", arena)
        return linear_greedy(self.belief, 0.0, arena) if arena.features or self.belief else native.greedy()

    def _rewards(self) -> Rewards:
        return rewards_of(self.belief)


@dataclass(frozen=True)
class EpsilonGreedy(BanditPolicy):
    """Try each arm once. Then, with chance `epsilon`, pull any arm at random, and otherwise act as `Greedy(belief)`."""

    epsilon: float = 0.1
    belief: Linear | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "epsilon", real_number("epsilon", self.epsilon, 0, 1))
        object.__setattr__(self, "belief", _own_linear(self.belief))

    def _rule(self, arena: Arena) -> Rule:
        if arena.features or self.belief:
            return linear_greedy(self.belief, self.epsilon, arena)
        return native.epsilon_greedy(self.epsilon)


@dataclass(frozen=True)
class Scaled(BanditPolicy):
    """A policy whose bonus suits rewards in [0, 1], or any others once it has their `scale`."""

    def __post_init__(self) -> None:
        if (scale := vars(self)["scale"]) is not None:
            object.__setattr__(self, "scale", real_number("scale", positive_number("scale", scale, LARGEST), SMALLEST))

    def _check_constant(self, name: str) -> None:
        object.__setattr__(self, name, real_number(name, getattr(self, name), 0, LARGEST_CONSTANT))

    @property
    def _unit(self) -> float:
        return float(vars(self)["scale"] or 1)

    def _rewards(self) -> Rewards:
        if vars(self)["scale"] is not None:
            return Rewards()
        name = type(self).__name__
        advice = f"Give {name}(scale=...): the width of the rewards' range, or twice the noise's standard deviation."
        return Rewards(0, 1, False, f"{name} without a scale needs rewards in [0, 1]", advice)


@dataclass(frozen=True)
class _ScaledOrJoint(Scaled):
    """With a `belief` it takes any rewards, and the default scale is twice each arm's `noise_sd`."""

    def __post_init__(self) -> None:
        super().__post_init__()
        belief = held_fixed(vars(self)["belief"])
        if belief is not None and not isinstance(belief, beliefs.CorrelatedNormal):
            advice = "For another belief, use BayesUCB(belief) or IntervalEstimation(belief)."
            raise TypeError(f"belief must be beliefs.CorrelatedNormal(...) or None, not {belief!r}. {advice}")
        object.__setattr__(self, "belief", copy.copy(belief))

    def _rewards(self) -> Rewards:
        return super()._rewards() if vars(self)["belief"] is None else Rewards()


@dataclass(frozen=True)
class UCB1(Scaled):
    """Try each arm once. Then, at step t = 1, 2, ..., pull the arm with the highest mean + scale sqrt(2 ln t / pulls).

    The rule is Auer, Cesa-Bianchi and Fischer's (2002), and its regret grows as the logarithm of the horizon.
    `scale` is the width of the range of rewards or, for normal noise, twice its standard deviation.
    Without it rewards must lie in [0, 1].
    """

    scale: float | None = None

    def _rule(self, arena: Arena) -> Rule:
        return native.ucb(0, self._unit)


@dataclass(frozen=True)
class UCB(_ScaledOrJoint):
    """`UCB1` with a constant to tune: the score is mean + c scale sqrt(ln t / pulls).

    c = sqrt(2) is `UCB1`, and 0 is `Greedy`. The default, sqrt(1/2), is where the proof of logarithmic regret ends.

    With a `beliefs.CorrelatedNormal` as `belief`, the score is its mean + c scale sqrt(ln t / (pulls + 1)), and
    `scale` is by default twice the arm's `noise_sd`.
    """

    c: float = math.sqrt(0.5)
    scale: float | None = None
    belief: "CorrelatedNormal | None" = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_constant("c")

    def _rule(self, arena: Arena) -> Rule:
        if self.belief is not None:
            return joint_rule(self.belief, "ucb", arena, c=self.c, scale=self.scale)
        return native.ucb(0, self.c / math.sqrt(2) * self._unit)


@dataclass(frozen=True)
class UCBE(_ScaledOrJoint):
    """Explore to find the best arm: the score is mean + scale sqrt(a / pulls) (Audibert, Bubeck and Munos, 2010).

    The best `a` is near horizon / H, where H sums (scale / gap)² over the worse arms. H is seldom known, so by
    default `a` is 2 ln(horizon). `scale` is as in `UCB1`, and `belief` as in `UCB`.
    """

    a: float | None = None
    scale: float | None = None
    belief: "CorrelatedNormal | None" = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.a is not None:
            self._check_constant("a")

    def _rule(self, arena: Arena) -> Rule:
        a = 2 * math.log(needed_horizon(self, "a", arena)) if self.a is None else self.a
        if self.belief is not None:
            return joint_rule(self.belief, "ucb_e", arena, c=math.sqrt(a), scale=self.scale)
        return native.ucb(math.sqrt(a) * self._unit, 0)


@dataclass(frozen=True)
class UCBV(_ScaledOrJoint):
    """The score is mean + sqrt(2 variance e / pulls) + 3 scale e / pulls, with e = exploration ln t.

    The rule is Audibert, Munos and Szepesvári's (2009), and `variance` is the mean squared deviation of the arm's
    rewards. It repays long runs on arms that vary little within their range. `scale` is the width of that range.
    `belief` is as in `UCB`, and with it `variance` is the noise's.
    """

    exploration: float = 1.2
    scale: float | None = None
    belief: "CorrelatedNormal | None" = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_constant("exploration")

    def _rule(self, arena: Arena) -> Rule:
        if self.belief is not None:
            c, linear = math.sqrt(2 * self.exploration), 3 * self.exploration
            return joint_rule(self.belief, "ucb_v", arena, c=c, linear=linear, scale=self.scale)
        return native.ucb_v(self.exploration, self._unit)


@dataclass(frozen=True)
class KLUCB(Scaled):
    """The score is the highest mean q with pulls KL(mean, q) <= ln t + c ln ln t (Garivier and Cappé, 2011).

    KL is the divergence within `family`, and there the regret approaches the Lai-Robbins bound. "bernoulli" is safe
    for any rewards in [0, scale], "poisson" takes counts, and "exponential" takes waits. For normal noise the rule
    is `UCB(scale=2 * noise_sd)`. ln ln t counts only where it is positive.

    An arm whose n rewards were all the highest possible would keep the score 1 through a whole batch, so each of its
    pending choices counts as a reward of (n + 1/2) / (n + 1).
    """

    family: Literal["bernoulli", "poisson", "exponential"] = "bernoulli"
    c: float = 0.0
    scale: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_constant("c")
        if not isinstance(self.family, str) or self.family not in _FAMILIES:
            raise ValueError(f"KLUCB has no family {self.family!r}. {on_offer(str(self.family), _FAMILIES)}")
        if self.scale is not None and self.family != "bernoulli":
            raise ValueError(f"scale is the highest reward, so it does not go with family={self.family!r}")

    def _rule(self, arena: Arena) -> Rule:
        return native.kl_ucb(self.family, self.c, self._unit)

    def _rewards(self) -> Rewards:
        otherwise = "For other rewards, use UCB(scale=...)."
        if self.family == "poisson":
            return Rewards(0, math.inf, True, "KLUCB's Poisson family needs counts", otherwise)
        if self.family == "exponential":
            return Rewards(0, math.inf, False, "KLUCB's exponential family needs rewards of 0 or more", otherwise)
        advice = f"Give it the highest reward as scale=, or family='poisson' or 'exponential'. {otherwise}"
        return Rewards(0, self._unit, False, f"KLUCB needs rewards in [0, {self._unit:g}]", advice)


def needed_horizon(policy: BanditPolicy, setting: str, arena: Arena) -> int:
    """The horizon, for a default that depends on it."""
    if arena.horizon is None:
        name = type(policy).__name__
        raise ValueError(f"{name} sets {setting} from the horizon. Give {name}({setting}=...), or the agent a horizon.")
    return arena.horizon


def _own_linear(belief: object) -> Linear | None:
    """A copy, so that updating the original leaves the policy as it was."""
    if belief is None or isinstance(belief, Linear):
        return copy.copy(belief)
    advice = "To be greedy on another belief, use IntervalEstimation(belief, z=0)."
    raise TypeError(f"belief must be beliefs.Linear(...) or None, not {belief!r}. {advice}")
