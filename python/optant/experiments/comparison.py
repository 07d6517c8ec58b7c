"""The result of simulating several policies on the same random numbers."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from optant.experiments.estimates import Estimate
from optant.experiments.runs import Runs
from optant.support.checks import on_offer

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


class Comparison(Mapping[str, Runs]):
    """Each policy's `Runs`, by name. The first policy is the baseline."""

    def __init__(self, runs: Mapping[str, Runs]) -> None:
        self._runs = dict(runs)
        self.baseline = next(iter(runs))

    def __getitem__(self, name: str) -> Runs:
        if name not in self._runs:
            raise KeyError(f"No policy is called {name!r}. {on_offer(name, map(str, self._runs))}")
        return self._runs[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._runs)

    def __len__(self) -> int:
        return len(self._runs)

    @property
    def seed(self) -> int:
        return self[self.baseline].seed

    def difference(self, name: str, other: str | None = None, measure: str = "total") -> Estimate:
        """The paired difference, `name` less `other`, which is the baseline unless given."""
        against = self[self.baseline if other is None else other]
        return Estimate.of(self[name].measure(measure) - against.measure(measure))

    def table(self, measure: str = "total", level: float = 0.95) -> "pd.DataFrame":
        """A row per policy: the mean of `measure` and its paired difference to the baseline, each with its interval."""
        import pandas as pd

        rows = []
        for name, runs in self.items():
            own, difference = Estimate.of(runs.measure(measure)), self.difference(name, measure=measure)
            rows.append((own.mean, own.stderr, *own.interval(level), difference.mean, *difference.interval(level)))
        columns = ["mean", "stderr", "low", "high", "difference", "difference_low", "difference_high"]
        return pd.DataFrame(rows, index=pd.Index(list(self), name="policy"), columns=columns)

    def plot(self) -> "Figure":
        """Mean running totals (for bandits, regrets) with 95% bands, and the paired differences."""
        from optant.experiments.plots import plot_comparison

        return plot_comparison(self)

    def __repr__(self) -> str:
        first = self[self.baseline]
        heading = f"Comparison of {first.label('total')}; replications={first.replications}, seed={first.seed}"
        return f"{heading}\n{self.table().to_string()}"
