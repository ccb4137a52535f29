import tracemalloc
from dataclasses import replace

from tallybayes import Classifier
from tallybayes.inspection.top_features import find_top_features
from tallybayes.model.model import FrozenWeights


def top_features(model, most=3):
    return find_top_features(model._model, most)


def pets():
    """Every row has `the` three times and a word of its own. Half of a class's rows have its mark."""
    marks = ["meow", "woof", "", ""]
    return [f"the the the once{row} {marks[row % 4]}" for row in range(80)], ["cat", "dog"] * 40


def test_without_counts_the_weights_are_used_with_a_notice(caplog):
    texts, labels = pets()
    table = {"text": texts, "size": [0, 1, 0.5, 1.5] * 20}
    model = Classifier(rule="multinomial", text=["text"], number=["size"]).fit(table, labels)._model
    shrunk = replace(model, state=FrozenWeights(model.schema, model.classes, model.state.rows, model.scorer))
    assert {label: set(names) for label, names in find_top_features(shrunk, 2).items()} == {
        "cat": {"text: meow", "size < 0.75"},
        "dog": {"text: woof", "size >= 0.75"},
    }
    assert "some may be rare" in caplog.text


def test_memory_does_not_follow_features_times_classes():
    model = Classifier(rule="ova").fit([f"the w{label}" for label in range(5000)], range(5000))
    tracemalloc.start()
    found = top_features(model)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found == {label: [f"w{label}"] for label in range(5000)}
    assert peak < 20e6
