"""What is made of a source whose name does not say how to read it."""

import pyarrow as pa
import pyarrow.parquet
import pytest

from tallybayes.errors import TallyError
from tallybayes.io.files import FileSource


def column(path, name="text", **options):
    found = [
        batch.columns[name] for batch in FileSource([path], **options).batches(["text", name], only=True)
    ]
    return [cell for cells in found for cell in (cells if isinstance(cells, list) else cells.to_pylist())]


@pytest.mark.parametrize("first", ["short", "long\n" * 600_000], ids=["short", "long"])
def test_a_header_is_believed_though_the_first_row_is_cut_or_short(file, first):
    assert column(file("rows", f'text,label\n"{first}"\n')) == [first]


def test_an_unclosed_quote_under_a_header_is_an_error(file):
    with pytest.raises(TallyError, match="never closed"):
        column(file("rows", 'text,label\n"good,pos\nbad,neg\n'))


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
    assert column(file("rows", text), format="lines") == text.splitlines()
    assert not caplog.text
    assert column(file("rows", text)) == text.splitlines()
    assert f"--format {format}" in caplog.text if format else not caplog.text


@pytest.mark.parametrize("by", [["plan"], ["queue"], ["plan", "queue"]])
def test_partition_folders_are_columns(tmp_path, caplog, by):
    table = {"text": ["a", "b", "c"], "plan": ["free", "a/b c", None], "queue": ["bug", "bug", "billing"]}
    pyarrow.parquet.write_to_dataset(pa.table(table), tmp_path, partition_cols=by)
    rows = zip(*(column(tmp_path, name, label="queue") for name in table), strict=True)
    assert sorted(rows) == list(zip(*table.values(), strict=True))
    assert not caplog.text


def test_a_files_own_column_wins_over_its_partition(tmp_path):
    (tmp_path / "label=x").mkdir()
    pyarrow.parquet.write_table(pa.table({"text": ["a"], "label": ["y"]}), tmp_path / "label=x/0.parquet")
    assert column(tmp_path, "label") == ["y"]
