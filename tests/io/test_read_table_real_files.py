"""Real tables, cell by cell against the standard library's and openpyxl's readings."""

import csv
import gzip
from datetime import datetime
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

import optant as op

DATA = Path(__file__).parents[3] / "shared" / "data"
pytestmark = pytest.mark.skipif(not DATA.is_dir(), reason="the real tables are not beside the checkout")


def values(column):
    return column.astype(object).where(column.notna(), None).tolist()


def by_hand(cells, separator):
    cells = [None if cell.strip() in ("", "NA", "NULL", "-") else cell.strip() for cell in cells]
    for convert in (
        lambda cell: float(cell.replace(",", "." if separator == ";" else "")),
        datetime.fromisoformat,
        lambda cell: datetime.strptime(cell, "%m/%d/%Y %H:%M"),
    ):
        try:
            return [cell and convert(cell) for cell in cells]
        except ValueError:
            continue
    return cells


@pytest.mark.parametrize("path", sorted(DATA.glob("*/*.csv*")), ids=lambda path: path.name)
def test_text_files(path):
    separator = ";" if "balancing" in path.name else ","
    header = "nanoparticle" not in path.name
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8", newline="") as file:
        rows = list(csv.reader(file, delimiter=separator))
    table = op.read_table(path, header=header)
    if header:
        assert list(table) == [name or f"Unnamed: {at}" for at, name in enumerate(rows.pop(0))]
    for (name, column), cells in zip(table.items(), zip(*rows, strict=True), strict=True):
        assert values(column) == by_hand(cells, separator), name


@pytest.mark.parametrize(
    ("name", "sheet"),
    [("molte_run_2017", None), *(("diabetes_parameters", at) for at in range(3))],
)
def test_workbooks(name, sheet):
    path = DATA / "learning" / f"{name}.xlsx"
    grid = pd.DataFrame(openpyxl.load_workbook(path, data_only=True).worksheets[sheet or 0].values, dtype=object)
    grid = grid.dropna(how="all").dropna(how="all", axis=1)
    table = op.read_table(path, sheet=sheet)
    for (_, column), (at, cells) in zip(table.items(), grid.items(), strict=True):
        heading, *expected = values(cells)
        assert column.name == (f"Unnamed: {at}" if heading is None else " ".join(str(heading).split()))
        if any(isinstance(cell, str) for cell in expected):
            expected = [None if cell is None else str(cell).strip() for cell in expected]
        assert values(column) == expected
