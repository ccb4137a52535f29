"""Parquet files, and partitioned folders of them."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tallybayes.io.files import FileSource

from ..reading import WANTED, read, read_column
from ..samples import parquet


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


@pytest.mark.parametrize("by", [["plan"], ["queue"], ["plan", "queue"]])
def test_partition_folders_are_columns(tmp_path, caplog, by):
    table = {"text": ["a", "b", "c"], "plan": ["free", "a/b c", None], "queue": ["bug", "bug", "billing"]}
    pq.write_to_dataset(pa.table(table), tmp_path, partition_cols=by)
    rows = zip(*(read_column(tmp_path, name, label="queue") for name in table), strict=True)
    assert sorted(rows) == list(zip(*table.values(), strict=True))
    assert not caplog.text


def test_a_files_own_column_wins_over_its_partition(tmp_path):
    (tmp_path / "label=x").mkdir()
    pq.write_table(pa.table({"text": ["a"], "label": ["y"]}), tmp_path / "label=x/0.parquet")
    assert read_column(tmp_path, "label") == ["y"]
