"""What all the estimators share."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse, special
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets, unique_labels
from sklearn.utils.validation import check_is_fitted, validate_data

from tallybayes import rules
from tallybayes._util.typing import Floats, Ints
from tallybayes.errors import TallyError
from tallybayes.linear import LinearModel, softmax
from tallybayes.sklearn.validation import row_weights


class NaiveBayes(ClassifierMixin, BaseEstimator, ABC):  # type: ignore[misc]
    """Learning and answering. A subclass says what is summed, and how the sums become weights."""

    _rule: ClassVar[str]
    _sums: ClassVar[tuple[str, ...]]
    """The attributes with a row for each class and a column for each feature."""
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
            weights = row_weights(sample_weight, len(y))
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
            return rules.check_prior(given, len(self.classes_))
        shares = self.class_count_ if counted else np.ones(len(self.classes_))
        prior: Floats = shares / shares.sum()
        return prior

    def _read(self, X: Any) -> Any:
        check_is_fitted(self)
        X = validate_data(self, X, accept_sparse="csr", dtype=np.float64, reset=False)
        return self._features(_canonical(X))

    def _logits(self, features: Any) -> Floats:
        return self._model.scores(features) * rules.inverse_temperature(self._rule, len(self.classes_))

    def _as_published(self) -> LinearModel:
        """The model in the shape of scikit-learn's linear classifiers."""
        check_is_fitted(self)
        model = self._uncentred()
        if len(self.classes_) != 2:
            return model
        w, b = model.boundary()
        return LinearModel(w[None], np.array([b]), model.squares)


def _canonical(X: Any) -> Any:
    """X with one entry for each cell. A sparse matrix may hold several, which add up."""
    if sparse.issparse(X) and not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X
