import json
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn import metrics
from sklearn.preprocessing import MultiLabelBinarizer
from support.public import run

from tallybayes import Classifier, TallyError


@pytest.fixture
def evaluated(tmp_path):
    """The fields of `test --json`, as attributes."""

    def figures(model, texts, labels, weights=None, threads=1):
        cells = zip(texts, labels, [1] * len(texts) if weights is None else weights, strict=True)
        lines = [json.dumps({"text": text, "label": label, "w": float(w)}) for text, label, w in cells]
        (data := tmp_path / "rows.jsonl").write_text("\n".join(lines))
        model.save(path := tmp_path / "m.tally")
        flags = [] if weights is None else ["--weight", "w"]
        return SimpleNamespace(**json.loads(run("test", path, data, *flags, "--threads", threads, "--json")))

    return figures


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
def test_figures_are_those_of_scikit_learn(rule, weighted, evaluated):
    model = Classifier(rule=rule, precision=0.7).fit(*noisy(0, 400))
    texts, labels = noisy(1, 300)
    weights = np.random.default_rng(2).integers(0, 9, 300) / 4 if weighted else np.ones(300)
    found = evaluated(model, texts, labels, weights if weighted else None, threads=2)

    predicted, probabilities = model.predict(texts), model.predict_proba(texts)
    right, sure = predicted == labels, np.array(model.answers(texts)["sure"])
    assert 0 < sure.sum() < 300
    scores = metrics.precision_recall_fscore_support(labels, predicted, sample_weight=weights)
    truth = np.eye(len(model.classes_))[labels]
    aucs = metrics.roc_auc_score(truth, probabilities, average=None, sample_weight=weights)
    areas = metrics.average_precision_score(truth, probabilities, average=None, sample_weight=weights)
    names, fields = ["precision", "recall", "f1", "rows", "auc", "average_precision"], dict(vars(found))
    assert fields.pop("per_class") == {
        str(label): pytest.approx(dict(zip(names, row, strict=True)))
        for label, row in enumerate(np.transpose([*scores, aucs, areas]))
    }
    assert fields == pytest.approx(
        {
            "rows": weights.sum(),
            "accuracy": metrics.accuracy_score(labels, predicted, sample_weight=weights),
            "macro_f1": metrics.f1_score(labels, predicted, average="macro", sample_weight=weights),
            "baseline": np.average(labels == np.bincount(noisy(0, 400)[1]).argmax(), weights=weights),
            "auc": aucs.mean(),
            "average_precision": areas.mean(),
            "log_loss": metrics.log_loss(labels, probabilities, sample_weight=weights),
            "ece": naive_ece(probabilities.max(axis=1), right, weights),
            "coverage": np.average(sure, weights=weights),
            "precision": np.average(right[sure], weights=weights[sure]),
        }
    )
    assert model.score(texts, labels, weights) == pytest.approx(found.accuracy)


@pytest.mark.parametrize("rule", ["auto", "bernoulli"])
def test_several_labels_a_row_are_scored_as_scikit_learn_scores_them(rule, evaluated):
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


def test_a_label_that_the_model_lacks_is_wrong_and_named(evaluated, caplog):
    model = Classifier(rule="multinomial").fit(["xx", "yy", "zz"], ["A", "B", "unused"])
    found = evaluated(model, ["xx", "xx", "yy", "yy"], ["A", "C", "B", "B"])
    assert found.accuracy == 0.75
    assert found.macro_f1 == pytest.approx(metrics.f1_score([*"ACBB"], [*"AABB"], average="macro"))
    assert found.log_loss == pytest.approx((3 * np.log(2) - np.log(np.finfo(float).eps)) / 4)
    assert found.per_class["C"] == {
        "precision": 0,
        "recall": 0,
        "f1": 0,
        "rows": 1,
        "auc": None,
        "average_precision": None,
    }
    assert "no class 'C'" in caplog.text


def test_precision_is_undefined_where_no_row_is_sure(evaluated):
    found = evaluated(Classifier(rule="ova").fit(["xx"], ["A"]), ["qq", ""], ["A", "A"])
    assert (found.accuracy, found.coverage, found.precision, found.log_loss) == (1, 0, None, 0)


def test_rows_that_weigh_nothing_are_refused():
    with pytest.raises(TallyError, match="no labelled rows"):
        Classifier().fit(["xx", "yy"], ["A", "B"]).score(["xx"], ["A"], [0])
