from collections import Counter

import numpy as np
import pytest
from sklearn.metrics import confusion_matrix

from tallybayes import Classifier
from tallybayes.counting import Rows
from tallybayes.evaluation import evaluate
from tallybayes.io.memory import MemorySource
from tallybayes.report.findings import MISTAKES, Findings


def gathered(model, texts, labels):
    findings = Findings(model._model)
    evaluate(model._model, Rows(MemorySource(texts, {"label": labels})), findings.add)
    return findings


@pytest.fixture
def tested(monkeypatch):
    random = np.random.default_rng(0)
    labels = random.integers(0, 3, 800)
    texts = [" ".join(f"w{word:.0f}" for word in random.normal(20 + 3 * label, 4, 5)) for label in labels]
    model = Classifier(rule="multinomial").fit(texts[:400], labels[:400])
    monkeypatch.setattr("tallybayes.model._PART_SCORES", 3 * 150)
    texts, labels = texts[400:], labels[400:]
    ranked = np.argsort(-model.predict_proba(texts).max(axis=1))
    return gathered(model, texts, labels), labels, model.predict(texts), ranked


def test_confusions_are_those_of_scikit_learn(tested):
    findings, labels, predicted, _ = tested
    matrix = confusion_matrix(labels, predicted)
    assert findings.confusions == {(a, b): n for (a, b), n in np.ndenumerate(matrix) if n and a != b}
    assert findings.most_confused(1)[0][1] == max(findings.confusions.values())


def test_each_point_of_the_curve_is_the_accuracy_of_the_most_confident_rows(tested):
    findings, labels, predicted, ranked = tested
    coverage, precision = findings.tradeoff(400)
    assert len(coverage) > 100 and coverage[-1] == 1
    assert precision == pytest.approx(
        [(labels == predicted)[ranked[: round(c * 400)]].mean() for c in coverage]
    )


def test_mistakes_are_the_most_confident_and_explained_against_their_labels(tested):
    findings, labels, predicted, ranked = tested
    rows = ranked[(labels != predicted)[ranked]][:MISTAKES]
    assert [(mistake.where, why.label, why.against) for mistake, why in findings.mistakes()] == [
        (f"row {row}", predicted[row], labels[row]) for row in rows
    ]


def test_copies_of_a_mistake_are_shown_once():
    model = Classifier(rule="multinomial").fit(["xx", "yy"], ["A", "B"])
    findings = gathered(model, ["xx xx"] * 50 + ["xx"], ["B"] * 50 + ["new"])
    assert [(m.where, why.against) for m, why in findings.mistakes()] == [("row 0", "B"), ("row 50", "B")]


def test_with_several_labels_a_mistake_is_a_label_missed_or_wrongly_given():
    model = Classifier(rule="bernoulli").fit(
        ["sun", "rain", "sun rain", "fog"] * 9, [["s"], ["r"], ["s", "r"], []] * 9
    )
    findings = gathered(model, ["sun", "sun", "sun rain", "sun"], [["r"], ["s", "r"], ["s"], ["s", "new"]])
    assert findings.confusions == Counter([("r", "s"), ("r", None), (None, "r"), ("new", None)])
    disputed = {mistake.where: (why.label, why.margin > 0) for mistake, why in findings.mistakes()}
    assert (disputed["row 1"], disputed["row 2"]) == (("r", False), ("r", True))
