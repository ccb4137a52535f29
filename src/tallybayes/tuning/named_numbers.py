"""A number column's Gaussian scores, for rows that are held out of the tally."""

import numpy as np

from tallybayes import rules
from tallybayes._util.typing import Floats
from tallybayes.counts import NumberCounts
from tallybayes.weights.distribution import Moments
from tallybayes.weights.named import number_weights
from tallybayes.weights.scoring import FARTHEST
from tallybayes.weights.sides import sides, verdict

_COLLAPSED = 1e-4  # A row that leaves less than this share of the variance takes too many digits with it.


class Numbers:
    def __init__(self, counts: NumberCounts, multilabel: bool, variance: str) -> None:
        self.counts, self.multilabel, self.variance = counts, multilabel, variance
        self.moments = Moments.of(counts, multilabel)

    def scores(self, values: Floats, own: Floats) -> Floats:
        """By class and row."""
        moments, present = self.moments, ~np.isnan(values)
        if moments.constant:
            return np.zeros((own.shape[1] - self.multilabel, len(own)))
        z = np.nan_to_num((values - moments.centre) / moments.scale).clip(-FARTHEST, FARTHEST)
        leaving = sides(own.T, self.multilabel) * present
        before, mean, variance = (a[..., None] for a in (moments.rows, moments.mean, moments.variance))
        rows = (before - leaving).clip(0)
        share = leaving / np.where(rows > 0, rows, np.inf)
        # Welford's update, run backwards.
        variance = ((1 + share) * (variance - share * (z - mean) ** 2)).clip(0)
        mean = mean - share * (z - mean)
        shares = rows / rows.sum(axis=0).clip(1e-300)
        centre = (shares * mean).sum(axis=0)
        spread = (shares * (variance + (mean - centre) ** 2)).sum(axis=0)
        mean, variance = np.where(rows > 0, mean, centre), np.where(rows > 0, variance, spread)
        if self.variance == "shared":
            variance = np.broadcast_to((shares * variance).sum(axis=0), variance.shape)
        variance = np.maximum(variance, rules.VARIANCE_FLOOR * spread.clip(_COLLAPSED))
        constant, linear, square = (
            verdict(weight, self.multilabel) for weight in rules.gaussian_weights(mean, variance)
        )
        if not self.multilabel:  # What all classes share would only cost digits.
            square = square - square.max(axis=0)
        scores: Floats = (constant + z * (linear + z * square)) * present
        collapsed = (spread[0] if self.multilabel else spread) < _COLLAPSED
        for row in np.flatnonzero(collapsed & present).tolist():
            scores[:, row] = self._recounted(values[row : row + 1], own[row])
        return scores

    def _recounted(self, value: Floats, own: Floats) -> Floats:
        """One row's scores, from the exact sums without it."""
        [slots] = own.nonzero()
        members = np.arange(len(slots)), slots, own[slots], len(own)
        left = self.counts.plus(NumberCounts.of(value.repeat(len(slots)), members), -1)
        if not left.is_sound():  # The row was never counted, though an equal value was.
            left = self.counts
        scores: Floats = number_weights(left, self.multilabel, self.variance, 1).own(value)[0]
        return scores
