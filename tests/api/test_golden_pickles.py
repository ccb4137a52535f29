"""Pickles made by earlier releases load, answer as they did, and can be trained further."""

import json
import pickle
import subprocess
import sys
from pathlib import Path

import naive
import numpy as np
import pytest
from sklearn.base import clone
from support.pickles import LATER_X, LATER_Y, ROWS, X, Y, as_input, describe
from support.public import digest, saved_bytes

import tallybayes
import tallybayes.sklearn
from tallybayes import Classifier, Explanation, LinearModel, TallyError

FOLDER = Path(__file__).parents[1] / "golden" / "pickles"


def each(*patterns):
    paths = sorted(path for pattern in patterns for path in FOLDER.glob(f"*/{pattern}.pickle"))
    assert paths, patterns
    return pytest.mark.parametrize("path", paths, ids=lambda path: f"{path.parent.name}-{path.stem}")


def unpickle(path):
    return pickle.loads(path.read_bytes())


def assert_holds(found, expected, where="the object"):
    """Later releases may add keys."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert key in found, f"{where} has no {key}"
            assert_holds(found[key], value, f"{where}, {key}")
    elif isinstance(expected, list):
        assert len(found) == len(expected), where
        for at, value in enumerate(expected):
            assert_holds(found[at], value, f"{where}, {at}")
    elif isinstance(expected, float):
        assert found == pytest.approx(expected, rel=1e-6, abs=1e-6), where
    elif isinstance(found, bool) and "answers, predicted" in where:  # 0.1.0 gave these labels as 0 and 1.
        assert found == expected, where
    else:
        assert (type(found), found) == (type(expected), expected), where


@each("*")
def test_a_pickle_has_its_attributes_and_answers_and_can_be_pickled_again(path):
    expected, thing = json.loads(path.with_suffix(".json").read_text()), unpickle(path)
    assert_holds(describe(thing), expected)
    assert_holds(describe(pickle.loads(pickle.dumps(thing))), expected)


@each("classifier-auto", "explanation-auto", "linear", "sklearn-gaussian")
def test_a_pickle_loads_before_tallybayes_is_imported(path):
    script = "import pickle, sys; pickle.load(sys.stdin.buffer)"
    subprocess.run([sys.executable, "-c", script], input=path.read_bytes(), check=True)


@each("classifier-*", "explanation-*", "linear*", "error", "sklearn-*")
def test_a_pickle_loads_as_the_public_class(path):
    thing, kind = unpickle(path), path.stem.partition("-")[0]
    public = {
        "classifier": Classifier,
        "explanation": Explanation,
        "linear": LinearModel,
        "error": TallyError,
    }
    assert type(thing) is (public.get(kind) or getattr(tallybayes.sklearn, type(thing).__name__))


@each("explanation-*")
def test_an_explanation_is_shown_as_a_new_one_is(path):
    old = unpickle(path)
    new = unpickle(path.with_name(path.name.replace("explanation", "classifier"))).explain(ROWS[0])
    assert type(old.features[0]) is type(new.features[0])
    assert old._repr_html_() == new._repr_html_()


@each("classifier-*")
def test_a_classifier_can_be_cloned_and_fitted_again(path, examples):
    rows = [{**row, "share": 1} for row in naive.read_csv((examples / "later.csv").read_text("utf-8"))]
    model = unpickle(path)
    fresh = Classifier(**model.get_params())
    assert clone(model).get_params() == model.get_params()
    expected = saved_bytes(fresh.fit(rows, label="queue"))
    assert saved_bytes(clone(model).fit(rows, label="queue")) == expected
    assert saved_bytes(model.fit(rows, label="queue")) == expected


@each("classifier-auto", "classifier-multinomial", "classifier-multilabel")
def test_a_classifier_with_counts_learns_and_forgets(path):
    model = unpickle(path)
    before, rows, labels = digest(model), model.info()["rows"], list(model.predict(ROWS))
    assert model.learn(ROWS, labels).info()["rows"] == rows + len(ROWS)
    assert digest(model.forget(ROWS, labels)) == before


@each("sklearn-*")
def test_an_estimator_can_be_cloned_and_fitted_again(path):
    estimator = unpickle(path)
    expected = describe(type(estimator)(**estimator.get_params()).fit(LATER_X, LATER_Y))
    assert describe(clone(estimator).fit(LATER_X, LATER_Y)) == expected
    assert describe(estimator.fit(LATER_X, LATER_Y)) == expected


@each("sklearn-*")
def test_partial_fit_adds_to_the_rows_that_an_estimator_was_pickled_with(path):
    estimator = unpickle(path)
    fitted = hasattr(estimator, "classes_")
    rows, labels = (np.vstack([X, LATER_X]), Y + LATER_Y) if fitted else (LATER_X, LATER_Y)
    expected = describe(clone(estimator).fit(as_input(estimator, rows), labels))
    assert_holds(describe(estimator.partial_fit(as_input(estimator, LATER_X), LATER_Y)), expected)
