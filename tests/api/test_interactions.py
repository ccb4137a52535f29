"""`interactions=True` and `train --interactions`, on made-up tables whose interactions are known."""

import copy
import json
import logging
import math
import os
import pickle
import threading
from datetime import datetime, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest
from support import documented
from support.crossed import is_in_cell, make_table, train
from support.public import digest, header, saved_bytes

from tallybayes import Classifier, TallyError

ROWS, LATER = make_table(), make_table(seed=1)
LABELS = [row["label"] for row in ROWS]


@pytest.fixture(scope="module")
def trained():
    return train(ROWS)


@pytest.fixture
def model(trained):
    return copy.deepcopy(trained)


def change(rows, **makers):
    return [row | {name: make(row) for name, make in makers.items()} for row in rows]


def test_crosses_learn_what_the_columns_apart_cannot(model):
    assert Classifier().fit(ROWS).score(LATER) < 0.6
    assert model.score(LATER) > 0.9
    assert model.info()["estimated_accuracy"] == pytest.approx(model.score(LATER), abs=0.06)
    strongest = model.info()["crosses"][0]
    assert {"plan", "seats"} <= set(strongest["columns"])
    assert any(is_in_cell(row, strongest["example"]) for row in ROWS)


@pytest.mark.parametrize("values", [("p", "q"), (False, True), (0, 1)])
def test_two_columns_whose_rows_repeat_by_nature_get_one_cross(values):
    pairs = np.random.default_rng(0).integers(2, size=(400, 2)).tolist()
    rows = [{"a": values[a], "b": values[b], "label": a ^ b} for a, b in pairs]
    model = train(rows)
    assert model.score(rows) == 1
    assert [cross["columns"] for cross in model.info()["crosses"]] == [["a", "b"]]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("times", [1, 2], ids=["once", "twice"])
def test_shuffled_labels_keep_no_crosses(seed, times, caplog):
    rows = change(ROWS, other=lambda row: row["spend"] ** 2) * times
    labels = np.random.default_rng(seed).permutation(LABELS).tolist() * times
    rows = [row | {"label": label} for row, label in zip(rows, labels, strict=True)]
    with caplog.at_level(logging.INFO, "tallybayes"):
        model = train(rows)
    assert "none clearly helped" in caplog.text
    assert saved_bytes(model) == saved_bytes(Classifier().fit(rows))


@pytest.mark.parametrize(
    "rows",
    [
        ROWS[:1],
        ROWS[:12],
        change(ROWS, label=lambda row: "stays"),
        change(ROWS, plan=lambda row: "team", seats=lambda row: 1, region=lambda row: None),
        [{"seats": row["seats"], "label": row["label"]} for row in ROWS],
    ],
    ids=["one row", "few rows", "one class", "constant columns", "one column"],
)
def test_with_nothing_to_search_the_model_is_the_plain_one(rows):
    assert saved_bytes(train(rows)) == saved_bytes(Classifier().fit(rows))


@pytest.mark.parametrize(
    "makers",
    [
        {"plan": lambda row: None if row["plan"] == "free" else "team"},
        {"plan": lambda row: {"free": '"a"=<b>', "team": "猫\0猫"}[row["plan"]]},
        {"seats": lambda row: row["seats"] and row["seats"] * 5e98},
        {"seats": lambda row: 1 if (row["seats"] or 0) >= 10 else None},
        {"(crosses)": lambda row: row["region"]},
        {"text": lambda row: f"about {row['region']}", "photo": lambda row: [row["spend"], 1.0, 2.0]},
        {"label": lambda row: [row["label"], *["northern"] * (row["region"] == "north")]},
        {"label": lambda row: f"{row['label']} in the {row['region']}"},
    ],
    ids=["missing", "odd values", "huge", "present", "name", "text and vector", "multilabel", "classes"],
)
def test_the_interaction_is_found_in_other_forms(makers):
    model, later = train(change(ROWS, **makers)), change(LATER, **makers)
    assert model.score(later) > 0.85
    assert np.array_equal(pickle.loads(pickle.dumps(model)).predict_proba(later), model.predict_proba(later))


@pytest.mark.parametrize("scale", [0.01, 1e9])
def test_weights_may_be_fractions_or_huge(scale):
    rows = [row | {"weight": scale * (1 + at % 3 / 4)} for at, row in enumerate(ROWS)]
    assert train(rows, weight="weight").score(LATER) > 0.88


@pytest.mark.parametrize(
    ("part", "holds"),
    [
        ("weekday", lambda moment: moment.weekday() >= 5),
        ("hour", lambda moment: moment.hour >= 18),
        ("month", lambda moment: moment.month > 8),
    ],
)
def test_a_part_of_a_date_is_crossed(part, holds):
    hours = np.random.default_rng(5).integers(366 * 24, size=len(ROWS)).tolist()
    moments = [datetime(2024, 1, 1) + timedelta(hours=hour) for hour in hours]
    rows = [
        {"at": moment, "plan": row["plan"], "label": holds(moment) ^ (row["plan"] == "team")}
        for row, moment in zip(ROWS, moments, strict=True)
    ]
    model = train(rows[:450])
    crosses = [cross["columns"] for cross in model.info()["crosses"]]
    assert model.score(rows[450:]) > 0.95
    assert {f"{part} of at", "plan"} <= set(crosses[0])
    assert all(len(columns) == 2 for columns in crosses if "month of at" in columns)


def test_a_cells_contribution_follows_from_the_rows_that_fit_its_words(model):
    saved, prior = header(model), LABELS.count("stays") / len(LABELS)
    coefficients, columns = saved["recipe"]["columns"][0], saved["schema"]["columns"]
    cells = [documented.read_cells(columns, row)["(crosses)"] for row in ROWS]
    on_edges = [row | {"seats": seats} for row, seats in zip(LATER, (9, 10, 9.5, None, -5), strict=False)]
    for row in [*LATER[:10], *on_edges]:
        explanation = model.explain(row, "leaves", label="stays")
        lines = {each.feature: each.contribution for each in explanation.features if " and " in each.feature}
        assert lines and all(is_in_cell(row, line) for line in lines)
        mates = {line: [is_in_cell(other, line) for other in ROWS] for line in lines}
        expected = dict.fromkeys(lines, 0.0)
        for cross, word in enumerate(documented.read_cells(columns, row)["(crosses)"]):
            same = [words[cross] == word for words in cells]
            if any(same) and coefficients[cross]:
                line = next(line for line in lines if mates[line] == same)
                labels = [label for label, fits in zip(LABELS, same, strict=True) if fits]
                odds = (labels.count("stays") / prior + 1) / (labels.count("leaves") / (1 - prior) + 1)
                expected[line] += coefficients[cross] * math.log(odds)
        for same in mates.values():  # Different words may happen to fit the same rows.
            alike = [line for line in lines if mates[line] == same]
            assert sum(map(lines.get, alike)) == pytest.approx(sum(map(expected.get, alike)), abs=1e-5)
        total = explanation.bias + sum(each.contribution for each in explanation.features)
        assert total == pytest.approx(model.decision_function([row])[0], abs=1e-6)


def test_the_order_of_rows_the_threads_and_the_source_do_not_change_the_file(model):
    assert saved_bytes(train(ROWS[::-1], threads=1)) == saved_bytes(model)
    batches = iter(pa.Table.from_pylist(ROWS).to_batches(70))
    assert saved_bytes(train(batches, threads=2)) == saved_bytes(model)


def test_learning_and_forgetting_are_exact(model, trained):
    assert digest(model.learn(LATER)) == digest(Classifier(like=trained).fit(ROWS + LATER))
    assert digest(model.forget(ROWS)) == digest(Classifier(like=trained).fit(LATER))
    assert not model.forget(LATER).info()["classes"]
    assert digest(model.learn(ROWS)) == digest(trained)


def test_rows_whose_values_were_learned_but_not_together_cannot_be_forgotten():
    rows = [{"a": a, "b": b, "label": a == b} for a in "pq" for b in "pq"] * 100
    with pytest.raises(TallyError, match="forget"):
        train(rows).forget([{"a": "p", "b": "q", "label": True}])


def test_relabelling_gives_the_counts_of_the_new_labels(model, trained):
    renamed = change(ROWS, label=lambda row: row["label"].replace("leaves", "walks"))
    assert digest(model.relabel({"leaves": "walks"})) == digest(Classifier(like=trained).fit(renamed))


def test_tuning_on_the_same_rows_reserves_the_same_rows(model, trained):
    assert saved_bytes(model.tune(ROWS)) == saved_bytes(trained)
    assert 0.15 < header(model)["estimate"]["sample"] / len(ROWS) < 0.25
    assert header(model.tune(LATER, holdout=True))["estimate"]["sample"] == len(LATER)


def test_an_audit_finds_wrong_labels_and_names_each_cell_once(model):
    for row in model.audit(ROWS).slice(0, 10).to_pylist():
        assert row["predicted"] != row["label"]
        assert ((row["plan"] == "team") ^ (row["seats"] >= 10)) == (row["predicted"] == "stays")
        reasons = row["words"].split(", ")
        assert len(set(reasons)) == len(reasons)
        assert " and " in reasons[0] and is_in_cell(row, reasons[0])


def test_compare_gives_the_estimate_that_training_gives(model):
    info = model.info()
    expected = {"crosses": len(info["crosses"]), "accuracy": info["estimated_accuracy"]}
    assert Classifier().compare(ROWS)["interactions"] == expected
    assert Classifier().compare(["a b", "c d"], ["x", "y"])["interactions"] is None


def test_the_report_shows_crosses_in_words(model, tmp_path):
    model.report(LATER, path=tmp_path / "report.html")
    assert "plan = team and " in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("options", "cause"), [({"refine": True}, "cannot be used together"), ({"rule": "ova"}, "rule 'auto'")]
)
def test_refining_and_classic_rules_are_refused(options, cause):
    with pytest.raises(TallyError, match=cause):
        train(ROWS, **options)


def test_the_command_suggests_interactions_and_finds_them_in_a_pipe(model, command, tmp_path):
    pyarrow.csv.write_csv(pa.Table.from_pylist(ROWS), file := tmp_path / "rows.csv")
    assert "--interactions" in "".join(command("train", file, "-o", "plain.tally"))
    os.mkfifo(pipe := tmp_path / "pipe")
    writer = threading.Thread(target=pipe.write_bytes, args=[file.read_bytes()], daemon=True)
    writer.start()
    command("train", pipe, "--format", "csv", "--interactions", "-o", "m.tally")
    writer.join()
    info = json.loads(command("info", "m.tally", "--json").out)
    assert (info["tally_digest"], info["crosses"]) == (digest(model), model.info()["crosses"])
    assert info["crosses"][0]["example"] in command("info", "m.tally").out


def test_a_cluster_gives_the_same_counts(model, command, tmp_path):
    pytest.importorskip("distributed")
    for name, rows in (("a.csv", ROWS[:250]), ("b.csv", ROWS[250:])):
        pyarrow.csv.write_csv(pa.Table.from_pylist(rows), tmp_path / name)
    command(
        "train", "a.csv", "b.csv", "--interactions", "--cluster", "local", "--threads", 1, "-o", "m.tally"
    )
    assert json.loads(command("info", "m.tally", "--json").out)["tally_digest"] == digest(model)
