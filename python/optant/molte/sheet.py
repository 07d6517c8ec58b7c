"""Reading a MOLTE sheet."""

import os
import re
from collections.abc import Callable
from typing import TypeVar

import pandas as pd

from optant.io.lookup import numeric_column
from optant.io.numerals import allowed_notations, is_number
from optant.io.tables import read_table
from optant.molte import catalog, layout
from optant.molte.faults import STAND_IN, Faults, check_prior_files, check_row
from optant.molte.rows import PolicyCell, Row
from optant.support.checks import whole_number

T = TypeVar("T")

_CALL = re.compile(r"([^()]*)(?:\(([^()]*)\))?")
_ARGUMENT = re.compile(r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?")


def read_sheet(
    path: str | os.PathLike[str],
    prior: str | os.PathLike[str] | None = None,
    *,
    encoding: str | None = None,
    decimal: str | None = None,
    sheet: str | int | None = None,
) -> list[Row]:
    """The experiments in a CSV or Excel file of either layout, with their names as MOLTE spells them.

    A ValueError lists every bad cell by its place, with the nearest valid spelling.

    Args:
        prior: The file behind the prior `Given` and the class INanoparticleDesign.
        encoding, decimal, sheet: As in `read_table`.
    """
    # A sheet's header stops short of the policies' columns, so it is read as one more row.
    table = read_table(path, encoding, decimal, header=False, sheet=sheet)
    try:
        columns, lines = layout.split_sheet(table)
    except ValueError as error:
        raise ValueError(f"{path} is no MOLTE sheet: {error}") from None
    faults, rows, prior_file = Faults(), [], None if prior is None else os.fspath(prior)
    for number, line in enumerate(lines, 1):
        rows.append(_row(number, columns, line, table.attrs["decimal"], prior_file, faults))
        check_row(number, rows[-1], faults)
    check_prior_files(rows, faults)
    faults.raise_any(os.fspath(path))
    return rows


def _row(number: int, columns: list[str], line: list[str], marks: str, prior_file: str | None, faults: Faults) -> Row:
    """A cell that cannot be read gets a stand-in, so that the others can still be checked."""
    given = line[len(columns) :]
    filled = max((place for place, text in enumerate(given, 1) if text), default=0)
    cells = dict(zip([*columns, *map(layout.policy_column, range(1, len(given) + 1))], line, strict=True))

    def read(column: str, parse: Callable[[str], T], stand_in: T) -> T:
        with faults.at(number, column):
            if not cells[column]:
                raise ValueError("the cell is empty")
            return parse(cells[column])
        return stand_in

    def figure(text: str) -> float:
        return _number(text, marks)

    def policy_count(text: str) -> int:
        if (count := whole_number("the number", figure(text), low=1)) > filled:
            raise ValueError(f"it says {count:,}, but the row names {filled:,}")
        return count

    problem, arguments = read(layout.PROBLEM, _problem, (STAND_IN.problem, STAND_IN.arguments))
    return Row(
        problem=problem,
        arguments=arguments,
        prior=read(layout.PRIOR, lambda text: catalog.spelled(text, catalog.prior_names(), "prior"), STAND_IN.prior),
        noise_level=read(layout.NOISE, figure, Row.noise_level) if cells.get(layout.NOISE) else Row.noise_level,
        budget=read(layout.BUDGET, figure, STAND_IN.budget),
        correlated=read(layout.BELIEF, _is_second("belief model", "independent", "correlated"), False),
        online=read(layout.OBJECTIVE, _is_second("objective", "Offline", "Online"), False),
        policies=tuple(
            read(layout.policy_column(place + 1), _policy, PolicyCell("EXPT"))
            for place in range(read(layout.COUNT, policy_count, filled))
        ),
        prior_file=prior_file,
    )


def _number(text: str, decimal_marks: str) -> float:
    if not is_number(text, allowed_notations()):
        raise ValueError(f"{text!r} is not a number")
    cell = pd.DataFrame({"cell": [text]})
    cell.attrs["decimal"] = decimal_marks
    try:
        return float(numeric_column(cell, "cell")[0])
    except ValueError as error:
        raise ValueError(str(error).replace(" in column 'cell', data row 1", "")) from None


def _is_second(what: str, first: str, second: str) -> Callable[[str], bool]:
    return lambda text: catalog.spelled(text, (first, second), what) == second


def _problem(text: str) -> tuple[str, tuple[float, ...]]:
    name, inside = _split(text, "GPR(50, 0.45;100), which a CSV file must put in quotes")
    name = catalog.spelled(name, catalog.problem_names(), "problem class")
    return name, tuple(_argument(part, text) for part in re.split("[,;]", inside)) if inside else ()


def _policy(text: str) -> PolicyCell:
    name, inside = _split(text, "IE(1.7) or IE(*)")
    name = catalog.spelled(name, catalog.policy_names(), "policy")
    return PolicyCell(name, None if inside in ("", "*") else _argument(inside, text), inside == "*")


def _split(text: str, example: str) -> tuple[str, str]:
    """A name, and what stands in the brackets after it."""
    if not (found := _CALL.fullmatch(text)):
        raise ValueError(f"{text!r} must be a name, or have one pair of brackets after it, as in {example}")
    return found[1].strip(), (found[2] or "").strip()


def _argument(part: str, cell: str) -> float:
    if not _ARGUMENT.fullmatch(part.strip().replace("\N{MINUS SIGN}", "-")):
        raise ValueError(f"{part.strip()!r} in {cell!r} must be one number, with a point as its decimal mark")
    return float(part.replace("\N{MINUS SIGN}", "-"))
