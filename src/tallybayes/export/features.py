"""A column's features and their weights, a few at a time, so that features × classes never exists."""

from collections.abc import Iterator

import numpy as np

from tallybayes._util.typing import Floats, Keys
from tallybayes.features.schema import PAIRS, SUBWORDS, WORDS
from tallybayes.weights.scoring import TokenWeights

_PART_CELLS = 2**18


def families(weights: TokenWeights) -> list[int]:
    return [WORDS] + [PAIRS] * weights.reading.pairs + [SUBWORDS] * weights.reading.subwords


def own_weights(weights: TokenWeights, family: int, keys: Keys) -> tuple[Keys, Floats]:
    """The known ones among the features, and what each adds to the scores. Words leave out their subwords."""
    known, rows = weights.make(family, keys)
    rows = np.asarray(rows, np.float64)
    return keys[known], rows - rows.mean(axis=1, keepdims=True) if weights.centred else rows


def parts(weights: TokenWeights, family: int) -> Iterator[tuple[Keys, Floats]]:
    """`own_weights` of a whole family, in ascending order of keys."""
    keys, step = weights.vocabulary.keys(family), max(_PART_CELLS // weights.classes, 1)
    for start in range(0, len(keys), step):
        yield own_weights(weights, family, keys[start : start + step])
