"""Telling which format a file is in."""

import pyarrow as pa
import pytest

from tallybayes.errors import TallyError

from .reading import read, read_column
from .samples import ROWS, TABLE, parquet, workbook


@pytest.mark.parametrize("name", ["a.parquet", "a.xlsx"])
def test_a_file_in_another_format_than_its_name_says_is_refused(file, name):
    with pytest.raises(TallyError, match=f"cannot read .*{name}.*--format"):
        read(file(name, "text,label\na,b\n"))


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


@pytest.mark.parametrize("first", ["short", "long\n" * 600_000], ids=["short", "long"])
def test_a_header_is_believed_though_the_first_row_is_cut_or_short(file, first):
    assert read_column(file("rows", f'text,label\n"{first}"\n')) == [first]


def test_an_unclosed_quote_under_a_header_is_an_error(file):
    with pytest.raises(TallyError, match="never closed"):
        read_column(file("rows", 'text,label\n"good,pos\nbad,neg\n'))


@pytest.mark.parametrize(
    ("text", "format"),
    [
        ("id,message\n1,good\n2,bad\n", "csv"),
        ("My export\ntext\tlabel\ngood\tpos\n", "tsv"),
        ("text\ngood\n", "csv"),
        ("From: ann\nSubject: hello\n\nbody\n", "eml"),
        ("well, fine\ncall, text, or write\n", None),
    ],
)
def test_lines_that_look_like_another_format_get_a_notice(file, caplog, text, format):
    assert read_column(file("rows", text), format="lines") == text.splitlines()
    assert not caplog.text
    assert read_column(file("rows", text)) == text.splitlines()
    assert f"--format {format}" in caplog.text if format else not caplog.text
