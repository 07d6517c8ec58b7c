"""The look that all plots share."""

import itertools
from collections.abc import Iterator
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Okabe and Ito's palette, which readers with any common colour blindness can tell apart; yellow is too faint on white.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_DASHES = ("-", "--", "-.", ":")


def new_figure(panels: int = 1, height: float = 4.0) -> tuple[Figure, list[Axes]]:
    """A row of panels, in a pyplot figure so that `plt.show()` and notebooks display it."""
    import matplotlib.pyplot as plt

    figure, grid = plt.subplots(1, panels, figsize=(1.5 + 4.75 * panels, height), layout="constrained", squeeze=False)
    for axes in grid[0]:
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(color="0.92")
        axes.set_axisbelow(True)
    return figure, list(grid[0])


def line_styles() -> Iterator[dict[str, Any]]:
    """Colours with dashes, so that lines differ in print too."""
    for colour, dashes in zip(itertools.cycle(COLOURS), itertools.cycle(_DASHES)):
        yield {"color": colour, "linestyle": dashes}


def plain(text: object) -> str:
    """A user's name as Matplotlib will print it: dollars start no formula, and an underscore hides no label."""
    escaped = str(text).replace("$", r"\$")
    return " " + escaped if escaped.startswith("_") else escaped
