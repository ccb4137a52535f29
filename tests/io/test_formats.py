"""Parquet, spreadsheets, plain lines and fastText's lines, and telling a format by its contents."""

import datetime
import io
import sys

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tallybayes.errors import TallyError
from tallybayes.io.files import FileSource

from .reading import WANTED, read

ROWS = [{"text": "good day", "label": "ham"}, {"text": "win cash", "label": "spam"}]
TABLE = [WANTED, *(tuple(row.values()) for row in ROWS)]


def parquet(table):
    out = io.BytesIO()
    pq.write_table(table, out)
    return out.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name == "hidden" else "visible"
        for row in rows:
            sheet.append(row)
    out = io.BytesIO()
    book.save(out)
    return out.getvalue()


def test_parquet_keeps_its_types(file):
    table = pa.table({"Text": ["a", None], "label": [1, 2], "tags": [["x"], []], "__index_level_0__": [5, 9]})
    assert read(file("a.parquet", parquet(table))) == [
        {"text": "a", "label": 1, "tags": ["x"]},
        {"text": None, "label": 2, "tags": []},
    ]


@pytest.mark.parametrize("rows", [0, 2])
def test_parquet_can_read_only_the_wanted_columns(file, rows):
    path = file("a.parquet", parquet(pa.table({"id": [1, 2], "Label": [3, 4], "text": ["a", "b"]})[:rows]))
    [batch] = FileSource([path]).batches(WANTED, only=True)
    assert (batch.columns["label"].to_pylist(), batch.unread) == ([3, 4][:rows], ("id",))


def test_real_parquet_reads_as_pyarrow_reads_it(real_data):
    path = real_data / "20newsgroups" / "train.parquet"
    assert read(path) == pq.read_table(path).to_pylist()


@pytest.mark.parametrize("name", ["a.parquet", "a.xlsx"])
def test_a_file_in_another_format_than_its_name_says_is_refused(file, name):
    with pytest.raises(TallyError, match=f"cannot read .*{name}.*--format"):
        read(file(name, "text,label\na,b\n"))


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


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_every_plain_line_is_a_row(file, end):
    texts = ["one, two", "", ' "three\u2028\x0c', "four"]
    assert [row["text"] for row in read(file("a.txt", "\ufeff" + end.join(texts)))] == texts


def test_fasttext_labels_are_lists(file):
    path = file("a.txt", "__label__a __label__b hi there\nlast __label__c\nx__label__d\n")
    assert read(path) == [
        {"text": "hi there", "label": ["a", "b"]},
        {"text": "last", "label": ["c"]},
        {"text": "x__label__d", "label": []},
    ]


@pytest.mark.parametrize(
    "contents",
    [
        "text,label\ngood day,ham\nwin cash,spam\n",
        "Text\tLabel\ngood day\tham\nwin cash\tspam\n",
        "sep=;\ntext;label\ngood day;ham\nwin cash;spam\n",
        '{"text": "good day", "label": "ham"}\n{"text": "win cash", "label": "spam"}\n',
        pytest.param(parquet(pa.Table.from_pylist(ROWS)), id="parquet"),
        pytest.param(workbook(data=TABLE), id="xlsx"),
    ],
)
def test_a_format_is_told_by_the_contents_when_the_name_says_nothing(file, contents):
    assert read(file("export", contents)) == ROWS


@pytest.mark.parametrize("first", ["call, text, or write", "{not JSON}", "From here on", "[1] a note"])
def test_sentences_are_not_taken_for_another_format(file, first):
    texts = [first, "thanks", "see you, then"]
    assert read(file("a.txt", "\n".join(texts)), ["text"]) == [{"text": text} for text in texts]


def test_the_format_given_overrules_the_name(file):
    assert read(file("a.csv", "text,label\n"), format="lines") == [{"text": "text,label"}]
