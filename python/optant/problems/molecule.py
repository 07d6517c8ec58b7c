"""Searching for the best molecule among all that a few sites and substituents can make."""

import itertools
import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from optant.bandits.means import MAX_ARMS
from optant.beliefs.conjugate import LARGEST
from optant.beliefs.correlated import CorrelatedNormal
from optant.beliefs.linear import Linear, scale
from optant.problems.from_prior import FromNormalPrior
from optant.support.blas import one_blas_thread
from optant.support.checks import real_number
from optant.support.types import Floats

SITES = (("H", "F", "Cl", "Br", "CH3"), ("H", "F", "Cl", "OH", "OCH3"), ("H", "CH3", "NH2", "NO2"))
MAX_SUBSTITUENTS = 256


@dataclass(frozen=True, kw_only=True)
class Molecule(FromNormalPrior):
    """Each arm is a molecule with one substituent at each site, and a reward is its activity, measured with noise.

    As in Free and Wilson's model (1964), activity = base + the sum of the effects of the substituents. The first
    substituent of each site belongs to the base molecule, and has no effect. Each replication draws the base from
    N(base, effect_sd²) and the other effects from N(0, effect_sd²), so one experiment teaches about many molecules.

    Attributes:
        sites: For each site, the names of its substituents: at most 256 in all, which make at most 100,000 molecules.
        base: The expected activity of the base molecule.
        effect_sd: How much a substituent may matter.
        noise_sd: Of one experiment.
    """

    horizon: int = 20
    noise_sd: float = 0.5
    sites: Any = SITES
    base: float = 5.0
    effect_sd: float = 0.5

    def __post_init__(self) -> None:
        object.__setattr__(self, "sites", _read_sites(self.sites))
        object.__setattr__(self, "base", real_number("base", self.base, -LARGEST, LARGEST))
        object.__setattr__(self, "effect_sd", scale("effect_sd", self.effect_sd))
        super().__post_init__()

    @cached_property
    def names(self) -> tuple[str, ...]:
        """Of the arms, such as "F/OH/H". The last site changes fastest."""
        return tuple("/".join(chosen) for chosen in itertools.product(*self.sites))

    @cached_property
    def features(self) -> Floats:
        """A row for each molecule: 1, then 0 or 1 for each substituent but the first of each site."""
        columns = np.ones((1, 1))
        for site in self.sites:
            present = np.tile(np.eye(len(site))[:, 1:], (len(columns), 1))
            columns = np.hstack([columns.repeat(len(site), axis=0), present])
        columns.flags.writeable = False
        return columns

    @property
    def effects_prior(self) -> Linear:
        """A new belief about the coefficients of `features`."""
        return Linear((self.noise_sd / self.effect_sd) ** 2, self.noise_sd, self._expected_effects)

    @property
    def prior(self) -> CorrelatedNormal:
        """A new belief about the molecules: `effects_prior.over(features)`."""
        return self.effects_prior.over(self.features)

    @property
    def _arm_labels(self) -> tuple[str, ...]:
        return self.names

    @property
    def _unknowns(self) -> int:
        return int(self.features.shape[1])

    @property
    def _expected_effects(self) -> Floats:
        return np.pad([self.base], (0, self._unknowns - 1))

    def _means(self, normals: Floats) -> Floats:
        with one_blas_thread():
            return (self._expected_effects + self.effect_sd * normals) @ self.features.T


def _read_sites(given: Any) -> tuple[tuple[str, ...], ...]:
    lists = (list, tuple, np.ndarray)
    if not isinstance(given, lists) or not all(isinstance(site, lists) for site in given):
        raise TypeError(f"sites must hold a list of names for each site, as [['H', 'F'], ['H', 'OH']], not {given!r}")
    sites = tuple(tuple(map(str, site)) for site in given)
    if not sites:
        raise ValueError("sites is empty, but a molecule needs at least one")
    for number, site in enumerate(sites):
        if not site or len(set(site)) < len(site) or any("/" in name for name in site):
            raise ValueError(f"site {number} needs substituents with different names and no '/', but has {list(site)}")
    if (substituents := sum(map(len, sites))) > MAX_SUBSTITUENTS:
        raise ValueError(f"sites may list {MAX_SUBSTITUENTS} substituents in all, not {substituents:,}")
    if (molecules := math.prod(map(len, sites))) > MAX_ARMS:
        raise ValueError(f"the sites make {molecules:,} molecules, but the limit is {MAX_ARMS:,}")
    return sites
