"""A last fit over all the classes: one sharpness for the scores, and an offset for each class."""

import numpy as np

from tallybayes._util.typing import Flags, Floats, Ints
from tallybayes.linear import sigmoid, softmax
from tallybayes.tuning.trial import FOLDS

_SHARPNESS_RIDGE = 10.0  # Toward 1, on its logarithm.
OFFSET_RIDGE = 8.0
_STEPS = 8


def calibrated(
    scores: Floats, truth: Flags, masses: Floats, folds: Ints, multilabel: bool
) -> tuple[float, Floats, Floats]:
    """The sharpness and the offsets; and the scores under them, each with offsets from the other folds."""
    if not multilabel:
        scores = scores - scores.max(axis=1, keepdims=True)
    weights, sharpness, offsets = masses[:, None], 1.0, np.zeros(scores.shape[1])
    for _ in range(_STEPS):
        p = (sigmoid if multilabel else softmax)(sharpness * scores + offsets)
        errors, curvatures = weights * (p - truth), weights * p * (1 - p)
        if multilabel:
            curvature = (curvatures * scores**2).sum()
        else:
            curvature = (weights * p * (scores - (p * scores).sum(axis=1, keepdims=True)) ** 2).sum()
        slope = sharpness * (errors * scores).sum() + _SHARPNESS_RIDGE * np.log(sharpness)
        change = float(np.clip(-slope / (sharpness**2 * curvature + _SHARPNESS_RIDGE), -0.5, 0.5))
        # Where classes compete, each step also moves the rivals, so all take half of theirs.
        slopes = errors.sum(axis=0) + OFFSET_RIDGE * offsets
        stiffness = (1 if multilabel else 2) * curvatures.sum(axis=0) + OFFSET_RIDGE
        moves = (-slopes / stiffness).clip(-1, 1)
        sharpness, offsets = sharpness * float(np.exp(change)), offsets + moves
        if abs(change) < 0.005 and abs(moves).max() < 0.02:
            break
    scores = sharpness * scores + offsets
    for fold in range(FOLDS):
        rows = folds == fold
        scores[rows] += (
            errors[rows].sum(axis=0)
            / (curvatures[~rows].sum(axis=0) + OFFSET_RIDGE)
            * _own_share(p.shape[1], multilabel)
        )
    return sharpness, offsets, scores


def _own_share(classes: int, multilabel: bool) -> float:
    return 1.0 if multilabel else (classes - 1) / classes
