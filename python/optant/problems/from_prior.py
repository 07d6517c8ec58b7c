"""What the bandit problems share whose truth is drawn from a normal prior that they offer to policies."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from optant._core.bandits import arms as native
from optant._core.support import Draws
from optant.bandits.armed import Armed, Truth
from optant.bandits.base import Arena
from optant.beliefs.linear import scale
from optant.support.seeds import key_for
from optant.support.types import Floats


@dataclass(frozen=True, kw_only=True)
class FromNormalPrior(Armed):
    """Each replication draws the arms' means, and each reward adds normal noise with standard deviation `noise_sd`."""

    noise_sd: float

    def __post_init__(self) -> None:
        object.__setattr__(self, "noise_sd", scale("noise_sd", self.noise_sd))
        super().__post_init__()

    @property
    @abstractmethod
    def _arm_labels(self) -> tuple[str, ...]: ...

    @property
    @abstractmethod
    def _unknowns(self) -> int:
        """How many standard normal draws settle the means."""

    @abstractmethod
    def _means(self, normals: Floats) -> Floats:
        """(replications, arms), from draws of the shape (replications, unknowns)."""

    def _arena(self, horizon: int) -> Arena:
        return Arena(len(self._arm_labels), horizon)

    def _law(self) -> native.Law:
        return native.gaussian()

    def _truth(self, seed: int, first: int, count: int) -> Truth:
        normals = Draws(key_for(seed, "means"), first, 0, count, self._unknowns).normal().reshape(count, -1)
        return Truth(self._means(normals), np.full((1, 1), self.noise_sd))
