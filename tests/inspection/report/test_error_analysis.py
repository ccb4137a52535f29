from collections import Counter
from functools import partial

import numpy as np
import pytest
from sklearn.metrics import confusion_matrix

from tallybayes import Classifier
from tallybayes._util.chunks import chunk_size
from tallybayes.inspection.metrics import sum_metrics
from tallybayes.inspection.report.error_analysis import MAX_MISTAKES, ErrorAnalysis
from tallybayes.io.memory import MemorySource
from tallybayes.training.labelled_source import LabelledSource


def gathered(model, texts, labels):
    analysis = ErrorAnalysis(model._model)
    sum_metrics(model._model, LabelledSource(MemorySource(texts, {"label": labels})), analysis.add)
    return analysis


@pytest.fixture
def tested(monkeypatch):
    random = np.random.default_rng(0)
    labels = random.integers(0, 3, 800)
    texts = [" ".join(f"w{word:.0f}" for word in random.normal(20 + 3 * label, 4, 5)) for label in labels]
    model = Classifier(rule="multinomial").fit(texts[:400], labels[:400])
    monkeypatch.setattr("tallybayes.kinds.values.chunk_size", partial(chunk_size, most_values=3 * 150))
    texts, labels = texts[400:], labels[400:]
    ranked = np.argsort(-model.predict_proba(texts).max(axis=1))
    return gathered(model, texts, labels), labels, model.predict(texts), ranked


def test_confusions_are_those_of_scikit_learn(tested):
    analysis, labels, predicted, _ = tested
    matrix = confusion_matrix(labels, predicted)
    assert analysis.confusions == {(a, b): n for (a, b), n in np.ndenumerate(matrix) if n and a != b}
    assert analysis.list_confusions(1)[0][1] == max(analysis.confusions.values())


def test_each_point_of_the_curve_is_the_accuracy_of_the_most_confident_rows(tested):
    analysis, labels, predicted, ranked = tested
    coverage, precision = analysis.trace_tradeoff(400)
    assert len(coverage) > 100 and coverage[-1] == 1
    assert precision == pytest.approx(
        [(labels == predicted)[ranked[: round(c * 400)]].mean() for c in coverage]
    )


def test_mistakes_are_the_most_confident_and_explained_against_their_labels(tested):
    analysis, labels, predicted, ranked = tested
    rows = ranked[(labels != predicted)[ranked]][:MAX_MISTAKES]
    assert [(mistake.where, why.label, why.against) for mistake, why in analysis.explain_mistakes()] == [
        (f"row {row}", predicted[row], labels[row]) for row in rows
    ]


def test_copies_of_a_mistake_are_shown_once():
    model = Classifier(rule="multinomial").fit(["xx", "yy"], ["A", "B"])
    analysis = gathered(model, ["xx xx"] * 50 + ["xx"], ["B"] * 50 + ["new"])
    assert [(m.where, why.against) for m, why in analysis.explain_mistakes()] == [
        ("row 0", "B"),
        ("row 50", "B"),
    ]


def test_with_several_labels_a_mistake_is_a_label_missed_or_wrongly_given():
    model = Classifier(rule="bernoulli").fit(
        ["sun", "rain", "sun rain", "fog"] * 9, [["s"], ["r"], ["s", "r"], []] * 9
    )
    analysis = gathered(model, ["sun", "sun", "sun rain", "sun"], [["r"], ["s", "r"], ["s"], ["s", "new"]])
    assert analysis.confusions == Counter([("r", "s"), ("r", None), (None, "r"), ("new", None)])
    disputed = {mistake.where: (why.label, why.margin > 0) for mistake, why in analysis.explain_mistakes()}
    assert (disputed["row 1"], disputed["row 2"]) == (("r", False), ("r", True))
