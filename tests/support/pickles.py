"""What a golden pickle must keep: the public attributes of its object, and its answers."""

import json
import re

import numpy as np

from tallybayes import Classifier, Explanation, LinearModel

ROWS = [
    {"subject": "Charged twice for one invoice", "plan": "team", "seats": 12},
    {"subject": "The parcel never came", "plan": "free", "seats": 1},
    {"subject": "Export crashes with an error", "plan": "enterprise", "seats": 250},
    {"subject": "Réfund İnvoice 发票 👍", "plan": "unheard of", "seats": None},
]
X = np.array([[3, 0, 1], [2, 1, 0], [0, 4, 1], [1, 3, 0], [0, 1, 5], [1, 0, 2], [4, 1, 1], [0, 2, 3]], float)
Y = ["a", "a", "b", "b", "c", "c", "a", "b"]
LATER_X, LATER_Y = np.array([[2.0, 2, 0], [0, 1, 4], [5, 0, 2]]), ["b", "d", "a"]
"""For `partial_fit`. One class is new."""

_FITTED = (
    "classes_ n_features_in_ feature_names_in_ coef_ intercept_ class_count_ feature_count_ "
    "feature_log_prob_ class_log_prior_ class_prior_ theta_ var_ epsilon_"
)


def describe(thing):
    """As JSON would hold it."""
    return json.loads(json.dumps(_facts(thing), default=lambda array: array.tolist()))


def _facts(thing):
    if isinstance(thing, list):
        return [_facts(part) for part in thing]
    if isinstance(thing, Classifier):
        return _classifier(thing)
    if isinstance(thing, Explanation):
        shaded = re.findall(r"<mark[^>]*>(.*?)</mark>", thing._repr_html_())
        fields = {name: getattr(thing, name) for name in thing.to_dict()}
        return {**fields, "features": _facts(thing.features), "to_dict": thing.to_dict(), "shaded": shaded}
    if isinstance(thing, LinearModel):
        fields = {"weights": thing.weights, "bias": thing.bias, "squares": thing.squares}
        return {**fields, "scores": thing.scores(X), "predict": thing.predict(X)}
    if isinstance(thing, Exception):
        return {"type": type(thing).__name__, "message": str(thing)}
    if hasattr(thing, "partial_fit"):
        return _estimator(thing)
    if callable(thing):
        return thing.__name__
    return {"feature": thing.feature, "contribution": thing.contribution}


def _classifier(model):
    facts = {"params": model.get_params()}
    if hasattr(model, "classes_"):
        facts["classes_"] = model.classes_
        facts["info"] = model.info()
        facts["predict_proba"] = model.predict_proba(ROWS)
        facts["answers"] = model.answers(ROWS).to_pydict()
    return facts


def as_input(estimator, matrix):
    """With the names of the columns, if the estimator was fitted with them."""
    if not hasattr(estimator, "feature_names_in_"):
        return matrix
    import pandas as pd

    return pd.DataFrame(matrix, columns=estimator.feature_names_in_)


def _estimator(estimator):
    facts = {"type": type(estimator).__name__, "params": estimator.get_params()}
    facts.update({name: getattr(estimator, name) for name in _FITTED.split() if hasattr(estimator, name)})
    if hasattr(estimator, "classes_"):
        for method in ("predict", "predict_proba", "decision_scores"):
            facts[method] = getattr(estimator, method)(as_input(estimator, LATER_X))
    return facts
