import json
import tempfile
from pathlib import Path

import numpy as np
import pytest
from support.public import run, shrunk_to

from tallybayes import Classifier


def told(model, most=3):
    """Each class's features in `info --top`."""
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder, "m.tally"))
        top = json.loads(run("info", path, "--top", most, "--json"))["top"]
    labels = {str(label): label for label in model.classes_.tolist()}
    return {labels[name]: features for name, features in top.items()}


def pets():
    """Every row has `the` three times and a word of its own. Half of a class's rows have its mark."""
    marks = ["meow", "woof", "", ""]
    return [f"the the the once{row} {marks[row % 4]}" for row in range(80)], ["cat", "dog"] * 40


@pytest.mark.parametrize("rule", ["auto", "multinomial", "bernoulli"])
@pytest.mark.parametrize("weight", [1, 1 / 1024])
def test_neither_the_commonest_words_nor_rarities_are_listed(rule, weight):
    model = Classifier(rule=rule).fit(*pets(), sample_weight=[weight] * 80)
    assert told(model) == {"cat": ["meow"], "dog": ["woof"]}


def test_a_tiny_class_is_told_by_its_few_words():
    model = Classifier(rule="multinomial").fit(["xx xx yy", "xx", "yy zz"], ["A", "A", "B"])
    assert told(model, 1) == {"A": ["xx"], "B": ["zz"]}


def test_pairs_are_spelled_where_only_order_tells():
    rows = ["not good", "good not"] * 5, ["bad", "fine"] * 5
    assert told(Classifier().fit(*rows)) == {
        "bad": ["<start> not", "good <end>", "not good"],
        "fine": ["<start> good", "good not", "not <end>"],
    }
    assert told(Classifier(buckets=64).fit(*rows)) == {"bad": [], "fine": []}


def test_values_and_ranges_are_named_by_their_columns():
    table = {"size": np.repeat([1.5, 9.0], 20), "colour": ["red"] * 15 + ["blue"] * 25, "same": ["x"] * 40}
    model = Classifier(number=["size"], category=["colour", "same"]).fit(table, [0] * 20 + [1] * 20)
    assert told(model) == {0: ["size < 9", "colour = red"], 1: ["size >= 9", "colour = blue"]}


def test_with_several_labels_each_stands_against_the_rows_without_it():
    model = Classifier().fit(
        ["the sun", "the rain", "the sun rain", "the"] * 5, [["s"], ["r"], ["s", "r"], []] * 5
    )
    assert told(model, 1) == {"r": ["rain"], "s": ["sun"]}


def test_one_class_has_nothing_to_be_told_from():
    assert told(Classifier().fit(["xx", "xx"], ["A", "A"])) == {"A": []}


def test_a_shrunk_model_lists_common_words_before_long_rarities():
    marks = ["meow", "woof"], ["whiskerspurringkitten", "fetchingbarkingpuppy"]
    texts = [f"w{row // 2} {marks[row >= 72][row % 2]} v{row // 2}" for row in range(80)]
    model = Classifier(rule="multinomial", features="words,pairs,subwords").fit(texts, ["cat", "dog"] * 40)
    assert told(shrunk_to(model, 100_000), 1) == {"cat": ["meow"], "dog": ["woof"]}
