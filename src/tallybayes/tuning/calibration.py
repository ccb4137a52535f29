"""Calibration: a last, small fit over all the classes, of one scale for the scores and an offset for each."""

import numpy as np

from tallybayes import _native
from tallybayes._util.typing import Flags, Floats, Ints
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
    scores = scores.astype(np.float32, copy=False)
    if not multilabel:
        scores = scores - scores.max(axis=1, keepdims=True)
    n_classes = scores.shape[1]
    scale, offsets = 1.0, np.zeros(n_classes)
    for _ in range(_MAX_STEPS):  # Each is a Newton step, on the logarithm of the scale and on each offset.
        slope, curvature, errors, curvatures = _native.differentiate_calibration(
            scores, truth, weights, folds, FOLDS, multilabel, scale, offsets
        )
        slope = scale * slope + _SCALE_RIDGE * np.log(scale)
        log_step = float(np.clip(-slope / (scale**2 * curvature + _SCALE_RIDGE), -0.5, 0.5))
        # Where classes compete, a step for one class also moves the others, so each takes half of its own.
        slopes = errors.sum(axis=0) + _OFFSET_RIDGE * offsets
        stiffness = (1 if multilabel else 2) * curvatures.sum(axis=0) + _OFFSET_RIDGE
        offset_steps = (-slopes / stiffness).clip(-1, 1)
        scale, offsets = scale * float(np.exp(log_step)), offsets + offset_steps
        if abs(log_step) < 0.005 and abs(offset_steps).max() < 0.02:
            break

    # One more step takes back what each fold did to the offsets.
    damping = 1.0 if multilabel else (n_classes - 1) / n_classes
    by_fold = offsets + damping * errors / (curvatures.sum(axis=0) - curvatures + _OFFSET_RIDGE)
    calibrated = by_fold[folds]
    calibrated += np.float32(scale) * scores
    return scale, offsets, calibrated
