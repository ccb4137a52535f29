"""Fitting a `LabelCalibration`: a logistic regression of four numbers on held-out rows."""

import numpy as np

from tallybayes._util.typing import Flags, Floats
from tallybayes.linear import sigmoid
from tallybayes.model.label_calibration import LabelCalibration, make_terms

_UNCHANGED = np.array([1.0, 1.0, 0.0, 0.0])
_LOWEST = np.array([0.05, 0.05, 0.0, -np.inf])
_RIDGE = 10.0  # It draws the numbers toward those that change nothing.
_MIN_ROWS = 200  # Leaving out one of fewer rows distorts the others too much.
_MIN_GAIN = 10.0  # In nats over the held-out rows. Chance gives four numbers about two.
_HOPELESS = -4.0  # Most of a row's labels are absent, with log-odds below this. They tell little,
_THINNING = 17  # so only one in so many is used.
_MAX_STEPS = 12


def fit_label_calibration(
    logits: Floats, truth: Flags, row_weights: Floats
) -> tuple[LabelCalibration | None, Floats]:
    """Return the calibration and the logits under it, or None and the same logits if it would gain little."""
    if len(logits) < _MIN_ROWS or logits.shape[1] < 2:
        return None, logits
    all_terms = make_terms(logits)
    is_telling = truth | (logits > _HOPELESS)
    is_used = is_telling.copy()
    is_used[::_THINNING] = True
    rows, labels = np.nonzero(is_used)
    terms = np.array([*(term[rows, labels] for term in all_terms), np.ones(len(rows))])
    weights = row_weights[rows] * np.where(is_telling[rows, labels], 1, _THINNING)
    numbers, gain = _minimise_loss(terms, truth[rows, labels], weights)
    if not gain >= _MIN_GAIN:
        return None, logits
    calibration = LabelCalibration(*(numbers.round(4) + 0.0).tolist())
    return calibration, calibration.weigh(all_terms)


def _minimise_loss(terms: Floats, truth: Flags, weights: Floats) -> tuple[Floats, float]:
    """Return the numbers that Newton's method finds, and by how much they lower the loss.

    The sums avoid a BLAS, so that the result does not depend on its threads.
    """

    def measure(numbers: Floats) -> tuple[float, Floats]:
        logits = np.einsum("t,tn->n", numbers, terms)
        loss = (weights * np.logaddexp(0, np.where(truth, -logits, logits))).sum()
        return float(loss + _RIDGE / 2 * ((numbers - _UNCHANGED) ** 2).sum()), logits

    numbers = _UNCHANGED
    first_loss, logits = measure(numbers)
    loss = first_loss
    for _ in range(_MAX_STEPS):
        p = sigmoid(logits)
        slopes = np.einsum("tn,n->t", terms, weights * (p - truth)) + _RIDGE * (numbers - _UNCHANGED)
        curvatures = np.einsum("sn,tn->st", terms * (weights * p * (1 - p)), terms) + _RIDGE * np.eye(4)
        free, step = np.flatnonzero((numbers > _LOWEST) | (slopes < 0)), np.zeros(4)
        step[free] = -np.linalg.lstsq(curvatures[np.ix_(free, free)], slopes[free])[0]
        for size in (1, 0.5, 0.2, 0.05):
            tried = np.maximum(numbers + size * step, _LOWEST)
            tried_loss, tried_logits = measure(tried)
            if tried_loss < loss:
                break
        else:
            break
        gain, numbers, loss, logits = loss - tried_loss, tried, tried_loss, tried_logits
        if gain < 0.5:
            break
    return numbers, first_loss - loss
