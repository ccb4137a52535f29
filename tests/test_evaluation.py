import tracemalloc

import numpy as np
import pytest
from sklearn import metrics
from sklearn.preprocessing import MultiLabelBinarizer

from tallybayes import Classifier, TallyError
from tallybayes.counting import Rows
from tallybayes.evaluation import evaluate
from tallybayes.io.memory import WEIGHT_COLUMN, MemorySource


def evaluated(model, texts, labels, weights=None, threads=1):
    beside = {"label": labels} if weights is None else {"label": labels, WEIGHT_COLUMN: weights}
    return evaluate(
        model._model,
        Rows(MemorySource(texts, beside), threads, None, None if weights is None else WEIGHT_COLUMN),
    )


def noisy(seed, rows, several=False):
    """Texts whose words only hint at their labels, of which there are four."""
    random = np.random.default_rng(seed)
    sets = [random.permutation(4)[: random.integers(0, 3) if several else 1].tolist() for _ in range(rows)]
    texts = [
        " ".join(
            f"w{word}"
            for word in [*random.integers(0, 30, 3), *random.normal(np.repeat(own, 3) * 6, 5).astype(int)]
        )
        for own in sets
    ]
    return texts, sets if several else [own[0] for own in sets]


def naive_ece(probability, right, weights):
    bins = [(probability > low / 15) & (probability <= (low + 1) / 15) for low in range(15)]
    return sum(abs((weights * (probability - right))[rows].sum()) for rows in bins) / weights.sum()


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("rule", ["auto", "multinomial", "ova"])
def test_figures_are_those_of_scikit_learn(rule, weighted, monkeypatch):
    model = Classifier(rule=rule, precision=0.7).fit(*noisy(0, 400))
    texts, labels = noisy(1, 300)
    weights = np.random.default_rng(2).integers(0, 9, 300) / 4 if weighted else np.ones(300)
    monkeypatch.setattr("tallybayes.model._PART_SCORES", 4 * 37)
    found = evaluated(model, texts, labels, weights if weighted else None, threads=2)

    predicted, probabilities = model.predict(texts), model.predict_proba(texts)
    right, sure = predicted == labels, np.array(model.answers(texts)["sure"])
    assert 0 < sure.sum() < 300
    scores = metrics.precision_recall_fscore_support(labels, predicted, sample_weight=weights)
    fields = found.to_dict()
    assert fields.pop("per_class") == {
        label: pytest.approx(dict(zip(["precision", "recall", "f1", "rows"], row, strict=True)))
        for label, row in enumerate(np.transpose(scores))
    }
    assert fields == pytest.approx(
        {
            "rows": weights.sum(),
            "accuracy": metrics.accuracy_score(labels, predicted, sample_weight=weights),
            "macro_f1": metrics.f1_score(labels, predicted, average="macro", sample_weight=weights),
            "log_loss": metrics.log_loss(labels, probabilities, sample_weight=weights),
            "ece": naive_ece(probabilities.max(axis=1), right, weights),
            "coverage": np.average(sure, weights=weights),
            "precision": np.average(right[sure], weights=weights[sure]),
        }
    )
    assert model.score(texts, labels, weights) == pytest.approx(found.accuracy)


@pytest.mark.parametrize("rule", ["auto", "bernoulli"])
def test_several_labels_a_row_are_scored_as_scikit_learn_scores_them(rule):
    model = Classifier(rule=rule).fit(*noisy(0, 400, several=True))
    texts, labels = noisy(1, 300, several=True)
    labels[:20] = [[*own, 4] for own in labels[:20]]  # A label that the model lacks.
    weights = np.random.default_rng(2).integers(1, 9, 300) / 4
    found = evaluated(model, texts, labels, weights)

    binarised = MultiLabelBinarizer(classes=range(5)).fit([]).transform
    truth, given = binarised(labels), binarised(model.predict(texts))
    probabilities = np.column_stack([model.predict_proba(texts), np.zeros(300)])
    top = np.arange(300), probabilities.argmax(axis=1)
    assert (found.accuracy, found.micro_f1, found.macro_f1, found.log_loss, found.ece) == pytest.approx(
        (
            metrics.accuracy_score(truth, given, sample_weight=weights),
            metrics.f1_score(truth, given, average="micro", sample_weight=weights),
            metrics.f1_score(truth, given, average="macro", sample_weight=weights),
            metrics.log_loss(truth.ravel(), probabilities.ravel(), sample_weight=np.repeat(weights, 5)),
            naive_ece(probabilities[top], truth[top], weights),
        )
    )


def test_a_label_that_the_model_lacks_is_wrong_and_named(caplog):
    model = Classifier(rule="multinomial").fit(["xx", "yy", "zz"], ["A", "B", "unused"])
    found = evaluated(model, ["xx", "xx", "yy", "yy"], ["A", "C", "B", "B"])
    assert found.accuracy == 0.75
    assert found.macro_f1 == pytest.approx(metrics.f1_score([*"ACBB"], [*"AABB"], average="macro"))
    assert found.log_loss == pytest.approx((3 * np.log(2) - np.log(np.finfo(float).eps)) / 4)
    assert found.to_dict()["per_class"]["C"] == {"precision": 0, "recall": 0, "f1": 0, "rows": 1}
    assert "no class 'C'" in caplog.text


def test_precision_is_undefined_where_no_row_is_sure():
    found = evaluated(Classifier(rule="ova").fit(["xx"], ["A"]), ["qq", ""], ["A", "A"])
    assert (found.accuracy, found.coverage, found.precision, found.log_loss) == (1, 0, None, 0)


def test_rows_that_weigh_nothing_are_refused():
    with pytest.raises(TallyError, match="no labelled rows"):
        evaluated(Classifier().fit(["xx", "yy"], ["A", "B"]), ["xx"], ["A"], [0])


def test_memory_does_not_follow_rows_times_classes():
    texts, labels = [f"w{label}" for label in range(5000)], list(range(5000))
    model = Classifier(rule="multinomial").fit(texts, labels)
    tracemalloc.start()
    found = evaluated(model, texts, labels)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (found.accuracy, len(found.per_class)) == (1, 5000)
    assert peak < 5000 * 5000 * 8 / 2
