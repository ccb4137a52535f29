"""The deciles of any number of probabilities, from a histogram that shards can add up."""

from collections import Counter
from math import ceil, log10

import numpy as np

from tallybayes._util.typing import Floats
from tallybayes.linear import sigmoid

_BINS_PER_LOG_ODDS = 200  # So a decile is within 0.0007 of the true one, and closer still near 0 and 1.
_MOST_LOG_ODDS = 36


def count_scores(scores: Floats) -> dict[int, int]:
    """Return how many of the probabilities fall in each bin that has any."""
    with np.errstate(divide="ignore"):
        log_odds = (np.log(scores) - np.log1p(-scores)).clip(-_MOST_LOG_ODDS, _MOST_LOG_ODDS)
    bins, counts = np.unique(np.rint(log_odds * _BINS_PER_LOG_ODDS).astype(np.int64), return_counts=True)
    return dict(zip(bins.tolist(), counts.tolist(), strict=True))


def format_deciles(histogram: Counter[int]) -> list[str]:
    """Write the nine scores that have a tenth of the rows below them, two tenths, and so on."""
    bins, counts = np.array(sorted(histogram.items())).T
    found = bins[np.searchsorted(10 * np.cumsum(counts), np.arange(1, 10) * counts.sum())]
    return [
        f"{score:.3g}" if score < 0.5 else f"{score:.{min(2 + ceil(-log10(max(1 - score, 1e-16))), 15)}f}"
        for score in sigmoid(found / _BINS_PER_LOG_ODDS).tolist()
    ]
