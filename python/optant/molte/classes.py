"""MOLTE's problem classes: where a trial's truth and noise come from."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np

from optant.bandits.means import Range, numbers
from optant.beliefs.conjugate import LARGEST
from optant.molte.fitting import covariances
from optant.molte.prior_files import MAX_ALTERNATIVES, StoredPrior
from optant.molte.surfaces import Surface
from optant.support.blas import one_blas_thread
from optant.support.checks import positive_number, real_number, whole_number
from optant.support.types import Floats

BUBECK = {
    "Bubeck1": (0.5, *[0.4] * 19),
    "Bubeck2": (0.5, *[0.42] * 5, *[0.38] * 14),
    "Bubeck3": (0.5, *(0.5 - 0.37**place for place in range(2, 5))),
    "Bubeck4": (0.5, 0.42, 0.4, 0.4, 0.35, 0.35),
    "Bubeck5": (0.5, *(0.5 - 0.025 * place for place in range(2, 16))),
    "Bubeck6": (0.5, 0.48, *[0.37] * 18),
    "Bubeck7": (0.5, *[0.45] * 5, *[0.43] * 14, *[0.38] * 10),
}


class Draw(NamedTuple):
    """Truths (count, alternatives), the noise that goes with the first, and the mean of the class's own prior."""

    truths: Floats
    noise_sd: Floats | float
    prior_mean: Floats | float = 0.0


class ProblemClass(ABC):
    # Whether each trial presents the alternatives in a new order, because the best has a fixed place.
    shuffled: ClassVar[bool] = False

    @property
    @abstractmethod
    def shape(self) -> tuple[int, ...]:
        """The grid on which the alternatives lie, the last axis varying fastest."""

    @abstractmethod
    def draw(self, generator: np.random.Generator, count: int) -> Draw:
        """The first truth is a trial's own. The others are for fitting its prior."""

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def covariance(self) -> Floats | None:
        """That of the class's own prior, if it has one."""
        return None


@dataclass(frozen=True)
class Bubeck(ProblemClass):
    """Fixed means, with normal noise as variable as a coin of that mean."""

    means: tuple[float, ...]

    shuffled = True

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.means),)

    def draw(self, generator: np.random.Generator, count: int) -> Draw:
        means = np.array(self.means)
        return Draw(np.tile(means, (count, 1)), np.sqrt(means * (1 - means)))


@dataclass(frozen=True)
class NoisySurface(ProblemClass):
    surface: Surface
    noise_level: float

    def __post_init__(self) -> None:
        real_number("the noise level", self.noise_level, 0, 1_000_000)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.surface.shape

    def draw(self, generator: np.random.Generator, count: int) -> Draw:
        truths = self.surface.draw(generator, count)
        return Draw(truths, self.noise_level * np.ptp(truths[0]))


@dataclass(frozen=True)
class Newsvendor(ProblemClass):
    """An order x of 21 to 120 pays min(x, D) - c x, with D ~ N(d, (spread d)^2), c ~ U(0, 1) and d ~ U(0, 60)."""

    spread: float

    shape = (100,)

    def draw(self, generator: np.random.Generator, count: int) -> Draw:
        from scipy.special import ndtr

        cost, demand = generator.random((count, 1)), 60 * (1 - generator.random((count, 1)))
        orders, demand_sd = np.arange(21, 121), self.spread * demand
        z = (orders - demand) / demand_sd
        above, density = ndtr(-z), np.exp(-(z**2) / 2) / math.sqrt(2 * math.pi)
        # The first two moments of min(z, Z), for a standard normal Z.
        first, second = z * above - density, 1 - above - z * density + z**2 * above
        return Draw(demand + demand_sd * first - cost * orders, demand_sd[0] * np.sqrt(second[0] - first[0] ** 2))


class NormalTruth(ProblemClass):
    """A class whose truth is drawn from its own prior."""

    def _around(self, mean: Floats, generator: np.random.Generator, count: int) -> Floats:
        return np.asarray(mean + generator.standard_normal((count, self.size)) @ self._root)

    @cached_property
    def _root(self) -> Floats:
        assert self.covariance is not None
        with one_blas_thread():
            variances, axes = np.linalg.eigh(self.covariance)
            # The symmetric root does not depend on the signs that LAPACK gives the axes.
            return np.asarray((axes * np.sqrt(variances.clip(0))) @ axes.T)


@dataclass(frozen=True)
class Process(NormalTruth):
    """GPR: covariance v exp(-decay (i - j)^2) about prior means that are N(0, v), and noise of variance 0.36 v."""

    variance: float = 100.0
    decay: float = 0.01
    alternatives: int = 100

    def __post_init__(self) -> None:
        positive_number("GPR's variance", self.variance, 1e50)
        real_number("GPR's decay", self.decay, 0, 1e50)
        count = whole_number("GPR's number of alternatives", self.alternatives, 2, MAX_ALTERNATIVES)
        object.__setattr__(self, "alternatives", count)

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.alternatives,)

    @property
    def covariance(self) -> Floats:
        return np.asarray(covariances(self.shape, np.array([self.variance]), np.array([[self.decay]]))[0])

    def draw(self, generator: np.random.Generator, count: int) -> Draw:
        sd = math.sqrt(self.variance)
        mean = generator.normal(0, sd, self.alternatives)
        return Draw(self._around(mean, generator, count), 0.6 * sd, mean)


@dataclass(frozen=True)
class Nanoparticles(NormalTruth):
    """The noise's standard deviation is a hundredth of the range of the prior's means."""

    prior: StoredPrior

    @property
    def shape(self) -> tuple[int, ...]:
        size = len(self.prior.mean)
        side = math.isqrt(size)
        return (side, side) if side**2 == size else (size,)

    @property
    def covariance(self) -> Floats:
        return self.prior.covariance

    def draw(self, generator: np.random.Generator, count: int) -> Draw:
        mean = self.prior.mean
        return Draw(self._around(mean, generator, count), 0.01 * np.ptp(mean), mean)


@dataclass(frozen=True)
class Payload(ProblemClass):
    """How much faster an emulsion releases its load at 350 K than at 290 K, by its shares of water and oil."""

    shape = (10, 10)

    def draw(self, generator: np.random.Generator, count: int) -> Draw:
        truths, others = self._ratios(generator, count), self._ratios(generator, 100)
        seen = others + 0.3 * np.ptp(others, axis=1, keepdims=True) * generator.standard_normal(others.shape)
        return Draw(truths, seen.std(axis=0, ddof=1))

    @staticmethod
    def _ratios(generator: np.random.Generator, count: int) -> Floats:
        ripening = generator.uniform(1, 1.18, (count, 1))
        coalescence = ripening + generator.uniform(-0.1, 0.1, (count, 1))
        shares = np.linspace(0.1, 0.9, 10)
        water, oil = np.repeat(shares, 10), np.tile(shares, 10)

        def rate(kelvin: float) -> Floats:
            energy = 8.6173324e-5 * kelvin
            by_ripening = 6 * (1 - oil) / (1 - oil + water * oil) * np.exp(-ripening / energy)
            return np.asarray(water * oil * np.exp(-coalescence / energy) + by_ripening)

        return rate(350) / rate(290)


@dataclass(frozen=True)
class EqualPrior(ProblemClass):
    """A hundred means from U(0, 60), noise of standard deviation 100, and the prior N(30, 10^2) for each."""

    shape = (100,)

    @property
    def covariance(self) -> Floats:
        return 100 * np.eye(100)

    def draw(self, generator: np.random.Generator, count: int) -> Draw:
        return Draw(generator.uniform(0, 60, (count, 100)), 100.0, 30.0)


# Not equal to its copies, which must not share remembered trials: the function may read data that has since changed.
@dataclass(frozen=True, eq=False)
class OwnClass(ProblemClass):
    """A user's `sampler(generator, *arguments)`, which returns the means on their grid and the noise's size."""

    name: str
    sampler: Callable[..., Any]
    arguments: tuple[float, ...]

    @cached_property
    def shape(self) -> tuple[int, ...]:
        (means, noise_sd), again = (self._sample(np.random.default_rng(0)) for _ in range(2))
        if not (means.ndim in (1, 2) and 2 <= means.size <= MAX_ALTERNATIVES):
            raise ValueError(
                f"{self.name} must give from 2 to {MAX_ALTERNATIVES:,} means in a list or a table, "
                f"not an array of shape {means.shape}"
            )
        # Otherwise the seed would not fix the truths, and the policies might not meet the same ones.
        if (means.tobytes(), noise_sd.tobytes()) != tuple(part.tobytes() for part in again):
            raise ValueError(
                f"{self.name} gave two different truths for the same random numbers: "
                "draw only from the generator that is its first argument"
            )
        return means.shape

    def draw(self, generator: np.random.Generator, count: int) -> Draw:
        samples = [self._sample(generator) for _ in range(count)]
        for means, _ in samples:
            if means.shape != self.shape:
                raise ValueError(f"the means of {self.name} had the shape {self.shape}, and then {means.shape}")
        truths = np.reshape([means for means, _ in samples], (count, -1))
        noise_sd = np.broadcast_to(samples[0][1], self.shape).ravel()
        return Draw(
            Range(-LARGEST, LARGEST).checked(f"the means of {self.name}", truths),
            Range(0, LARGEST).checked(f"the noise_sd of {self.name}", noise_sd),
        )

    def _sample(self, generator: np.random.Generator) -> tuple[Floats, Floats]:
        sample = self.sampler(generator, *self.arguments)
        if not (isinstance(sample, tuple) and len(sample) == 2):
            raise TypeError(f"{self.name} must return a pair (means, noise_sd), not {sample!r:.80}")
        means = numbers(f"the means of {self.name}", sample[0], "numbers")
        noise_sd = numbers(f"the noise_sd of {self.name}", sample[1], "numbers")
        if noise_sd.shape not in ((), means.shape):
            raise ValueError(f"{self.name} gives means of shape {means.shape}, but noise_sd of shape {noise_sd.shape}")
        return means, noise_sd
