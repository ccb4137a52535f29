"""The calibration's derivatives, against the loss that they are of."""

import numpy as np
import pytest
from scipy.special import log_expit, log_softmax

from tallybayes import _native

STEP = 1e-3


@pytest.mark.parametrize("multilabel", [False, True])
@pytest.mark.parametrize("n_classes", [2, 8, 21])
def test_the_derivatives_are_those_of_the_log_loss(n_classes, multilabel):
    random = np.random.default_rng(0)
    scores = random.normal(0, 3, (60, n_classes)).astype(np.float32)
    scores[0, 0] = -200  # Its odds are too small for a float.
    offsets, classes = random.normal(size=n_classes).astype(np.float32), np.eye(n_classes, dtype=bool)
    truth = random.random(scores.shape) < 0.3 if multilabel else classes[random.integers(n_classes, size=60)]
    weights, folds = random.choice([0, 0.5, 2], 60), np.arange(60) % 3

    def differentiate(direction, weights):
        losses = []
        for step in -STEP, 0, STEP:
            logits = 0.75 * scores.astype(float) + offsets + step * direction.astype(float)
            logs = (
                log_expit(np.where(truth, logits, -logits)) if multilabel else truth * log_softmax(logits, 1)
            )
            losses.append(-weights @ logs.sum(axis=1))
        return (losses[2] - losses[0]) / (2 * STEP), np.diff(losses, 2)[0] / STEP**2

    found = _native.differentiate_calibration(scores, truth, weights, folds, 3, multilabel, 0.75, offsets)
    assert found[:2] == pytest.approx(differentiate(scores, weights), rel=1e-4)
    by_fold = [[differentiate(one, weights * (folds == fold)) for one in classes] for fold in range(3)]
    np.testing.assert_allclose(np.stack(found[2:], axis=2), by_fold, atol=1e-4)
