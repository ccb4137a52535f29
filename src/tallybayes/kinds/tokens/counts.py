"""The counts of a column's tokens, by class."""

import copyreg
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tallybayes import _native
from tallybayes._native import CountTable, StringColumn
from tallybayes._util.typing import Floats, Ints, Keys
from tallybayes.kinds.interfaces import SUBWORDS, WORDS, ArrayReader, ArrayWriter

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

    def table(self, family: int) -> CountTable:
        if family != SUBWORDS:
            return self.tables[family]
        if self.subwords is None:
            self.subwords = _native.count_subwords(self.tables[WORDS])
        return self.subwords

    def keys(self, family: int) -> Keys:
        return self.table(family).arrays()[0]

    def spellings(self, family: int, keys: Keys) -> StringColumn:
        return self.table(family).spellings(keys)

    def plus(self, other: "TokenCounts", sign: int) -> "TokenCounts":
        tables = tuple(
            ours.plus(theirs, sign) for ours, theirs in zip(self.tables, other.tables, strict=True)
        )
        subwords = None if self.subwords is None else self.subwords.plus(other.table(SUBWORDS), sign)
        return TokenCounts(tables, subwords)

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
