"""A short vector for each row, whatever its columns, such that rows that are alike point the same way."""

from collections.abc import Sequence

import numpy as np

from tallybayes import _native
from tallybayes._native import FeatureConfig, StringColumn
from tallybayes._util.typing import Floats, Ints, Keys
from tallybayes.features.schema import Schema
from tallybayes.kinds.column import AnyColumn
from tallybayes.kinds.interfaces import WORDS
from tallybayes.kinds.values import Values
from tallybayes.kinds.vector.embedding import EmbeddingColumn

_WIDTH = 512  # Words and values are hashed to this many coordinates.
_NUMBER_BINS = 8
_MIXER = np.uint64(0x9E3779B97F4A7C15)


def sketch_rows(schema: Schema, values: Sequence[Values]) -> Floats:
    """Return a unit vector for each row, or zeros for an empty one. Each column has the same say.

    A text is its words, of which the rarer count for more. If the text is embedded, it is its embedding.
    """
    embedded = {column.source for column in schema.columns if isinstance(column, EmbeddingColumn)}
    vectors, hashed = [], np.zeros((len(values[0]), _WIDTH), np.float32)
    for index, (column, own) in enumerate(zip(schema.columns, values, strict=True)):
        if column.sources or column.name in embedded:
            continue
        if isinstance(own, np.ndarray) and own.ndim == 2:
            vectors.append(scale_to_unit_length(own.astype(np.float32)))
            continue
        rows, keys, weights = _list_features(column, own)
        mixed = (keys + np.uint64(index + 1)) * _MIXER >> np.uint64(32)
        signs = np.where(mixed & np.uint64(_WIDTH), 1, -1)
        np.add.at(hashed, (rows, mixed % np.uint64(_WIDTH)), signs * weights)
    return scale_to_unit_length(np.hstack([*vectors, hashed] if hashed.any() or not vectors else vectors))


def scale_to_unit_length(vectors: Floats) -> Floats:
    scaled: Floats = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12)
    return scaled


def _list_features(column: AnyColumn, values: Values) -> tuple[Ints, Keys, Floats]:
    """Return the row, the key and the weight of each feature. A row's weights have a length of 1."""
    rows = np.arange(len(values))
    if not isinstance(values, StringColumn):
        bins = np.searchsorted(np.sort(values), values) * _NUMBER_BINS // max(len(values), 1)
        return rows, np.where(np.isnan(values), _NUMBER_BINS, bins).astype(np.uint64), np.ones(len(rows))
    if not column.is_text:
        return rows, values.keys(), np.ones(len(rows))
    bounds, keys, _, _ = _native.row_features(values, FeatureConfig(), WORDS)
    rows = np.repeat(rows, np.diff(bounds))
    _, words, rows_with_word = np.unique(keys, return_inverse=True, return_counts=True)
    weights = np.log((len(values) + 1) / rows_with_word)[words]
    return rows, keys, weights / np.sqrt(np.bincount(rows, weights**2))[rows]
