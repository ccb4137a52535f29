"""From scores to answers, and `LinearModel`, which holds all its weights in one array.

`LinearModel` is for `rules` and `sklearn`. A trained `Model` scores with `model.scorer.LinearScorer` instead.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tallybayes import _native
from tallybayes._util.typing import Floats, Ints
from tallybayes.errors import TallyError

ROUNDING = 2 * np.finfo(np.float64).eps  # How far a score may be off, as a share of the size of its terms.


def argmax_last(scores: Floats) -> Ints:
    """Return the highest-scoring class of each row. An exact tie goes to the last."""
    if scores.ndim == 2:
        return _native.argmax_last(scores)
    last: Ints = _native.argmax_last(scores.reshape(-1, scores.shape[-1])).reshape(scores.shape[:-1])[()]
    return last


def softmax(scores: Floats) -> Floats:
    """Turn each row's scores into probabilities that add up to 1."""
    odds: Floats = np.exp(scores - scores.max(axis=-1, keepdims=True))
    odds /= odds.sum(axis=-1, keepdims=True)
    return odds


def sigmoid(scores: Floats) -> Floats:
    """Turn log-odds into probabilities."""
    probabilities: Floats = np.exp(-np.logaddexp(0, -scores))
    return probabilities


@dataclass(frozen=True, eq=False)
class LinearModel:
    """Class c scores `bias[c] + weights[c] @ x`, and the highest score wins.

    With `squares`, the second half of the weights multiplies x², which the methods append themselves.
    """

    weights: Floats
    """A row for each class, and a column for each feature."""
    bias: Floats
    """One for each class."""
    squares: bool = False

    def scores(self, X: Any) -> Floats:
        """Return each class's score for each row of X, a dense or sparse matrix, or for one vector."""
        sparse = hasattr(X, "tocsr")
        x: Any = X.tocsr() if sparse else np.asarray(X, dtype=np.float64)
        d = self.weights.shape[1] // (2 if self.squares else 1)
        if x.shape[-1:] != (d,):
            raise TallyError(f"the model has {d} features, but X has the shape {x.shape}")
        scores: Floats = x @ self.weights[:, :d].T + self.bias
        if self.squares:
            scores += (x.power(2, dtype=np.float64) if sparse else x * x) @ self.weights[:, d:].T
        return scores

    def predict(self, X: Any) -> Ints:
        """Return the index of each row's class. A tie goes to the last, also where rounding has split it."""
        scores = self.scores(X)
        sizes = LinearModel(abs(self.weights), abs(self.bias), self.squares)
        rounding = ROUNDING * sizes.scores(abs(X) if hasattr(X, "tocsr") else abs(np.asarray(X, np.float64)))
        tied = scores + rounding >= (scores - rounding).max(axis=-1, keepdims=True)
        return argmax_last(tied.astype(np.float64))

    def boundary(self) -> tuple[Floats, float]:
        """For two classes, return (w, b) such that class 1 wins where b + w·x >= 0."""
        if len(self.bias) != 2:
            raise TallyError(f"one boundary needs two classes, and the model has {len(self.bias)}")
        return self.weights[1] - self.weights[0], float(self.bias[1] - self.bias[0])
