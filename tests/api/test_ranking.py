"""The baseline, AUC and average precision against scikit-learn, and the report's verdict."""

import json
import re

import numpy as np
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

from tallybayes import Classifier


def make_rows(seed, n_rows, n_classes, signal=0.6):
    """Make two noisy categories, so that many rows tie. The classes get rarer as their labels rise."""
    random = np.random.default_rng(seed)
    shares = np.linspace(3, 1, n_classes)
    labels = random.choice(n_classes, n_rows, p=shares / shares.sum())
    noisy = np.where(random.random((2, n_rows)) < signal, labels, random.integers(0, n_classes, (2, n_rows)))
    return {name: [f"v{value}" for value in cells] for name, cells in zip("ab", noisy, strict=True)}, labels


def train(X, y):
    return Classifier(category=["a", "b"]).fit(X, y)


@pytest.mark.parametrize("n_classes", [2, 5, 140])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_ranking_equals_scikit_learn_with_ties_and_weights(n_classes, is_weighted):
    model, (X, y) = train(*make_rows(0, 3000, n_classes)), make_rows(1, 4000, n_classes)
    weights = np.random.default_rng(2).integers(0, 9, len(y)) / 4 if is_weighted else None
    metrics, probabilities = model.evaluate(X, y, weights), model.predict_proba(X)
    for name, oracle in ("auc", roc_auc_score), ("average_precision", average_precision_score):
        expected = [oracle(y == c, probabilities[:, c], sample_weight=weights) for c in range(n_classes)]
        assert [own[name] for own in metrics["per_class"].values()] == pytest.approx(expected, abs=1e-12)
        assert metrics[name] == pytest.approx(expected[1] if n_classes == 2 else np.mean(expected))


def test_several_labels_a_row_are_each_ranked_by_themselves():
    X, y = make_rows(0, 600, 3)
    labels = [["p", "q"][: label + 1] if label < 2 else ["r"] for label in y]
    model = train(X, labels)
    metrics, truth = model.evaluate(X, labels), [[name in own for name in "pqr"] for own in labels]
    assert metrics["auc"] == pytest.approx(roc_auc_score(truth, model.predict_proba(X)))
    assert metrics["average_precision"] == pytest.approx(
        average_precision_score(truth, model.predict_proba(X))
    )
    assert metrics["baseline"] == pytest.approx(np.mean(y == 0))


def test_a_figure_that_the_rows_cannot_give_is_none(tmp_path):
    model = train(*make_rows(0, 200, 2))
    X = {"a": ["v0", "v1"], "b": ["v0", "v1"]}
    for labels, average_precision in ([0, 0], None), ([1, 1], 1), ([7, 7], None):
        metrics = model.report(X, labels, tmp_path / "report.html")
        assert (metrics["auc"], metrics["average_precision"]) == (None, average_precision)


def test_the_baseline_answers_the_commonest_class_of_training(command, tmp_path):
    (tmp_path / "train.csv").write_text(
        "text,label\n" + "".join(f"a b{i},{'no' if i > 10 else 'yes'}\n" for i in range(100))
    )
    (tmp_path / "test.csv").write_text("text,label\na,yes\na,yes\na,yes\na,no\n")
    assert "always answering 'no' is right on 89.0%" in command("train", "train.csv", "-o", "m.tally").out
    assert "25.0% (always answering 'no')" in command("test", "m.tally", "test.csv").out
    assert json.loads(command("test", "m.tally", "test.csv", "--json").out)["baseline"] == 0.25


@pytest.mark.parametrize(
    ("signal", "said"),
    [
        (0.6, r"rows, against .* close to the estimate"),
        (0.4, r"rows, against .* points below the estimate"),
        (0.0, r"not clearly better than .* points below the estimate"),
        (0.9, r"points above the estimate"),
    ],
)
def test_the_report_opens_with_a_verdict(tmp_path, signal, said):
    metrics = train(*make_rows(0, 3000, 2)).report(*make_rows(1, 3000, 2, signal), tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    verdict = " ".join(re.sub("<.*?>", "", re.search(r'<p id="verdict".*?</p>', page, re.S)[0]).split())
    assert re.search(said, verdict)
    assert f"{metrics['accuracy']:.1%}" in verdict
    assert f"{metrics['baseline']:.1%} for always answering 0" in verdict
    assert 'aria-label="Precision against recall"' in page


def test_audit_counts_only_the_labelled_rows(command, tmp_path):
    labels = ["a", "b"] * 10 + [""] * 30
    (tmp_path / "rows.csv").write_text(
        "text,label\n" + "".join(f"{y} row {i},{y}\n" for i, y in enumerate(labels))
    )
    assert re.search(r"label of \d+ of 20 rows", command("audit", "rows.csv").err)
