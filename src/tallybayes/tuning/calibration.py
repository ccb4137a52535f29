"""Calibration: a last, small fit over all the classes, of one scale for the scores and an offset for each."""

import numpy as np

from tallybayes._util.typing import Flags, Floats, Ints
from tallybayes.linear import sigmoid, softmax
from tallybayes.tuning.loo.rows import FOLDS

_SCALE_RIDGE = 10.0  # It draws the logarithm of the scale toward 0.
_OFFSET_RIDGE = 8.0
_MAX_STEPS = 8


def calibrate(
    scores: Floats, truth: Flags, weights: Floats, folds: Ints, multilabel: bool
) -> tuple[float, Floats, Floats]:
    """Return the scale, the offsets, and the scores under them.

    In those scores, each row has the offsets that a fit without its fold would give.
    """
    if not multilabel:
        scores = scores - scores.max(axis=1, keepdims=True)
    n_classes, weights = scores.shape[1], weights[:, None]
    scale, offsets = 1.0, np.zeros(n_classes)
    for _ in range(_MAX_STEPS):  # Each is a Newton step, on the logarithm of the scale and on each offset.
        p = (sigmoid if multilabel else softmax)(scale * scores + offsets)
        errors, curvatures = weights * (p - truth), weights * p * (1 - p)
        if multilabel:
            curvature = (curvatures * scores**2).sum()
        else:
            curvature = (weights * p * (scores - (p * scores).sum(axis=1, keepdims=True)) ** 2).sum()
        slope = scale * (errors * scores).sum() + _SCALE_RIDGE * np.log(scale)
        log_step = float(np.clip(-slope / (scale**2 * curvature + _SCALE_RIDGE), -0.5, 0.5))
        # Where classes compete, a step for one class also moves the others, so each takes half of its own.
        slopes = errors.sum(axis=0) + _OFFSET_RIDGE * offsets
        stiffness = (1 if multilabel else 2) * curvatures.sum(axis=0) + _OFFSET_RIDGE
        offset_steps = (-slopes / stiffness).clip(-1, 1)
        scale, offsets = scale * float(np.exp(log_step)), offsets + offset_steps
        if abs(log_step) < 0.005 and abs(offset_steps).max() < 0.02:
            break

    scores = scale * scores + offsets
    damping = 1.0 if multilabel else (n_classes - 1) / n_classes
    for fold in range(FOLDS):  # One more step takes back what each fold did to the offsets.
        rows = folds == fold
        scores[rows] += errors[rows].sum(axis=0) / (curvatures[~rows].sum(axis=0) + _OFFSET_RIDGE) * damping
    return scale, offsets, scores
