"""Folders of tables, as Spark, pandas and DuckDB write them."""

import csv
import io
import json
import shutil
from pathlib import Path

import pandas as pd
import pyarrow.dataset
import pytest

from tallybayes import Classifier, TallyError

FRAME = pd.DataFrame(
    {
        "text": ["my invoice", "queue", "it crashed", "a refund"],
        "plan": ["a/b c%", "free", None, "é=1"],
        "queue": ["billing", "billing", "bug", "billing"],
    }
)


@pytest.fixture(autouse=True)
def _work_in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def train(data):
    """The bytes of the model that this data gives."""
    model = Classifier(rule="multinomial", label="queue", text=["text"], category=["plan"]).fit(data)
    model.save("model.tally", force=True)
    return Path("model.tally").read_bytes()


def write_shards(format, by=None):
    """Write the frame to the folder `data`. Return the model that it gives as one file."""
    pyarrow.dataset.write_dataset(
        pyarrow.Table.from_pandas(FRAME),
        "data",
        format="csv" if format == "csv" else "parquet",
        partitioning=by,
        partitioning_flavor="hive" if by else None,
        basename_template="part-0000{i}." + format,
    )
    for path in Path("data").rglob("*.json"):
        pd.read_parquet(io.BytesIO(path.read_bytes())).to_json(path, orient="records", lines=True)
    FRAME.to_parquet("whole.parquet")
    return train("whole.parquet")


@pytest.mark.parametrize("format", ["parquet", "csv", "json"])
@pytest.mark.parametrize("by", [None, ["queue"], ["plan", "queue"]])
def test_partitions_are_columns_and_bookkeeping_is_skipped(format, by, caplog):
    expected = write_shards(format, by)
    shard = next(Path("data").rglob("part-*"))
    for name in (f"_temporary/0/{shard.name}", "_SUCCESS", "_committed_12", f".{shard.name}.crc"):
        for folder in (Path("data"), shard.parent):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(shard, folder / name)
    shard.with_stem("part-00009").touch()
    assert train("data") == train(shutil.make_archive("data", "zip", ".", "data")) == expected
    assert not caplog.text


@pytest.mark.parametrize(
    ("stray", "message"),
    [("_old/a.parquet", "starts with _"), ("README.md", "README.md"), ("_delta_log/0.json", "Delta Lake")],
)
def test_what_else_lies_among_shards_is_skipped_with_a_notice(stray, message, caplog):
    expected = write_shards("parquet")
    Path("data", stray).parent.mkdir(exist_ok=True)
    shutil.copy("whole.parquet", Path("data", stray))
    assert train("data") == expected
    assert message in caplog.text


def test_parquet_shards_need_no_extension():
    expected = write_shards("parquet", ["queue"])
    for path in list(Path("data").rglob("*.parquet")):
        path.rename(path.with_name("000000_0"))
    assert train("data") == expected


@pytest.mark.parametrize("format", ["parquet", "csv", "json"])
def test_a_row_from_a_shard_carries_its_path_and_its_partition(command, format):
    write_shards(format, ["queue"])
    expected = [(f"data/queue={queue}/part-00000.{format}", queue) for queue in sorted(FRAME.queue)]
    arguments = "predict", "model.tally", "data", "--output-format"
    for rows in (
        csv.DictReader(io.StringIO(command(*arguments, "csv").out)),
        map(json.loads, command(*arguments, "jsonl").out.splitlines()),
    ):
        assert [(row["path"], row["queue"]) for row in rows] == expected


def test_a_shards_own_path_is_kept(command):
    write_shards("csv")
    FRAME.assign(path="mine").to_csv("data/part-00000.csv", index=False)
    assert command("predict", "model.tally", "data").out.count("mine") == len(FRAME)


@pytest.mark.parametrize(
    ("folders", "classes"),
    [(["<=50K", ">50K"], None), (["_other", "spam"], None), (["queue=a", "queue=b"], ["a", "b"])],
)
def test_odd_names_of_label_folders_are_labels(folders, classes):
    for folder in folders:
        Path("data", folder).mkdir(parents=True)
        Path("data", folder, "1.txt").write_text("hello")
    assert list(Classifier(label="queue").fit("data").classes_) == (classes or folders)


def test_a_label_folder_of_tables_may_start_with_an_underscore(tmp_path):
    for label in ("bug", "_other", "_temporary"):
        (tmp_path / label).mkdir()
        (tmp_path / label / "a.csv").write_text("text\nhello\n")
    assert Classifier(rule="multinomial").fit(tmp_path).classes_.tolist() == ["_other", "bug"]


def test_the_backslashes_with_which_spark_escapes_quotes_are_named(tmp_path, caplog):
    def train(cell):
        (tmp_path / "part-00000.csv").write_text(f"text,label\n{cell},a\nhello,b\n")
        Classifier(rule="multinomial").fit(tmp_path)

    for regular in (r'"C:\"', r'"{""a"": ""\""x\""""}"', r'{"a": "\"x"}'):
        train(regular)
    assert "Spark" not in caplog.text
    train(r'"say \"hi\" now"')
    assert "if Spark wrote the file" in caplog.text
    with pytest.raises(TallyError, match=r"3 cells.*if Spark wrote the file"):
        train(r'"say \"hi\", now"')
