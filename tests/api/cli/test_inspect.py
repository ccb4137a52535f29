"""The commands `test`, `info` and `explain`."""

import csv
import json
import re
import subprocess
import sys
from math import log
from pathlib import Path

import pytest

from tallybayes import load

STYLE = re.compile(r"\x1b\[[0-9;]*m")


@pytest.fixture
def small(command):
    Path("t.csv").write_text("text,label\nxx xx yy,A\nxx,A\nyy zz,B\n")
    command("train", "t.csv", "--rule", "multinomial", "-o", "t.tally")
    return "t.tally"


@pytest.fixture
def desk(command, examples):
    command("train", examples / "tickets.csv", "--label", "queue", "-o", "desk.tally")
    return "desk.tally"


def test_test_prints_the_same_figures_for_people_and_as_json(command, small):
    Path("new.csv").write_text("text,truth,w\nxx,A,3\nzz,A,1\nzz,,5\nqq,C,1\n")
    arguments = "test", small, "new.csv", "--label", "truth", "--weight", "w"
    printed = command(*arguments, "--json")
    found = json.loads(printed.out)
    assert [*found] == [
        "rows",
        "accuracy",
        "baseline",
        "macro_f1",
        "auc",
        "average_precision",
        "log_loss",
        "ece",
        "coverage",
        "precision",
        "per_class",
    ]
    assert (found["rows"], found["accuracy"], found["coverage"], found["precision"]) == (5, 0.6, 0.8, 0.75)
    assert "skipped 1 row" in printed.err and "no class 'C'" in printed.err
    lines = [line.split() for line in command(*arguments).out.splitlines()]
    assert ["Accuracy", "60.0%"] in lines and ["A", "4", "0.750", "0.750", "0.750"] in [
        line[:5] for line in lines
    ]


def test_test_reads_a_piped_csv_once_even_for_a_report(command, desk, examples):
    piped = subprocess.run(
        [sys.executable, "-m", "tallybayes", "test", desk, "-", "--json", "--report", "r.html"],
        input=(examples / "later.csv").read_bytes(),
        capture_output=True,
        check=True,
    )
    assert piped.stdout.decode() == command("test", desk, examples / "later.csv", "--json").out
    assert "standard input, row " in Path("r.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("content", "message"), [("text,label\n", "no labelled rows"), ("text,other\nxx,A\n", "--label")]
)
def test_test_refuses_data_without_labels_and_keeps_an_old_report(command, small, content, message):
    Path("new.csv").write_text(content)
    Path("r.html").write_text("old")
    assert message in command("test", small, "new.csv", "--report", "r.html", status=2).err
    assert Path("r.html").read_text() == "old"


def test_a_report_never_replaces_an_input(command, small):
    for path in (small, "t.csv"):
        assert "also an input" in command("test", small, "t.csv", "--report", path, status=2).err


def test_only_the_report_needs_its_extra(command, small, monkeypatch):
    monkeypatch.setitem(sys.modules, "jinja2", None)
    assert "'report' extra" in command("test", small, "t.csv", "--report", "r.html", status=2).err
    assert "Accuracy" in command("test", small, "t.csv").out
    assert "<mark" in load(small).explain("xx")._repr_html_()


def test_info_is_the_librarys_with_the_telling_features_added(command, small):
    assert json.loads(command("info", small, "--json").out) == load(small).info()
    assert json.loads(command("info", small, "--json", "--top", 1).out)["top"] == {"A": ["xx"], "B": ["zz"]}
    lines = [line.split() for line in command("info", small, "--top", 1).out.splitlines()]
    assert ["Features:", "3"] in lines and ["B", "1", "zz"] in lines


def test_info_says_when_tuning_is_due(command, desk, examples):
    assert "made at 360 rows\n" in command("info", desk).out
    command("learn", desk, examples / "security.csv")
    assert "made at 360 rows; tuning is due" in command("info", desk).out


def test_info_serves_a_model_that_has_forgotten_everything(command, small):
    command("forget", small, "t.csv")
    assert command("info", small, "--top", 3).out.startswith("0 rows, 0 classes")
    assert "forgotten all" in command("explain", small, "xx", status=2).err
    assert "forgotten all" in command("test", small, "t.csv", status=2).err


def test_a_shrunk_model_is_described_and_tested(command, desk, examples):
    command("shrink", desk, "-o", "small.tally", "--size", "20kB")
    found = json.loads(command("info", "small.tally", "--json", "--top", 5).out)
    assert (found["rows"], found["shrunk"], found["tally_digest"]) == (360, True, None)
    assert 0 < found["features"] < load(desk).info()["features"]
    assert [len(names) for names in found["top"].values()] == [5] * 5
    assert "Accuracy" in command("test", "small.tally", examples / "later.csv", "--report", "r.html").out


def test_explain_gives_the_worked_case(command, small):
    found = json.loads(command("explain", small, "xx", "--against", "B", "--json").out)
    assert found["features"] == [{"feature": "xx", "contribution": pytest.approx(log(20 / 7))}]
    assert (found["bias"], found["margin"]) == pytest.approx((log(2), log(40 / 7)))
    other = json.loads(command("explain", small, "xx", "--label", "B", "--json").out)
    assert (other["predicted"], other["against"], other["margin"]) == ("A", "A", -found["margin"])
    assert command("explain", small, "XX").out.split()[-6:] == [
        "+1.050", "xx", "+0.693", "(bias)", "+1.743", "(margin)"
    ]  # fmt: skip


def test_explain_gives_a_line_for_each_row_of_a_file(command, desk, examples):
    lines = command("explain", desk, "--data", examples / "later.csv", "--json").out.splitlines()
    assert [json.loads(line)["predicted"] for line in lines] == [*load(desk).predict(examples / "later.csv")]
    assert "security.csv, row 30\n" in command("explain", desk, "--data", examples / "security.csv").out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [([], "TEXT"), (["xx", "--data", "t.csv"], "TEXT"), (["xx", "--against", "Z"], "no class 'Z'")],
)
def test_explain_refuses_what_it_cannot_do(command, small, arguments, message):
    assert message in command("explain", small, *arguments, status=2).err


def test_explain_sends_a_table_to_data(command, examples):
    flags = "--label", "queue", "--category", "plan", "--number", "seats"
    command("train", examples / "tickets.csv", *flags, "-o", "table.tally")
    assert "--data" in command("explain", "table.tally", "hello", status=2).err


def test_explain_colours_words_only_where_colour_is_wanted(command, small, monkeypatch):
    for name in ("FORCE_COLOR", "NO_COLOR", "TTY_COMPATIBLE"):
        monkeypatch.delenv(name, raising=False)
    plain = command("explain", small, "XX  qq Zz").out
    assert "text: XX  qq Zz\n" in plain and "\x1b" not in plain
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm-256color")
    coloured = command("explain", small, "XX  qq Zz").out
    styles = re.search(r"text: \x1b\[([\d;]+)mXX\x1b\[0m  qq \x1b\[([\d;]+)mZz\x1b\[0m\n", coloured)
    assert styles[1] != styles[2]
    assert STYLE.sub("", coloured).split() == plain.split()


@pytest.mark.parametrize("colour", ["", "1"])
def test_hostile_text_cannot_steer_the_terminal(command, monkeypatch, colour):
    monkeypatch.setenv("FORCE_COLOR", colour)
    hostile = "\x1b]0;t\x07\x1b[2J\x9b\r\u202e[red]:smile:[/]"
    with open("h.csv", "w", newline="", encoding="utf-8") as file:
        rows = [[f"aa {hostile}", f"v{hostile}", f"A{hostile}"], ["bb", "w", "=B"]] * 3
        csv.writer(file).writerows([["t\x1b[2J", "c\x1b[2J", "label"], *rows])
    command(
        "train", "h.csv", "--text", "t\x1b[2J", "--category", "c\x1b[2J", "--rule", "ova", "-o", "h.tally"
    )
    for arguments in (
        ["test", "h.csv"],
        ["info", "--top", 9],
        ["explain", "--data", "h.csv"],
        ["explain", hostile],
    ):
        for as_json in ([], ["--json"]):
            printed = command(arguments[0], "h.tally", *arguments[1:], *as_json).out
            assert not re.search("[\0-\t\x0b-\x1f\x7f-\x9f\u202e]", STYLE.sub("", printed))
            assert "[red]:smile:[/]" in printed
