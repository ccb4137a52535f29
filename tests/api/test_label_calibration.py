"""With several labels a row, the top label's probability is as often right as it says."""

import numpy as np
import pyarrow.parquet as pq
import pytest
from scipy.special import expit
from sklearn.metrics import log_loss
from support.decision_rows import make_tags

from tallybayes import Classifier


def test_labels_that_compete_get_better_probabilities_in_the_same_order():
    model, (test, tags) = Classifier().fit(*make_tags(4000, 0)), make_tags(8000, 1)
    truth = np.array([[label in row for label in model.classes_] for row in tags])
    probabilities, scores = model.predict_proba(test), model.decision_function(test)
    assert log_loss(truth.ravel(), probabilities.ravel()) < log_loss(truth.ravel(), expit(scores).ravel())
    assert (np.argsort(probabilities, axis=1) == np.argsort(scores, axis=1)).all()
    np.testing.assert_allclose(np.exp(model.predict_log_proba(test)), probabilities)
    assert model.evaluate(test, tags)["ece"] < 0.04


def test_a_chosen_prior_is_not_calibrated_away():
    rows, tags = make_tags(2000, 0)
    model = Classifier(prior="uniform").fit(rows, tags)
    np.testing.assert_allclose(model.predict_proba(rows), expit(model.decision_function(rows)))


@pytest.mark.parametrize(("name", "micro_f1"), [("reuters_multilabel", 0.843), ("goemotions", 0.555)])
def test_the_top_label_is_calibrated_on_real_data(real_data, name, micro_f1):
    train, test = (pq.read_table(real_data / name / f"{part}.parquet") for part in ("train", "test"))
    [label] = set(train.column_names) - {"text"}
    metrics = Classifier().fit(train, label=label).evaluate(test)
    assert metrics["ece"] <= 0.04 and metrics["micro_f1"] >= micro_f1
