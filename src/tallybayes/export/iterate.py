"""A column's features and their weights, a chunk at a time."""

from collections.abc import Iterator

import numpy as np

from tallybayes._util.chunks import chunk_slices
from tallybayes._util.typing import Floats, Keys
from tallybayes.kinds.interfaces import PAIRS, SUBWORDS, WORDS
from tallybayes.kinds.tokens.weights import TokenWeights


def list_families(weights: TokenWeights) -> list[int]:
    return [WORDS] + [PAIRS] * weights.config.pairs + [SUBWORDS] * weights.config.subwords


def make_own_weights(weights: TokenWeights, family: int, keys: Keys) -> tuple[Keys, Floats]:
    """Return the known features, and their own weights. A word's do not include its subwords'."""
    known, rows = weights.weight_fn(family, keys)
    rows = np.asarray(rows, np.float64)
    return keys[known], rows - rows.mean(axis=1, keepdims=True) if weights.centred else rows


def iterate_weights(weights: TokenWeights, family: int) -> Iterator[tuple[Keys, Floats]]:
    """Yield `make_own_weights` of a whole family, in ascending order of keys."""
    keys = weights.vocabulary.keys(family)
    return (
        make_own_weights(weights, family, keys[chunk]) for chunk in chunk_slices(len(keys), weights.n_classes)
    )
