"""Plots of simulation results."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from optant.experiments.comparison import Comparison
from optant.experiments.objectives import Objective
from optant.experiments.runs import Runs
from optant.support.figures import COLOURS, line_styles, new_figure, plain

# With more arms than this, their pulls are drawn without a mark for each.
_MOST_MARKED = 40


def plot_runs(runs: Runs) -> Figure:
    figure, (left, right, *rest) = new_figure(2 + (runs.pulls is not None))
    _draw_curves(left, {"": runs})
    if runs.regret_bound:
        left.legend(frameon=False)
    for axes in rest:
        _draw_pulls(axes, {"": runs})
    right.hist(runs.total, bins=min(50, runs.replications), color=COLOURS[0])
    right.set(xlabel=runs.label("total"), ylabel="replications", title="Spread over replications")
    return figure


def plot_comparison(comparison: Comparison, objective: Objective) -> Figure:
    table = comparison.table(objective)
    panels = 2 + (comparison[comparison.baseline].pulls is not None)
    figure, (left, right, *rest) = new_figure(panels, height=max(4.0, 1 + 0.3 * len(comparison)))
    for axes in rest:
        _draw_pulls(axes, comparison)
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
    # The cells of a sweep may have different problems, and then no one bound.
    if len(bounds := {runs.regret_bound for runs in policies.values()}) == 1 and (bound := bounds.pop()):
        steps = max((runs.curves["regret"].steps for runs in policies.values()), key=max)
        # Near ties make the bound huge, and it must not flatten the curves.
        low, high = axes.get_ylim()
        label = f"Lai-Robbins, {bound:.3g} ln t"
        axes.plot(steps, bound * np.log(steps), color="0.4", linestyle=(0, (1, 1)), linewidth=1, label=label)
        axes.set_ylim(low, min(axes.get_ylim()[1], 3 * high))


def _draw_pulls(axes: Axes, policies: Mapping[str, Runs]) -> None:
    for runs, style in zip(policies.values(), line_styles(), strict=False):
        if runs.pulls is not None:
            axes.plot(runs.pulls, marker="o" if len(runs.pulls) <= _MOST_MARKED else "", drawstyle="steps-mid", **style)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    if (
        len(labels := {runs.arms for runs in policies.values()}) == 1
        and 0 < len(arms := labels.pop() or ()) <= _MOST_MARKED
    ):
        names = [plain(f"{arm!s:.24}") for arm in arms]
        axes.set_xticks(range(len(arms)), names, rotation=45, ha="right", rotation_mode="anchor")
    axes.set_ylim(bottom=0)
    axes.set(xlabel="arm", ylabel="pulls", title="Mean pulls of each arm")
