"""Which numbers are so far from a column's training values that its weights cannot be trusted for them."""

from math import sqrt
from typing import NamedTuple

import numpy as np

from tallybayes._util import limits
from tallybayes._util.typing import Flags, Floats
from tallybayes.kinds.number.counts import NumberCounts, coarse_range
from tallybayes.kinds.number.weights import NumberWeights

_MARGIN = 0.5  # A number is far out if it is beyond the training range by this share of that range,
_MARGIN_STEPS = 2  # and by so many mean steps between values. After 2015 and 2016, 2017 is no surprise.
_MATTERS = 1.0  # A change in log-odds from which a number matters to an answer.


class Range(NamedTuple):
    low: float
    high: float

    def excludes(self, values: Floats) -> Flags:
        """A missing number is never excluded."""
        return (values < self.low) | (values > self.high)


def find_training_range(counts: NumberCounts) -> Range | None:
    """Return the range of the values that were counted, or None if there were none."""
    if not len(counts.histogram):
        return None
    lows, highs = coarse_range(counts.find_extremes(), counts.dropped_bits)
    return Range(float(lows[0]), float(highs[1]))


def find_near_range(counts: NumberCounts) -> Range | None:
    """Return the range outside which a number is far from those that were counted."""
    if (seen := find_training_range(counts)) is None:
        return None
    margin = (seen.high - seen.low) * max(_MARGIN, _MARGIN_STEPS / max(len(counts.histogram) - 1, 1))
    return _clip(seen.low - margin, seen.high + margin)


def find_sure_range(
    counts: NumberCounts, weights: NumberWeights, inverse_temperature: float, multilabel: bool
) -> Range | None:
    """Return the range outside which a number is both far out and matters to the answer.

    If the column can sway an answer, any far number matters, since the true one might have given another.
    If it cannot, a number matters only where it is so large that it makes much of a small weight.
    """
    seen, near = find_training_range(counts), find_near_range(counts)
    if seen is None or near is None:
        return None

    def measure(changes: Floats) -> float:
        """Return the most that any of these changes to the scores moves the log-odds of an answer."""
        sizes = abs(changes) if multilabel else np.ptp(changes, axis=-1)
        return float(sizes.max()) * inverse_temperature

    points = np.array([seen.low, *weights.edges, seen.high])
    scores = weights.score_polynomial(points) + weights.steps[weights.find_bins(points)]
    if max(measure(scores - one) for one in scores) >= _MATTERS:
        return near
    linear, square = measure(weights.polynomial[1]), measure(weights.polynomial[2])
    # This z solves linear z + square z² = _MATTERS.
    z = 2 * _MATTERS / max(linear + sqrt(linear * linear + 4 * square * _MATTERS), 1e-200)
    reach = z * weights.scale
    return _clip(min(near.low, weights.centre - reach), max(near.high, weights.centre + reach))


def _clip(low: float, high: float) -> Range:
    return Range(float(max(low, -limits.NUMBER)), float(min(high, limits.NUMBER)))
