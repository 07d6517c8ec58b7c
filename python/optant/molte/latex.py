"""MOLTE's table of differences, in LaTeX."""

import math
from collections.abc import Sequence

from optant.molte.row_results import RowResult

_ESCAPES = str.maketrans(
    {mark: f"\\{mark}" for mark in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "\n": " "}
    # After the \\ that ends a line, these would be read as its options.
    | {"[": "{[}", "]": "{]}", "*": "{*}"}
)
_HEADINGS = ("Problem", "Belief", "Budget", "Reference", "Policy", "Mean $d$", "Std.\\ error", "Share $d<0$")


def as_latex(results: Sequence[RowResult]) -> str:
    """A line for each policy but the reference. MOLTE's one line per row would be too wide for a page."""
    lines = [r"\begin{tabular}{llrllrrr}", r"\hline", _line(_HEADINGS), r"\hline"]
    for result in results:
        row = result.row
        lead = [result.problem, "C" if row.correlated else "I", f"{row.budget:.15g}", result.comparison.baseline]
        lead = [text.translate(_ESCAPES) for text in lead]
        others = result.table().iloc[1:]
        for name, line in others.iterrows():
            figures = (
                _figure(line["difference"]),
                _figure(line["difference_stderr"]),
                f"${line['beats_reference']:.3f}$",
            )
            lines.append(_line([*lead, str(name).translate(_ESCAPES), *figures]))
            lead = [""] * len(lead)
        lines += [_line([*lead, *[""] * 4]), r"\hline"] if others.empty else [r"\hline"]
    return "\n".join([*lines, r"\end{tabular}", ""])


def _line(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"


def _figure(number: float) -> str:
    if math.isnan(number):
        return ""
    if 1e-12 < abs(number) < 1e-3:
        digits, power = f"{number:.1e}".split("e")
        return rf"${digits} \cdot 10^{{{int(power)}}}$"
    return f"${number:.4f}$"
