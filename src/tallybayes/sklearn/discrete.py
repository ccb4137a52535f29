"""The estimators for counts."""

from typing import Any

import numpy as np
from sklearn import preprocessing
from sklearn.utils.extmath import safe_sparse_dot
from sklearn.utils.validation import check_is_fitted, check_non_negative

from tallybayes import rules
from tallybayes._util.typing import Floats, Ints
from tallybayes.errors import TallyError
from tallybayes.linear import LinearModel
from tallybayes.sklearn.base import NaiveBayes
from tallybayes.sklearn.validation import at_least_zero, checked_alpha, flag


class _CountingNB(NaiveBayes):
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
        return np.log(rules.smooth(*self._evidence()))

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
        self._alpha = checked_alpha(self.alpha, self.n_features_in_, flag(self.force_alpha, "force_alpha"))
        counted = flag(self.fit_prior, "fit_prior") and self._rule != "complement"
        prior = self._prior(self.class_prior, counted=counted)
        self.class_log_prior_ = rules.prior_bias("multinomial", prior)
        weights = rules.weights_from_counts(self._rule, *self._evidence())
        return LinearModel(weights, rules.prior_bias(self._rule, prior))

    def _evidence(self) -> tuple[Floats, Floats, Floats, Any]:
        """The counts, totals, α and d of `rules.smooth`. Where α varies, d is such that αd is its sum."""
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
        if flag(self.norm, "norm") and self.n_features_in_ > 1:  # A lone feature's weight is 0.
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
            return preprocessing.binarize(X, threshold=at_least_zero(self.binarize, "binarize"))
        if X.min() < 0 or X.max() > 1:
            raise TallyError("with binarize=None, X must lie between 0 and 1: set binarize to a threshold")
        return X

    def _compile(self) -> LinearModel:
        model = super()._compile()
        rows_with, rows, alpha, _ = self._evidence()
        return LinearModel(model.weights, model.bias + rules.log1m_p(rows_with, rows, alpha).sum(axis=1))

    def _evidence(self) -> tuple[Floats, Floats, Floats, Any]:
        return self.feature_count_, self.class_count_[:, None], self._alpha, 2
