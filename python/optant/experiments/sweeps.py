"""The result of a sweep."""

from collections import Counter
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from optant.experiments.comparison import Comparison
from optant.experiments.estimates import Estimate
from optant.experiments.grid import Cell, Grid
from optant.experiments.objectives import Objective, as_objective
from optant.experiments.results import Result, Summary
from optant.experiments.runs import Runs

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Sweep(Result):
    """Each cell's `Runs` or, if its policy chose a forbidden decision, the reason why it was rejected."""

    grid: Grid
    outcomes: list[Runs | str]

    @property
    def seed(self) -> int:
        return self.accepted()[0][1].seed

    def accepted(self) -> list[tuple[Cell, Runs]]:
        """The cells that were not rejected, with their runs."""
        pairs = zip(self.grid.cells, self.outcomes, strict=True)
        return [(cell, outcome) for cell, outcome in pairs if isinstance(outcome, Runs)]

    def at(self, **values: Any) -> Comparison:
        """The cells with these values, as a comparison. A policy that lacks a setting is in it whatever its value."""
        places = self.grid.places_of(values)
        chosen = [
            (self.grid.name_of(cell, without=places), runs)
            for cell, runs in self.accepted()
            if all(cell.places.get(name, place) == place for name, place in places.items())
        ]
        if not chosen:
            raise ValueError(f"every cell at {values} was rejected")
        # Values that print alike must not hide each other.
        seen: Counter[str] = Counter()
        named = {}
        for name, runs in chosen:
            seen[name] += 1
            named[name if seen[name] == 1 else f"{name} #{seen[name]}"] = runs
        return Comparison(named)

    def table(self, measure: str | Objective = "total", level: float = 0.95) -> "pd.DataFrame":
        """A row per cell: the swept values, the policy, its estimate ("mean") and a paired difference.

        The difference is to the first cell with the same problem. Its intervals all hold together at `level`.
        A swept name that is also one of these columns is headed "policy.<name>" or "problem.<name>".
        """
        import pandas as pd

        grid, objective = self.grid, as_objective(measure)
        versions = [tuple(cell.places[name] for name in grid.on_problem) for cell in grid.cells]
        run = [version for version, outcome in zip(versions, self.outcomes, strict=True) if isinstance(outcome, Runs)]
        comparisons = len(run) - len(set(run))
        rows, baselines = [], {}
        for cell, version, outcome in zip(grid.cells, versions, self.outcomes, strict=True):
            values = grid.values_of(cell)
            row = {grid.column(name): values.get(name) for name in grid.values} | {"policy": cell.policy}
            if isinstance(outcome, str):
                row["rejected"] = outcome
            else:
                scores = objective.scores(outcome)
                if version not in baselines:
                    baselines = {version: scores}
                row |= Estimate.of(scores).row(level)
                row |= Estimate.of(scores - baselines[version]).difference_row(level, comparisons)
            rows.append(row)
        table = pd.DataFrame(rows)
        return table[sorted(table.columns, key=lambda column: column == "rejected")]

    def plot(self, measure: str | Objective = "total", **values: Any) -> "Figure":
        """A panel per swept name, with a line and a 95% band per policy.

        In each panel the other names are held at `values` or, by default, a problem's at its first value and a
        policy's at its best.
        """
        from optant.experiments.response_plots import plot_sweep

        return plot_sweep(self, as_objective(measure), self.grid.places_of(values))

    def summary(self) -> Summary:
        accepted = self.accepted()
        first = accepted[0][1]
        facts = {"cells": f"{len(self.outcomes):,}", "replications": f"{first.replications:,}", "seed": str(first.seed)}
        if rejected := len(self.outcomes) - len(accepted):
            facts["rejected"] = f"{rejected:,}"
        return Summary(
            "Sweep",
            self._finding(),
            facts,
            self.table(),
            "Each low and high bound a 95% interval. Each difference is to the first row with the same "
            "problem, paired on common random numbers; their intervals all hold together at 95%.",
        )

    def _finding(self) -> str:
        """Only cells with the same problem compete."""
        grid, accepted = self.grid, self.accepted()
        first = accepted[0][1]
        best: dict[tuple[int, ...], tuple[Cell, Runs]] = {}
        for cell, runs in sorted(accepted, key=lambda pair: pair[1].mean, reverse=first.maximize):
            best.setdefault(tuple(cell.places[name] for name in grid.on_problem), (cell, runs))
        goal = f"the best mean {first.label('total')}"
        if len(best) == 1:
            ((cell, runs),) = best.values()
            return f"{grid.name_of(cell)} has {goal}: {runs.estimate()}."
        ((name, wins),) = Counter(grid.name_of(cell, grid.on_problem) for cell, _ in best.values()).most_common(1)
        return f"{name} has {goal} in {wins:,} of the problem's {len(best):,} versions."
