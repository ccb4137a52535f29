"""Columns whose first rows mislead get the right kind, or a notice."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from tallybayes import Classifier, TallyError

EMPTY = 10_000
TOKENS = [["refund", "my", "card"], ["the", "app", "crashes", "again"]] * 3


def fit(X, rows, **arguments):
    return Classifier(rule="multinomial", **arguments).fit(X, ["ab"[row % 2] for row in range(rows)])


def kinds(X, rows, **arguments):
    return fit(X, rows, **arguments).info()["columns"]


@pytest.mark.parametrize("as_stream", [False, True])
def test_a_column_that_starts_empty_gets_the_kind_of_its_later_cells(as_stream):
    late = {
        "number": [f"{row}.5" for row in range(30)],
        "text": [f"please call me back {row}" for row in range(30)],
        "vector": np.random.default_rng(0).normal(size=(30, 16)).tolist(),
    }
    table = pa.table({f"late {kind}": [None] * 2 * EMPTY + cells for kind, cells in late.items()})
    for arguments, expected in (({}, late), ({"vector": "late vector"}, ["vector"])):
        found = kinds(table.to_reader(EMPTY) if as_stream else table, len(table), **arguments)
        assert found == {f"late {kind}": kind for kind in expected}


def test_a_column_that_stays_empty_beyond_reach_gets_a_notice(caplog):
    table = pa.table({"late": pa.nulls(20 * EMPTY, pa.float64())})
    kinds(table.to_reader(EMPTY), len(table))
    assert "'late' is empty in the first" in caplog.text


def test_a_key_that_appears_late_gets_a_notice(tmp_path, caplog):
    paths = [tmp_path / "first.jsonl", tmp_path / "second.jsonl"]
    paths[0].write_text('{"label": "a", "plan": "free"}\n' * EMPTY)
    paths[1].write_text(json.dumps({"label": "b", "plan": "team", "seats": 3}))
    Classifier(rule="multinomial").fit(paths)
    assert "'seats' first appears after" in caplog.text
    assert "seats" in Classifier(rule="multinomial").fit(paths[::-1]).info()["columns"]


def test_ids_are_set_aside_where_a_tenth_of_the_rows_repeat(caplog):
    rows = [*range(180), *range(20)]
    table = {"id": [7 * row for row in rows], "n": rows, "ticket": [f"TKT-{row}" for row in rows]}
    assert kinds({**table, "plan": ["free", "team"] * 100}, 200) == {"plan": "category"}
    assert "set aside 'id', 'n', 'ticket'" in caplog.text


def test_ids_that_repeat_more_often_get_a_notice(caplog):
    kinds({"ticket": [f"T-{row // 2}" for row in range(200)]}, 200)
    assert "if it is an id" in caplog.text


@pytest.mark.parametrize("form", ["{} {:04}", "{}*{:04}", "{}#{}"])
@pytest.mark.parametrize("branches", [60, 400])
def test_payees_are_text(form, branches):
    payees = [form.format(["MARKT", "TANKE"][row % 2], row % branches) for row in range(400)]
    model = fit({"payee": payees, "plan": ["free"] * 400}, 400)
    assert model.info()["columns"]["payee"] == "text"
    assert model.predict([{"payee": form.format("MARKT", 9999)}]).tolist() == ["a"]


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame({"tokens": TOKENS}),
        pl.DataFrame({"tokens": pl.Series(TOKENS, dtype=pl.List(pl.Categorical))}),
    ],
)
def test_a_column_of_token_lists_is_text(frame):
    model = fit(frame, 6)
    assert model.info()["columns"] == {"tokens": "text"}
    assert model.predict([{"tokens": ["card", "refund"]}]).tolist() == ["a"]


def test_uneven_lists_of_token_ids_are_text():
    table = {"input_ids": [[101, 5, 7], [101, 9, 8, 3]] * 3}
    assert kinds(table, 6) == kinds(pa.table(table), 6) == {"input_ids": "text"}


def test_a_hugging_face_dataset_holds_its_labels_or_is_given_them():
    dataset = pytest.importorskip("datasets").Dataset.from_dict({"tokens": TOKENS, "label": [0, 1] * 3})
    for arguments in ([dataset], [dataset, dataset["label"]]):
        assert Classifier(rule="multinomial").fit(*arguments).score(*arguments) == 1


def test_bare_token_lists_are_given_the_way_out(caplog):
    with pytest.raises(TallyError, match="lists of tokens"):
        fit(TOKENS, 6)
    model = fit([" ".join(tokens) for tokens in TOKENS], 6)
    with pytest.raises(TallyError, match="lists of tokens"):
        model.predict(TOKENS[:1])
    fit([list("abcdef"), list("fedcba")], 2)
    assert "lists of tokens" in caplog.text
