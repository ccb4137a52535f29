import json
import mailbox
from pathlib import Path

import naive
import pytest
from pytest import approx

from tallybayes import Classifier, load

TABLE = {"text": ["xx xx yy", "xx", "yy zz"], "plan": ["gold", "gold", "free"]}


@pytest.fixture
def predict(command):
    """Runs `predict` with a model of texts alone."""
    Classifier(rule="multinomial").fit(TABLE["text"], list("AAB")).save("m.tally")
    return lambda *arguments, **options: command("predict", "m.tally", *arguments, **options)


def test_rows_keep_their_order_and_fields(predict):
    asked = {"id": ["007", "=1", ""], "Text": ["zz zz", 'xx,\n"qq"', "qq"]}
    rows = naive.read_csv(predict(naive.write_csv("q.csv", asked)).out)
    assert list(rows[0]) == ["id", "Text", "predicted", "probability", "sure"]
    assert {name: [row[name] for row in rows] for name in asked} == asked
    assert [(row["predicted"], row["sure"]) for row in rows] == [("B", "true"), ("A", "true"), ("A", "false")]
    assert [float(row["probability"]) for row in rows[1:]] == approx([40 / 47, 2 / 3])


def test_top_adds_as_many_runners_up_as_there_are(predict):
    Path("q.jsonl").write_text('{"text": "xx"}\n')
    row = json.loads(predict("q.jsonl", "--top", 5).out)
    assert list(row)[1:] == ["predicted", "probability", "sure", "predicted_2", "probability_2"]
    assert (row["predicted_2"], row["probability_2"]) == ("B", approx(7 / 47))


def test_keep_filters_rows(predict):
    Path("q.txt").write_text("xx\nzz zz\nxx yy\n")
    assert predict("q.txt", "--keep", "A", "--output-format", "lines").out == "xx\nxx yy\n"
    assert len(naive.read_csv(predict("q.txt", "--keep", "A", "--keep", "B").out)) == 3
    assert "no class 'a'" in predict("q.txt", "--keep", "a", status=2).err


def test_a_second_prediction_needs_a_prefix(predict):
    predict(naive.write_csv("q.csv", TABLE), "-o", "once.csv")
    assert "--prefix" in predict("once.csv", status=2).err
    for row in naive.read_csv(predict("once.csv", "--prefix", "again_").out):
        assert row["again_probability"] == row["probability"]


def test_a_failure_leaves_the_old_output_and_the_inputs_whole(predict):
    Path("out.csv").write_text("old")
    good, bad = naive.write_csv("q.csv", TABLE), naive.write_csv("r.csv", {"a": [1], "b": [2]})
    assert "r.csv has no column 'text'" in predict(good, bad, "-o", "out.csv", status=2).err
    assert Path("out.csv").read_text() == "old"
    for output in ("q.csv", "m.tally"):
        assert "also an input" in predict(good, "-o", output, status=2).err


def test_a_table_that_lacks_a_column_is_not_taken_for_plain_lines(command):
    Classifier().fit(TABLE, list("AAB")).save("m.tally")
    Path("export").write_text("text,tier\nxx,gold\n")
    assert "no column 'plan'" in command("predict", "m.tally", "export", status=2).err


def test_an_absent_key_and_an_unseen_value_each_get_a_notice(command):
    Classifier().fit(TABLE, list("AAB")).save("m.tally")
    Path("q.jsonl").write_text(
        "".join(f'{{"txet": "xx", "plan": "{p}"}}\n' for p in ("Gold", "", "gold", "x"))
    )
    said = command("predict", "m.tally", "q.jsonl").err
    assert "starts with no 'text'" in said and "not seen in 2 rows, such as 'Gold'" in said
    assert command("predict", "m.tally", naive.write_csv("q.csv", TABLE)).err == ""


def test_several_labels_come_as_lists_likeliest_first(command):
    Classifier(rule="multinomial").fit(
        ["aa", "bb", "aa bb", "cc", "bb"], list(map(list, ["A", "B", "AB", "", "B"]))
    ).save("m.tally")
    asked = ["aa bb bb aa bb", "cc cc", "aa aa"]
    data = naive.write_csv("q.csv", {"text": asked})
    rows = list(
        map(json.loads, command("predict", "m.tally", data, "--output-format", "jsonl").out.splitlines())
    )
    assert [row["predicted"] for row in rows] == load("m.tally").predict(asked) == [["B", "A"], [], ["A"]]
    assert rows[0]["probability"] == approx(load("m.tally").predict_proba(asked)[0, ::-1])
    kept = naive.read_csv(command("predict", "m.tally", data, "--keep", "A").out)
    assert [row["predicted"] for row in kept] == ["B|A", "A"]
    assert "--top" in command("predict", "m.tally", data, "--top", 2, status=2).err


def test_mail_is_learned_and_filtered(command):
    def write(name, *subjects):
        envelope = "From a@example.org Mon Jan  1 10:00:00 2024\nFrom: a@example.org\n"
        Path(name).write_text("".join(f"{envelope}Subject: {words}\n\n{words}\n\n" for words in subjects))
        return name

    sources = (
        f"spam={write('s.mbox', 'win cash', 'cash prize')}",
        f"ham={write('h.mbox', 'team lunch', 'notes')}",
    )
    command("train", *sources, "--rule", "multinomial", "-o", "m.tally")
    command(
        "predict",
        "m.tally",
        write("new.mbox", "lunch notes", "win a prize"),
        "--keep=spam",
        "-o",
        "junk.mbox",
    )
    box = mailbox.mbox("junk.mbox")
    assert [message["subject"] for message in box] == ["win a prize"]
    box.close()


def test_piped_lines_go_to_a_text_column_whose_name_has_a_capital(command, monkeypatch):
    table = {"Text": ["xx", "yy"] * 3, "amount": [1.5, 1.5, 2.5, 2.5, 3.5, 3.5]}
    Classifier(text="Text", number="amount").fit(table, list("ABABAB")).save("m.tally")
    Path("lines").write_text("yy\n")
    with open("lines") as lines:
        monkeypatch.setattr("sys.stdin", lines)
        assert command("predict", "m.tally").out.splitlines()[1].startswith("yy,B,")
