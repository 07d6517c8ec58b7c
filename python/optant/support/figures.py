"""The look that all plots share."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Okabe and Ito's palette, which readers with any common colour blindness can tell apart; yellow is too faint on white.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_DASHES = ("-", "--", "-.", ":")


def new_figure(panels: int = 1, height: float = 4.0) -> tuple[Figure, list[Axes]]:
    """Panels, three to a row, in a pyplot figure so that `plt.show()` and notebooks display it."""
    import matplotlib.pyplot as plt

    columns = 2 if panels == 4 else min(panels, 3)
    rows = math.ceil(panels / columns)
    figure = plt.figure(figsize=(3 + 3.8 * columns, height * rows), layout="constrained")
    all_axes = [figure.add_subplot(rows, columns, place + 1) for place in range(panels)]
    for axes in all_axes:
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(color="0.92")
        axes.set_axisbelow(True)
    return figure, all_axes


def line_styles() -> Iterator[dict[str, Any]]:
    """Colours with dashes, so that lines differ in print too."""
    for colour, dashes in zip(itertools.cycle(COLOURS), itertools.cycle(_DASHES)):
        yield {"color": colour, "linestyle": dashes}


def plain(text: object) -> str:
    """A user's name as Matplotlib will print it: dollars start no formula, and an underscore hides no label."""
    escaped = str(text).replace("$", r"\$")
    return " " + escaped if escaped.startswith("_") else escaped
