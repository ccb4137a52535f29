"""Labels that a program wrote with its own notation are read rightly, or get a notice with a way out."""

import json
import re
import shlex

import numpy as np
import pandas as pd
import pytest

from tallybayes import Classifier, TallyError, load

TEXTS = ["app crashes now", "app crashes", "refund please", "hello there"]
TAGS = [["bug", "it's urgent"], ["bug"], ["a, b"], []]
PLAIN = [["bug", "urgent"], ["bug"], ["billing"], []]


def write(labels):
    pd.DataFrame({"text": TEXTS, "label": labels}).to_csv("t.csv", index=False)


def digest(labels):
    return Classifier(rule="multinomial").fit(TEXTS, labels).info()["tally_digest"]


@pytest.mark.parametrize("flags", [[], ["--multilabel"], ["--label-separator", ","]])
@pytest.mark.parametrize(
    ("tags", "spell"),
    [
        (TAGS, str),
        (TAGS, json.dumps),
        (TAGS, lambda tags: str(tuple(tags))),
        (TAGS, lambda tags: str(set(tags))),
        (TAGS, lambda tags: str(np.array(tags))),
        (TAGS, lambda tags: repr(np.array(tags, object))),
        (TAGS, lambda tags: str(list(np.array(tags)))),
        (PLAIN, lambda tags: "{" + ",".join(tags) + "}"),
        (PLAIN, lambda tags: "[" + ", ".join(tags) + "]"),
        ([["1", "2"], ["1"], ["3"], []], lambda tags: str(np.array(tags, int))),
    ],
)
def test_a_written_list_is_several_labels(command, tags, spell, flags):
    write([spell(each) for each in tags])
    said = command("train", "t.csv", "--rule=multinomial", "-o", "m.tally", *flags).err
    assert ("read as lists" in said) == (not flags)
    assert load("m.tally").info()["tally_digest"] == digest(tags)
    assert load("m.tally").learn("t.csv").forget("t.csv").info()["tally_digest"] == digest(tags)


@pytest.mark.parametrize(
    "labels",
    [
        ["['bug', 'urgent']", "bug", "billing", "bug"],
        ["bug|urgent", "bug", "urgent", "billing"],
        ["('bug', 'urgent')"] * 2 + ["('billing', 'urgent')"] * 2,
    ],
)
def test_what_may_be_a_list_gets_a_notice_whose_flag_works(command, labels):
    write(labels)
    said = command("train", "t.csv", "--rule=multinomial", "-o", "m.tally").err
    flags = shlex.split(re.search(r"train with (.*) \(", said)[1])
    command("train", "t.csv", "--rule=multinomial", "-o", "m.tally", *flags)
    assert load("m.tally").classes_.tolist() == ["billing", "bug", "urgent"]


@pytest.mark.parametrize(
    "form", ["b'{}'", "__label__{}", "tensor({})", "tensor({}, device='cuda:0')", "np.int64({})", '="{}"']
)
def test_notation_round_a_label_gets_a_notice_whose_command_works(command, form):
    write([form.format(row % 2) for row in range(4)])
    said = command("train", "t.csv", "--rule=multinomial", "-o", "m.tally").err
    command("relabel", "m.tally", *shlex.split(re.search("relabel MODEL (.*)", said)[1]))
    assert load("m.tally").classes_.tolist() == ["0", "1"]


@pytest.mark.parametrize("odd", ["{'name': 'bug'}", "[{'name': 'bug'}]", "nan", "\\N", "['bug'"])
def test_other_debris_is_named(caplog, odd):
    Classifier(rule="multinomial").fit(TEXTS, [odd, "a", "b", "a"])
    assert f"{odd!r} looks like" in caplog.text


@pytest.mark.parametrize("names", [("[removed]", "kept"), ("(0, 5]", "(5, 9]"), ("a, b", "C++ (old)")])
def test_names_with_brackets_are_classes(caplog, names):
    assert Classifier(rule="multinomial").fit(TEXTS, names * 2).classes_.tolist() == sorted(names)
    assert "list" not in caplog.text


def test_labels_in_brackets_keep_them_under_a_separator():
    model = Classifier(rule="multinomial", label_separator=",").fit(TEXTS, ["[bug],[ui]", "[bug]"] * 2)
    assert model.classes_.tolist() == ["[bug]", "[ui]"]


def test_a_written_indicator_matrix_is_not_read_as_the_labels_0_and_1():
    with pytest.raises(TallyError, match="indicator matrix"):
        Classifier(multilabel=True).fit(TEXTS, ["[0. 1.]", "[1. 0.]"] * 2)


@pytest.mark.parametrize("other", ["security.", "Security", "ｓｅｃｕｒｉｔｙ"])
def test_labels_look_alike_as_categories_do(caplog, other):
    Classifier(rule="multinomial").fit(TEXTS, ["security", other] * 2)
    assert "look alike" in caplog.text


@pytest.mark.parametrize("names", [("(none)", "(yes, really)"), ("[ ]", "[x]")])
def test_remarks_and_tick_boxes_are_not_taken_for_lists(names):
    assert Classifier(rule="multinomial").fit(TEXTS, names * 2).classes_.tolist() == sorted(names)
