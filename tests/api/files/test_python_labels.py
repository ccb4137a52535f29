"""Where a Python caller's labels are, and what scikit-learn expects of a classifier."""

import pickle
import threading

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import sklearn
from sklearn.base import clone
from sklearn.model_selection import cross_validate
from sklearn.pipeline import make_pipeline

from tallybayes import Classifier, TallyError

TEXTS, LABELS = ["refund my card", "the app crashes"] * 4, ["billing", "bug"] * 4


def classic(**arguments):
    return Classifier(rule="multinomial", **arguments)


@pytest.mark.parametrize("as_stream", [False, True])
@pytest.mark.parametrize("name", ["price", "Label", "label"])
def test_a_feature_named_like_the_labels_is_kept(caplog, name, as_stream):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({name: rng.normal(size=200), "other": rng.normal(size=200)})
    y = frame[name] + rng.normal(0, 0.1, 200) > 0
    y = y if name == "price" else y.to_numpy()
    model = classic().fit(pa.table(frame).to_reader(50) if as_stream else frame, y)
    assert set(model.info()["columns"]) == {name, "other"} and "kept as evidence" in caplog.text
    assert model.learn(frame, y).forget(frame, y).score(frame, y) > 0.9
    assert set(clone(model).set_params(like=model).fit(frame, y).info()["columns"]) == {name, "other"}


def test_a_namesake_that_equals_y_is_dropped(caplog):
    frame = pd.DataFrame({"text": TEXTS, "Label": [0.0, 1.0] * 4})
    for y in (frame.Label, [0, 1] * 4, ["0", "1"] * 4):
        assert list(classic().fit(frame, y).info()["columns"]) == ["text"]
    assert not caplog.text


@pytest.mark.parametrize("position", [0, -1])
def test_the_labels_may_be_named_by_position(position):
    y, X = np.arange(20) % 2, np.random.default_rng(0).normal(size=(20, 2))
    X[:, 0] += 9 * y
    array = np.column_stack([y, X] if position == 0 else [X, y])
    for table in (array, pd.DataFrame(array), pd.DataFrame(array, columns=list("abc"))):
        for model in (classic().fit(table, label=position), classic(label=position).fit(table)):
            assert model.score(table) == model.score(table, label=position) == 1
    model = classic().fit(array, label=position)
    assert model.predict(X).tolist() == y.tolist() and model.score(X, y) == 1
    with pytest.raises(TallyError, match="only 3 columns"):
        classic().fit(array, label=3)


@pytest.mark.parametrize("present", [True, 1])
def test_columns_that_are_only_ever_present_get_a_notice_under_a_classic_rule(caplog, present):
    rows = [{"refund": present}, {"crash": present}] * 4
    classic().fit(rows, LABELS)
    assert "nothing separates the classes" in caplog.text
    caplog.clear()
    assert Classifier().fit(rows, LABELS).score(rows, LABELS) == 1
    filled = [{"refund": type(present)(), "crash": type(present)(), **row} for row in rows]
    assert classic().fit(filled, LABELS).score(filled, LABELS) == 1
    assert "separates" not in caplog.text


def test_boolean_labels_come_back_as_booleans():
    y = [True, False] * 4
    model = classic().fit(TEXTS, y)
    answers = model.answers(TEXTS, top=2)
    assert answers["predicted"].type == answers["predicted_2"].type == pa.bool_()
    assert answers["predicted"].to_pylist() == y
    assert model.annotate(pd.DataFrame({"text": TEXTS}))["predicted"].dtype == bool
    assert model.audit(TEXTS, y)["predicted"].type == pa.bool_()


def test_a_clone_after_relabel_fits_the_new_labels():
    model = classic(prior={"billing": 0.9, "bug": 0.1}).fit(TEXTS, LABELS).relabel({"bug": "fault"})
    fresh = clone(model).fit(TEXTS, ["billing", "fault"] * 4)
    assert fresh.predict_proba(TEXTS) == pytest.approx(model.predict_proba(TEXTS))


def test_a_clone_shares_the_cluster_and_the_model_that_it_is_like():
    client, other = threading.Lock(), classic().fit(TEXTS, LABELS)  # A lock cannot be copied either.
    assert clone(classic(cluster=client)).cluster is client
    assert clone(classic(like=other)).fit(TEXTS, LABELS).merge(other).info()["rows"] == 16
    assert not clone(other).__sklearn_is_fitted__()


@pytest.mark.skipif(sklearn.__version__.startswith("1.6."), reason="its Pipeline cannot route to `score`")
def test_weights_are_routed_as_metadata():
    with sklearn.config_context(enable_metadata_routing=True):
        assert make_pipeline(classic()).fit(TEXTS, LABELS).score(TEXTS, LABELS) == 1
        model = classic().set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
        weights = {"sample_weight": np.full(8, 3)}
        pipeline = make_pipeline(pickle.loads(pickle.dumps(model)))
        found = cross_validate(pipeline, TEXTS, LABELS, cv=2, params=weights, return_estimator=True)
        assert [each[-1].info()["rows"] for each in found["estimator"]] == [12, 12]
        with pytest.raises(ValueError, match="set_fit_request"):
            make_pipeline(classic()).fit(TEXTS, LABELS, **weights)
