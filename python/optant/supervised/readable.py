"""A fitted tree as text and as a plot, in the terms of the user's table."""

import math
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from optant.support.checks import whole_number
from optant.support.types import Floats

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MAX_PLOTTED_LEAVES = 128
_LABEL_WIDTH, _LABEL_LINES = 26, 3


@dataclass(frozen=True)
class _Branch:
    depth: int
    condition: str
    outcome: str | None  # None if it splits further


def tree_text(tree: Any, max_depth: int | None = None) -> str:
    """A line for each branch, indented by depth, with the decision and the training rows of each leaf."""
    root, *others = _branches(tree, max_depth)
    return "\n".join(
        "|   " * max(branch.depth - 1, 0) + branch.condition + (f": {branch.outcome}" if branch.outcome else "")
        for branch in others or [root]
    )


def tree_plot(tree: Any, max_depth: int | None = 4) -> "Figure":
    """The root on the left and a leaf on each line, so that names have room."""
    from optant.support.figures import COLOURS, new_figure, plain

    branches = list(_branches(tree, max_depth))
    ends, depth = sum(branch.outcome is not None for branch in branches), max(branch.depth for branch in branches)
    if ends > _MAX_PLOTTED_LEAVES:
        raise ValueError(f"a plot has room for {_MAX_PLOTTED_LEAVES} leaves, not {ends}: lower max_depth")
    figure, (axes,) = new_figure()
    figure.set_size_inches(2 * depth + 4, 0.55 * ends + 0.5)
    axes.set(xlim=(0.3, depth + 2.3), ylim=(-0.7, ends - 0.3))
    axes.set_axis_off()
    # From the bottom up, a branch comes just after its two children, whose heights are then on top of the stack.
    heights: list[float] = []
    line = 0
    for branch in reversed(branches):
        if branch.outcome is None:
            children = heights.pop(), heights.pop()
            height = sum(children) / 2
            for child in children:
                across = np.array([0, 0.5, 0.5, 1]) + branch.depth
                axes.plot(across, [height, height, child, child], color="0.55", linewidth=1)
        else:
            height, line = line, line + 1
            axes.plot([branch.depth, depth + 0.6], [height, height], color="0.55", linewidth=1, linestyle=":")
            axes.text(depth + 0.65, height, plain(branch.outcome), va="center", color=COLOURS[0], fontsize=9)
        heights.append(height)
        if branch.depth:
            label = textwrap.fill(branch.condition, _LABEL_WIDTH, max_lines=_LABEL_LINES, placeholder=" ...")
            box = {"boxstyle": "round", "facecolor": "white", "edgecolor": "0.55"}
            axes.text(branch.depth, height, plain(label), ha="center", va="center", fontsize=8, bbox=box)
    return figure


def _branches(tree: Any, max_depth: int | None) -> Iterator[_Branch]:
    """The nodes, each before its children. One at `max_depth` sums up the leaves below it."""
    check_is_fitted(tree)
    deepest = math.inf if max_depth is None else whole_number("max_depth", max_depth, low=0)
    model = tree.model_
    steps, tests = model.grove.nodes.T.tolist()
    decisions, sizes = model.candidates.decide_by(model.curves), np.diff(model.grove.first_member)
    real = tree._decision_space()[0] is None

    def leaves_under(node: int) -> Iterator[int]:
        waiting = [node]
        while waiting:
            if step := steps[node := waiting.pop()]:
                waiting += [node + step + 1, node + step]
            else:
                yield tests[node] >> 8

    waiting: list[tuple[int, int, str, dict[int, _Reach]]] = [(0, 0, "all rows", {})]
    while waiting:
        node, depth, condition, reaches = waiting.pop()
        if not steps[node] or depth >= deepest:
            leaves = list(leaves_under(node))
            yield _Branch(depth, condition, _outcome(decisions[leaves], int(sizes[leaves].sum()), real))
            continue
        yield _Branch(depth, condition, None)
        # The layout of a node is in cpp/optant/trees/forest.hpp.
        feature, missing_left = divmod(tests[node] >> 8, 2)
        last_left, reach = (tests[node] & 255) - missing_left, reaches.get(feature, _Reach())
        for right in (True, False):
            part = reach.part(last_left, right, missing=bool(missing_left) != right)
            label = _condition(tree, feature, last_left, right, part)
            waiting.append((node + steps[node] + right, depth + 1, label, reaches | {feature: part}))


@dataclass(frozen=True)
class _Reach:
    """The bins of one feature that can reach a node."""

    first: int = 0
    last: int = 254
    missing: bool = True

    def part(self, last_left: int, right: bool, missing: bool) -> "_Reach":
        first, last = (max(self.first, last_left + 1), self.last) if right else (self.first, min(self.last, last_left))
        return _Reach(first, last, self.missing and missing)


def _condition(tree: Any, feature: int, last_left: int, right: bool, reach: _Reach) -> str:
    names, edges = tree.columns_.names, tree.model_.features.edges[feature]
    name = f"x{feature}" if names is None else str(names[feature])
    if (categories := tree.model_.features.categories[feature]) is not None:
        bins = np.searchsorted(edges, np.arange(len(categories)))
        listed = [str(value) for value, at in zip(categories, bins, strict=True) if reach.first <= at <= reach.last]
        if not listed:
            return f"{name} is other or missing"
        return f"{name} is {', '.join(sorted(listed))}" + ", other or missing" * reach.missing
    if last_left < 0 or edges[last_left] == np.inf:
        return f"{name} is missing" if right == (last_left >= 0) else f"{name} is not missing"
    kind = tree.columns_.times[feature]
    threshold = _time(edges[last_left], kind) if kind else _number(edges, last_left)
    return f"{name} {'>' if right else '<='} {threshold}" + " or missing" * reach.missing


def _number(edges: Floats, place: int) -> str:
    """Exactly, if that is short, or else to a hundredth of the bins beside it."""
    edge, finite = edges[place], edges[np.isfinite(edges)]
    if math.isclose(float(f"{edge:.8g}"), edge, rel_tol=1e-13):
        return f"{edge:.8g}"
    room = np.abs(finite[finite != edge] - edge).min() / 100 if len(finite) > 1 else 0.01
    return next(text for digits in range(4, 18) if abs(float(text := f"{edge:.{digits}g}") - edge) <= room)


def _time(seconds: float, kind: str) -> str:
    microseconds = round(seconds * 1e6)
    if kind == "duration":
        return str(pd.Timedelta(microseconds=microseconds)).removeprefix("0 days ")
    return f"{pd.Timestamp(np.datetime64(microseconds, 'us'))} UTC"


def _outcome(decisions: Any, rows: int, real: bool) -> str:
    if real:
        chosen = " to ".join(dict.fromkeys(f"{value:.6g}" for value in (decisions.min(), decisions.max())))
    else:
        chosen = " or ".join(dict.fromkeys(map(str, decisions)))
    leaves = f" in {len(decisions):,} leaves" if len(decisions) > 1 else ""
    return f"decide {chosen} ({rows:,} {'row' if rows == 1 else 'rows'}{leaves})"
