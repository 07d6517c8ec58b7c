"""The result of simulating one policy."""

import functools
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from optant.experiments.estimates import Curve, Estimate
from optant.experiments.objectives import CVaR, Objective, Quantile, as_objective
from optant.experiments.results import Result, Summary
from optant.model.blocks import Block
from optant.support.checks import on_offer
from optant.support.types import Array, Floats, Integers

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_GAINS = ("total", "final", "found_best", "right_choices", "best_reward", "online_score", "score")
_LABELS = {"found_best": "chance of finding the best arm", "right_choices": "share of right choices"}


@dataclass(frozen=True, eq=False, repr=False)
class Runs(Result):
    """Replications of one policy.

    Attributes:
        measures: Arrays (replications,): "total"; for bandits "regret", "opportunity_cost", "found_best",
            "right_choices" and "best_reward"; for a `Problem` "final", the last step's reward plus `final`, and with
            `done` "length", the number of steps taken.
        curves: The mean running "total" and, for bandits, "regret", at up to 1,000 steps.
        paths: Arrays (replications, steps, ...) of the recorded names, masked after a replication's end.
        seed: The seed that gives these runs again.
        maximize: True if totals are rewards, and False if they are costs.
        pulls: For bandits, the mean number of pulls of each arm, (arms,).
        pulls_stderr: The standard errors of those means.
        regret_bound: The c of Lai and Robbins's bound c ln t on the regret of a long run, if the problem has one.
        arms: The labels of arms 0, 1, ..., if the problem has labels.
    """

    measures: dict[str, Array]
    curves: dict[str, Curve]
    paths: dict[str, Array]
    seed: int
    maximize: bool
    pulls: Floats | None = None
    pulls_stderr: Floats | None = None
    regret_bound: float | None = None
    arms: tuple[int | str, ...] | None = None

    @classmethod
    def from_block(
        cls,
        block: Block,
        steps: Integers,
        seed: int,
        maximize: bool,
        regret_bound: float | None = None,
        arms: tuple[int | str, ...] | None = None,
    ) -> "Runs":
        count = len(block.measures["total"])
        pairs = count * (count - 1) or np.nan
        curves = {
            name: Curve(steps[: len(moments.mean)], moments.mean, np.sqrt(moments.squares / pairs), count)
            for name, moments in block.curves.items()
        }
        by_arm = curves.pop("pulls", None)
        pulls, pulls_stderr = (by_arm.mean, by_arm.stderr) if by_arm else (None, None)
        paths = block.paths
        if "length" in block.measures:
            paths = {name: _masked_after(path, block.measures["length"]) for name, path in paths.items()}
        for values in block.measures.values():
            values.setflags(write=False)
        return cls(block.measures, curves, paths, seed, maximize, pulls, pulls_stderr, regret_bound, arms)

    @property
    def total(self) -> Floats:
        """Each replication's discounted total, in the problem's own sign."""
        return self.measures["total"]

    @property
    def regret(self) -> Floats:
        """For bandits: each replication's sum over steps of the best mean on offer less the pulled arm's."""
        return self.measure("regret")

    @property
    def opportunity_cost(self) -> Floats:
        """For bandits: the best arm's mean less that of the arm that looks best at the end."""
        return self.measure("opportunity_cost")

    @property
    def found_best(self) -> Floats:
        """For bandits: 1 where a best arm is recommended at the end, else 0. Its mean is the chance of finding it."""
        return self.measure("found_best")

    @property
    def right_choices(self) -> Floats:
        """For bandits: the share of each replication's steps at which a best arm on offer was pulled."""
        return self.measure("right_choices")

    @property
    def best_reward(self) -> Floats:
        """For bandits: the highest single reward of each replication."""
        return self.measure("best_reward")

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

    def quantile(self, level: float, measure: str = "total") -> Estimate:
        """The value that a share `level` of replications does not exceed."""
        return self.estimate(Quantile(level, measure))

    def cvar(self, share: float, measure: str = "total") -> Estimate:
        """The mean of the worst `share` of replications: the lowest rewards, or the highest costs."""
        return self.estimate(CVaR(share, measure))

    def estimate(self, objective: str | Objective = "total") -> Estimate:
        """The mean of the named measure, or a `Quantile` or `CVaR`, with its standard error."""
        return Estimate.of(as_objective(objective).scores(self))

    def measure(self, name: str) -> Array:
        """A measure's value in each replication."""
        return self.measures[self._known(name)]

    def higher_is_better(self, measure: str) -> bool | None:
        """None for the length of an episode, which may be good or bad."""
        return None if measure == "length" else self.maximize and self._known(measure) in _GAINS

    def label(self, measure: str) -> str:
        """A measure's name for people."""
        name = self._known(measure)
        if name in _LABELS:
            return _LABELS[name]
        return (
            f"{name} {'reward' if self.maximize else 'cost'}" if name in ("total", "final") else name.replace("_", " ")
        )

    def table(self, level: float = 0.95) -> "pd.DataFrame":
        """A row per measure: its mean with an interval, and its quantiles over replications."""
        import pandas as pd

        rows = {
            self.label(name): self.estimate(name).row(level)
            | dict(zip(("5%", "median", "95%"), np.quantile(values, [0.05, 0.5, 0.95]), strict=True))
            for name, values in self.measures.items()
        }
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("measure")

    def plot(self) -> "Figure":
        """The mean running total (for bandits, regret) with its 95% band, the totals' spread, and any pulls."""
        from optant.experiments.plots import plot_runs

        return plot_runs(self)

    def summary(self) -> Summary:
        facts = {"replications": f"{self.replications:,}", "seed": str(self.seed)}
        return Summary(
            "Simulation", f"Mean {self.label('total')}: {self._total_estimate}", facts, self.table().reset_index()
        )

    def _known(self, name: str) -> str:
        # A bandit's final reward is that of the arm it recommends, which its opportunity cost measures.
        if name == "final" and "opportunity_cost" in self.measures:
            return "opportunity_cost"
        if name not in self.measures:
            raise ValueError(f"These runs have no measure {name!r}. {on_offer(name, self.measures)}")
        return name

    @functools.cached_property
    def _total_estimate(self) -> Estimate:
        return self.estimate()


def _masked_after(path: Array, lengths: Integers) -> Array:
    ended = np.arange(path.shape[1]) >= lengths[:, None]
    return np.ma.masked_array(path, np.broadcast_to(ended.reshape(ended.shape + (1,) * (path.ndim - 2)), path.shape))
