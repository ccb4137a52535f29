"""JSON that is not one object a line, read through the command."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest

from tallybayes import Classifier

ROWS = [{"text": text, "label": label} for text, label in [("good día", "a"), ("bad", "b"), ("fine", "a")]]
TEXTS = [row["text"] for row in ROWS]
TRAIN = ("--rule", "multinomial", "--text", "text", "-o", "m.tally")


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "m.tally"
    Classifier(rule="multinomial").fit(TEXTS, ["a", "b", "a"]).save(path)
    return path


@pytest.fixture
def read(command, model):
    """Read some text as a JSON file. Give its rows without the answers, and the notices."""

    def run(text):
        Path("a.json").write_text(text, "utf-8")
        printed = command("predict", model, "a.json")
        rows = [json.loads(line) for line in printed.out.splitlines()]
        return [dict(list(row.items())[:-3]) for row in rows], printed.err

    return run


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("orient", ["records", "split", "table", "columns", "index"])
def test_what_pandas_writes_is_read(read, orient, indent):
    assert read(pd.DataFrame(ROWS).to_json(orient=orient, indent=indent)) == (ROWS, "")


@pytest.mark.parametrize("orient", ["split", "table", "columns", "index"])
def test_an_index_is_copied_but_not_learned_from(read, command, orient):
    rows, _ = read(pd.DataFrame(ROWS, index=["x", "y", "z"]).to_json(orient=orient))
    assert rows == [{"": key, **row} for key, row in zip("xyz", ROWS, strict=True)]
    Path("b.json").write_text(json.dumps(ROWS))
    command("train", "b.json", *TRAIN)
    expected = Path("m.tally").read_bytes()
    command("train", "a.json", *TRAIN)
    assert Path("m.tally").read_bytes() == expected


@pytest.mark.parametrize("orient", ["index", "split", "records"])
def test_a_series_of_texts_is_read(read, orient):
    assert read(pd.Series(TEXTS).to_json(orient=orient))[0] == [{"text": text} for text in TEXTS]


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize(
    ("document", "notice"),
    [
        ({"examples": ROWS}, ""),
        ({"version": 1, "classes": [{"name": "a"}], "data": ROWS}, "left out 'version', 'classes'"),
        ({"result": {"items": ROWS}}, "under 'result.items'"),
        ({"text": TEXTS, "label": ["a", "b", "a"]}, "each list as a column"),
    ],
)
def test_an_object_that_holds_the_rows_is_read(read, document, notice, indent):
    rows, notices = read(json.dumps(document, indent=indent))
    assert rows == ROWS
    assert notice in notices if notice else not notices


@pytest.mark.parametrize("values", [ROWS, [ROWS[:2], ROWS[2:]], [{"items": ROWS[:2]}, {"items": ROWS[2:]}]])
@pytest.mark.parametrize("between", ["", "\r\n"])
def test_indented_values_in_a_series_are_read(read, values, between):
    assert read(between.join(json.dumps(value, indent=1) for value in values)) == (ROWS, "")


def test_rows_that_start_on_the_line_of_their_wrapper_are_read(read):
    assert read(json.dumps({"rows": ROWS}).replace("}, ", "},\n")) == (ROWS, "")


@pytest.mark.parametrize("indent", [None, 2])
def test_a_row_with_nested_values_is_one_row(read, indent):
    row = {"text": "good", "entities": [{"start": 0}], "meta": {"id": 1}}
    assert read(json.dumps(row, indent=indent)) == ([row], "")


@pytest.mark.parametrize("indent", [None, 2])
def test_a_row_that_could_be_a_wrapper_is_noticed(read, indent):
    row = {"text": "About these rows", "examples": ROWS}
    rows, notices = read(json.dumps(row, indent=indent))
    assert rows == [row]
    assert "is read as one row; if its rows are under 'examples'" in notices


def test_broken_indented_json_is_refused_with_its_line(command):
    Path("a.json").write_text('{\n "rows": [\n  {"text": "a"},\n ]\n}')
    assert re.search(r"not valid JSON \(.*line [34]", command("train", "a.json", *TRAIN, status=2).err)


def choose(label):
    return [{"result": [{"value": {"choices": [label]}}]}]


REFUSED = {
    'orient="values"': [list(row.values()) for row in ROWS],
    "several lists of rows": {"train set": ROWS, "test": ROWS[:1]},
    "Label Studio": [{"data": {"text": row["text"]}, "annotations": choose(row["label"])} for row in ROWS],
    "spaCy's pairs": [[row["text"], {"cats": {name: name == row["label"] for name in "ab"}}] for row in ROWS],
    "spaCy corpus": [
        {"paragraphs": [{"raw": row["text"], "cats": [{"label": row["label"], "value": 1.0}]}]}
        for row in ROWS
    ],
    "SQuAD": {
        "version": "2",
        "data": [
            {
                "paragraphs": [
                    {"context": "c", "qas": [{"question": "q", "answers": a} for a in ([], [], [1])]}
                ]
            }
        ],
    },
}


@pytest.mark.parametrize("shape", REFUSED)
def test_a_shape_that_is_not_read_is_named_with_a_way_out_that_works(command, shape):
    Path("FILE").write_text(json.dumps(REFUSED[shape], indent=2))
    message = command("train", "FILE", "--format", "jsonl", "-o", "m.tally", status=2).err
    assert shape in message
    if not shutil.which("jq"):
        pytest.skip("jq is not on the PATH")
    subprocess.run(message[message.index("jq -c") :], shell=True, check=True)
    assert "3 rows, 2 " in command("train", "rows.jsonl", "--rule", "multinomial", "-o", "m.tally").out
