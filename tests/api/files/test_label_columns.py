"""One column of 0 and 1 for each label gives a model of several labels a row."""

import json
from pathlib import Path

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from tallybayes import Classifier, TallyError, load

TABLE = {
    "text": ["app crash", "refund now", "crash and refund", "hello there"] * 3,
    "bug": [1, 0, 1, 0] * 3,
    "billing": [0, 1, 1, 0] * 3,
}
LISTS = [["bug"], ["billing"], ["bug", "billing"], []] * 3
FAST = ("--rule=multinomial", "-o", "m.tally")


def fit(X, y=None, **arguments):
    return Classifier(rule="multinomial", **arguments).fit(X, y)


def digest(model):
    return model.info()["tally_digest"]


EXPECTED = digest(fit(TABLE["text"], LISTS))


@pytest.mark.parametrize("flags", [["--label", "bug,billing"], ["--label", "bug", "--label", "billing"]])
def test_every_command_takes_them(command, flags):
    pd.DataFrame(TABLE).to_csv("t.csv", index=False)
    command("train", "t.csv", *flags, *FAST)
    assert digest(load("m.tally")) == EXPECTED
    assert Path("m.tally").read_bytes()[8] == 2
    for name in ("learn", "forget", "tune", "test"):
        command(name, "m.tally", "t.csv")
    command("test", "m.tally", "t.csv", *flags)
    command("shrink", "m.tally", "--size=1MB", "--data=t.csv", "-o", "small.tally", *flags)
    assert digest(load("m.tally")) == EXPECTED
    assert command("audit", "t.csv", *flags).out.startswith("text,bug,billing,row,")
    command("train", "t.csv", "--like", "m.tally", *FAST)
    assert digest(load("m.tally")) == EXPECTED


@pytest.mark.parametrize(
    "make",
    [dict, pd.DataFrame, pl.DataFrame, pa.table, lambda table: pa.table(table).to_pylist()],
)
@pytest.mark.parametrize("spell", [int, float, bool, str, lambda flag: "Yes" if flag else "no"])
def test_python_takes_a_list(make, spell):
    X = make({**TABLE, **{name: list(map(spell, TABLE[name])) for name in ("bug", "billing")}})
    model = fit(X, label=["bug", "billing"])
    assert digest(model) == EXPECTED
    assert model.score(X) == model.score(X, label=["billing", "bug"]) == model.score(TABLE["text"], LISTS)


def test_arff_and_spacy(command):
    head = "@relation r\n@attribute bug {0,1}\n@attribute billing {0,1}\n@attribute text string\n@data\n"
    rows = pa.table(TABLE).to_pylist()
    Path("t.arff").write_text(head + "".join("{bug},{billing},'{text}'\n".format(**row) for row in rows))
    command("train", "t.arff", "--label", "bug,billing", *FAST)
    assert digest(load("m.tally")) == EXPECTED
    rows = [
        {"text": row.pop("text"), "cats": {key: float(flag) for key, flag in row.items()}} for row in rows
    ]
    Path("t.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    command("train", "t.jsonl", "--label", "cats", *FAST)
    assert digest(load("m.tally")) == EXPECTED == digest(fit(pa.Table.from_pylist(rows), label="cats"))


def test_a_column_that_has_the_name_wins(tmp_path):
    model = fit({**TABLE, "bug,billing": ["a", "b"] * 6}, label="bug,billing")
    assert model.classes_.tolist() == ["a", "b"]
    model.save(tmp_path / "m.tally")
    assert (tmp_path / "m.tally").read_bytes()[8] == 1
    table = {"text": TABLE["text"], "bug, bad": TABLE["bug"], "billing": TABLE["billing"]}
    assert fit(table, label=["bug, bad", "billing"]).classes_.tolist() == ["billing", "bug, bad"]


def test_empty_cells(command):
    Path("t.csv").write_text("text,bug,billing\napp crash,1,\nrefund now,,1\nnot yet seen,,\n")
    printed = command("train", "t.csv", "--label", "bug,billing", *FAST)
    assert "are read as 0" in printed.err
    assert load("m.tally").info()["rows"] == 2


@pytest.mark.parametrize(
    ("changes", "arguments", "message"),
    [
        ({"bug": [1, -1] * 6}, {}, "row 1: 'bug' is '-1'"),
        ({}, {"label": ["bug", "biling"]}, "no column 'biling'"),
        ({}, {"text": "text", "number": "bug"}, "'bug' holds the labels"),
        ({}, {"y": LISTS}, "leave out y"),
    ],
)
def test_mistakes_are_refused(changes, arguments, message):
    with pytest.raises(TallyError, match=message):
        fit({**TABLE, **changes}, **{"label": ["bug", "billing"], **arguments})


def test_a_label_that_no_row_has_is_noticed(caplog):
    assert digest(fit({**TABLE, "rare": [0] * 12}, label="bug,billing,rare")) == EXPECTED
    assert "no row has the label 'rare'" in caplog.text
