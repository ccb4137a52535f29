"""A number column under `auto`: its weights, and the same terms for rows that are left out.

The terms are, in order: that the number is missing; its exact value; a Gaussian with the column's own
variance; and its bin, among each of `BIN_COUNTS`.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tallybayes import _native, rules
from tallybayes._native import TermSink
from tallybayes._util.typing import Floats
from tallybayes.kinds.classes import ClassTotals, contrast
from tallybayes.kinds.column import AutoTerms, Column
from tallybayes.kinds.number.counts import NumberCounts, to_tokens
from tallybayes.kinds.number.distribution import Moments, quantile_bins
from tallybayes.kinds.number.weights import NumberWeights, count_known_and_total
from tallybayes.kinds.tokens.counts import TokenCounts
from tallybayes.kinds.tokens.value_term import (
    LeftOutValues,
    missing_term,
    value_term,
    value_weights,
)

BIN_COUNTS = (5, 20)
DEFAULT_COEFFICIENTS = (0.3, 0.1, 0.5, 0.2, 0.15)

_MAX_LEFT_OUT_Z = 1e6  # Left-out terms are float32, and the regression squares them.


def auto_number_weights(
    counts: NumberCounts, totals: ClassTotals, coefficients: Sequence[float], cache_bytes: int
) -> NumberWeights:
    _, exact, gaussian, *for_bins = coefficients
    multilabel = totals.multilabel
    moments = Moments.from_counts(counts, multilabel)
    constant, slope = (
        contrast(weights, multilabel) for weights in _gaussian_term(moments.rows, moments.rows * moments.mean)
    )
    # The sets of bins are laid over each other, to make one set of steps.
    histograms = [quantile_bins(counts, multilabel, n_bins) for n_bins in BIN_COUNTS]
    all_edges = np.unique(np.concatenate([edges for edges, _ in histograms]))
    lows = np.append(-np.inf, all_edges)
    steps = sum(
        coefficient * value_term(rows.T, totals)[np.searchsorted(edges, lows, "right")]
        for coefficient, (edges, rows) in zip(for_bins, histograms, strict=True)
    )
    return NumberWeights(
        moments.centre,
        moments.scale,
        gaussian * np.array([constant, slope, 0 * constant]),
        weigh_missing(counts, totals, coefficients),
        all_edges,
        np.asarray(steps),
        value_weights(TokenCounts((counts.histogram,)), totals, exact, None, cache_bytes) if exact else None,
        counts.dropped_bits,
    )


def weigh_missing(counts: NumberCounts, totals: ClassTotals, coefficients: Sequence[float]) -> Floats:
    """Return what a missing number adds to each class."""
    return missing_term(counts.histogram, totals, coefficients[0])


class NumberTerms(AutoTerms[Floats]):
    """The centre, the scale and the edges of the bins stay as they are when a row is left out."""

    def __init__(self, column: Column[Floats, Any, Any], counts: NumberCounts, totals: ClassTotals) -> None:
        super().__init__(column, totals)
        self._counts = counts
        self._moments = Moments.from_counts(counts, totals.multilabel)
        histograms = (quantile_bins(counts, totals.multilabel, n_bins) for n_bins in BIN_COUNTS)
        self._histograms = [(edges, np.ascontiguousarray(binned.T)) for edges, binned in histograms]

    def add_to(self, sink: TermSink, first: int, values: Floats, removed: Floats) -> tuple[Floats, int]:
        counts, moments, is_missing = self._counts, self._moments, np.isnan(values)
        left_out = LeftOutValues(sink, removed, self.totals)
        left_out.add_missing(first, counts.histogram, is_missing)
        left_out.add_keys(first + 1, counts.histogram, to_tokens(values, counts.dropped_bits).keys())
        z = np.where(is_missing, np.nan, moments.standardise(values, _MAX_LEFT_OUT_Z))
        sums = moments.rows * moments.mean
        _native.loo_gaussian_term(moments.rows, sums, self.totals.multilabel, z, removed, sink, first + 2)
        for term, (edges, binned) in enumerate(self._histograms, first + 3):
            left_out.add_counts(
                term, binned, np.where(is_missing, -1, np.searchsorted(edges, values, "right"))
            )
        return count_known_and_total(values), 0


def _gaussian_term(rows: Floats, sums: Floats) -> tuple[Floats, Floats]:
    """Return the weights of 1 and z for classes with these rows and Σ z. Each has one more row at z = 0."""
    return rules.gaussian_weights(sums / (rows + 1), np.ones(1))[:2]
