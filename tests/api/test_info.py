import json

import pytest

from tallybayes import Classifier

TEXTS, LABELS = ["xx xx yy", "xx", "yy zz"], ["A", "A", "B"]


def test_rows_are_whole_numbers_where_they_can_be():
    found = Classifier(rule="multinomial").fit(TEXTS, LABELS, [1, 1.5, 0.5]).info()
    assert json.dumps([found["rows"], found["classes"]]) == '[3, {"A": 2.5, "B": 0.5}]'


@pytest.mark.parametrize(
    ("features", "count"), [("words", 3), ("pairs", 8), ("words,pairs", 11), ("subwords", 9)]
)
def test_features_are_those_with_weights(features, count):
    assert Classifier(rule="ova", features=features).fit(TEXTS, LABELS).info()["features"] == count


def test_a_table_counts_each_value_and_each_number_column():
    found = Classifier(category=["c"], number=["x"]).fit({"c": [*"ppq"], "x": [1, 2, 3]}, LABELS).info()
    assert (found["features"], found["columns"]) == (3, {"c": "category", "x": "number"})


def test_several_labels_count_each_row_once():
    found = Classifier().fit(TEXTS, [["A", "B"], ["A"], []]).info()
    assert (found["rows"], found["classes"], found["multilabel"]) == (3, {"A": 2, "B": 1}, True)


def test_the_estimate_keeps_the_rows_at_which_it_was_made():
    model = Classifier().fit(TEXTS, LABELS)
    before = model.info()
    after = model.learn(TEXTS * 2, LABELS * 2).info()
    assert (before["tuning_is_due"], after["tuning_is_due"]) == (False, True)
    assert (after["rows"], after["tuned_at_rows"]) == (9, 3)
    assert after["tally_digest"] == Classifier().fit(TEXTS * 3, LABELS * 3).info()["tally_digest"]
    assert after["tally_digest"] != before["tally_digest"]


def test_a_model_with_no_classes_left_is_described():
    found = Classifier().fit(TEXTS, LABELS).forget(TEXTS, LABELS).info()
    assert (found["rows"], found["classes"], found["features"], found["estimated_accuracy"]) == (
        0,
        {},
        0,
        None,
    )
