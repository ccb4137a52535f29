"""What a number column's counts say of it: means, variances and quantile bins."""

from dataclasses import dataclass
from math import sqrt
from typing import Any

import numpy as np

from tallybayes._native import SUM_POINT
from tallybayes._util.typing import Floats
from tallybayes.counts import NumberCounts, bounds
from tallybayes.weights.sides import sides


@dataclass(frozen=True, eq=False)
class Moments:
    """Each competitor's rows, and its mean and variance of z = (x − centre) / scale.

    They are worked out in whole numbers and rounded once, so a large offset costs nothing. A competitor with
    no values has those of the whole column.
    """

    centre: float
    scale: float
    constant: bool
    rows: Floats
    mean: Floats
    variance: Floats

    @staticmethod
    def of(counts: NumberCounts, multilabel: bool) -> "Moments":
        exact = counts.exact()
        n, x, xx = exact[-1] if multilabel else exact.sum(axis=0)
        centre = x / n if n else 0.0
        spread = (n * xx - x * x) / (n * n) if n else 0.0
        scale = sqrt(spread) or 1.0
        top, bottom = centre.as_integer_ratio()

        def standardised(n: int, x: int, xx: int) -> tuple[float, float, float]:
            if not n or not spread:
                return n / (1 << SUM_POINT), 0.0, 1.0
            mean = (x * bottom - top * n) / (n * bottom)
            return n / (1 << SUM_POINT), mean / scale, (n * xx - x * x) / (n * n) / spread

        found: Any = np.frompyfunc(standardised, 3, 3)(*np.moveaxis(sides(exact, multilabel), -1, 0))
        rows, mean, variance = (array.astype(np.float64) for array in found)
        return Moments(centre, scale, not spread, rows, mean, variance)


def quantile_bins(counts: NumberCounts, multilabel: bool, bins: int) -> tuple[Floats, Floats]:
    """The edges between up to `bins` bins of about equal rows, and each slot's rows in each bin."""
    features, slots, rows = counts.histogram.entries()
    values, count = counts.values, counts.histogram.n_classes
    order = np.argsort(values)
    whole = slots == count - 1 if multilabel else slice(None)
    sizes = np.bincount(features[whole], rows[whole], len(values))[order]
    # A value goes to the bin in which its middle row lies, so a very common one has a bin to itself.
    places = np.floor((np.cumsum(sizes) - sizes / 2) * bins / max(sizes.sum(), 1e-300))
    edges = bounds(values[order][1:][np.diff(places) > 0], counts.dropped)[0]
    binned = np.zeros((count, len(edges) + 1))
    np.add.at(binned, (slots, np.searchsorted(edges, values, "right")[features]), rows)
    return edges, binned
