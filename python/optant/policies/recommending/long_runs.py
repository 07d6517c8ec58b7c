"""The runs of a long-run average problem, whose figures are per step."""

from dataclasses import dataclass

from optant.experiments.estimates import Curve
from optant.experiments.runs import Runs


@dataclass(frozen=True, eq=False, repr=False)
class LongRuns(Runs):
    """`Runs` whose "total" is each replication's mean per step after a warm-up, and whose curve is that mean so far."""

    @classmethod
    def of(cls, runs: Runs, counted: range) -> "LongRuns":
        """From runs that gave each of the `counted` steps an equal share of the weight."""
        curve = runs.curves["total"]
        later = curve.steps > counted.start
        scale = len(counted) / (curve.steps[later] - counted.start)
        so_far = Curve(curve.steps[later], scale * curve.mean[later], scale * curve.stderr[later], runs.replications)
        return cls(runs.measures, {"total": so_far}, runs.paths, runs.seed, runs.maximize)

    def label(self, measure: str) -> str:
        return f"{'reward' if self.maximize else 'cost'} per step" if measure == "total" else super().label(measure)
