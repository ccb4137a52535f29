"""The features that a shrunk model keeps of one column, held as its file holds them."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tallybayes import _native
from tallybayes._native import FeatureConfig, StringColumn
from tallybayes._util.typing import Flags, Floats, Ints, Keys
from tallybayes.features.schema import PAIRS, SUBWORDS, WORDS
from tallybayes.weights.stored import located


@dataclass(frozen=True, eq=False)
class SparseRows:
    """Rows of weights, as the few by which each differs from a base row, end to end."""

    base: Floats
    sizes: Ints
    labels: Ints
    """Ascending within a row."""
    weights: Floats

    @staticmethod
    def of(base: Floats, chunks: Iterable[Floats]) -> "SparseRows":
        """From some float16 rows of differences at a time."""
        parts = [(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0, np.float16))]
        for chunk in chunks:
            rows, labels = np.nonzero(chunk)
            parts.append((np.bincount(rows, minlength=len(chunk)), labels, chunk[rows, labels]))
        return SparseRows(base, *map(np.concatenate, zip(*parts, strict=True)))

    @cached_property
    def _starts(self) -> Ints:
        return np.cumsum(self.sizes) - self.sizes

    def dense(self, rows: Ints) -> Floats:
        sizes = self.sizes[rows]
        cells = np.arange(sizes.sum()) + np.repeat(self._starts[rows] - (np.cumsum(sizes) - sizes), sizes)
        dense = np.tile(self.base.astype(np.float64), (len(rows), 1))
        dense[np.repeat(np.arange(len(rows)), sizes), self.labels[cells]] += self.weights[cells]
        return dense

    def total(self, times: Floats) -> Floats:
        """The sum of the rows, each taken so many times."""
        weights = np.repeat(times, self.sizes) * self.weights
        total: Floats = times.sum() * self.base + np.bincount(self.labels, weights, len(self.base))
        return total


class Kept:
    """Both the `make` and the `vocabulary` of a column's `TokenWeights`.

    Words and subwords are spellings, in ascending order. A pair is left × (words + 1) + right, where 0 is the
    edge of the text and i + 1 is word i; with buckets it is the bucket's key. `rows` follow the same orders.
    """

    def __init__(
        self,
        reading: FeatureConfig,
        words: list[bytes],
        pairs: Keys,
        subwords: list[bytes],
        rows: tuple[SparseRows, ...],
    ) -> None:
        self.words, self.pairs, self.subwords, self.rows = words, pairs, subwords, rows
        keys = {
            WORDS: StringColumn.from_bytes(words).keys(),
            PAIRS: pairs,
            SUBWORDS: StringColumn.from_bytes(subwords).keys(),
        }
        self._lefts = None
        if not reading.buckets:
            tokens = np.append(np.uint64(_native.EDGE), keys[WORDS])
            neighbours = tokens[np.column_stack(np.divmod(pairs, np.uint64(len(tokens))))]
            keys[PAIRS] = _native.pair_keys(neighbours.ravel(), 0)[1::2]
            self._lefts = neighbours[:, 0].copy()
        self._orders = {family: np.argsort(found) for family, found in keys.items()}
        self._keys = {family: found[self._orders[family]] for family, found in keys.items()}

    def __call__(self, family: int, keys: Keys) -> tuple[Flags, Floats]:
        known, rows = self._found(family, keys)
        return known, self.rows[family].dense(rows)

    def keys(self, family: int) -> Keys:
        return self._keys[family]

    def spellings(self, family: int, keys: Keys) -> StringColumn:
        known, rows = self._found(family, keys)
        spellings = np.full(len(keys), b"", object)
        if family != PAIRS:
            listed = self.words if family == WORDS else self.subwords
            spellings[known] = np.array([listed[row] for row in rows.tolist()], object)
        elif self._lefts is not None:
            spellings[known] = self._lefts[rows].view("V8").astype(object)
        return StringColumn.from_bytes(spellings.tolist())

    def _found(self, family: int, keys: Keys) -> tuple[Flags, Ints]:
        known, at = located(self._keys[family], keys)
        return known, self._orders[family][at[known]]
