"""Small inputs with known answers, through the library and through the command."""

import json
from pathlib import Path

import naive
import numpy as np
import pytest
from pytest import approx

from tallybayes import Classifier, TallyError, load

T = {"text": ["xx xx yy", "xx", "yy zz"], "label": ["A", "A", "B"]}
G = {"x": [0, 2, 4, 6], "label": ["A", "A", "B", "B"]}
RULES = ["auto", "multinomial", "ova", "complement", "bernoulli"]


class Library:
    def train(self, table, rule="multinomial", **options):
        self.model = Classifier(rule=rule, **options).fit(table)
        return self

    def change(self, verb, table):
        getattr(self.model, verb)(table)
        return self

    def ask(self, **row):
        """Each class's probability, and `sure`."""
        shares = dict(zip(self.model.classes_, self.model.predict_proba([row])[0], strict=True))
        return {**shares, "sure": self.model.answers([row])["sure"][0].as_py()}

    def saved(self):
        self.model.save("m.tally")
        return Path("m.tally").read_bytes()


class Command:
    def __init__(self, command):
        self.command = command

    def run(self, *arguments):
        try:
            return self.command(*arguments)
        except AssertionError as failure:
            self.command(*arguments, status=2)
            raise TallyError(str(failure)) from None

    def train(self, table, rule="multinomial", **options):
        flags = [f"--{name}={value}" for name, value in options.items()]
        self.run("train", naive.write_csv("t.csv", table), "-o", "m.tally", "--rule", rule, *flags)
        return self

    def change(self, verb, table):
        self.run(verb, "m.tally", naive.write_csv("t.csv", table))
        return self

    def ask(self, **row):
        Path("q.jsonl").write_text(json.dumps(row))
        answer = json.loads(self.run("predict", "m.tally", "q.jsonl", "--top", 9).out)
        ranks = [name.removeprefix("predicted") for name in answer if name.startswith("predicted")]
        return {"sure": answer["sure"], **{answer[f"predicted{r}"]: answer[f"probability{r}"] for r in ranks}}

    def saved(self):
        return Path("m.tally").read_bytes()


@pytest.fixture(params=["library", "command"])
def door(request, command):
    return Library() if request.param == "library" else Command(command)


CATEGORIES = {"a": ["p", "p", "q"], "b": ["p", "p", "q"], "label": ["A", "A", "B"]}
KNOWN = {
    "multinomial": (T, {}, {"text": "xx"}, 40 / 47),
    "ova": (T, {"rule": "ova"}, {"text": "xx"}, 40 / 47),
    "a long text": (T, {}, {"text": "yy " * 3000}, 0),
    "a prior": (T, {"prior": "A=0.1,B=0.9"}, {"text": "xx"}, 20 / 83),
    "weights": ({**T, "w": [1, 1, 3]}, {"weight": "w"}, {"text": "xx"}, 24 / 31),
    "gaussian": (G, {"number": "x"}, {"x": 2}, 0.982014),
    "a far number": (G, {"number": "x"}, {"x": 500}, 0),
    "a missing number": (G, {"number": "x"}, {"x": None}, 1 / 2),
    "other units": ({**G, "y": [0, 2e6, 0, 2e6]}, {}, {"x": 2, "y": 1e6}, 0.982014),
    "a weight of zero": (
        {"x": [0, 2, 4, 6, 1e6], "label": list("AABBB"), "w": [1, 1, 1, 1, 0]},
        {"weight": "w"},
        {"x": 2},
        0.982014,
    ),
    "a constant": ({"x": [5, 5, 5], "label": list("AAB")}, {}, {"x": 5}, 2 / 3),
    "an unseen category": (CATEGORIES, {}, {"a": "unseen", "b": "p"}, 9 / 11),
    "a missing category": (CATEGORIES, {}, {"a": None, "b": "p"}, 9 / 11),
    "an unknown word": (T, {}, {"text": "xx qq"}, 40 / 47),
    "one letter": ({"text": ["plan b", "plan c"], "label": ["A", "B"]}, {}, {"text": "b"}, 2 / 3),
    "emoji": ({"text": ["👍", "👎"], "label": ["A", "B"]}, {}, {"text": "👍"}, 2 / 3),
    "han": ({"text": ["我喜欢猫", "他讨厌狗"], "label": ["A", "B"]}, {}, {"text": "猫"}, 2 / 3),
    "a surrogate and NUL": (T, {}, {"text": "\ud800xx\0"}, 40 / 47),
}


@pytest.mark.parametrize("case", KNOWN)
def test_known_probabilities(door, case):
    table, options, row, expected = KNOWN[case]
    answer = door.train(table, **options).ask(**row)
    assert (answer["A"], answer["B"]) == approx((expected, 1 - expected), abs=1e-6)
    assert answer["B"] <= 1


def test_a_prior_whose_floats_do_not_quite_add_up_is_accepted(door):
    answer = door.train({**T, "label": list("ABC")}, prior="A=0.7,B=0.2,C=0.1").ask(text="")
    assert [answer[label] for label in "ABC"] == approx([0.7, 0.2, 0.1])


@pytest.mark.parametrize(
    ("options", "message"),
    [({"prior": "A=5,B=-1"}, "at least 0"), ({"alpha": 0}, "above 0"), ({"weight": "w"}, "negative")],
)
def test_impossible_numbers_are_refused(door, options, message):
    with pytest.raises(TallyError, match=message):
        door.train({**T, "w": [1, -1, 1]}, **options)


@pytest.mark.parametrize("text", ["", "qq " * 10])
def test_a_text_with_no_known_word_gets_the_prior_and_is_not_sure(door, text):
    answer = door.train(T).ask(text=text)
    assert (answer["A"], answer["sure"]) == (approx(2 / 3), False)
    assert door.ask(text="xx")["sure"]


def test_predicting_changes_nothing(door):
    before = door.train(T).saved()
    door.ask(text="xx qq")
    assert door.saved() == before


def test_text_labels_come_back_exactly(door):
    door.train({**T, "label": ["not spam", "not spam", "réclamation 投诉"]}).saved()
    assert door.ask(text="xx")["réclamation 投诉"] == approx(7 / 47)
    assert load("m.tally").predict(["xx", "zz zz"]).tolist() == ["not spam", "réclamation 投诉"]


@pytest.mark.parametrize("pair", [(10, -1), (True, False), (2**63 - 1, 0), (" a\0", "\ud800"), ("1", "01")])
def test_labels_keep_their_type_through_a_file(tmp_path, pair):
    Classifier(rule="multinomial").fit(T["text"], [pair[0], *pair]).save(tmp_path / "m.tally")
    found = load(tmp_path / "m.tally").predict(["xx", "zz zz"]).tolist()
    assert repr(found) == repr(list(pair))


def test_a_csv_label_matches_the_integer_that_is_spelled_the_same(command):
    Classifier(rule="multinomial").fit(T["text"], [10, 10, -1]).save("m.tally")
    door = Command(command).change("learn", {"text": ["zz zz"], "label": ["7"]})
    assert door.ask(text="zz") == approx({10: 2 / 9, -1: 14 / 45, 7: 7 / 15, "sure": True})
    with pytest.raises(TallyError, match="'007'"):
        door.change("learn", {"text": ["zz"], "label": ["007"]})


def test_labels_that_look_missing_or_numeric_are_classes(door):
    assert set(door.train({**T, "label": ["007", "NA", "None"]}).ask(text="")) == {
        "007",
        "NA",
        "None",
        "sure",
    }


@pytest.mark.parametrize(
    "labels", [["1", "1", 1], [1, 1, "1"], ["A", "B", None], [1, 2, np.nan], [1, 2, 0.5], ["A", "B", ""]]
)
def test_a_bad_label_in_python_is_refused_by_row(labels):
    with pytest.raises(TallyError, match="row 2"):
        Classifier().fit(T["text"], labels)


@pytest.mark.parametrize("rule", RULES)
def test_one_class_trains_with_a_notice_and_can_learn_a_second(door, caplog, rule):
    door.train({"text": ["xx", "xx yy"], "label": ["A", "A"]}, rule)
    assert "all rows have the label 'A'" in caplog.text
    assert door.ask(text="zz xx")["A"] == 1
    assert door.change("learn", {"text": ["zz", "zz ww"], "label": ["B", "B"]}).ask(text="zz")["B"] > 0.5


@pytest.mark.parametrize("rule", RULES)
def test_a_surrogate_or_nul_can_be_learned(rule):
    rows = {"text": ["xx\ud800", "\0yy"], "kind": ["\udc00", "a\0"]}
    assert Classifier(rule=rule).fit(rows, ["A", "B"]).predict(rows).tolist() == ["A", "B"]


def test_a_new_class_is_learned(door):
    answer = door.train(T).change("learn", {"text": ["zz zz"], "label": ["C"]}).ask(text="zz")
    assert [answer[label] for label in "ABC"] == approx([2 / 9, 14 / 45, 7 / 15])


def test_a_row_cannot_be_forgotten_twice(door):
    row = {"text": ["yy zz"], "label": ["B"]}
    before = door.train(T).change("forget", row).saved()
    with pytest.raises(TallyError, match="has not learned"):
        door.change("forget", row)
    assert door.saved() == before


@pytest.mark.parametrize("rule", ["auto", "multinomial"])
def test_a_forgotten_word_leaves_the_file(door, rule):
    row, before = {"text": ["wwolkenstein"], "label": ["B"]}, door.train(T, rule).saved()
    assert b"wwolkenstein" in door.change("learn", row).saved()
    assert door.change("forget", row).saved() == before


def test_numbers_learned_in_batches_are_as_in_one(door):
    whole = door.train(G).saved()
    door.train({"x": [0, 2], "label": ["A", "A"]})
    for x in (4, 6):
        door.change("learn", {"x": [x], "label": ["B"]})
    assert door.saved() == whole


@pytest.mark.parametrize("missing", ["NA", "?", ""])
def test_a_semicolon_file_has_decimal_commas_and_missing_numbers(command, missing):
    Path("t.csv").write_text(f"x;label\n1,5;A\n2;A\n{missing};B\n4;B\n")
    command("train", "t.csv", "--rule", "multinomial", "-o", "m.tally")
    clean = Library().train({"x": [1.5, 2, None, 4], "label": list("AABB")})
    assert Command(command).saved() == clean.saved()


def test_an_ambiguous_number_is_named(door):
    with pytest.raises(TallyError, match="column 'x': '1,234' could"):
        door.train({**G, "x": ["0", "2", "1,234", "6"]})


def test_labels_that_differ_in_case_get_a_notice_with_the_command_that_joins_them(command):
    data = naive.write_csv("t.csv", {**T, "label": ["Spam", "spam", "ham"]})
    said = command("train", data, "-o", "m.tally").err
    assert "'Spam', 'spam'" in said and "tallybayes relabel MODEL Spam=spam" in said
    command("relabel", "m.tally", "Spam=spam")
    assert load("m.tally").classes_.tolist() == ["ham", "spam"]


def test_rows_of_a_file_with_no_label_are_skipped_and_counted(command):
    data = naive.write_csv("u.csv", {"text": [*T["text"], "qq", "rr"], "label": [" A", "A ", "B", "", " "]})
    assert "skipped 2 rows" in command("train", data, "--rule", "multinomial", "-o", "m.tally").err
    assert Command(command).saved() == Library().train(T).saved()
