"""Arguments that would give a plausible but wrong result get an error or a notice."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from tallybayes import Classifier, TallyError

TEXTS, LABELS = ["refund my card", "the app crashes"] * 3, ["billing", "bug"] * 3


@pytest.mark.parametrize("method", ["fit", "compare"])
@pytest.mark.parametrize("as_stream", [False, True])
def test_a_column_that_equals_y_is_pointed_out(caplog, method, as_stream):
    table = pa.table({"text": TEXTS, "queue": LABELS})
    getattr(Classifier(), method)(table.to_reader() if as_stream else table, LABELS)
    assert "'queue' of X equals y" in caplog.text


def test_a_row_of_a_frame_is_not_annotated_as_if_its_cells_were_texts():
    frame = pd.DataFrame({"text": TEXTS, "plan": ["free"] * 6})
    model = Classifier(text="text").fit(frame, LABELS)
    with pytest.raises(TallyError, match="not one of its rows"):
        model.annotate(frame.iloc[0])
    assert model.annotate(frame.iloc[[0]])["predicted"].tolist() == ["billing"]


def test_an_iterator_that_is_used_up_is_pointed_out(caplog):
    model, texts = Classifier().fit(TEXTS, LABELS), iter(TEXTS)
    assert len(model.predict(texts)) == 6 and "used up" not in caplog.text
    assert len(model.predict(texts)) == 0 and "used up" in caplog.text


@pytest.mark.parametrize("path", [None, "-", 3])
def test_a_report_needs_a_file(path):
    with pytest.raises(TallyError, match="needs a file"):
        Classifier().fit(TEXTS, LABELS).report(TEXTS, LABELS, path)


def test_a_dataset_with_a_transform_is_not_given_hidden_columns():
    dataset = pytest.importorskip("datasets").Dataset.from_dict({"text": TEXTS})
    model = Classifier().fit(TEXTS, LABELS)
    assert model.explain(dataset.select([1])).label == "bug"
    with pytest.raises(TallyError, match="has a transform"):
        model.annotate(dataset.with_transform(lambda rows: {"text": rows["text"]}))


def test_bare_vectors_are_pointed_out_in_training_and_understood_by_a_model_of_vectors(caplog):
    vectors = np.random.default_rng(0).normal(size=(6, 128))
    model = Classifier().fit({"vector": vectors}, LABELS)
    expected = model.predict_proba({"vector": vectors})
    for bare in (vectors, pd.Series(list(vectors))):
        np.testing.assert_array_equal(model.predict_proba(bare), expected)
    with pytest.raises(TallyError, match="has 127 numbers"):
        model.predict(vectors[:, 1:])
    assert "embeddings" not in caplog.text
    Classifier().fit(vectors, LABELS)
    assert "if its rows are embeddings" in caplog.text
