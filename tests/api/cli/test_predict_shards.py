"""`predict` into a folder, and `--skip-bad-rows`."""

import csv
import gzip
import io
import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tallybayes import Classifier


@pytest.fixture
def texts(examples):
    with open(examples / "later.csv", encoding="utf-8", newline="") as file:
        return [row["body"] for row in csv.DictReader(file)]


@pytest.fixture
def model(command, examples):
    trained = Classifier(label="queue", text="body").fit(examples / "tickets.csv")
    trained.save("m.tally")
    return trained


def write(name, data):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(data.encode() if isinstance(data, str) else data)


def to_jsonl(texts):
    return "".join(json.dumps({"id": row, "body": text}) + "\n" for row, text in enumerate(texts)).encode()


def read_jsonl(data):
    return [json.loads(line) for line in data.splitlines()]


def read_folder(folder):
    return {
        str(path.relative_to(folder)): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()
    }


def write_corpus(texts, n_shards=3):
    for shard in range(n_shards):
        write(f"in/{shard}.jsonl", to_jsonl(texts[shard::n_shards]))


def test_each_shard_keeps_its_name_format_and_compression(command, model, texts):
    write("in/a.jsonl.gz", gzip.compress(to_jsonl(texts)))
    write("in/2024/a.json.zst", pa.compress(to_jsonl(texts), "zstd", asbytes=True))
    write("in/unmarked.jsonl", gzip.compress(to_jsonl(texts)))
    write("in/empty.jsonl.gz", gzip.compress(b""))
    write("in/bars.csv", "id|body\n1|charged twice\n")
    pq.write_table(pa.table({"id": range(60), "body": texts}), "in/a.parquet", compression="zstd")
    write("in/README.md", "Notes")
    write("in/_SUCCESS", "")
    assert "241 of 241 rows in 6 shards" in command("predict", "m.tally", "in", "-o", "out/").err

    out = {name: data for name, data in read_folder("out").items() if not name.startswith(".")}
    assert out.keys() == read_folder("in").keys() - {"README.md", "_SUCCESS"}
    for rows in (
        read_jsonl(gzip.decompress(out["a.jsonl.gz"])),
        read_jsonl(gzip.decompress(out["unmarked.jsonl"])),
        read_jsonl(pa.input_stream("out/2024/a.json.zst", compression="zstd").read()),
        pq.read_table("out/a.parquet").to_pylist(),
    ):
        assert list(rows[0]) == ["id", "body", "predicted", "probability", "sure"]
        assert [row["predicted"] for row in rows] == model.predict(texts).tolist()
    assert pq.read_metadata("out/a.parquet").row_group(0).column(0).compression == "ZSTD"
    assert out["empty.jsonl.gz"] and gzip.decompress(out["empty.jsonl.gz"]) == b""
    assert out["bars.csv"].startswith(b"id|body|predicted|probability|sure\n1|charged twice|billing|")


def test_a_partition_is_evidence_but_is_not_written(command):
    Classifier().fit({"plan": ["a", "b"] * 9, "size": [1.5, 1.5, 2.5] * 6}, ["x", "y"] * 9).save("m.tally")
    for plan in "ab":
        write(f"in/plan={plan}/part.csv", "id,size\n1,1.5\n")
    command("predict", "m.tally", "in", "-o", "out/")
    assert Path("out/plan=a/part.csv").read_text().startswith("id,size,predicted,probability,sure\n1,1.5,x")
    assert "1,1.5,y" in Path("out/plan=b/part.csv").read_text()


def test_lines_are_filtered_or_take_another_format(command, model):
    write("in/a.txt.gz", gzip.compress(b"I was charged twice\nthe page shows an error\n"))
    assert "--keep" in command("predict", "m.tally", "in", "-o", "out/", status=2).err
    command("predict", "m.tally", "in", "-o", "out/", "--keep", "billing")
    assert gzip.decompress(Path("out/a.txt.gz").read_bytes()) == b"I was charged twice\n"
    command("predict", "m.tally", "in/a.txt.gz", "-o", "out", "--output-format", "jsonl")
    assert len(read_jsonl(gzip.decompress(Path("out/a.jsonl.gz").read_bytes()))) == 2


def test_only_shards_finished_by_the_same_model_and_flags_are_skipped(command, model, texts):
    def count_skipped(*flags):
        said = command("predict", "m.tally", "in", "-o", "out/", *flags).err
        assert "of 60 rows" in said
        return int(found[1]) if (found := re.search(r"skipped (\d) shard", said)) else 0

    write_corpus(texts)
    assert count_skipped() == 0
    written = Path("out/0.jsonl").stat().st_ino
    assert count_skipped("--threads", "1") == 3
    assert Path("out/0.jsonl").stat().st_ino == written
    Path("out/0.jsonl").unlink()
    write("out/1.jsonl", "cut short")
    assert count_skipped() == 1
    write("in/2.jsonl", to_jsonl([f"{text}!" for text in texts[2::3]]))
    assert count_skipped() == 2
    assert count_skipped("--keep", "bug") == count_skipped("--keep", "bug", "--above", "0.2") == 0
    assert count_skipped() == 0
    model.learn(["charged again"], ["billing"]).save("m.tally")
    assert count_skipped() == 0


def test_deciles_cover_every_row_even_when_resumed_or_filtered(command, model, texts):
    write_corpus(texts)
    expected = np.quantile(
        model.answers(texts, score="bug")["score"], np.arange(1, 10) / 10, method="inverted_cdf"
    )
    for _ in range(2):
        said = command("predict", "m.tally", "in", "-o", "out/", "--score", "bug", "--keep", "bug").err
        assert list(map(float, re.findall(r"0% are at or below (\S+)", said))) == pytest.approx(
            expected, rel=0.01
        )
        Path("out/1.jsonl").unlink()


def test_killed_and_resumed_the_outputs_are_the_same(command, model, texts):
    write_corpus(texts * 300, 20)
    command("predict", "m.tally", "in", "-o", "whole/")
    with subprocess.Popen(
        [sys.executable, "-m", "tallybayes", "predict", "m.tally", "in", "-o", "out/"]
    ) as run:
        while run.poll() is None and not list(Path("out").glob("*.jsonl")):
            time.sleep(0.002)
        run.kill()
    command("predict", "m.tally", "in", "-o", "out/")
    assert read_folder("out") == read_folder("whole")


def test_a_cluster_writes_the_same_and_passes_on_notices(command, model, texts):
    distributed = pytest.importorskip("distributed")
    write_corpus(texts)
    write("in/bad.jsonl", '{"body": "hello"}\nnonsense\n')
    command("predict", "m.tally", "in", "-o", "here/", "--skip-bad-rows")
    with distributed.LocalCluster(
        n_workers=1, processes=False, host="127.0.0.1", protocol="tcp://", dashboard_address="127.0.0.1:0"
    ) as cluster:
        arguments = "predict", "m.tally", "in", "-o", "there/", "--cluster", cluster.scheduler_address
        assert "notice: skipped in/bad.jsonl, row 2" in command(*arguments, "--skip-bad-rows").err
        assert read_folder("there") == read_folder("here")
        assert "error: in/bad.jsonl, row 2" in command(*arguments, status=2).err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["in", "-o", "in/"], "within the input"),
        (["in", "-o", "in/out/"], "within the input"),
        (["in/0.jsonl", "-o", "in/"], "also an input"),
        (["in", "in/0.jsonl", "-o", "out/"], "would both be written"),
        (["-o", "out/"], "standard input is not a file"),
        (["in", "-o", "m.tally/"], "cannot make the folder"),
        (["in", "--cluster", "local"], "-o OUT/"),
    ],
)
def test_a_wrong_output_is_refused_and_nothing_is_lost(command, model, texts, arguments, cause):
    write_corpus(texts)
    before = read_folder(".")
    assert cause in command("predict", "m.tally", *arguments, status=2).err
    assert read_folder(".") == before


BAD_JSON = [
    b'{"id":',
    b"[1]",
    b'{"note": "caf\xe9"}',
    b'{"size": "big"}',
    b'{"a":' + b"[" * 200 + b"]" * 200 + b"}",
]
BAD_CSV = [b"0,1,2,3", b"0,caf\xe9,1", b"0,fine,big", b'0,"never closed,1']


@pytest.mark.parametrize("n_rows", [12, 3000])
@pytest.mark.parametrize("format", ["jsonl", "csv"])
def test_bad_rows_are_named_and_counted_and_the_rest_written(command, format, n_rows):
    model = Classifier(text="note", number="size")
    model.fit({"note": ["one", "two"] * 9, "size": [1.5, 2.5] * 9}, ["x", "y"] * 9).save("m.tally")
    good = b'{"id": %d, "note": "one", "size": 1.5}' if format == "jsonl" else b"%d,one,1.5"
    lines, bad = [good % row for row in range(n_rows)], BAD_JSON if format == "jsonl" else BAD_CSV
    for index, line in enumerate(bad):
        lines.insert(2 * index, line)
    write(name := f"in/a.{format}", b"id,note,size\n" * (format == "csv") + b"\n".join(lines))
    command("predict", "m.tally", "in", "-o", "out/", status=2)
    assert not Path(f"out/a.{format}").exists()

    said = command("predict", "m.tally", "in", "-o", "out/", "--skip-bad-rows").err
    assert re.findall(rf"skipped {name}, row (\d+)", said) == [
        str(2 * index + 1) for index in range(len(bad))
    ]
    assert f"{len(bad)} bad rows" in said
    written = Path(f"out/a.{format}").read_text()
    rows = read_jsonl(written) if format == "jsonl" else csv.DictReader(io.StringIO(written))
    assert [(int(row["id"]), row["predicted"]) for row in rows] == [(row, "x") for row in range(n_rows)]
    assert command("predict", "m.tally", name, "--skip-bad-rows").out == written


def test_a_fault_of_a_whole_shard_is_not_skipped(command, model, texts):
    write("in/a.csv", "id,title\n1,hello\n")
    write("cut/a.jsonl.gz", gzip.compress(to_jsonl(texts))[:-30])
    for folder, cause in ("in", "no column 'body'"), ("cut", "cut short"):
        assert cause in command("predict", "m.tally", folder, "-o", "out/", "--skip-bad-rows", status=2).err


@pytest.mark.parametrize("data", ["body\nrefund, please\n", "sep=:\nid:body\n1:refund, please\n"])
def test_a_csv_with_one_column_or_a_rare_separator_is_written_with_commas(command, model, data):
    write("in/a.csv", data)
    command("predict", "m.tally", "in", "-o", "out/")
    assert '"refund, please",billing,' in Path("out/a.csv").read_text()


@pytest.mark.parametrize(
    "flags", [[], ["--format", "csv", "--columns", "id,body", "--output-separator", ";"]]
)
def test_an_empty_shard_gets_an_empty_output(command, model, flags):
    names = ["a.csv", "b.parquet", "part-00000"]
    for name in names:
        write(f"in/{name}", "")
    command("predict", "m.tally", "in", "-o", "out/", *flags)
    assert [Path("out", name).read_bytes() for name in names] == [b""] * 3


@pytest.mark.parametrize("second", ["in/a.jsonl", "other/a.jsonl"])
def test_another_input_of_the_same_size_and_time_is_not_skipped(command, model, second):
    for name, text in (("in/a.jsonl", "refund"), (second, "broken")):
        write(name, to_jsonl([text]))
        os.utime(name, (0, 0))
        command("predict", "m.tally", name, "-o", "out/")
        assert text in Path("out/a.jsonl").read_text()


@pytest.mark.parametrize("flags", [[], ["--format", "maildir"]])
def test_a_maildir_is_filtered_message_by_message(command, model, flags):
    message = b"Subject: Hello\n\nPlease refund my invoice.\n"
    write("in/cur/1.host:2,S", message)
    write("in/new/2.host", "Subject: Hello\n\nThe app crashes with an error.\n")
    write("in/tmp/3.host", message)
    write("in/dovecot-uidlist", "3 V1\n")
    arguments = ["predict", "m.tally", "in", "-o", "out/", "--keep", "billing", *flags]
    command(*arguments)
    [(name, kept)] = [item for item in read_folder("out").items() if not item[0].startswith(".")]
    assert (name, kept.partition(b"\n")[2]) == ("cur/1.host:2,S", message)
    assert "skipped 2 shards" in command(*arguments).err


@pytest.fixture
def orders(command):
    days = [f"{13 + at}/03/2024" for at in range(8)]
    Classifier(date="day", number="cost").fit({"cost": list(range(8)), "day": days}, [0, 1] * 4).save(
        "m.tally"
    )


def test_a_number_that_its_column_settles_is_not_skipped_with_a_bad_one(command, orders):
    write("in.tsv", "cost\tday\n1,150.5\t\nsoon\t\n1,200\t\n1,300\t\n2\t03/25/2024\n3\t25/03/2024\n")
    printed = command("predict", "m.tally", "in.tsv", "--skip-bad-rows")
    assert [line.split("\t")[0] for line in printed.out.splitlines()[1:]] == [
        "1,150.5",
        "1,200",
        "1,300",
        "3",
    ]


@pytest.mark.parametrize("cost", ["1", "soon"])
def test_dates_in_the_other_order_are_not_skipped_so_that_the_rest_are_swapped(command, orders, cost):
    write("in.csv", f"cost,day\n{cost},\n1,03/25/2024\n1,03/26/2024\n1,03/04/2024\n")
    assert "month first" in command("predict", "m.tally", "in.csv", "--skip-bad-rows", status=2).err


def test_tables_in_folders_named_as_a_maildirs_are_all_shards(command, model):
    for name in ("in/a.jsonl", "in/new/a.jsonl", "in/tmp/a.jsonl"):
        write(name, to_jsonl(["refund", "broken"]))
    assert "6 of 6 rows in 3 shards" in command("predict", "m.tally", "in", "-o", "out/").err
