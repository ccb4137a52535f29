"""The estimators' arguments, checked."""

import warnings
from numbers import Real
from typing import Any

import numpy as np
from sklearn.utils.validation import check_array

from tallybayes._util.typing import Floats
from tallybayes.errors import TallyError

SMALLEST_ALPHA = 1e-10


def row_weights(sample_weight: Any, rows: int) -> Floats:
    if sample_weight is None or isinstance(sample_weight, Real):
        sample_weight = np.full(rows, 1.0 if sample_weight is None else sample_weight)
    weights: Floats = check_array(
        sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight"
    )
    if weights.shape != (rows,):
        raise TallyError(
            f"sample_weight needs a number for each of {rows} rows, not the shape {weights.shape}"
        )
    if (weights < 0).any():
        raise TallyError(f"sample_weight must be at least 0, not {weights.min()}")
    return weights


def checked_alpha(alpha: Any, features: int, force: bool) -> Floats:
    """α for each feature."""
    try:
        alphas: Floats = np.broadcast_to(np.array(alpha, dtype=np.float64), features)
    except (TypeError, ValueError) as error:
        raise TallyError(f"alpha must be a number, or one for each of the {features} features") from error
    if not force and 0 <= alphas.min() < SMALLEST_ALPHA:
        warnings.warn(f"alpha is too small, and force_alpha is off: using {SMALLEST_ALPHA}", stacklevel=2)
        alphas = np.maximum(alphas, SMALLEST_ALPHA)
    if not (np.isfinite(alphas) & (alphas > 0)).all():
        raise TallyError(f"alpha must be finite and above 0, or some weights are infinite; it is {alpha!r}")
    return alphas


def at_least_zero(value: Any, name: str) -> float:
    if not isinstance(value, Real) or not 0 <= float(value) < np.inf:
        raise TallyError(f"{name} must be a number of at least 0, not {value!r}")
    return float(value)


def flag(value: Any, name: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TallyError(f"{name} must be True or False, not {value!r}")
    return bool(value)
