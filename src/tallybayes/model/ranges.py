"""The ranges of a model's number columns, by the columns' positions in the schema."""

from collections.abc import Mapping, Sequence

import numpy as np

from tallybayes._util.typing import Flags
from tallybayes.kinds.number.counts import NumberCounts
from tallybayes.kinds.number.ranges import Range, find_near_range, find_sure_range
from tallybayes.kinds.number.weights import NumberWeights
from tallybayes.kinds.values import Values
from tallybayes.model.scorer import LinearScorer
from tallybayes.tally import Tally


def find_near_ranges(tally: Tally) -> dict[int, Range]:
    """Return the ranges outside which a number is far from the training values."""
    return {
        index: near
        for index, counts in enumerate(tally.counts)
        if isinstance(counts, NumberCounts) and (near := find_near_range(counts))
    }


def find_sure_ranges(tally: Tally, scorer: LinearScorer) -> dict[int, Range]:
    """Return the ranges outside which a number also matters. One that is part of a cross always does."""
    schema, ranges = tally.schema, find_near_ranges(tally)
    crossed = {name for column in schema.columns for name in column.sources}
    for index, near in ranges.items():
        counts, weights = tally.counts[index], scorer.columns[index]
        assert isinstance(counts, NumberCounts) and isinstance(weights, NumberWeights)
        if schema.columns[index].name not in crossed:
            sure = find_sure_range(counts, weights, scorer.inverse_temperature, schema.multilabel)
            ranges[index] = sure or near
    return ranges


def are_within(ranges: Mapping[int, Range], values: Sequence[Values]) -> Flags:
    """Return which rows have no number outside its column's range."""
    if not ranges:
        return np.ones(len(values[0]), bool)
    lows, highs = np.array(list(ranges.values())).T[:, :, None]
    numbers = np.array([values[index] for index in ranges])
    is_outside: Flags = ((numbers < lows) | (numbers > highs)).any(axis=0)
    return ~is_outside
