"""Weights of tokens that are held as numbers, and not made from counts.

Refining adds `DenseWeights` to a model. Shrinking replaces a model's counts with `PrunedWeights`.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tallybayes import _native
from tallybayes._native import FeatureConfig, StringColumn
from tallybayes._util.typing import Flags, Floats, Ints, Keys
from tallybayes.kinds.interfaces import PAIRS, SUBWORDS, WORDS


def lookup_sorted(ascending: Keys, keys: Keys) -> tuple[Flags, Ints]:
    """Return which of `keys` are in `ascending`, and the index there of each that is."""
    indices = np.searchsorted(ascending, keys).clip(max=len(ascending) - 1)
    return ascending[indices] == keys if len(ascending) else np.zeros(len(keys), bool), indices


@dataclass(frozen=True, eq=False)
class DenseWeights:
    """One family's features, each with a weight for every class."""

    keys: Keys
    """In ascending order."""
    weights: Floats

    def lookup(self, keys: Keys) -> tuple[Flags, Floats]:
        """Return which of the features are here, and the weights of those."""
        known, indices = lookup_sorted(self.keys, keys)
        return known, self.weights[indices[known]].astype(np.float64)


@dataclass(frozen=True, eq=False)
class SparseRows:
    """A row of weights for each feature, held as its few differences from a row that all share."""

    base: Floats
    """The shared row."""
    sizes: Ints
    """How many differences each row has. The next two fields list them, row after row."""
    classes: Ints
    """The class of each difference, ascending within a row."""
    weights: Floats

    @staticmethod
    def from_chunks(base: Floats, chunks: Iterable[Floats]) -> "SparseRows":
        """Keep what is not zero in these chunks of rows, which are float16 differences from `base`."""
        parts = [(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0, np.float16))]
        for chunk in chunks:
            rows, classes = np.nonzero(chunk)
            parts.append((np.bincount(rows, minlength=len(chunk)), classes, chunk[rows, classes]))
        return SparseRows(base, *map(np.concatenate, zip(*parts, strict=True)))

    def to_dense(self, rows: Ints) -> Floats:
        sizes = self.sizes[rows]
        entries = np.arange(sizes.sum()) + np.repeat(self._starts[rows] - (np.cumsum(sizes) - sizes), sizes)
        dense = np.tile(self.base.astype(np.float64), (len(rows), 1))
        dense[np.repeat(np.arange(len(rows)), sizes), self.classes[entries]] += self.weights[entries]
        return dense

    def weighted_sum(self, factors: Floats) -> Floats:
        """Add up the rows, each times its factor."""
        weights = np.repeat(factors, self.sizes) * self.weights
        total: Floats = factors.sum() * self.base + np.bincount(self.classes, weights, len(self.base))
        return total

    @cached_property
    def _starts(self) -> Ints:
        return np.cumsum(self.sizes) - self.sizes


class PrunedWeights:
    """The features that a shrunk model keeps of one column, held as its file holds them.

    It is the `Vocabulary` of the column's `TokenWeights`, and `lookup` is their `WeightFn`.

    `words` and `subwords` are spellings, in ascending order. A pair is the number left × (words + 1) + right,
    where 0 is the edge of the text and i + 1 is word i. With buckets, a pair is its bucket's key. `rows` has
    the weights of each family, in the same order as its features.
    """

    def __init__(
        self,
        config: FeatureConfig,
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
        self._left_keys = None
        if not config.buckets:
            tokens = np.append(np.uint64(_native.EDGE), keys[WORDS])
            neighbours = tokens[np.column_stack(np.divmod(pairs, np.uint64(len(tokens))))]
            keys[PAIRS] = _native.pair_keys(neighbours.ravel(), 0)[1::2]
            self._left_keys = neighbours[:, 0].copy()
        self._orders = {family: np.argsort(found) for family, found in keys.items()}
        self._keys = {family: found[self._orders[family]] for family, found in keys.items()}

    def lookup(self, family: int, keys: Keys) -> tuple[Flags, Floats]:
        known, rows = self._find_rows(family, keys)
        return known, self.rows[family].to_dense(rows)

    def keys(self, family: int) -> Keys:
        return self._keys[family]

    def contains(self, family: int, keys: Keys) -> Flags:
        return lookup_sorted(self._keys[family], keys)[0]

    def spellings(self, family: int, keys: Keys) -> StringColumn:
        known, rows = self._find_rows(family, keys)
        spellings = np.full(len(keys), b"", object)
        if family != PAIRS:
            kept = self.words if family == WORDS else self.subwords
            spellings[known] = np.array([kept[row] for row in rows.tolist()], object)
        elif self._left_keys is not None:
            spellings[known] = self._left_keys[rows].view("V8").astype(object)
        return StringColumn.from_bytes(spellings.tolist())

    def _find_rows(self, family: int, keys: Keys) -> tuple[Flags, Ints]:
        known, indices = lookup_sorted(self._keys[family], keys)
        return known, self._orders[family][indices[known]]
