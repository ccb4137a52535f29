"""`--score`, `--keep --above` and `--reasons`, against `predict_proba` and `explain`."""

import csv
import io
import re
from collections import defaultdict

import numpy as np
import pytest

from tallybayes import Classifier


def read_rows(text):
    return list(csv.DictReader(io.StringIO(text)))


@pytest.fixture(scope="module")
def tickets(examples):
    return read_rows((examples / "later.csv").read_text(encoding="utf-8"))


@pytest.fixture(scope="module")
def desk(examples):
    return Classifier(label="queue").fit(examples / "tickets.csv")


def predict(command, model, rows, *flags):
    model.save("m.tally")
    with open("rows.csv", "w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return read_rows(command("predict", "m.tally", "rows.csv", *flags).out)


def list_reasons(row):
    return [value for name, value in row.items() if name.startswith("reason_") and value]


def test_score_is_the_probability_of_that_class(command, desk, tickets):
    rows = predict(command, desk, tickets, "--score", "bug", "--top", "2", "--prefix", "p_")
    expected = desk.predict_proba(tickets)[:, desk.classes_.tolist().index("bug")]
    assert [float(row["p_score"]) for row in rows] == pytest.approx(expected)
    assert [row["p_predicted"] for row in rows] == desk.predict(tickets).tolist()


def test_above_keeps_rows_by_probability_whatever_was_predicted(command, desk, tickets):
    rows = predict(command, desk, tickets, "--keep", "bug", "--keep", "billing", "--above", "0.05")
    is_kept = (desk.predict_proba(tickets)[:, np.isin(desk.classes_, ["bug", "billing"])] > 0.05).any(axis=1)
    assert [row["body"] for row in rows] == [tickets[row]["body"] for row in np.flatnonzero(is_kept)]
    assert {row["predicted"] for row in rows} > {"bug", "billing"}


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--above", "0.5"], "needs --keep"),
        (["--keep", "bug", "--above", "80"], "from 0 to below 1"),
        (["--keep", "bug", "--above", "nan"], "from 0 to below 1"),
        (["--score", "bugs"], "no class 'bugs'"),
        (["--reasons", "101"], "from 1 to 100"),
    ],
)
def test_a_wrong_flag_is_refused_with_its_cause(command, desk, examples, flags, cause):
    desk.save("m.tally")
    assert cause in command("predict", "m.tally", examples / "later.csv", *flags, status=2).err


def share_among_words(model, text, label):
    """A word gets its own contribution, half of each pair's, and all of a pair's with an edge of the text."""
    shares = defaultdict(float)
    for each in model.explain(text, label=label).features:
        words = [word for word in each.feature.split(" ") if word not in ("<start>", "<end>")]
        for word in words:
            shares[word] += each.contribution / len(words)
    return shares


@pytest.mark.parametrize("score", [None, "bug"])
@pytest.mark.parametrize("settings", [{}, {"rule": "multinomial"}, {"refine": True}, {"multilabel": True}])
def test_reasons_are_the_words_that_explain_finds_strongest(command, examples, tickets, settings, score):
    model = Classifier(label="queue", text="body", **settings).fit(examples / "tickets.csv")
    flags = ["--score", score] if score else []
    for row in predict(command, model, tickets[:15], "--reasons", "3", *flags):
        if label := score or next(iter(re.findall("[a-z]+", row["predicted"])), None):
            shares = share_among_words(model, row["body"], label)
            strongest = sorted((share for share in shares.values() if share > 1e-6), reverse=True)[:3]
            assert [shares[word] for word in list_reasons(row)] == pytest.approx(strongest, abs=1e-5)
        else:
            assert not list_reasons(row)


def make_table(n_rows):
    random = np.random.default_rng(0)
    days = np.datetime64("2024-01-01") + random.integers(0, 365, n_rows)
    a, b, size = random.choice(["x", "y"], n_rows), random.choice(["x", "y"], n_rows), random.random(n_rows)
    labels = np.where(~np.is_busday(days), "weekend", np.where(a == b, "same", "other"))
    cells = zip(a.tolist(), b.tolist(), size.round(2).tolist(), map(str, days), strict=True)
    return [dict(zip(("a", "b", "size", "day"), row, strict=True)) for row in cells], labels


def test_a_number_and_a_date_are_one_reason_each(command):
    rows, labels = make_table(300)
    model = Classifier().fit(rows, labels)
    for given, row in zip(rows[:20], predict(command, model, rows[:20], "--reasons", "6"), strict=True):
        sums = defaultdict(float)
        for each in model.explain(given).features:
            sums["day" if " of day" in each.feature else each.feature.split()[0]] += each.contribution
        expected = sorted((name for name in sums if sums[name] > 1e-6), key=sums.get, reverse=True)
        assert [reason.partition(" = ")[0].split()[-1] for reason in list_reasons(row)] == expected


def test_a_cross_is_credited_to_its_columns(command):
    rows, labels = make_table(1500)
    model = Classifier(interactions=True).fit(rows, labels)
    for row in predict(command, model, rows[:50], "--reasons", "4"):
        reasons = list_reasons(row)
        assert len({reason.partition(" = ")[0].split()[-1] for reason in reasons}) == len(reasons)
        if row["predicted"] == "weekend":
            assert reasons[0] in ("weekday of day = Saturday", "weekday of day = Sunday")
        else:
            assert {f"a = {row['a']}", f"b = {row['b']}"} <= set(reasons[:3])


def test_no_rows_and_empty_texts_have_no_reasons(command):
    Classifier().fit(["refund my card", "the app crashes"], ["billing", "bug"]).save("m.tally")
    for text, n_rows in ("id,text\n", 0), ("id,text\n1,\n", 1):
        with open("rows.csv", "w") as file:
            file.write(text)
        printed = command("predict", "m.tally", "rows.csv", "--reasons", "2", "--score", "bug").out
        assert printed.startswith("id,text,predicted,probability,sure,score,reason_1,reason_2")
        assert list(map(list_reasons, read_rows(printed))) == [[]] * n_rows


def test_python_gives_the_columns_of_the_command(command, desk, tickets):
    rows = predict(command, desk, tickets, "--score", "bug", "--reasons", "2")
    table = desk.answers(tickets, score="bug", reasons=2)
    assert table.column_names == ["predicted", "probability", "sure", "score", "reason_1", "reason_2"]
    assert table["score"].to_pylist() == pytest.approx([float(row["score"]) for row in rows])
    annotated = desk.annotate(tickets, prefix="p_", score="bug", reasons=2)
    assert [row["p_reason_2"] for row in annotated] == [row["reason_2"] for row in rows]


@pytest.mark.parametrize("labels", [[0, 1], [False, True]])
def test_a_label_that_is_zero_or_false_can_be_scored(labels):
    model = Classifier().fit(["refund my card", "the app crashes"], labels)
    scores = model.answers(["refund"], score=labels[0])["score"].to_pylist()
    assert scores == model.predict_proba(["refund"])[:, 0].tolist()


def test_reasons_favour_the_predicted_class_where_a_cost_overrules_the_likeliest(examples, tickets):
    model = Classifier(label="queue", cost={"bug": 50}).fit(examples / "tickets.csv")
    own, scored = (model.answers(tickets, score=score, reasons=1).to_pylist() for score in (None, "bug"))
    bugs = [row for row, answer in enumerate(own) if answer["predicted"] == "bug"]
    assert min(own[row]["probability"] for row in bugs) < 0.2
    assert [own[row]["reason_1"] for row in bugs] == [scored[row]["reason_1"] for row in bugs]
