"""Tuning a policy while it runs, with a bandit over its settings."""

import itertools
import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from optant.beliefs.conjugate import LARGEST, SMALLEST, Normal
from optant.experiments.settings import settings_of, with_settings
from optant.model.controller import Controller
from optant.model.policies import Actor, Policy
from optant.model.quantities import Values
from optant.model.spaces import Real, Space
from optant.model.stepping import Stepper
from optant.policies.wrapping import Wrapper
from optant.support.checks import on_offer, real_number, whole_number

_MOST_ARMS, _LONGEST_USUAL_PERIOD, _FIRST_ROUNDS = 256, 50, 2


class Standing(NamedTuple):
    """One combination of settings, the periods that it has run, and its mean reward or cost per scored step."""

    settings: dict[str, Any]
    periods: int
    mean: float


@dataclass(frozen=True, eq=False)
class OnlineTuning(Wrapper):
    """Runs `policy` on one combination of settings for each period, chosen by Thompson sampling.

    A period's score is its mean reward. Each combination gets two periods first; after that the belief about it is
    Normal(mean score, exploration² s² / periods), with s² the scores' pooled variance. Each replication learns alone,
    and only from the rewards that it sees. A policy that learns observes every step, whichever settings decided.

    Attributes:
        over: For each setting to tune, a list of values, or an `Integer`, a `Choice` or a `Real` with `points`.
        period: The steps between choices. By default 50, or fewer if the horizon is too short for ten each.
        settling: The steps at a period's start that are not scored, as they still show the settings before.
            By default a fifth of the period.
    """

    over: Mapping[str, Iterable[Any] | Space]
    period: int | None = None
    settling: int | None = None
    exploration: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.over, Mapping) or not self.over:
            raise TypeError(f"over must be a dict from the names of settings to their values, not {self.over!r}")
        present = settings_of(self.inner)
        for name in self.over:
            if name not in present:
                raise ValueError(f"the policy has no setting {name!r}. {on_offer(name, present)}")
        object.__setattr__(self, "over", {name: _listed(name, values) for name, values in self.over.items()})
        if (count := math.prod(map(len, self._lists()))) > _MOST_ARMS:
            raise ValueError(f"there are {count:,} combinations of settings, and a bandit takes {_MOST_ARMS} at most")
        real_number("exploration", self.exploration, 0, 1e6)
        self.schedule()

    def _lists(self) -> list[list[Any]]:
        return [_listed(name, values) for name, values in self.over.items()]

    def arms(self) -> list[Policy]:
        """The policy under each combination of settings."""
        return [with_settings(self.inner, settings) for settings in self.combinations()]

    def combinations(self) -> list[dict[str, Any]]:
        return [dict(zip(self.over, values, strict=True)) for values in itertools.product(*self._lists())]

    @staticmethod
    def standings(controller: Controller) -> list[Standing]:
        """What a live run has learned: each combination that has finished a period, the best mean first."""
        if not isinstance(controller, Controller) or not isinstance(bandit := controller.actor, _Bandit):
            raise TypeError(f"standings needs a Controller that runs an OnlineTuning, not {controller!r}")
        return bandit.standings()

    def schedule(self) -> tuple[int, int]:
        """`period` and `settling`, with their defaults filled in."""
        fitting = (self.problem.horizon or math.inf) / (10 * math.prod(map(len, self._lists())))
        usual = max(int(min(fitting, _LONGEST_USUAL_PERIOD)), 1)
        period = usual if self.period is None else whole_number("period", self.period, 1)
        return period, period // 5 if self.settling is None else whole_number("settling", self.settling, 0, period - 1)

    def spaces(self) -> dict[str, Space]:
        return {"exploration": Real(0.1, 3, log=True)}

    def actor(self, offered: Iterable[str], constants: Collection[str], observable: Iterable[str] = ()) -> Actor:
        offered, observable = list(offered), list(observable)
        return _Bandit(self, [arm.actor(offered, constants, observable) for arm in self.arms()])


class _Bandit(Actor):
    def __init__(self, policy: OnlineTuning, arms: list[Actor]) -> None:
        self._problem, self._exploration, self._arms = policy.problem, policy.exploration, arms
        self._period, self._settling = policy.schedule()
        self._combinations, self._steps = policy.combinations(), 0
        problem = policy.problem
        own = {*problem.state, *problem.decision, *problem.hidden, *problem.dynamics.step, *problem.parameters}
        free = [name for name in (["reward"] if problem.maximize else ["reward", "cost"]) if name not in own]
        if not free:
            raise ValueError("OnlineTuning needs to see the reward, but the problem uses that name: rename its own")
        self._paid = free[0]
        self.learns = True
        self.observes = tuple(dict.fromkeys([self._paid, *(name for arm in arms for name in arm.observes)]))
        self.names = {"rng", self._paid, *(name for arm in arms for name in arm.names)}

    def start(self, values: Values, rows: int) -> None:
        self._stepper = Stepper(self._problem, 0, 0, rows)
        self._counts, self._means = np.zeros((2, rows, len(self._arms)))
        self._squares, self._earned = np.zeros((2, rows))
        self._chosen = np.zeros(rows, np.intp)
        self._steps = 0
        for arm in self._arms:
            arm.start(values, rows)

    def decide(self, values: Values, rows: int) -> Any:
        decided: dict[str, Any] = {}
        for place, arm in enumerate(self._arms):
            # A policy that learns may count on a decision before each outcome.
            if (own := self._chosen == place).any() or arm.learns:
                for name, part in self._stepper.decisions(arm.decide(values, rows)).items():
                    decided[name] = np.where(own.reshape(-1, *[1] * (part.ndim - 1)), part, decided.get(name, part))
        return decided

    def observe(self, values: Values) -> None:
        for arm in self._arms:
            if arm.learns:
                arm.observe(values)
        if self._steps % self._period >= self._settling:
            self._earned += values[self._paid] if self._paid == "reward" else -values[self._paid]
        self._steps += 1
        if self._steps % self._period == 0:
            self._score()
            self._choose(values["rng"])

    def standings(self) -> list[Standing]:
        if not self._steps:
            return []
        counts, means, sign = self._counts[0], self._means[0], 1 if self._problem.maximize else -1
        tried = [arm for arm in np.argsort(-means, kind="stable") if counts[arm]]
        return [Standing(dict(self._combinations[arm]), int(counts[arm]), sign * float(means[arm])) for arm in tried]

    def _score(self) -> None:
        played = (np.arange(len(self._chosen)), self._chosen)
        score = self._earned / (self._period - self._settling)
        surprise = score - self._means[played]
        self._counts[played] += 1
        self._means[played] += surprise / self._counts[played]
        self._squares += surprise * (score - self._means[played])
        self._earned[:] = 0

    def _choose(self, rng: np.random.Generator) -> None:
        periods, count = self._steps // self._period, len(self._arms)
        if periods < _FIRST_ROUNDS * count:
            # Back and forth, so that no arm always follows the same one.
            self._chosen[:] = min(periods, _FIRST_ROUNDS * count - 1 - periods)
            return
        variances = self._exploration**2 * self._squares[:, None] / (periods - count) / self._counts
        belief = Normal(self._means, variances.clip(SMALLEST**2, LARGEST**2), 1.0, batch=len(self._means))
        self._chosen = np.argmax(belief.sample(rng), axis=1)


def _listed(name: str, values: Iterable[Any] | Space) -> list[Any]:
    if isinstance(values, Space):
        if values.size is None or values.shape or values.size > _MOST_ARMS:
            raise ValueError(f"{name!r} needs up to {_MOST_ARMS} values to choose among, not {values}: give a list")
        return list(values.grid.tolist())
    if isinstance(values, str | set) or not isinstance(values, Iterable):
        raise TypeError(f"{name!r} needs a list of values, not {values!r}")
    if not (listed := list(itertools.islice(values, _MOST_ARMS + 1))):
        raise ValueError(f"{name!r} needs at least one value")
    return listed
