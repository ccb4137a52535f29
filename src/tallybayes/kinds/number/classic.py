"""A number column under a classic rule, which is always Gaussian: its weights, and left-out rows' scores."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from tallybayes import rules
from tallybayes._native import NegativeCount
from tallybayes._util.typing import Floats
from tallybayes.kinds.classes import ClassTotals, LabelAssignments, contrast, normalise, one_vs_rest
from tallybayes.kinds.column import ClassicScores, Column
from tallybayes.kinds.interfaces import ClassicRule
from tallybayes.kinds.number.counts import NumberCounts
from tallybayes.kinds.number.distribution import Moments
from tallybayes.kinds.number.weights import MAX_Z, NumberWeights, count_known_and_total

# If a row leaves less than this share of the variance behind, subtracting it in floats loses too many digits.
_MIN_REMAINING_VARIANCE = 1e-4


def gaussian_number_weights(
    counts: NumberCounts, multilabel: bool, rule: ClassicRule, gain: float = 1.0
) -> NumberWeights:
    """Make the weights of the Gaussian rule, times `gain`."""
    moments = Moments.from_counts(counts, multilabel)
    variance = moments.variance
    if rule.variance == "shared" and not moments.is_constant:
        variance = np.broadcast_to((normalise(moments.rows) * variance).sum(axis=0), variance.shape)
    weights = rules.gaussian_weights(moments.mean, np.maximum(variance, rules.VARIANCE_FLOOR))
    polynomial = gain * np.array([contrast(weight, multilabel) for weight in weights])
    if not multilabel:  # The part of z²'s weight that all classes share would only cost digits.
        polynomial[2] -= polynomial[2].max()
    zeros = np.zeros(polynomial.shape[1])
    return NumberWeights(moments.centre, moments.scale, polynomial, zeros, np.zeros(0), zeros[None])


class NumberClassicScores(ClassicScores[Floats]):
    def __init__(
        self, column: Column[Floats, Any, Any], counts: NumberCounts, totals: ClassTotals, rule: ClassicRule
    ) -> None:
        super().__init__(column, totals, rule)
        self._counts, self._moments = counts, Moments.from_counts(counts, totals.multilabel)

    def score(self, values: Floats, removed: Floats, alphas: Sequence[float]) -> tuple[Floats, Floats]:
        scores = self.rule.likelihood_gain(self.totals) * self._score_by_class(values, removed)
        return np.broadcast_to(scores, (len(alphas), *scores.shape)), count_known_and_total(values)

    def _score_by_class(self, values: Floats, removed: Floats) -> Floats:
        """Return the scores by class and row."""
        moments, multilabel, present = self._moments, self.totals.multilabel, ~np.isnan(values)
        if moments.is_constant:
            return np.zeros((self.totals.n_classes, len(values)))
        z = moments.standardise(values, MAX_Z)

        # Take each row out of its class's mean and variance, by Welford's update run backwards.
        leaving = one_vs_rest(removed.T, multilabel) * present
        before, mean, variance = (
            array[..., None] for array in (moments.rows, moments.mean, moments.variance)
        )
        rows = (before - leaving).clip(0)
        ratio = leaving / np.where(rows > 0, rows, np.inf)
        variance = ((1 + ratio) * (variance - ratio * (z - mean) ** 2)).clip(0)
        mean = mean - ratio * (z - mean)

        # A class that is left with no values takes the mean and the variance of the whole column.
        shares = rows / rows.sum(axis=0).clip(1e-300)
        overall_mean = (shares * mean).sum(axis=0)
        overall_variance = (shares * (variance + (mean - overall_mean) ** 2)).sum(axis=0)
        mean, variance = (
            np.where(rows > 0, mean, overall_mean),
            np.where(rows > 0, variance, overall_variance),
        )
        if self.rule.variance == "shared":
            variance = np.broadcast_to((shares * variance).sum(axis=0), variance.shape)
        variance = np.maximum(variance, rules.VARIANCE_FLOOR * overall_variance.clip(_MIN_REMAINING_VARIANCE))

        constant, linear, square = (
            contrast(weights, multilabel) for weights in rules.gaussian_weights(mean, variance)
        )
        if not multilabel:
            square = square - square.max(axis=0)
        scores: Floats = (constant + z * (linear + z * square)) * present
        imprecise = (overall_variance[0] if multilabel else overall_variance) < _MIN_REMAINING_VARIANCE
        for row in np.flatnonzero(imprecise & present).tolist():
            scores[:, row] = self._score_exactly(values[row : row + 1], removed[row])
        return scores

    def _score_exactly(self, value: Floats, removed: Floats) -> Floats:
        """Score one row the slow way, by subtracting it from the exact sums."""
        [classes] = removed.nonzero()
        labels = LabelAssignments(np.arange(len(classes)), classes, removed[classes], len(removed))
        remaining = self._counts
        with suppress(NegativeCount):  # Either check fails only if the row was not counted as it stands.
            without = self._counts.plus(NumberCounts.count(value.repeat(len(classes)), labels), -1)
            remaining = remaining if without.excess_rows() else without
        weights = gaussian_number_weights(remaining, self.totals.multilabel, self.rule)
        scores: Floats = weights.score_without_bins(value)[0]
        return scores
