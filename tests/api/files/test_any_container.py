"""One table with text labels gives one digest and the same answers, in any container, format or batches."""

import csv
import gzip
import json
import shutil
import tempfile
from pathlib import Path

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from tallybayes import Classifier

NAMES = ["text", "plan", "size", "label"]
WORDS = [
    "refund",
    "Crash",
    "café",
    "退款",
    "a,b",
    'say "hi"',
    "x;y",
    "two\nlines",
    "tab\there",
    "007",
    "=1+1",
]
ROW = st.fixed_dictionaries(
    {
        "text": st.lists(st.sampled_from(WORDS), max_size=4).map(" ".join),
        "plan": st.sampled_from(["free", "Team plan", "02134", "NA", None]),
        "size": st.none() | st.integers(-4000, 4000).map(lambda quarters: quarters / 4),
        "label": st.sampled_from(["bug", "007", "None", "très bien", "a,b"]),
    }
)
SCHEMA = pa.schema([(name, pa.float64() if name == "size" else pa.string()) for name in NAMES])


def write_csv(path, rows, header=True, delimiter=",", encoding="utf-8"):
    with path.open("w", newline="", encoding=encoding) as file:
        writer = csv.DictWriter(file, NAMES, delimiter=delimiter)
        if header:
            writer.writeheader()
        writer.writerows(rows)
    return path


def write_sheet(path, rows):
    with xlsxwriter.Workbook(path, {"strings_to_formulas": False}) as book:
        sheet = book.add_worksheet()
        for at, cells in enumerate([NAMES, *([row[name] for name in NAMES] for row in rows)]):
            sheet.write_row(at, 0, cells)
    return path


def write_bytes(path, data):
    path.write_bytes(data)
    return path


def list_forms(rows, size, folder):
    """Yield the table in each form, with the arguments that the form needs."""
    table = pa.Table.from_pylist(rows, SCHEMA)
    lines = "".join(json.dumps(row) + "\n" for row in rows).encode()
    sparse = [{name: cell for name, cell in row.items() if cell is not None} for row in rows[1:]]
    pq.write_table(table, folder / "t.parquet", row_group_size=size)
    (folder / "shards").mkdir()
    for start in range(0, len(rows), size):
        write_csv(folder / "shards" / f"part-{start:05}.csv", rows[start : start + size])
    for data in (
        table,
        table.to_pydict(),
        table.to_pandas(),
        pd.DataFrame(rows).astype({"plan": "category"}),
        pl.from_arrow(table),
        table.to_batches(size),
        rows[:1] + sparse,
        write_csv(folder / "t.csv", rows),
        write_csv(folder / "t.tsv", rows, delimiter="\t"),
        write_csv(folder / "excel.csv", rows, encoding="utf-8-sig"),
        write_bytes(folder / "t.jsonl", lines),
        write_bytes(folder / "t.jsonl.gz", gzip.compress(lines)),
        write_bytes(folder / "t.json", json.dumps({"rows": rows}, indent=1).encode()),
        write_sheet(folder / "t.xlsx", rows),
        folder / "t.parquet",
        folder / "shards",
        shutil.make_archive(str(folder / "packed"), "zip", folder / "shards"),
        shutil.make_archive(str(folder / "packed"), "gztar", folder / "shards"),
    ):
        yield data, {}
    yield write_csv(folder / "bare.csv", rows, header=False), {"columns": NAMES}
    arrays = json.dumps([[row[name] for name in NAMES] for row in rows]).encode()
    yield write_bytes(folder / "arrays.json", arrays), {"columns": NAMES}


def make_classifier(**arguments):
    return Classifier(rule="multinomial", text="text", category="plan", number="size", threads=1, **arguments)


@settings(max_examples=15)
@given(st.lists(ROW, min_size=1, max_size=12), st.integers(1, 5))
def test_one_table_gives_one_digest_and_the_same_answers(rows, size):
    expected = make_classifier().fit(rows)
    digest, answers = expected.info()["tally_digest"], expected.answers(rows)
    with tempfile.TemporaryDirectory() as folder:
        for data, arguments in list_forms(rows, size, Path(folder)):
            model = make_classifier(**arguments).fit(data)
            assert model.info()["tally_digest"] == digest, data
            assert model.answers(data).to_pylist() == answers.to_pylist(), data
    learner = make_classifier()
    for start in range(0, len(rows), size):
        learner.learn(rows[start : start + size])
    assert learner.info()["tally_digest"] == digest
