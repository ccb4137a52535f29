"""Spreadsheets."""

import datetime
import sys

import pytest

from tallybayes.errors import TallyError

from ..reading import WANTED, read
from ..samples import ROWS, TABLE, workbook


def test_a_sheet_is_read_below_its_title_and_without_blank_rows(file):
    rows = [["Messages"], [], [None, "Text", " label"], [None, "good day", "ham"], [], [None, *TABLE[2]]]
    assert read(file("a.xlsx", workbook(data=rows))) == ROWS


def test_spreadsheet_cells_are_read_as_text(file):
    cells = [12, 1.5, "007", True, 123456789012, None, datetime.datetime(2024, 1, 2, 3, 4)]
    path = file("a.xlsx", workbook(data=[WANTED, *(("x", cell) for cell in cells)]))
    expected = ["12", "1.5", "007", "true", "123456789012", "", "2024-01-02 03:04:00"]
    assert [row["label"] for row in read(path)] == expected


def test_the_first_visible_sheet_with_the_columns_is_read(file, caplog):
    other = [WANTED, ("x", "y")]
    assert read(file("a.xlsx", workbook(notes=[["Read me"]], hidden=other, may=TABLE, june=other))) == ROWS
    assert "only the sheet 'may', and not 'june'" in caplog.text


def test_a_spreadsheet_names_its_extra_when_that_is_missing(file, monkeypatch):
    monkeypatch.setitem(sys.modules, "fastexcel", None)
    with pytest.raises(TallyError, match="'excel' extra"):
        read(file("a.xlsx", workbook(data=TABLE)))
