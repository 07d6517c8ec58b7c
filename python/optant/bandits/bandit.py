"""What every bandit problem has."""

import dataclasses
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from optant._core.bandits import Environment
from optant.bandits.base import Arena, Rewards
from optant.bandits.runner import BanditRunner
from optant.model.blocks import Settings
from optant.model.sampling import as_data, from_data
from optant.support.checks import on_offer, whole_number
from optant.support.seeds import MAX_COUNT


@dataclass(frozen=True, kw_only=True)
class Bandit(ABC):
    """At each of `horizon` steps a policy pulls one arm, and sees that arm's reward alone."""

    horizon: int

    maximize: ClassVar[bool] = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "horizon", whole_number("horizon", self.horizon, 1, MAX_COUNT))

    def replace(self, **changes: Any) -> Self:
        """A copy with some parts changed."""
        names = [field.name for field in dataclasses.fields(self)]
        for name in changes.keys() - names:
            raise TypeError(f"{type(self).__name__} has no part {name!r}. {on_offer(name, names)}")
        return dataclasses.replace(self, **changes)

    def saved_state(self) -> dict[str, Any]:
        return {field.name: as_data(getattr(self, field.name)) for field in dataclasses.fields(self)}

    @classmethod
    def from_saved(cls, state: dict[str, Any]) -> Self:
        return cls(**{name: from_data(part) for name, part in state.items()})

    def runner(self, policy: Any, settings: Settings) -> BanditRunner:
        """What `simulate` calls."""
        arena = self._arena(settings.horizon or self.horizon)
        return BanditRunner(
            self._label,
            arena,
            self._pays,
            lambda first, count: self._environment(settings.seed, first, count),
            policy,
            settings,
        )

    @property
    def _label(self) -> str:
        return f"a {type(self).__name__} problem"

    @property
    def _pays(self) -> Rewards:
        return Rewards()

    @abstractmethod
    def _arena(self, horizon: int) -> Arena:
        """Raises if the problem cannot run for that many steps."""

    @abstractmethod
    def _environment(self, seed: int, first: int, count: int) -> Environment:
        """The arms of `count` replications from `first` on."""
