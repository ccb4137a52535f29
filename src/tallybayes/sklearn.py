"""The rules as scikit-learn estimators, for dense or sparse matrices of numbers.

Every estimator keeps sums for each class, adds to them in `partial_fit`, and turns them into a `LinearModel`
with the formulas of `rules`. The arguments are scikit-learn's:

alpha
    What is added to every count: a number above 0, or one for each feature.
force_alpha
    If false, an `alpha` below 1e-10 is raised to that, with a warning.
fit_prior
    Whether the prior is each class's share of the rows, or uniform.
class_prior, priors
    A prior to use instead, in the order of `classes_`.
"""

import warnings
from abc import ABC, abstractmethod
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np

from tallybayes import rules
from tallybayes.arrays import Floats, Ints
from tallybayes.errors import TallyError, require
from tallybayes.linear import LinearModel, softmax

try:
    require("sklearn", "sklearn")
except TallyError as error:
    raise ImportError(str(error), name="sklearn") from error

from scipy import sparse, special
from sklearn import preprocessing
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.extmath import safe_sparse_dot
from sklearn.utils.multiclass import check_classification_targets, unique_labels
from sklearn.utils.validation import check_array, check_is_fitted, check_non_negative, validate_data

__all__ = ["BernoulliNB", "ComplementNB", "GaussianNB", "MultinomialNB", "OneVsAllNB"]

SMALLEST_ALPHA = 1e-10


class _NaiveBayes(ClassifierMixin, BaseEstimator, ABC):  # type: ignore[misc]
    """Learning and answering. A subclass says what is summed, and how the sums become weights."""

    _rule: ClassVar[str]
    _sums: ClassVar[
        tuple[str, ...]
    ]  # The attributes with a row for each class and a column for each feature.
    _model: LinearModel
    classes_: Any
    class_count_: Floats

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn these rows, and forget any learned before."""
        return self._learn(X, y, None, sample_weight, afresh=True)

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn more rows. New classes may appear in any call; `classes` names some ahead of their rows."""
        return self._learn(X, y, classes, sample_weight, afresh=not hasattr(self, "classes_"))

    def predict(self, X: Any) -> Any:
        """Each row's class. A tie goes to the last of `classes_`."""
        features = self._read(X)
        return self.classes_[self._model.predict(features)]

    def predict_proba(self, X: Any) -> Floats:
        """Each row's probabilities, in the order of `classes_`."""
        features = self._read(X)
        probabilities, winners = softmax(self._logits(features)), self._model.predict(features)
        # scikit-learn expects argmax to agree with `predict`, so the winner of a tie gets one more last bit.
        tied = np.flatnonzero(probabilities.argmax(axis=1) != winners)
        probabilities[tied, winners[tied]] = np.nextafter(probabilities[tied].max(axis=1), 1)
        return probabilities

    def predict_log_proba(self, X: Any) -> Floats:
        """The logarithms of the probabilities, which stay finite where those round to 0."""
        logs: Floats = special.log_softmax(self._logits(self._read(X)), axis=1)
        return logs

    # Not `decision_function`: scikit-learn's check of that method fits on negative counts.
    def decision_scores(self, X: Any) -> Floats:
        """`X @ coef_.T + intercept_`. With two classes, one number a row: the second class wins from 0 up."""
        features = self._read(X)
        scores = self._model.scores(features)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    @property
    def coef_(self) -> Floats:
        """A row of weights for each class. Two classes have one row: the second's minus the first's."""
        return self._as_published().weights

    @property
    def intercept_(self) -> Floats:
        """The bias that goes with each row of `coef_`."""
        return self._as_published().bias

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    @abstractmethod
    def _add(self, X: Any, codes: Ints, members: Any) -> None:
        """Add rows to the sums. `members[c, r]` is the weight of row r if its class, `codes[r]`, is c."""

    @abstractmethod
    def _compile(self) -> LinearModel:
        """The weights that the sums imply, for the features that `_features` makes."""

    def _features(self, X: Any) -> Any:
        return X

    def _uncentred(self) -> LinearModel:
        return self._model

    def _learn(self, X: Any, y: Any, classes: Any, sample_weight: Any, *, afresh: bool) -> Self:
        before = dict(vars(self))
        try:
            X, y = validate_data(self, X, y, accept_sparse="csr", dtype=np.float64, reset=afresh)
            check_classification_targets(y)
            weights = _row_weights(sample_weight, len(y))
            if afresh:
                if not weights.any():
                    raise TallyError("every sample_weight is zero, which leaves nothing to learn")
                self._clear(y[:0])
            self._make_room(unique_labels(y) if classes is None else unique_labels(y, classes))
            codes = np.searchsorted(self.classes_, y)
            members = sparse.csr_array((weights, (codes, np.arange(len(y)))), (len(self.classes_), len(y)))
            self._add(_canonical(X), codes, members)
            self.class_count_ += members @ np.ones(len(y))
            self._model = self._compile()
        except BaseException:  # A call that is refused or interrupted changes nothing.
            self.__dict__ = before
            raise
        return self

    def _clear(self, no_labels: Any) -> None:
        self.classes_, self.class_count_ = no_labels, np.zeros(0)
        for name in self._sums:
            setattr(self, name, np.zeros((0, self.n_features_in_)))

    def _make_room(self, labels: Any) -> None:
        """Replace the sums by copies that have a row for each of these labels too."""
        classes = unique_labels(self.classes_, labels) if len(self.classes_) else labels
        places = np.searchsorted(classes, self.classes_)
        for name in ("class_count_", *self._sums):
            old = getattr(self, name)
            new = np.zeros((len(classes), *old.shape[1:]))
            new[places] = old
            setattr(self, name, new)
        self.classes_ = classes

    def _prior(self, given: Any, *, counted: bool = True) -> Floats:
        if given is not None:
            return rules.checked_prior(given, len(self.classes_))
        shares = self.class_count_ if counted else np.ones(len(self.classes_))
        prior: Floats = shares / shares.sum()
        return prior

    def _read(self, X: Any) -> Any:
        check_is_fitted(self)
        X = validate_data(self, X, accept_sparse="csr", dtype=np.float64, reset=False)
        return self._features(_canonical(X))

    def _logits(self, features: Any) -> Floats:
        return self._model.scores(features) * rules.sharpness(self._rule, len(self.classes_))

    def _as_published(self) -> LinearModel:
        """The model in the shape of scikit-learn's linear classifiers."""
        check_is_fitted(self)
        model = self._uncentred()
        if len(self.classes_) != 2:
            return model
        w, b = model.boundary()
        return LinearModel(w[None], np.array([b]), model.squares)


class _CountingNB(_NaiveBayes):
    """The rules whose only sums are each feature's count in each class."""

    _sums = ("feature_count_",)
    feature_count_: Floats

    def __init__(
        self, *, alpha: Any = 1.0, force_alpha: bool = True, fit_prior: bool = True, class_prior: Any = None
    ) -> None:
        self.alpha = alpha
        self.force_alpha = force_alpha
        self.fit_prior = fit_prior
        self.class_prior = class_prior

    @property
    def feature_log_prob_(self) -> Floats:
        """The logarithm of each feature's smoothed probability in each class."""
        check_is_fitted(self)
        return np.log(rules.smoothed(*self._evidence()))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = self._rule != "bernoulli"
        tags.classifier_tags.poor_score = True  # On the checks' data, which are not counts.
        return tags

    def _add(self, X: Any, codes: Ints, members: Any) -> None:
        X = self._features(X)
        check_non_negative(X, type(self).__name__)
        self.feature_count_ += safe_sparse_dot(members, X, dense_output=True)

    def _compile(self) -> LinearModel:
        self._alpha = _checked_alpha(self.alpha, self.n_features_in_, _flag(self.force_alpha, "force_alpha"))
        counted = _flag(self.fit_prior, "fit_prior") and self._rule != "complement"
        prior = self._prior(self.class_prior, counted=counted)
        self.class_log_prior_ = rules.prior_bias("multinomial", prior)
        weights = rules.counted_weights(self._rule, *self._evidence())
        return LinearModel(weights, rules.prior_bias(self._rule, prior))

    def _evidence(self) -> tuple[Floats, Floats, Floats, Any]:
        """The counts, totals, α and d of `rules.smoothed`. Where α varies, d is such that αd is its sum."""
        totals = self.feature_count_.sum(axis=1, keepdims=True)
        return self.feature_count_, totals, self._alpha, self._alpha.sum() / self._alpha


class MultinomialNB(_CountingNB):
    """Naive Bayes on counts, such as those of words.

    >>> MultinomialNB().fit([[3, 0], [1, 2]], ["a", "b"]).predict([[0, 1]]).tolist()
    ['b']
    """

    _rule = "multinomial"


class OneVsAllNB(_CountingNB):
    """Each class against the mean of the others. With two classes it answers as `MultinomialNB` does."""

    _rule = "ova"


class ComplementNB(_CountingNB):
    """Each class by how badly the other classes' pooled counts fit the row.

    The prior is uniform unless `class_prior` is given, whatever `fit_prior` says. With `norm`, each class's
    weights are scaled to add up to 1.
    """

    _rule = "complement"

    def __init__(
        self,
        *,
        alpha: Any = 1.0,
        force_alpha: bool = True,
        fit_prior: bool = True,
        class_prior: Any = None,
        norm: bool = False,
    ) -> None:
        super().__init__(alpha=alpha, force_alpha=force_alpha, fit_prior=fit_prior, class_prior=class_prior)
        self.norm = norm

    @property
    def feature_log_prob_(self) -> Floats:
        """The weights, which is what scikit-learn's `ComplementNB` keeps under this name."""
        check_is_fitted(self)
        return self._model.weights

    def _compile(self) -> LinearModel:
        model = super()._compile()
        if _flag(self.norm, "norm") and self.n_features_in_ > 1:  # A lone feature's weight is 0.
            return LinearModel(model.weights / model.weights.sum(axis=1, keepdims=True), model.bias)
        return model


class BernoulliNB(_CountingNB):
    """Naive Bayes on features that are present or absent, where absence is evidence too.

    Values above `binarize` become 1 and the rest 0, and `coef_` multiplies those. With `binarize=None` they
    are taken as they are, and must lie between 0 and 1.
    """

    _rule = "bernoulli"

    def __init__(
        self,
        *,
        alpha: Any = 1.0,
        force_alpha: bool = True,
        binarize: float | None = 0.0,
        fit_prior: bool = True,
        class_prior: Any = None,
    ) -> None:
        super().__init__(alpha=alpha, force_alpha=force_alpha, fit_prior=fit_prior, class_prior=class_prior)
        self.binarize = binarize

    def _features(self, X: Any) -> Any:
        if self.binarize is not None:
            return preprocessing.binarize(X, threshold=_at_least_zero(self.binarize, "binarize"))
        if X.min() < 0 or X.max() > 1:
            raise TallyError("with binarize=None, X must lie between 0 and 1: set binarize to a threshold")
        return X

    def _compile(self) -> LinearModel:
        model = super()._compile()
        rows_with, rows, alpha, _ = self._evidence()
        return LinearModel(model.weights, model.bias + rules.absence(rows_with, rows, alpha).sum(axis=1))

    def _evidence(self) -> tuple[Floats, Floats, Floats, Any]:
        return self.feature_count_, self.class_count_[:, None], self._alpha, 2


class GaussianNB(_NaiveBayes):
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
        self.epsilon_ = _at_least_zero(self.var_smoothing, "var_smoothing") * total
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


def _canonical(X: Any) -> Any:
    """X with one entry for each cell. A sparse matrix may hold several, which add up."""
    if sparse.issparse(X) and not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X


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


def _row_weights(sample_weight: Any, rows: int) -> Floats:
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


def _checked_alpha(alpha: Any, features: int, force: bool) -> Floats:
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


def _at_least_zero(value: Any, name: str) -> float:
    if not isinstance(value, Real) or not 0 <= float(value) < np.inf:
        raise TallyError(f"{name} must be a number of at least 0, not {value!r}")
    return float(value)


def _flag(value: Any, name: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TallyError(f"{name} must be True or False, not {value!r}")
    return bool(value)
