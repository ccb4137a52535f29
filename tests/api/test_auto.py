"""`auto`: the honesty of its estimate, its probabilities and its threshold."""

import numpy as np
import pytest
from support.auto import corpus, table
from support.public import header

from tallybayes import Classifier


@pytest.mark.parametrize(("rows", "classes"), [(100, 2), (400, 4), (3000, 2), (3000, 30)])
@pytest.mark.parametrize("kind", ["text", "copied text", "table"])
def test_shuffled_labels_give_an_estimate_near_chance(rows, classes, kind):
    labels = np.random.default_rng(rows).permutation(np.arange(rows) % classes)
    X = table(rows)[0] | {"constant": ["x"] * rows} if kind == "table" else corpus(rows, classes)[0]
    if kind == "copied text":
        X, labels = X * 3, np.tile(labels, 3)
    estimate = Classifier().fit(X, labels).info()["estimated_accuracy"]
    # Held-out rows vote for each other, which doubles the variance of independent trials.
    assert abs(estimate - 1 / classes) < 2.5 * np.sqrt(2 * (1 - 1 / classes) / classes / rows)


@pytest.mark.parametrize("X", [{"text": ["same"] * 200}, {"x": [5.0] * 200}, {"kind": ["a"] * 200}])
def test_a_constant_column_earns_nothing(X):
    model = Classifier().fit(X, [0, 1] * 100)
    assert model.info()["estimated_accuracy"] == pytest.approx(0.5, abs=0.11)
    np.testing.assert_allclose(model.predict_proba(X), 0.5, atol=0.02)


def test_the_estimate_the_probabilities_and_the_threshold_hold_on_new_rows():
    texts, labels = corpus(9000, 5)
    model = Classifier(precision=0.95).fit(texts[:3000], labels[:3000])
    unseen = ~np.isin(texts, texts[:3000])
    answers = model.answers(np.array(texts)[unseen])
    right, sure = answers["predicted"].to_numpy() == np.array(labels)[unseen], answers["sure"].to_numpy()
    assert model.info()["estimated_accuracy"] == pytest.approx(right.mean(), abs=0.03)
    assert answers["probability"].to_numpy().mean() == pytest.approx(right.mean(), abs=0.03)
    assert 0.95 <= right[sure].mean() < 0.98
    assert header(model)["estimate"]["coverage"] == pytest.approx(sure.mean(), abs=0.04)


def test_text_with_few_known_words_is_not_sure():
    texts, labels = corpus(2000, 2, signal=0.8)
    model = Classifier(precision=0.9).fit(texts, labels)
    known = texts[int(model.predict_proba(texts)[:, 0].argmax())]
    diluted = " ".join([known, *(f"zz{n}" for n in range(30))])
    answers = model.answers([known, diluted])
    assert answers["probability"][1].as_py() > 0.9
    assert answers["sure"].to_pylist() == [True, False]


def test_an_unreachable_precision_makes_nothing_sure(caplog):
    texts, labels = corpus(200, 2, signal=0)
    assert not any(Classifier(precision=0.99).fit(texts, labels).answers(texts)["sure"].to_pylist())
    assert "no threshold" in caplog.text


@pytest.mark.parametrize("rows", [2, 3, 4, 6, 10, 30])
def test_a_few_rows_are_learned_and_not_reversed(rows):
    for seed in range(8):
        texts, labels = corpus(rows, 2, seed, signal=0.5)
        assert Classifier().fit(texts, labels).score(texts, labels) >= 0.8


def test_two_rows_of_a_table_are_learned():
    for X in ({"x": [1.0, 9.0]}, {"kind": ["p", "q"]}):
        assert Classifier().fit(X, ["a", "b"]).predict(X).tolist() == ["a", "b"]


def test_a_chosen_prior_shifts_the_odds_by_its_ratio_to_the_counted():
    texts, labels = corpus(300, 2)
    plain, shifted = (Classifier(prior=p).fit(texts, labels) for p in (None, {0: 0.2, 1: 0.8}))
    np.testing.assert_allclose(shifted.decision_function(texts) - plain.decision_function(texts), np.log(4))
