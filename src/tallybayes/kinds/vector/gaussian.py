"""The Gaussian rule with one covariance for all classes, which is linear in x. See docs/internals/auto.md.

The covariance comes from the scatter of the rows about their classes' means, plus a ridge. No one ridge
suits all data, so there are terms for each of `RIDGES`. In the scatter's eigenbasis they are all diagonal, so
one decomposition serves them all.

Taking a row out changes the scatter by a matrix of rank one, and so its inverse follows from the
Sherman–Morrison formula. That makes leave-one-out exact. The ridge, the degrees of freedom, the centre
and the typical length of a mean keep their full values.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np

from tallybayes._util.typing import Floats
from tallybayes.kinds.vector.counts import STEP, VectorCounts

RIDGES = np.array([0.003, 0.03, 0.3, 3.0, 30.0])
"""Each is a multiple of the scatter's mean eigenvalue."""
N_TERMS = 2 * len(RIDGES)
"""A distance for each ridge, and then a projection for each."""

_LEAST_SCATTER = 0.5  # As a share of the total. Classes that are copies of one row must still have a ridge.
_TINY = 1e-12  # Rounding must not take a denominator that is above zero to zero or below.
_LEAST_SQUARE = 1e-200  # A mean at the very centre has no direction, and gets no weight.


class GaussianRule(ABC):
    """It works on vectors less their overall mean, in the eigenbasis. `_rotate` puts them there."""

    def __init__(self, counts: VectorCounts, n_rows: float, total: Floats, between: Floats, n_means: int):
        """`total` is Σ x over all rows. `between` is the part of Σ x xᵀ that `n_means` means account for."""
        products = counts.product_matrix()
        self._centre = total / max(n_rows, _TINY)
        eigenvalues, self._basis = np.linalg.eigh(products - between)
        eigenvalues = eigenvalues.clip(0)
        # One more row, with the variance of all the rows, keeps the ridge sound if each class has just one.
        variance = max(np.trace(products) / max(n_rows, _TINY) - (self._centre**2).sum(), 0.0)
        degrees_of_freedom = max(n_rows - n_means, 0.0) + 1
        scatter = max(eigenvalues.sum() + variance, _LEAST_SCATTER * degrees_of_freedom * variance)
        mean_eigenvalue = max(scatter / counts.width, degrees_of_freedom * STEP**2)
        self.ridges = RIDGES * mean_eigenvalue
        self._inverses = 1 / (eigenvalues + self.ridges[:, None])
        """For each ridge, the diagonal of (scatter + ridge)⁻¹."""
        self._scales = degrees_of_freedom * (1 + RIDGES)
        """What turns each of those into the inverse of a covariance."""
        self._row_distances = self._inverses @ eigenvalues / degrees_of_freedom
        """For each ridge, the mean squared distance of a row from its class's mean."""

    def make_weights(self, coefficients: Floats) -> tuple[Floats, Floats]:
        """Return the weights by class and coordinate, and each class's bias, of the terms' weighted sum."""
        weights, bias = self._make_rotated_weights(*coefficients.reshape(2, -1) * self._scales)
        weights = weights @ self._basis.T
        return weights, bias - weights @ self._centre

    @abstractmethod
    def left_out_terms(self, vectors: Floats, removed: Floats) -> Floats:
        """Return the terms by term, row and class, once `removed` has left each class with the row."""

    @abstractmethod
    def _make_rotated_weights(self, of_distances: Floats, of_projections: Floats) -> tuple[Floats, Floats]:
        """Weigh the two sorts of term, each with a factor for each ridge."""

    def _rotate(self, vectors: Floats) -> Floats:
        rotated: Floats = (vectors - self._centre) @ self._basis
        return rotated


class CompetingClasses(GaussianRule):
    """With one label a row, a class has two terms for each ridge.

    The first is −½ times the squared Mahalanobis distance to its mean, less what the noise in a mean of so
    few rows adds to that distance. The second is the projection of x on the direction of that mean, times
    the typical length of a mean. It ignores the mean's own length, which that noise inflates too.

    A class with no vectors has no mean. It gets the average of the other classes' terms.
    """

    def __init__(self, counts: VectorCounts) -> None:
        self._rows, sums = counts.class_rows().clip(0), counts.class_sums()
        self._has_mean = self._rows > 0
        sums[~self._has_mean] = 0
        means = sums / np.where(self._has_mean, self._rows, 1)[:, None]
        super().__init__(counts, self._rows.sum(), sums.sum(axis=0), means.T @ sums, self._has_mean.sum())
        self._means = self._rotate(means)
        self._squared_lengths = self._inverses @ (self._means**2).T
        """μᵀ (scatter + ridge)⁻¹ μ, by ridge and class."""
        self._typical_lengths = np.sqrt(self._squared_lengths @ self._rows / max(self._rows.sum(), _TINY))

    def left_out_distances(self, vectors: Floats, removed: Floats) -> Floats:
        """Return (x − μ_c)ᵀ (scatter + ridge)⁻¹ (x − μ_c) by ridge, row and class, without the row.

        It has no meaning for a class that has no vectors left.
        """
        return np.stack([distances for distances, _ in self._leave_out(vectors, removed)])

    def left_out_terms(self, vectors: Floats, removed: Floats) -> Floats:
        terms = np.empty((2, len(RIDGES), *removed.shape))
        for ridge, (distances, projections) in enumerate(self._leave_out(vectors, removed)):
            distances -= self._row_distances[ridge] / (self._rows - removed).clip(1)
            terms[0, ridge] = distances * (self._scales[ridge] / -2)
            terms[1, ridge] = projections * (self._scales[ridge] * self._typical_lengths[ridge])
        terms, has_mean = terms.reshape(N_TERMS, *removed.shape), self._rows > removed
        terms -= (terms * has_mean).sum(axis=2, keepdims=True) / has_mean.sum(axis=1, keepdims=True).clip(1)
        terms *= has_mean
        return terms

    def _leave_out(self, vectors: Floats, removed: Floats) -> Iterator[tuple[Floats, Floats]]:
        """For each ridge, yield each row's squared distance to each mean, and its projection on that mean."""
        x, means = self._rotate(vectors), self._means
        remaining = self._rows - removed
        # Without weight w at x, a class's mean is further from x by this factor, and the scatter loses
        # w × stretch × (x − μ)(x − μ)ᵀ. A class that goes altogether had no scatter.
        stretch = np.where(remaining > 0, self._rows / remaining.clip(_TINY), 0)
        losses = removed * stretch
        # Copies of a row may have different labels, and then leave several classes, one after another.
        by_loss = np.argsort(-losses, axis=1)[:, : np.count_nonzero(losses, axis=1).max(initial=0)]
        each, squares = np.arange(len(x)), x * x
        for inverse, mean_mean in zip(self._inverses, self._squared_lengths, strict=True):
            # A name such as `x_mean` stands for xᵀ A⁻¹ μ, and `gap` for x − μ of the class that is left.
            scaled_means = means * inverse
            x_x, x_mean = (squares @ inverse)[:, None], x @ scaled_means.T
            updates: list[tuple[Floats, Floats, Floats]] = []
            for leaving in by_loss.T:
                distinct, positions = np.unique(leaving, return_inverse=True)
                gap_x = x_x - x_mean[each, leaving, None]
                gap_mean = x_mean - (means[distinct] @ scaled_means.T)[positions]
                for factor, earlier_x, earlier_mean in updates:
                    overlap = factor * (earlier_x - earlier_mean[each, leaving, None])
                    gap_x, gap_mean = gap_x + overlap * earlier_x, gap_mean + overlap * earlier_mean
                loss = losses[each, leaving, None]
                factor = loss / (1 - loss * (gap_x - gap_mean[each, leaving, None])).clip(_TINY)
                updates.append((factor, gap_x, gap_mean))
            for factor, gap_x, gap_mean in updates:
                x_x, x_mean = x_x + factor * gap_x**2, x_mean + factor * gap_x * gap_mean
                mean_mean = mean_mean + factor * gap_mean**2
            distances = stretch**2 * (x_x - 2 * x_mean + mean_mean)
            # The mean that is left is (1 − stretch) x + stretch μ.
            along = (1 - stretch) * x_x + stretch * x_mean
            squared_length = (1 - stretch) * (along + stretch * x_mean) + stretch**2 * mean_mean
            yield distances, along / np.sqrt(squared_length.clip(_TINY * x_x + _LEAST_SQUARE))

    def _make_rotated_weights(self, of_distances: Floats, of_projections: Floats) -> tuple[Floats, Floats]:
        # The part of the distance in xᵀ A⁻¹ x is the same for all classes, and is dropped.
        weights = self._means * (of_distances @ self._inverses)
        bias = (
            of_distances @ self._row_distances / self._rows.clip(1) - (weights * self._means).sum(axis=1)
        ) / 2
        lengths = np.sqrt(self._squared_lengths.clip(_LEAST_SQUARE))
        weights += self._means * ((of_projections * self._typical_lengths / lengths.T) @ self._inverses)
        both = np.column_stack([weights, bias])
        both -= both[self._has_mean].sum(axis=0) / max(self._has_mean.sum(), 1)
        both[~self._has_mean] = 0
        return both[:, :-1], both[:, -1]


class EachAgainstRest(GaussianRule):
    """With several labels a row, a label's term is the log ratio of two Gaussians: its rows' and the rest's.

    Their scatter is that of all the rows, less a matrix of rank one for the split between the two. So the
    scatter that is decomposed, and that sets the ridge, is that of all the rows. Labels are not compared with
    one another, so the projections are not needed, and are zero.
    """

    def __init__(self, counts: VectorCounts) -> None:
        rows, sums = counts.class_rows().clip(0), counts.class_sums()
        self._n_rows, self._with = rows[-1], rows[:-1]
        between = np.outer(sums[-1], sums[-1]) / max(self._n_rows, _TINY)
        super().__init__(counts, self._n_rows, sums[-1], between, n_means=2)
        self._sums = (sums[:-1] - self._with[:, None] * self._centre) @ self._basis
        """Σ x over each label's rows. Over the rest, it is the negative of this."""

    def left_out_terms(self, vectors: Floats, removed: Floats) -> Floats:
        x, sums = self._rotate(vectors), self._sums
        leaving, leaving_with = removed[:, -1:], removed[:, :-1]
        n_with, n_without = self._with - leaving_with, self._n_rows - self._with - (leaving - leaving_with)
        has_both = (n_with > 0) & (n_without > 0)
        n_with, n_without = np.where(has_both, n_with, 1), np.where(has_both, n_without, 1)
        loss = leaving * self._n_rows / (self._n_rows - leaving).clip(_TINY)

        # Without the row, both means are sums of multiples of x and of the label's Σ x. So are their
        # difference, and the way to x from the point midway between them. These are those multiples.
        with_x, with_sum = -leaving_with / n_with, 1 / n_with
        without_x, without_sum = (leaving_with - leaving) / n_without, -1 / n_without
        gap_x, gap_sum = with_x - without_x, with_sum - without_sum
        offset_x, offset_sum = 1 - (with_x + without_x) / 2, -(with_sum + without_sum) / 2
        split = n_with * n_without / (n_with + n_without)

        terms = np.zeros((N_TERMS, *has_both.shape))
        for term, inverse, scale in zip(terms, self._inverses, self._scales, strict=False):
            x_x, x_sum = ((x * x) @ inverse)[:, None], x @ (sums * inverse).T
            growth = 1 / (1 - loss * x_x).clip(_TINY)
            sum_sum = (sums * sums) @ inverse + loss * growth * x_sum**2
            x_x, x_sum = x_x * growth, x_sum * growth
            x_gap, sum_gap = gap_x * x_x + gap_sum * x_sum, gap_x * x_sum + gap_sum * sum_sum
            gain = 1 / (1 - split * (gap_x * x_gap + gap_sum * sum_gap)).clip(_TINY)
            term[:] = np.where(has_both, scale * gain * (offset_x * x_gap + offset_sum * sum_gap), 0)
        return terms

    def _make_rotated_weights(self, of_distances: Floats, of_projections: Floats) -> tuple[Floats, Floats]:
        has_both = (self._with > 0) & (self._with < self._n_rows)
        n_with = np.where(has_both, self._with, 1)[:, None]
        n_without = np.where(has_both, self._n_rows - self._with, 1)[:, None]
        mean_with, mean_without = self._sums / n_with, -self._sums / n_without
        gaps = (mean_with - mean_without) * has_both[:, None]
        split = n_with * n_without / (n_with + n_without)
        gains = 1 / (1 - split * ((gaps * gaps) @ self._inverses.T)).clip(_TINY)
        weights = gaps * ((gains * of_distances) @ self._inverses)
        return weights, -(weights * (mean_with + mean_without)).sum(axis=1) / 2


def fit_gaussian(counts: VectorCounts, multilabel: bool) -> GaussianRule:
    return EachAgainstRest(counts) if multilabel else CompetingClasses(counts)
