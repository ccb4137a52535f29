"""Rows that are written for a spreadsheet: formulas, the separator `;`, and `.xlsx` files."""

import csv
import datetime
import decimal
import io
import json
from pathlib import Path

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tallybayes import Classifier

FORMULAS = ["=1+1", "+A1", "-A1", "@SUM(A1)"]


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    """A model for each name of a text column."""
    folder = tmp_path_factory.mktemp("models")
    for name in ("text", "subject"):
        rows = [{name: text} for text in ("good day", "bad day") * 3]
        Classifier(rule="multinomial", text=[name]).fit(rows, ["=yes", "no"] * 3).save(folder / name)
    return folder


def parse(text, separator=","):
    return list(csv.reader(io.StringIO(text, newline=""), delimiter=separator))


def save_sheet(name, rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cell in (cell for row in book.active for cell in row if cell.data_type == "f"):
        cell.data_type = "s"
    book.save(name)


def load_sheet(name):
    rows = list(openpyxl.load_workbook(name).active)
    assert not any(cell.data_type == "f" or cell.hyperlink for row in rows for cell in row)
    return [[cell.value for cell in row] for row in rows]


def make_mbox(subjects):
    return "".join(f"From a Mon Jan  5 09:00:00 2026\nSubject: {text}\n\n{text}\n\n" for text in subjects)


@pytest.mark.parametrize("copies", [1, 60])
def test_the_texts_of_mail_are_not_formulas(command, models, copies):
    Path("a.mbox").write_text(make_mbox(FORMULAS * copies))
    rows = parse(command("predict", models / "subject", "a.mbox").out)[1:]
    assert [(row[0], row[2]) for row in rows] == [("'" + text, "'" + text) for text in FORMULAS * copies]


def test_an_audit_of_mail_in_two_formats_has_no_formulas(command):
    Path("a.mbox").write_text(make_mbox(FORMULAS))
    Path("b.eml").write_text("Subject: =2+2\n\nhi\n")
    rows = parse(command("audit", "a=a.mbox", "b=b.eml", "--rule", "multinomial").out)[1:]
    assert {row[0] for row in rows} == {"'" + text for text in [*FORMULAS, "=2+2"]}


def test_the_texts_and_the_header_of_a_sheet_are_not_formulas(command, models):
    texts = [*FORMULAS, "\t=1"]
    save_sheet("a.xlsx", [["text", "=name", "n"], *([text, "-", -1.5] for text in texts)])
    header, *rows = parse(command("predict", models / "text", "a.xlsx").out)
    assert header[:3] == ["text", "'=name", "n"]
    assert [row[:3] for row in rows] == [["'" + text, "-", "-1.5"] for text in texts]


def test_the_path_and_the_text_of_a_document_are_not_formulas(command, models):
    Path("@in").mkdir()
    Path("@in/a.txt").write_text("\r=1+1")
    assert parse(command("predict", models / "text", "@in").out)[1][:2] == ["'@in/a.txt", "'\r=1+1"]


@pytest.mark.parametrize("copies", [1, 300])
def test_a_formula_in_json_is_copied_with_a_notice_whose_way_out_works(command, models, copies):
    Path("a.jsonl").write_text('{"text": "@ana hello"}\n' * copies + '{"text": "=1+1"}\n')
    printed = command("predict", models / "text", "a.jsonl", "--output-format", "csv")
    assert parse(printed.out)[-1][0] == "=1+1"
    assert "'=1+1', which a spreadsheet would run as a formula" in printed.err
    assert "formula" not in command("predict", models / "text", "a.jsonl", "-o", "out.xlsx").err
    assert load_sheet("out.xlsx")[-1][0] == "=1+1"


@pytest.mark.parametrize("copies", [1, 300])
@pytest.mark.parametrize("name", ["a.jsonl", "a.parquet", "a.xlsx"])
def test_semicolons_come_with_decimal_commas(command, models, name, copies):
    row = {"text": "=good; 1.5 día", "price": -1.25, "version": "1.10"}
    Path("a.jsonl").write_text((json.dumps(row) + "\n") * copies)
    pq.write_table(pa.Table.from_pylist([row] * copies), "a.parquet")
    save_sheet("a.xlsx", [list(row), *[list(row.values())] * copies])
    command("predict", models / "text", name, "--output-separator", ";", "-o", "out.csv")
    text = Path("out.csv").read_text("utf-8")
    assert text.startswith("\ufefftext;price;version;predicted;probability;sure\n")
    *cells, probability, _ = parse(text, ";")[-1]
    assert cells == ["'=good; 1.5 día", "-1,25", "1.10", "'=yes"]
    assert probability.startswith("0,8")


def test_a_csv_keeps_its_decimal_points_with_a_notice(command):
    Path("a.csv").write_text("price,label\n1.5,a\n2.5,b\n1.25,a\n2.25,b\n")
    printed = command("audit", "a.csv", "--output-separator", ";")
    assert {row[0] for row in parse(printed.out, ";")} == {"price", "1.5", "2.5", "1.25", "2.25"}
    assert "may not take for a number" in printed.err
    command("audit", "a.csv", "-o", "out.xlsx")
    assert {row[0] for row in load_sheet("out.xlsx")} == {"price", 1.5, 2.5, 1.25, 2.25}


@pytest.mark.parametrize(
    ("arguments", "message"), [([";", "-o", "out.jsonl"], "is for CSV"), (["."], "takes ',', ';'")]
)
def test_a_separator_that_cannot_apply_is_refused(command, models, arguments, message):
    Path("a.txt").write_text("hi\n")
    assert (
        message
        in command("predict", models / "text", "a.txt", "--output-separator", *arguments, status=2).err
    )


def test_a_sheet_keeps_the_types_of_parquet(command, models):
    moment = datetime.datetime(2024, 1, 2, 3, 4, 5)
    cells = {
        "text": (["=good"], "=good"),
        "link": (["https://example.org"], "https://example.org"),
        "markup": (["<r>a & b</r>"], "<r>a & b</r>"),
        "digits": (["12"], "12"),
        "count": ([12], 12),
        "id": ([2**60], str(2**60)),
        "share": (pa.array([0.1], pa.float32()), 0.1),
        "price": ([decimal.Decimal("1.50")], 1.5),
        "nan": ([float("nan")], None),
        "flag": ([True], True),
        "day": ([moment.date()], datetime.datetime(2024, 1, 2)),
        "moment": (pa.array([moment], pa.timestamp("ns")), moment),
        "old": ([datetime.date(1850, 1, 2)], "1850-01-02"),
        "zoned": (pa.array([moment], pa.timestamp("ms", "UTC")), "2024-01-02 03:04:05.000Z"),
        "tags": ([["a", "b"]], "a|b"),
    }
    pq.write_table(pa.table({name: column for name, (column, _) in cells.items()}), "a.parquet")
    command("predict", models / "text", "a.parquet", "-o", "out.xlsx")
    header, row = load_sheet("out.xlsx")
    assert header == [*cells, "predicted", "probability", "sure"]
    assert row[:-1] == [*(value for _, value in cells.values()), "=yes", pytest.approx(0.8)]
    assert isinstance(row[-1], bool)


def test_a_sheet_keeps_the_types_of_a_sheet(command, models):
    moment = datetime.datetime(2024, 1, 2, 3, 4, 5)
    rows = [
        ["text", "code", "n", "flag", "moment"],
        ["=a", "007", 1 / 3, True, moment],
        ["4", "8", 2, False, None],
    ]
    save_sheet("a.xlsx", rows)
    command("predict", models / "text", "a.xlsx", "-o", "out.xlsx")
    assert [row[:5] for row in load_sheet("out.xlsx")] == rows


def test_the_numbers_of_a_csv_become_numbers_only_if_nothing_is_lost(command, models):
    Path("a.csv").write_text("text;a;b;c;d\ngood;1,5;007;1.234;1e5\nbad;NA;8;2;2\n")
    command("predict", models / "text", "a.csv", "-o", "out.xlsx", "--keep", "=yes")
    assert [row[:5] for row in load_sheet("out.xlsx")[1:]] == [["good", 1.5, "007", "1.234", "1e5"]]


def test_a_text_that_a_sheet_cannot_hold_is_cut_with_a_notice(command, models):
    Path("a.jsonl").write_text(json.dumps({"text": "a\ud83d"}) + "\n" + json.dumps({"text": "👍" * 20_000}))
    printed = command("predict", models / "text", "a.jsonl", "-o", "out.xlsx")
    assert "cut 1 cell to the 32,767 characters that a sheet allows, first in its row 3" in printed.err
    assert [row[0] for row in load_sheet("out.xlsx")[1:]] == ["a\\ud83d", "👍" * 16_383]


def test_more_rows_than_a_sheet_holds_are_refused(command, models, monkeypatch):
    monkeypatch.setattr("tallybayes.io.writers.xlsx.MAX_ROWS", 2)
    Path("a.txt").write_text("good\ngood\nbad\n")
    assert "at most 2 rows" in command("predict", models / "text", "a.txt", "-o", "out.xlsx", status=2).err
    assert not Path("out.xlsx").exists()
    command("predict", models / "text", "a.txt", "-o", "out.xlsx", "--keep", "=yes")
