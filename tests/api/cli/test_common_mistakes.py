"""Easy slips in labels, arguments and streams."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tallybayes import Classifier, load


def save(labels):
    Classifier(rule="multinomial").fit(["good", "bad"], labels).save("m")


def shell(words, **options):
    line = ["sh", "-c", f'"$0" -m tallybayes {words}', sys.executable]
    return subprocess.run(line, capture_output=True, text=True, check=False, **options)


def test_joined_labels_are_refused_until_a_separator_splits_them(command):
    save([["a", "b"], ["c"]])
    before = Path("m").read_bytes()
    Path("d.csv").write_text("text,label\ngood,a|b\nbad,c\n")
    for name in ("learn", "forget", "tune", "test"):
        assert "--label-separator '|'" in command(name, "m", "d.csv", status=2 * (name != "test")).err
    split = ["m", "d.csv", "--label-separator", "|"]
    assert json.loads(command("test", *split, "--json").out)["accuracy"] == 1
    command("learn", *split)
    assert load("m").info()["classes"] == {"a": 2, "b": 2, "c": 2}
    command("forget", *split)
    assert Path("m").read_bytes() == before
    command("tune", *split)
    assert load("m").label_separator is None
    command("learn", "m", "d.csv", "--label-separator", ";")
    assert "a|b" in load("m").classes_


def test_an_integer_model_matches_1_point_0_and_is_wrong_about_text(command):
    save([1, 2])
    Path("d.csv").write_text("text,label\ngood,1.0\ngood,1\nbad,new\nbad,7\n")
    printed = command("test", "m", "d.csv", "--json", "--report", "r.html")
    assert json.loads(printed.out)["accuracy"] == 0.5
    assert "no class 7, 'new'" in printed.err
    assert "d.csv: the label 'new'" in command("learn", "m", "d.csv", status=2).err
    assert "'1', '1.0' look alike" in command("train", "d.csv", "--text", "text", "-o", "n").err


def test_train_says_when_nearly_all_texts_are_copies(command):
    for copies in (1, 50):
        Path("d.csv").write_text("text,label\n" + "good day,a\nbad luck,b\n" * copies)
        printed = command("train", "d.csv", "--text", "text", "-o", "m").out
        assert ("copies of 2 distinct texts" in printed) == (copies > 1)


def test_relabel_takes_negative_labels(command):
    save([-1, 1])
    command("relabel", "m", "-1=0", "-o", "n")
    assert load("n").classes_.tolist() == [0, 1]
    command("relabel", "m", "-1=other", "1=one")
    assert load("m").classes_.tolist() == ["one", "other"]


def test_explain_reads_standard_input_for_a_dash(command):
    save(["a", "b"])
    assert json.loads(shell("explain m - --json", input="good\n").stdout)["label"] == "a"


@pytest.mark.parametrize(
    ("words", "status", "said"),
    [("info m >&-", 0, ""), ("predict m <&-", 2, "input is closed"), ("predict m 2>&-", 0, "good,a")],
)
def test_closed_streams_give_no_traceback(command, words, status, said):
    save(["a", "b"])
    done = shell(words, input="good\n")
    assert done.returncode == status
    assert said in done.stdout + done.stderr
    assert "Traceback" not in done.stderr


def test_a_size_may_be_in_binary_units(command):
    save(["a", "b"])
    command("shrink", "m", "-o", "n", "--size", "2KiB")
    assert Path("n").stat().st_size <= 2048


def test_messages_read_well(command):
    Path("d.jsonl").write_text('{"text": "cut')
    assert " at at " not in command("train", "d.jsonl", "-o", "m", status=2).err
    Classifier().fit(["good"], ["a"]).save("m")
    Path("d.csv").write_text("text,label\nbad,b\n")
    assert "1 row and 1 class," in command("learn", "m", "d.csv").err
