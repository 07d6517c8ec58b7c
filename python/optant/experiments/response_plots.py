"""Plots of how results respond to the swept or tuned settings."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from optant.experiments.estimates import Estimate
from optant.experiments.objectives import Objective
from optant.experiments.sweeps import Sweep
from optant.experiments.tunings import Tuning
from optant.model.spaces import Choice, Real
from optant.support.figures import COLOURS, line_styles, new_figure, plain

_MOST_PANELS = 12


def plot_sweep(sweep: Sweep, objective: Objective, fixed: Mapping[str, int]) -> Figure:
    grid, accepted = sweep.grid, sweep.accepted()
    names = [name for name, values in grid.values.items() if name not in fixed and len(values) > 1][:_MOST_PANELS]
    if not names:
        return sweep.at(**{name: grid.values[name][place] for name, place in fixed.items()}).plot(objective)
    sign = objective.sign(accepted[0][1])
    cells = [(cell, runs.estimate(objective)) for cell, runs in accepted]
    styles = dict(zip(dict.fromkeys(cell.policy for cell in grid.cells), line_styles(), strict=False))
    figure, panels = new_figure(len(names))
    legend = {}
    for axes, name in zip(panels, names, strict=True):
        held = {other: 0 for other in grid.on_problem if other != name} | dict(fixed)
        positions = _x_axis(axes, grid.values[name], plain(name))
        for policy, style in styles.items():
            best: dict[int | None, Estimate] = {}
            for cell, estimate in cells:
                if cell.policy == policy and all(cell.places.get(other, at) == at for other, at in held.items()):
                    place = cell.places.get(name)
                    best[place] = max(best.get(place, estimate), estimate, key=lambda found: sign * found)
            if None in best:
                # The policy lacks this setting, so it is the same all along.
                points = [(positions.min(), best[None]), (positions.max(), best[None])]
            else:
                points = sorted((positions[place], estimate) for place, estimate in best.items() if place is not None)
            if points:
                marker = "" if None in best or len(points) > 30 else "o"
                along, means, bands = zip(*((x, y.mean, y.interval()) for x, y in points), strict=True)
                (legend[plain(policy)],) = axes.plot(along, means, marker=marker, markersize=4, **style)
                axes.fill_between(along, *np.transpose(bands), color=style["color"], alpha=0.2, linewidth=0)
        free = [other for other in grid.values if other != name and other not in held and len(grid.values[other]) > 1]
        notes = [f"{other} = {grid.values[other][at]}" for other, at in held.items()]
        notes += [f"best {', '.join(free)}"] if free else []
        axes.set_title(plain("At " + "; ".join(notes)) if notes else "", fontsize="medium", wrap=True)
        axes.set_ylabel(objective.label(accepted[0][1]))
    figure.legend(legend.values(), legend.keys(), loc="outside lower center", ncols=4, frameon=False)
    return figure


def plot_tuning(tuning: Tuning) -> Figure:
    trials = [trial for trial in tuning.trials if trial.rejected is None]
    components = [(name, index) for name, space in tuning.spaces.items() for index in np.ndindex(space.shape)]
    figure, panels = new_figure(min(len(components), _MOST_PANELS))
    sign = tuning.objective.sign(tuning.runs)
    heights = np.array([tuning.score + trial.difference for trial in trials])
    for axes, (name, index) in zip(panels, components, strict=False):
        space = tuning.spaces[name]
        values = [np.array(trial.settings[name])[index].item() if index else trial.settings[name] for trial in trials]
        levels = list(dict.fromkeys(values))
        label = plain(f"{name}{list(index) if index else ''}")
        positions = _x_axis(axes, levels, label, log=isinstance(space, Real) and space.log)
        along = positions[[levels.index(value) for value in values]]

        # The response curve: the best that was found at each value or, along a real axis, in each stretch of it.
        stretches = along
        if space.continuous and len(components) > 1:
            scaled = np.log(along) if axes.get_xscale() == "log" else along
            stretches = np.digitize(scaled, np.linspace(scaled.min(), scaled.max(), 13)[1:-1])
        tops = [
            max(group, key=lambda trial: sign * heights[trial])
            for _, group in itertools.groupby(np.argsort(stretches, kind="stable"), key=stretches.__getitem__)
        ]
        axes.plot(along, heights, "o", color="0.65", markersize=3, label="candidate")
        dashes = "" if isinstance(space, Choice) else "-"
        axes.plot(
            along[tops], heights[tops], color=COLOURS[0], linestyle=dashes, marker=".", label="best at this value"
        )
        bands = tuning.score + np.array([trials[top].difference.interval() for top in tops])
        axes.vlines(along[tops], *bands.T, color=COLOURS[0], alpha=0.35, label="its 95% interval against the winner")
        axes.plot(along[0], heights[0], "*", color=COLOURS[1], markersize=14, label="winner")
        axes.set_ylabel(tuning.objective.label(tuning.runs))
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False)
    return figure


def _x_axis(axes: Axes, values: Sequence[Any], label: str, log: bool | None = None) -> np.ndarray[Any, Any]:
    """Set the axis up for these values, and return where they lie on it."""
    axes.set_xlabel(label)
    if not all(isinstance(value, int | float) and not isinstance(value, bool) for value in values):
        axes.set_xticks(range(len(values)), [plain(value)[:30] for value in values], rotation=20, ha="right")
        return np.arange(len(values))
    positions = np.array(values)
    if log or (log is None and positions.min() > 0 and np.median(positions) < positions.max() / 5):
        axes.set_xscale("log")
    elif positions.dtype.kind == "i":
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return positions
