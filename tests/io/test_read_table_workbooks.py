from datetime import datetime

import openpyxl
import pandas as pd
import pytest

import optant as op


@pytest.fixture
def workbook(tmp_path):
    def write(**sheets):
        book = openpyxl.Workbook()  # It starts with an empty sheet, which must not count.
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return write


def test_a_sheet_reads_like_the_clean_text_file(workbook, tmp_path):
    rows = [
        [None, "Sales"],
        [],
        [None, "day", "zip", "sold", "price", "open", "cost"],
        [None, datetime(2024, 1, 5), "01234", 12, 1.125, True, "#DIV/0!"],
        [],
        [None, datetime(2024, 1, 6, 8, 30), 10115, 3, "2,5", False, 2.125],
    ]
    text = tmp_path / "clean.csv"
    text.write_text(
        "day,zip,sold,price,open,cost\n2024-01-05,01234,12,1.125,true,\n2024-01-06 08:30,10115,3,2.5,false,2.125\n"
    )
    pd.testing.assert_frame_equal(op.read_table(workbook(Sales=rows)), op.read_table(text), check_exact=True)


def test_several_sheets_need_a_choice(workbook):
    path = workbook(North=[["n"], [1]], South=[["n"], [2]])
    with pytest.raises(ValueError, match=r"sheet=.*'North', 'South'"):
        op.read_table(path)
    with pytest.raises(ValueError, match="Did you mean 'South'"):
        op.read_table(path, sheet="Soth")
    assert op.read_table(path, sheet="south")["n"].tolist() == [2]
    assert op.read_table(path, sheet=1, header=False)[0].tolist() == ["n", "1"]
