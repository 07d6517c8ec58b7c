"""The result of simulating one policy."""

import functools
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from optant.experiments.estimates import Curve, Estimate
from optant.model.blocks import Block
from optant.support.checks import on_offer
from optant.support.types import Array, Floats, Integers

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Runs:
    """Replications of one policy.

    Attributes:
        measures: Arrays (replications,): "total"; for bandits "regret" and "opportunity_cost"; for a problem with
            `done`, "length", the number of steps taken.
        curves: The mean running "total" and, for bandits, "regret", at up to 1,000 steps.
        paths: Arrays (replications, steps, ...) of the recorded names, masked after a replication's end.
        seed: The seed that gives these runs again.
        maximize: True if totals are rewards, and False if they are costs.
    """

    measures: dict[str, Array]
    curves: dict[str, Curve]
    paths: dict[str, Array]
    seed: int
    maximize: bool

    @classmethod
    def from_block(cls, block: Block, steps: Integers, seed: int, maximize: bool) -> "Runs":
        count = len(block.measures["total"])
        pairs = count * (count - 1) or np.nan
        curves = {
            name: Curve(steps[: len(moments.mean)], moments.mean, np.sqrt(moments.squares / pairs), count)
            for name, moments in block.curves.items()
        }
        paths = block.paths
        if "length" in block.measures:
            paths = {name: _masked_after(path, block.measures["length"]) for name, path in paths.items()}
        for values in block.measures.values():
            values.setflags(write=False)
        return cls(block.measures, curves, paths, seed, maximize)

    @property
    def total(self) -> Floats:
        """Each replication's discounted total, in the problem's own sign."""
        return self.measures["total"]

    @property
    def regret(self) -> Floats:
        """For bandits: each replication's sum over steps of the best arm's mean less the pulled arm's."""
        return self.measure("regret")

    @property
    def opportunity_cost(self) -> Floats:
        """For bandits: the best arm's mean less that of the arm that looks best at the end."""
        return self.measure("opportunity_cost")

    @property
    def replications(self) -> int:
        return len(self.total)

    @property
    def mean(self) -> float:
        return self._total_estimate.mean

    @property
    def stderr(self) -> float:
        """The standard error of `mean`; NaN for one replication."""
        return self._total_estimate.stderr

    def interval(self, level: float = 0.95) -> tuple[float, float]:
        """Student's interval for the expected total."""
        return self._total_estimate.interval(level)

    def measure(self, name: str) -> Array:
        if name not in self.measures:
            raise ValueError(f"These runs have no measure {name!r}. {on_offer(name, self.measures)}")
        return self.measures[name]

    def label(self, measure: str) -> str:
        """A measure's name for people."""
        total = "total reward" if self.maximize else "total cost"
        return total if measure == "total" else measure.replace("_", " ")

    def plot(self) -> "Figure":
        """The mean running total (for bandits, regret) with its 95% band, and the spread of the totals."""
        from optant.experiments.plots import plot_runs

        return plot_runs(self)

    @functools.cached_property
    def _total_estimate(self) -> Estimate:
        return Estimate.of(self.total)

    def __repr__(self) -> str:
        means = ", ".join(f"{self.label(name)} {Estimate.of(values)}" for name, values in self.measures.items())
        return f"Runs({means}; replications={self.replications}, seed={self.seed})"


def _masked_after(path: Array, lengths: Integers) -> Array:
    ended = np.arange(path.shape[1]) >= lengths[:, None]
    return np.ma.masked_array(path, np.broadcast_to(ended.reshape(ended.shape + (1,) * (path.ndim - 2)), path.shape))
