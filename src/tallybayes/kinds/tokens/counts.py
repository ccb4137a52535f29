"""The counts of a column's tokens, by class."""

import copyreg
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import repeat
from typing import Any

import numpy as np

from tallybayes import _native
from tallybayes._native import CountHistograms, CountTable, StringColumn
from tallybayes._util.typing import Flags, Floats, Ints, Keys
from tallybayes.kinds.interfaces import SUBWORDS, WORDS, ArrayReader, ArrayWriter
from tallybayes.kinds.tokens.identity_index import IdentityIndex

TOKENISER_VERSION = (
    1  # It covers the tokeniser, its Unicode table and its hash, which together make the keys.
)


@dataclass(eq=False, slots=True)
class TokenCounts:
    """A table of counts for each family of features. It is also the column's `Vocabulary`."""

    tables: tuple[CountTable, ...]
    """The tables that are counted from rows: a text's words and perhaps its pairs, or a category's values."""
    subwords: CountTable | None = None
    """Worked out from the words when it is first needed, and from then on kept in step with them."""
    histograms: dict[int, CountHistograms] = field(default_factory=dict)
    """By family. Only `bernoulli` needs them. They too are made when first needed, and then kept in step."""
    identities: IdentityIndex | None = None
    """Likewise. Only a category that meets a value in another spelling needs it."""

    def table(self, family: int) -> CountTable:
        if family != SUBWORDS:
            return self.tables[family]
        if self.subwords is None:
            self.subwords = _native.count_subwords(self.tables[WORDS])
        return self.subwords

    def find_histograms(self, family: int, multilabel: bool) -> CountHistograms:
        if family not in self.histograms:
            # Another thread may be reading the dict, so it is replaced and not changed.
            self.histograms = {**self.histograms, family: CountHistograms(self.table(family), multilabel)}
        return self.histograms[family]

    def keys(self, family: int) -> Keys:
        return self.table(family).arrays()[0]

    def contains(self, family: int, keys: Keys) -> Flags:
        return self.table(family).contains(keys)

    def spellings(self, family: int, keys: Keys) -> StringColumn:
        return self.table(family).spellings(keys)

    def plus(self, other: "TokenCounts", sign: int) -> "TokenCounts":
        if not any(map(len, other.tables)):
            return self
        result = TokenCounts(tuple(map(CountTable.plus, self.tables, other.tables, repeat(sign))))
        if self.subwords is not None:
            result.subwords = self.subwords.plus(other.table(SUBWORDS), sign)
        for family, histograms in self.histograms.items():
            result.histograms[family] = histograms.update(result.table(family), other.table(family))
        # The index keeps forgotten values, and so is dropped once they are the greater part of it.
        if self.identities is not None and len(self.identities) <= 2 * len(result.table(WORDS)):
            result.identities = self.identities
            result.identities.add(other)
        return result

    def __reduce__(self) -> tuple[Any, ...]:
        return TokenCounts, (self.tables, self.subwords)

    @staticmethod
    def add_up(parts: Sequence["TokenCounts"]) -> "TokenCounts":
        by_family = zip(*(part.tables for part in parts), strict=True)
        return TokenCounts(tuple(map(_native.add_up, by_family)))

    def relabel(self, new_indices: Ints, n_classes: int) -> "TokenCounts":
        tables = tuple(table.relabel(new_indices, n_classes) for table in self.tables)
        subwords = None if self.subwords is None else self.subwords.relabel(new_indices, n_classes)
        return TokenCounts(tables, subwords)

    def digest_parts(self) -> Iterator[bytes | memoryview]:
        for table in self.tables:
            for array in table.arrays():
                yield len(array).to_bytes(8, "little")
                yield array.data

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for table in self.tables for array in table.arrays())


@lru_cache(maxsize=4)
def make_empty_table(n_classes: int) -> CountTable:
    return CountTable.from_arrays(np.zeros(0, np.uint64), np.zeros(0, np.uint8), n_classes)


def count_rows_with(table: CountTable, multilabel: bool) -> Floats:
    """Return how many rows hold each feature, whatever their labels."""
    features, classes, rows = table.entries()
    once_each = classes == table.n_classes - 1 if multilabel else slice(None)
    return np.bincount(features[once_each], rows[once_each], len(table)).astype(np.float64)


def pack_table(table: CountTable, arrays: ArrayWriter) -> list[list[int]]:
    """Add a table to a model file, and return the locations of its keys and its records."""
    return [arrays.add(array) for array in table.arrays()]


def unpack_table(locations: Any, arrays: ArrayReader, n_classes: int) -> CountTable:
    keys, records = locations
    return CountTable.from_arrays(arrays.read(keys, np.uint64), arrays.read(records, np.uint8), n_classes)


def _unpickle_table(keys: Keys, records: np.ndarray[Any, np.dtype[np.uint8]], n_classes: int) -> CountTable:
    return CountTable.from_arrays(np.require(keys, requirements="A"), records, n_classes)


# Counts are pickled on their way back from a Dask worker.
copyreg.pickle(CountTable, lambda table: (_unpickle_table, (*table.arrays(), table.n_classes)))
