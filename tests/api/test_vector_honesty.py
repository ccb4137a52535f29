"""Vector columns must not give confident wrong figures, or be read as something else in silence."""

import numpy as np
import pytest
from support.encoders import make_tiny_encoder
from support.public import digest

from tallybayes import Classifier
from tallybayes.encoder import embedding


def make_rows(n_rows, width=24, seed=0):
    labels = np.arange(n_rows) % 3
    return np.random.default_rng(seed).normal(size=(n_rows, width)) + 6 * np.eye(3, width)[labels], labels


@pytest.mark.parametrize(("n_classes", "distinct", "copies"), [(5, 1, 1), (2, 1, 1), (2, 2, 1), (3, 1, 20)])
def test_a_few_rows_of_noise_give_no_confidence(n_classes, distinct, copies):
    random = np.random.default_rng(0)
    vectors = np.tile(random.normal(size=(n_classes * distinct, 384)), (copies, 1))
    model = Classifier().fit({"v": vectors}, np.arange(len(vectors)) % n_classes)
    assert model.predict_proba({"v": random.normal(size=(200, 384))}).max(axis=1).mean() < 1 / n_classes + 0.3


def test_rows_without_a_vector_each_count_in_the_estimate():
    vectors, labels = make_rows(600)
    vectors[::2] = 0
    model = Classifier().fit({"v": vectors}, labels)
    assert model.info()["estimated_accuracy"] == pytest.approx(2 / 3, abs=0.07)


def test_a_matrix_of_integers_is_vectors():
    vectors, labels = make_rows(60)
    assert Classifier().fit({"v": (10 * vectors).astype("int8")}, labels).info()["columns"] == {"v": "vector"}


def test_short_lists_are_categories_if_they_recur_and_else_get_a_notice(caplog):
    labels = [1, 2, 4] * 20
    table = {"v": [[float(label)] * 2 for label in labels]}
    assert Classifier().fit(table, labels).score(table, labels) == 1 and "direction" not in caplog.text
    Classifier().fit({"v": make_rows(60, width=3)[0]}, labels)
    assert "only the direction counts" in caplog.text


def test_long_lists_that_are_not_taken_for_vectors_get_a_notice(caplog):
    vectors, labels = make_rows(30)
    Classifier().fit({"v": ["|".join(map(str, vector)) for vector in vectors]}, labels)
    assert "name it with --vector" in caplog.text


def test_the_type_of_float_changes_nothing():
    vectors, labels = make_rows(2000, width=100)
    single, double = (Classifier().fit({"v": vectors.astype(each)}, labels) for each in ("f4", "f8"))
    assert digest(single) == digest(double)


@pytest.mark.parametrize("weight", [1, 1e4])
def test_forgetting_tolerates_an_encoder_whose_last_digits_differ(tmp_path, monkeypatch, weight):
    make_tiny_encoder(tmp_path, width=64)
    texts, labels = [f"ticket {n * 7919}" for n in range(20)], [0, 1] * 10
    model = Classifier(encoder=tmp_path).fit(texts, labels, [weight] * 20)
    expected = Classifier(encoder=tmp_path).fit(texts[5:], labels[5:], [weight] * 15)._model.state.counts[0]
    embed, random = embedding.embed, np.random.default_rng(0)
    monkeypatch.setattr(embedding, "embed", lambda *given: embed(*given) * random.normal(1, 1e-4, (5, 64)))
    model.forget(texts[:5], labels[:5], [weight] * 5).save(tmp_path / "model.tally")
    error = abs(model._model.state.counts[0].class_sums() - expected.class_sums()).max() / weight
    assert 0 < error < 1e-3
