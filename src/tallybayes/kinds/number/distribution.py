"""What a number column's counts say about its distribution: means, variances and quantile bins."""

from dataclasses import dataclass
from math import sqrt
from typing import Any

import numpy as np

from tallybayes._util.typing import Floats
from tallybayes.kinds.classes import one_vs_rest
from tallybayes.kinds.number.counts import NumberCounts, coarse_range


@dataclass(frozen=True, eq=False)
class Moments:
    """The rows, mean and variance of z = (x − centre) / scale, for each class as `one_vs_rest` has them.

    They are worked out in whole numbers and rounded once, so a large offset, as in timestamps, costs no
    precision. A class with no values gets the mean and the variance of the whole column.
    """

    centre: float
    scale: float
    is_constant: bool
    rows: Floats
    mean: Floats
    variance: Floats

    @staticmethod
    def from_counts(counts: NumberCounts, multilabel: bool) -> "Moments":
        sums, unit = counts.exact_sums()
        n, x, xx = sums[-1] if multilabel else sums.sum(axis=0)
        centre = x / n if n else 0.0
        spread = (n * xx - x * x) / (n * n) if n else 0.0
        scale = sqrt(spread) or 1.0
        numerator, denominator = centre.as_integer_ratio()

        def standardise(n: int, x: int, xx: int) -> tuple[float, float, float]:
            if n <= 0 or not spread:
                return max(n, 0) / unit, 0.0, 1.0
            mean = (x * denominator - numerator * n) / (n * denominator)
            return n / unit, mean / scale, max(n * xx - x * x, 0) / (n * n) / spread

        found: Any = np.frompyfunc(standardise, 3, 3)(*np.moveaxis(one_vs_rest(sums, multilabel), -1, 0))
        rows, mean, variance = (array.astype(np.float64) for array in found)
        return Moments(centre, scale, not spread, rows, mean, variance)

    def standardise(self, values: Floats, limit: float) -> Floats:
        """Return z for each value, held within ±`limit`. A missing value gets 0."""
        return np.nan_to_num((values - self.centre) / self.scale).clip(-limit, limit)


def quantile_bins(counts: NumberCounts, multilabel: bool, n_bins: int) -> tuple[Floats, Floats]:
    """Return the edges between up to `n_bins` bins of about equal rows, and the rows by class and bin."""
    lowest_values, binned = counts.find_bins(multilabel, n_bins).arrays()
    return coarse_range(lowest_values, counts.dropped_bits)[0], binned
