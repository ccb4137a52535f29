"""The estimator for measurements."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import safe_sparse_dot

from tallybayes import rules
from tallybayes._util.typing import Floats, Ints
from tallybayes.errors import TallyError
from tallybayes.linear import LinearModel
from tallybayes.sklearn.base import NaiveBayes
from tallybayes.sklearn.validation import at_least_zero


class GaussianNB(NaiveBayes):
    """Naive Bayes on measurements, each normally distributed within a class.

    With `variance="shared"` the classes share each column's variance, and the scores are linear in x. With
    `"class"` each has its own, and `coef_` has twice as many columns: those for x, then those for x².
    `var_smoothing` is the share of a column's total variance that is added to its variance in each class.
    """

    _rule = "gaussian"
    _sums = ("_means", "_scatter")
    _means: Floats  # Measured from `_origin`.
    _scatter: Floats  # The sum of squared distances from the class's mean.

    def __init__(
        self, *, priors: Any = None, var_smoothing: float = rules.VARIANCE_FLOOR, variance: str = "class"
    ) -> None:
        self.priors = priors
        self.var_smoothing = var_smoothing
        self.variance = variance

    def _add(self, X: Any, codes: Ints, members: Any) -> None:
        if not self.class_count_.any():
            # Measured from a row of the data, a large offset is gone and a constant column is exactly 0.
            first = X[[members.sum(axis=0).argmax()]]
            self._origin = (first.toarray() if sparse.issparse(first) else first)[0]
        rows, means, scatter = _moments(_minus(X, self._origin), codes, members)
        earlier = self.class_count_[:, None]
        step, share = means - self._means, _ratio(rows, earlier + rows)
        self._means += step * share
        self._scatter += scatter + step**2 * earlier * share

    def _compile(self) -> LinearModel:
        if self.variance not in ("class", "shared"):
            raise TallyError(f"variance must be 'class' or 'shared', not {self.variance!r}")
        shared, rows = self.variance == "shared", self.class_count_[:, None]
        mean = (rows * self._means).sum(axis=0) / rows.sum()
        within = self._scatter.sum(axis=0) / rows.sum()
        total = within + (rows * (self._means - mean) ** 2).sum(axis=0) / rows.sum()

        # A class that has no rows yet looks like the data as a whole.
        means = np.where(rows > 0, self._means, mean)
        variance = within if shared else np.where(rows > 0, _ratio(self._scatter, rows), total)
        self.epsilon_ = at_least_zero(self.var_smoothing, "var_smoothing") * total
        variance = variance + self.epsilon_
        if ((variance == 0) & (total > 0)).any():
            raise TallyError("a column does not vary within a class, so var_smoothing must be above 0")
        self.theta_ = self._origin + means
        self.var_ = np.broadcast_to(variance, means.shape).copy()
        self.class_prior_ = self._prior(self.priors)

        # A column that is mostly zeros has a mean below its deviation: it is not centred, and stays sparse.
        self._centre = np.where((self._origin + mean) ** 2 > total, self._origin + mean, 0.0)
        varies = total > 0
        centred = means + (self._origin - self._centre)
        model = rules.gaussian(centred[:, varies], variance[..., varies], self.class_prior_)
        used = np.tile(varies, 1 if shared else 2)
        weights = np.zeros((len(means), len(used)))
        weights[:, used] = model.weights
        return LinearModel(weights, model.bias, model.squares)

    def _features(self, X: Any) -> Any:
        return _minus(X, self._centre)

    def _uncentred(self) -> LinearModel:
        """The same scores as a function of x, where `_model` takes x − centre."""
        weights = self._model.weights.copy()
        if self._model.squares:
            linear, square = np.hsplit(weights, 2)
            linear -= 2 * self._centre * square
        return LinearModel(weights, self._model.scores(-self._centre), self._model.squares)


def _moments(X: Any, codes: Ints, members: Any) -> tuple[Floats, Floats, Floats]:
    """Each class's weight, its means, and its sums of squared distances from them."""
    rows = members @ np.ones((X.shape[0], 1))
    means = _ratio(safe_sparse_dot(members, X, dense_output=True), rows)
    if not sparse.issparse(X):
        return rows, means, members @ (X - means[codes]) ** 2

    def summed(cells: Floats) -> Any:
        return (members @ sparse.csr_array((cells, X.indices, X.indptr), X.shape)).toarray()

    distances = X.data - means[np.repeat(codes, np.diff(X.indptr)), X.indices]
    zeros = np.maximum(rows - summed(np.ones(X.nnz)), 0)
    return rows, means, summed(distances**2) + zeros * means**2


def _minus(X: Any, row: Floats) -> Any:
    """Every row of X minus this one. A sparse X fills up only in the columns where `row` is not 0."""
    if not sparse.issparse(X):
        return X - row
    return sparse.csr_array(X) - sparse.csr_array(np.ones((X.shape[0], 1))) @ sparse.csr_array(row[None])


def _ratio(top: Floats, bottom: Floats) -> Floats:
    """top / bottom, where 0 / 0 is 0."""
    return top / np.where(bottom > 0, bottom, 1)
