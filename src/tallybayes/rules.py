"""The Naive Bayes rules, each as the weights of a linear model.

Classes run along the first axis of every array. `multinomial`, `one_vs_all`, `bernoulli` and `gaussian`
start from known parameters; the formulas above them are shared with the models that start from counts.
"""

from typing import Any

import numpy as np

from tallybayes._util.typing import Floats
from tallybayes.errors import TallyError
from tallybayes.linear import LinearModel

__all__ = ["LinearModel", "bernoulli", "gaussian", "multinomial", "one_vs_all"]

CLASSIC = ("multinomial", "ova", "complement", "bernoulli")
VARIANCE_FLOOR = 1e-9  # As a share of a column's total variance.
_SYMMETRY_TOLERANCE = 1e-6  # Between two correlations. It allows for a covariance that was summed in float32.


def sum_of_others(values: Floats) -> Floats:
    """Return each class's sum over the other classes. Subtracting from the total would lose small ones."""
    sums = np.zeros_like(values, dtype=np.float64)
    sums[1:] += np.cumsum(values[:-1], axis=0)
    sums[:-1] += np.cumsum(values[:0:-1], axis=0)[::-1]
    return sums


def smooth(counts: Floats, totals: Floats, alpha: Any, outcomes: Any) -> Floats:
    """Return θ = (n + α) / (N + αd), for d possible outcomes."""
    theta: Floats = (counts + alpha) / (totals + alpha * outcomes)
    return theta


def one_vs_rest_log_ratio(theta: Floats) -> Floats:
    """Return log θ − log θ̃, where θ̃ is the mean of the other classes' θ. A lone class gets 0."""
    if len(theta) == 1:
        return np.zeros_like(theta)
    with np.errstate(divide="ignore"):
        return np.log(theta) - np.log(sum_of_others(theta) / (len(theta) - 1))


def log_odds(p: Floats) -> Floats:
    return np.log(p) - np.log1p(-p)


def weights_from_counts(rule: str, counts: Floats, totals: Floats, alpha: Any, d: Any) -> Floats:
    """Return a classic rule's weights for some of its d features.

    `counts` are occurrences and `totals` each class's occurrences of all features; for `bernoulli` both
    are rows. `totals` broadcasts against `counts`.
    """
    match rule:
        case "multinomial":
            return np.log(smooth(counts, totals, alpha, d))
        case "ova":
            return one_vs_rest_log_ratio(smooth(counts, totals, alpha, d))
        case "complement":
            return -np.log(smooth(sum_of_others(counts), sum_of_others(totals), alpha, d))
        case "bernoulli":
            weights: Floats = np.log(counts + alpha) - np.log(totals - counts + alpha)
            return weights
    raise TallyError(f"there is no rule {rule!r}: choose from {', '.join(CLASSIC)}")


def log1m_p(rows_with: Floats, rows: Floats, alpha: Any) -> Floats:
    """Return log (1 − p), where p is the smoothed share of rows with a feature.

    It is what the feature adds to the bias under `bernoulli`.
    """
    return np.log(smooth(rows - rows_with, rows, alpha, 2))


def prior_bias(rule: str, prior: Floats) -> Floats:
    """Return what the prior adds to the bias. A class whose prior is 0 never wins."""
    with np.errstate(divide="ignore"):
        bias = one_vs_rest_log_ratio(prior) if rule == "ova" else np.log(prior)
    return np.minimum(np.maximum(bias, -1e30), 1e30)


def inverse_temperature(rule: str, classes: int) -> float:
    """Return the factor of the scores in the softmax. With two classes, it makes `ova` multinomial."""
    return (classes - 1) / classes if rule == "ova" else 1.0


def gaussian_weights(mean: Floats, variance: Floats) -> tuple[Floats, Floats, Floats]:
    """Return the weights of 1, x and x² in the log density, leaving out −log(2π)/2."""
    return -(mean**2) / (2 * variance) - np.log(variance) / 2, mean / variance, -1 / (2 * variance)


def shared_covariance_weights(mean: Floats, covariance: Floats) -> tuple[Floats, Floats]:
    """Return the weights of 1 and x in the log density, −μᵀΣ⁻¹μ/2 and Σ⁻¹μ, less what all classes share."""
    scale = np.sqrt(covariance.diagonal())  # Solving with correlations keeps the features' units out of it.
    linear = np.linalg.solve(covariance / scale / scale[:, None], (mean / scale).T).T / scale
    return -(linear * mean).sum(axis=1) / 2, linear


def check_prior(prior: Any, classes: int) -> Floats:
    shares = _check_array(prior, "the prior")
    if shares.shape != (classes,):
        raise TallyError(f"the prior needs one number for each of the {classes} classes")
    if (shares < 0).any() or abs(shares.sum() - 1) > 1e-6:
        raise TallyError(f"the prior's numbers must be at least 0 and add up to 1, not {shares.tolist()}")
    return shares


def multinomial(theta: Any, prior: Any = None) -> LinearModel:
    """Multinomial Naive Bayes, where class c draws feature i with probability `theta[c, i]`.

    `prior` has each class's share, and is uniform by default. That is so for all the rules here.

    >>> multinomial([[0.9, 0.1], [0.2, 0.8]]).predict([[3, 1], [0, 2]]).tolist()
    [0, 1]
    """
    theta = _check_probabilities(theta, "theta")
    return LinearModel(np.log(theta), _make_bias("multinomial", prior, len(theta)))


def one_vs_all(theta: Any, prior: Any = None) -> LinearModel:
    """One-versus-all Naive Bayes, which sets each class against the mean of the other classes' `theta`.

    With two classes it answers as `multinomial` does. With three or more, it may not.
    """
    theta = _check_probabilities(theta, "theta")
    return LinearModel(one_vs_rest_log_ratio(theta), _make_bias("ova", prior, len(theta)))


def bernoulli(p: Any, prior: Any = None) -> LinearModel:
    """Naive Bayes on 0/1 features, where feature i is 1 in class c with probability `p[c, i]`."""
    p = _check_probabilities(p, "p")
    if (p == 1).any():
        raise TallyError("every value of p must be below 1, or its weight is infinite")
    return LinearModel(log_odds(p), _make_bias("bernoulli", prior, len(p)) + np.log1p(-p).sum(axis=1))


def gaussian(mean: Any, variance: Any = None, prior: Any = None, *, covariance: Any = None) -> LinearModel:
    """Gaussian Naive Bayes. A variance of shape (d,) is shared; one of shape (m, d) adds weights for x².

    For features that are correlated, give `covariance` in place of `variance`: one symmetric, positive
    definite matrix of shape (d, d), which all classes share. That is linear discriminant analysis.

    >>> gaussian([[0, 0], [3, 0]], covariance=[[2, 1], [1, 2]]).weights.round(3).tolist()[1]
    [2.0, -1.0]
    """
    if (variance is None) == (covariance is None):
        raise TallyError("give either variance or covariance, and not both")
    mean = _check_matrix(mean, "mean")
    if covariance is not None:
        constant, linear = shared_covariance_weights(mean, _check_covariance(covariance, mean.shape[1]))
        return LinearModel(linear, _make_bias("gaussian", prior, len(mean)) + constant)
    variance = _check_array(variance, "variance")
    if variance.shape not in (mean.shape, mean.shape[1:]) or (variance <= 0).any():
        raise TallyError(f"variance must be positive, with the shape {mean.shape[1:]} or {mean.shape}")
    constant, linear, square = gaussian_weights(mean, variance)
    bias = _make_bias("gaussian", prior, len(mean)) + constant.sum(axis=1)
    if variance.ndim == 1:  # The x² and log σ terms are the same for every class, and drop out.
        return LinearModel(linear, bias + np.log(variance).sum() / 2)
    return LinearModel(np.hstack([linear, square]), bias, squares=True)


def _make_bias(rule: str, prior: Any, classes: int) -> Floats:
    return np.zeros(classes) if prior is None else prior_bias(rule, check_prior(prior, classes))


def _check_array(values: Any, name: str) -> Floats:
    try:
        array = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise TallyError(f"{name} must be an array of numbers: {error}") from error
    if not np.isfinite(array).all():
        raise TallyError(f"{name} must hold finite numbers")
    return array


def _check_matrix(values: Any, name: str) -> Floats:
    matrix = _check_array(values, name)
    if matrix.ndim != 2 or not len(matrix):
        raise TallyError(f"{name} needs a row for each class and a column for each feature")
    return matrix


def _check_covariance(values: Any, d: int) -> Floats:
    matrix = _check_array(values, "covariance")
    if matrix.shape != (d, d):
        raise TallyError(
            f"covariance must be one matrix for all classes, with the shape {(d, d)}, not {matrix.shape}"
        )
    if (matrix.diagonal() <= 0).any():
        raise TallyError("covariance must be positive definite, so its diagonal must be above 0")
    scale = np.sqrt(matrix.diagonal())
    correlation = matrix / scale / scale[:, None]
    if (abs(correlation - correlation.T) > _SYMMETRY_TOLERANCE).any():
        raise TallyError("covariance must be symmetric")
    # Rounding can leave a singular matrix with eigenvalues just above 0, and Cholesky would accept that.
    eigenvalues = np.linalg.eigvalsh((correlation + correlation.T) / 2)
    if not (eigenvalues > d * np.finfo(np.float64).eps * eigenvalues.max(initial=0)).all():
        raise TallyError(
            "covariance must be positive definite; if it comes from too few rows, or some features "
            "determine another, add a small number to its diagonal"
        )
    return (matrix + matrix.T) / 2


def _check_probabilities(values: Any, name: str) -> Floats:
    matrix = _check_matrix(values, name)
    if (matrix <= 0).any() or (matrix > 1).any():
        raise TallyError(f"every value of {name} must be above 0 and at most 1")
    return matrix
