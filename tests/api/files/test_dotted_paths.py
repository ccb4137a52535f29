"""A dotted path names a nested field wherever a column can be named."""

import json
from pathlib import Path

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tallybayes import Classifier, TallyError, load

TEXTS = ["app crash", "refund now", "crash and refund", "hello there"]
NAMES = [["bug"], ["billing"], ["bug", "billing"], []]
ROWS = [
    {
        "text": TEXTS[n % 4],
        "meta": {"source": "ab"[n % 2], "user": {"age": n % 5 + 0.5}, "weight": n % 3 + 1},
        "labels": [{"name": name, "id": 1} for name in NAMES[n % 4]],
    }
    for n in range(12)
]
FLAT = {
    "text": [row["text"] for row in ROWS],
    "meta.source": [row["meta"]["source"] for row in ROWS],
    "meta.user.age": [row["meta"]["user"]["age"] for row in ROWS],
    "meta.weight": [row["meta"]["weight"] for row in ROWS],
    "labels.name": NAMES * 3,
}
NAMED = {
    "label": "labels.name",
    "text": "text",
    "category": "meta.source",
    "number": "meta.user.age",
    "weight": "meta.weight",
}
FAST = ("--rule=multinomial", "-o", "m.tally")


def fit(X, **arguments):
    return Classifier(rule="multinomial", **arguments).fit(X)


def digest(model):
    return model.info()["tally_digest"]


def write_lines(rows):
    Path("t.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return "t.jsonl"


def write_parquet(rows):
    pq.write_table(pa.Table.from_pylist(rows), "t.parquet", row_group_size=3)
    return "t.parquet"


@pytest.mark.parametrize(
    "make",
    [
        list,
        pd.DataFrame,
        pl.DataFrame,
        pa.Table.from_pylist,
        lambda rows: pa.Table.from_pylist(rows).to_batches(5),
        lambda rows: pa.Table.from_pylist(rows).to_pandas(),
        write_lines,
        write_parquet,
    ],
)
def test_paths_read_as_flat_columns_do(command, make):
    model, flat = fit(make(ROWS), **NAMED), fit(FLAT, **NAMED)
    assert digest(model) == digest(flat)
    assert model.predict_proba(make(ROWS)).tolist() == flat.predict_proba(FLAT).tolist()
    assert model.audit(make(ROWS)).column_names[:4] == ["text", "meta", "labels", "row"]


def test_the_commands_take_paths(command):
    flags = [f"--{flag}={name}" for flag, name in NAMED.items()]
    command("train", write_lines(ROWS), *flags, *FAST)
    assert Path("m.tally").read_bytes()[8] == 2
    for name in ("learn", "forget", "test"):
        command(name, "m.tally", "t.jsonl")
    assert digest(load("m.tally")) == digest(fit(FLAT, **NAMED))
    for printed in (command("predict", "m.tally", "t.jsonl"), command("audit", "t.jsonl", *flags)):
        assert list(json.loads(printed.out.splitlines()[0]))[:3] == ["text", "meta", "labels"]


def test_nested_values_are_set_aside(caplog):
    assert list(fit(ROWS, label="meta.source").info()["columns"]) == ["text"]
    assert "set aside the nested values of 'meta', 'labels'" in caplog.text
    assert "'meta.user.age'" in caplog.text
    assert list(fit(ROWS, label="labels.name", text="meta").info()["columns"]) == ["meta"]
    with pytest.raises(TallyError, match="'meta' holds the labels"):
        fit(ROWS, label="meta.source", text="meta")


def test_nested_values_are_read_whole_if_there_is_nothing_else(caplog):
    rows = [{"data": {"text": row["text"]}, "label": row["meta"]["source"]} for row in ROWS]
    assert list(fit(rows).info()["columns"]) == ["data"]
    assert "'data.text'" in caplog.text


def test_a_column_that_has_the_name_wins():
    rows = [{**row, "meta.source": "xy"[n % 2]} for n, row in enumerate(ROWS)]
    assert fit(rows, label="meta.source").classes_.tolist() == ["x", "y"]


@pytest.mark.parametrize("make", [list, pa.Table.from_pylist, pd.DataFrame])
@pytest.mark.parametrize("label", ["meta.sauce", "meta"])
def test_a_wrong_path_is_told_the_right_ones(make, label):
    with pytest.raises(TallyError, match=r"'meta\.source'"):
        fit(make(ROWS), label=label)


@pytest.mark.parametrize("meta", [None, {}, {"source": None}])
@pytest.mark.parametrize("make", [list, pd.DataFrame])
def test_an_absent_field_is_a_missing_cell(make, meta):
    model = fit(ROWS, label="labels.name", text="text", category="meta.source")
    missing = model.predict_proba([{"text": "crash", "meta.source": None}])
    assert model.predict_proba(make([{"text": "crash", "meta": meta}])).tolist() == missing.tolist()


def test_a_field_that_first_appears_late_is_read(command):
    model = fit(ROWS, label="labels.name", text="text", category="meta.source")
    rows = [{"text": "crash", "meta": {"weight": 1}}] * 3000 + ROWS
    assert model.predict_proba(write_lines(rows))[-12:].tolist() == model.predict_proba(ROWS).tolist()


def test_maps_and_lists_inside_lists():
    maps = pa.array([[("source", name)] for name in FLAT["meta.source"]], pa.map_(pa.string(), pa.string()))
    assert fit(pa.table({"text": FLAT["text"], "m": maps}), label="m.source").classes_.tolist() == ["a", "b"]
    tasks = [
        {"data": {"text": text}, "annotations": [{"result": [{"value": {"choices": names}}]}]}
        for text, names in zip(TEXTS, NAMES, strict=True)
    ]
    model = fit(tasks, text="data.text", label="annotations.result.value.choices")
    assert model.info()["classes"] == {"billing": 2, "bug": 2}
