import csv
import datetime
import decimal
import gzip
import io
import json
import mailbox
import sys
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tallybayes.errors import TallyError
from tallybayes.io import sizes
from tallybayes.io.batch import Batch
from tallybayes.io.files import FileSource
from tallybayes.io.format_value import escape_controls
from tallybayes.io.writers import Writer
from tallybayes.io.writers.output_columns import DictionaryColumn, NumberLists

from ..reading import read

# A few rows are formatted one by one and many a column at a time, so most cases are tried both ways.
few_and_many = pytest.mark.parametrize("copies", [1, 300])


def copy(specs, path, format=None, label="ham", every=1):
    """Write every so many rows of some sources, with `predicted` added."""
    with Writer(path, format) as writer:
        for batch in FileSource(specs).batches(["text"]):
            keep = None if every == 1 else np.arange(batch.rows) % every == 0
            writer.write(batch, {"predicted": DictionaryColumn([label], np.zeros(batch.rows, int))}, keep)
    return path


def table_in(path, separator=","):
    with open(path, newline="", encoding="utf-8") as lines:
        return list(csv.reader(lines, delimiter=separator))


def objects_in(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def both_ways(path, batch, added):
    """Write a batch row by row and column by column, which must give the same bytes."""
    results = []
    for few in (True, False):
        with mock.patch.object(sizes, "SHORT_OUTPUT_ROWS", batch.rows if few else 0), Writer(path) as writer:
            writer.write(batch, added)
        results.append(path.read_bytes())
    assert results[0] == results[1]
    return path


@given(
    st.lists(st.tuples(st.text('a ,\t"\\\r\n\0\x1bé猫=', max_size=6), st.floats()), min_size=1, max_size=8)
)
def test_the_csv_and_json_modules_read_back_what_is_written(file, rows):
    texts, numbers = map(list, zip(*rows, strict=True))
    batch, added = Batch({"text": texts}, len(rows)), {"p": np.array(numbers)}
    for name, separator in (("out.csv", ","), ("out.tsv", "\t")):
        _, *cells = table_in(both_ways(file(name, ""), batch, added), separator)
        assert [text for text, _ in cells] == texts
        np.testing.assert_array_equal([float(number or "nan") for _, number in cells], numbers)
    expected = [{"text": text, "p": number if np.isfinite(number) else None} for text, number in rows]
    assert objects_in(both_ways(file("out.jsonl", ""), batch, added)) == expected


def test_every_kind_of_added_column_is_written(tmp_path):
    offsets = np.array([0, 2, 2])
    added = {
        "label": DictionaryColumn([10, -1], np.array([1, 0])),
        "labels": DictionaryColumn(["a", "b,c"], np.array([0, 1]), offsets),
        "scores": NumberLists(np.array([0.5, 1.0]), offsets),
        "sure": np.array([True, False]),
        "row": np.array([1, 2]),
        "why": ["x", ""],
    }
    batch = Batch({"text": ["one", "two"]}, 2)
    rows = [["one", -1, ["a", "b,c"], [0.5, 1.0], True, 1, "x"], ["two", 10, [], [], False, 2, ""]]
    expected = [dict(zip(["text", *added], row, strict=True)) for row in rows]
    assert objects_in(both_ways(tmp_path / "a.jsonl", batch, added)) == expected
    assert pq.read_table(both_ways(tmp_path / "a.parquet", batch, added)).to_pylist() == expected
    assert table_in(both_ways(tmp_path / "a.csv", batch, added))[1:] == [
        ["one", "-1", "a|b,c", "0.5|1", "true", "1", "x"],
        ["two", "10", "", "", "false", "2", ""],
    ]


@few_and_many
def test_csv_fields_pass_through_untouched(file, tmp_path, copies):
    path = file("a.csv", ";Text ;x;x\n" + '007;"=1+1\n""a""";1,50; NA\n' * copies)
    assert table_in(copy([path], tmp_path / "out.csv")) == [
        ["", "Text ", "x", "x", "predicted"],
        *[["007", '=1+1\n"a"', "1,50", " NA", "ham"]] * copies,
    ]


@few_and_many
def test_json_rows_pass_through_byte_for_byte(file, tmp_path, copies):
    lines = [
        '{"id":1234567890123456789,"code":"00123","n":1.10,"m":{"predicted":[1,null]}}',
        '{"text":"\\u00e9"}',
    ]
    path = file("a.jsonl", "\n".join([*lines, "{}"] * copies))
    expected = [line[:-1] + ', "predicted": "ham"}' for line in lines] + ['{"predicted": "ham"}']
    assert copy([path], tmp_path / "out.jsonl").read_text().splitlines() == expected * copies


@few_and_many
def test_json_values_keep_their_spelling_in_a_table(file, tmp_path, copies):
    path = file("a.jsonl", '{"id": 1234567890123456789, "m": {"a": 1}}\n{"code": "00123"}\n' * copies)
    assert table_in(copy([path], tmp_path / "out.csv"))[:3] == [
        ["id", "m", "code", "predicted"],
        ["1234567890123456789", '{"a": 1}', "", "ham"],
        ["", "", "00123", "ham"],
    ]


def test_parquet_columns_pass_through_with_their_types(tmp_path):
    table = pa.table(
        {
            "text": pa.array(["a", None]).dictionary_encode(),
            "day": [datetime.date(2024, 1, 2), None],
            "price": [decimal.Decimal("1.50"), None],
            "tags": [["x", "y"], None],
            "m": [{"a": 1}, None],
        }
    )
    pq.write_table(table, path := tmp_path / "a.parquet")
    assert pq.read_table(copy([path], tmp_path / "out.parquet")).drop(["predicted"]) == pq.read_table(path)
    assert table_in(copy([path], tmp_path / "out.csv"))[1:] == [
        ["a", "2024-01-02", "1.50", "x|y", '{"a": 1}', "ham"],
        ["", "", "", "", "", "ham"],
    ]
    assert objects_in(copy([path], tmp_path / "out.jsonl"))[0]["m"] == {"a": 1}


@few_and_many
@pytest.mark.parametrize("out", ["out.csv", "out.jsonl", "out.parquet"])
def test_a_name_that_the_input_has_is_refused_and_the_old_file_kept(file, tmp_path, out, copies):
    (tmp_path / out).write_text("old")
    table = file("a.csv", "text,predicted\n" + "a,b\n" * copies)
    for path in (table, file("a.jsonl", '{"text": "a"}\n' * copies + '{"predicted": 1}\n')):
        with pytest.raises(TallyError, match=r"already has a column 'predicted'.*--prefix"):
            copy([path], tmp_path / out)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(out, "old")]


@few_and_many
@pytest.mark.parametrize(
    ("label", "cell"), [("=1+1", "'=1+1"), ("@x", "'@x"), ("+a", "'+a"), ("-a", "'-a"), ("-1", "-1")]
)
def test_an_added_cell_is_not_a_formula(file, tmp_path, copies, label, cell):
    path = file("a.txt", "=2+2\n" * copies)
    assert table_in(copy([path], tmp_path / "out.csv", label=label))[-1] == ["=2+2", cell]
    assert objects_in(copy([path], tmp_path / "out.jsonl", label=label))[-1]["predicted"] == label


@pytest.fixture
def screen(monkeypatch):
    """Call it to make standard output a buffer that is, or is not, a terminal."""

    def attach(terminal):
        buffer = io.BytesIO()
        buffer.isatty = lambda: terminal
        monkeypatch.setattr(sys, "stdout", SimpleNamespace(buffer=buffer, flush=buffer.flush))
        return buffer

    return attach


@few_and_many
@pytest.mark.parametrize("format", ["csv", "tsv", "jsonl", "lines"])
def test_text_cannot_steer_a_terminal(file, screen, format, copies):
    shown = screen(terminal=True)
    copy([file("a.txt", "\x1b[2J\x9b\u202eé\n" * copies)], None, format, label="\x1b]0;x\x07")
    text = shown.getvalue().decode()
    assert "\\u001b[2J\\u009b\\u202eé" in text
    assert not set(text) & set("\x1b\x9b\u202e\x07")


def test_escaping_leaves_ordinary_text_alone():
    assert escape_controls('é 猫 👍 "a" \\') == 'é 猫 👍 "a" \\'
    assert escape_controls("a\n\x7f") == "a\\n\\u007f"


@pytest.mark.parametrize(
    ("name", "contents", "expected"),
    [
        ("a.txt", "a\x1b\n", "text,predicted\na\x1b,ham\n"),
        ("a.tsv", "id\ttext\n1\ta\n", "id\ttext\tpredicted\n1\ta\tham\n"),
        ("a.jsonl", '{"text": "a"}\n', '{"text": "a", "predicted": "ham"}\n'),
        ("a.csv", "id,text\n", "id,text,predicted\n"),
    ],
)
def test_standard_output_follows_the_format_of_the_input(file, screen, name, contents, expected):
    shown = screen(terminal=False)
    copy([file(name, contents)], "-")
    assert shown.getvalue().decode() == expected


@pytest.mark.parametrize(
    "name", ["a.csv", "a.jsonl", "a.parquet", "a.csv.gz", "a.tsv.bz2", "a.jsonl.xz", "a.csv.zst", "a.csv.lz4"]
)
def test_the_rows_to_keep_are_written_in_order(file, tmp_path, name):
    paths = [file(f"{count}.txt", "".join(f"{n}\n" for n in range(count))) for count in (3, 0, 400)]
    kept = [*range(0, 3, 2), *range(0, 400, 2)]
    assert read(copy(paths, tmp_path / name, every=2)) == [{"text": str(n), "predicted": "ham"} for n in kept]


def test_the_gzip_module_reads_compressed_output(file, tmp_path):
    path = copy([file("a.txt", "hi\n")], tmp_path / "out.csv.gz")
    assert gzip.decompress(path.read_bytes()) == b"text,predicted\nhi,ham\n"


def test_later_files_take_the_columns_of_the_first(file, tmp_path):
    first, second = file("1.csv", "id,text,x\n1,a,b\n"), file("2.csv", "Text,id\nc,2\n")
    assert table_in(copy([first, second], tmp_path / "out.csv"))[2] == ["2", "c", "", "ham"]
    with pytest.raises(TallyError, match="column 'x' that the rows written before lack"):
        copy([second, first], tmp_path / "out.csv")


def test_a_parquet_column_cannot_change_its_type(file, tmp_path):
    paths = [file("1.jsonl", '{"id": 1}\n'), file("2.jsonl", '{"id": "007"}\n')]
    with pytest.raises(TallyError, match="a Parquet column has one type"):
        copy(paths, tmp_path / "out.parquet")


def test_a_file_of_a_folder_is_written_with_its_path(tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "1.txt").write_text("hi")
    rows = table_in(copy([tmp_path / "in"], tmp_path / "out.csv"))
    assert rows == [["path", "text", "predicted"], [str(tmp_path / "in" / "1.txt"), "hi", "ham"]]


def test_a_filter_copies_lines_and_messages(file, tmp_path):
    lines = copy([file("a.txt", "a, b\nc\n\n")], tmp_path / "out", "lines", every=2)
    assert lines.read_text() == "a, b\n\n"
    messages = [
        f"From a@example.org Thu Jan  1 00:00:00 1970\nSubject: {n}\n\n>From me\n\n" for n in range(3)
    ]
    paths = [file("a.mbox", "".join(messages[:2])), file("a.eml", "Subject: 3\n\nFrom you")]
    out = copy(paths, tmp_path / "out.mbox", every=3)
    assert out.read_text().startswith(messages[0])
    box = mailbox.mbox(out)
    assert [message["subject"] for message in box][-1] == "3"
    box.close()
    assert read(out)[-1]["body"] == "From you"


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("out.arff", "must be one of csv"),
        ("out.xls", "end its name with .xlsx"),
        ("out.xlsx.gz", "compressed already"),
        ("out.parquet.gz", "compressed already"),
        ("out.mbox", "copies mail"),
        ("absent/out.csv", "cannot write"),
        ("", "is a folder"),
    ],
)
def test_output_that_cannot_be_written_is_refused(file, tmp_path, name, message):
    with pytest.raises(TallyError, match=message):
        copy([file("a.txt", "hi\n")], tmp_path / name)
