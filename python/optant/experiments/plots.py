"""Plots of simulation results."""

from collections.abc import Mapping

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from optant.experiments.comparison import Comparison
from optant.experiments.objectives import Objective
from optant.experiments.runs import Runs
from optant.support.figures import COLOURS, line_styles, new_figure, plain


def plot_runs(runs: Runs) -> Figure:
    figure, (left, right) = new_figure(2)
    _draw_curves(left, {"": runs})
    right.hist(runs.total, bins=min(50, runs.replications), color=COLOURS[0])
    right.set(xlabel=runs.label("total"), ylabel="replications", title="Spread over replications")
    return figure


def plot_comparison(comparison: Comparison, objective: Objective) -> Figure:
    table = comparison.table(objective)
    figure, (left, right) = new_figure(2, height=max(4.0, 1 + 0.3 * len(comparison)))
    _draw_curves(left, comparison)
    left.legend(frameon=False)

    right.axvline(0, color="0.4", linewidth=0.8)
    for place, (row, style) in enumerate(zip(table.itertuples(), line_styles(), strict=False)):
        right.plot([row.difference_low, row.difference_high], [place, place], color=style["color"])
        right.plot(row.difference, place, "o", color=style["color"])
    right.set_yticks(range(len(table)), [plain(name) for name in comparison])
    right.set(
        ylim=(len(table) - 0.5, -0.5),
        xlabel=f"{objective.label(comparison[comparison.baseline])},\nless that of {plain(comparison.baseline)}",
        title="Paired difference, 95% interval",
    )
    return figure


def _draw_curves(axes: Axes, policies: Mapping[str, Runs]) -> None:
    for (name, runs), style in zip(policies.items(), line_styles(), strict=False):
        measure = "regret" if "regret" in runs.curves else "total"
        curve = runs.curves[measure]
        axes.plot(curve.steps, curve.mean, label=plain(name), marker="o" if len(curve.steps) == 1 else "", **style)
        axes.fill_between(curve.steps, *curve.band(), color=style["color"], alpha=0.2, linewidth=0)
        axes.set(xlabel="steps", ylabel=f"{runs.label(measure)} so far", title="Mean, 95% band")
