"""The features of some rows, and their counts once each row is taken out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tallybayes import _native
from tallybayes._native import CountTable, FeatureConfig, StringColumn
from tallybayes._util.chunks import chunk_slices
from tallybayes._util.typing import Flags, Floats, Ints, Keys

_CHUNK_COUNTS = 2**16  # Few enough to stay in the processor's cache while several formulas pass over them.


@dataclass(frozen=True, eq=False)
class RowFeatures:
    """The distinct features of one family in each of some rows. The rows' lists are joined end to end."""

    table: CountTable
    by_rows: bool
    """Whether a count is of the rows that hold the feature, as under `bernoulli`, or of its occurrences."""
    removed: Floats
    """By row and class, the weight that leaves the counts with the row."""
    rows: Ints
    """The row that each feature is in."""
    keys: Keys
    amounts: Floats
    """How many times each feature counts in its row."""
    occurrences: Floats
    """How many times it occurs there."""

    @staticmethod
    def find(
        table: CountTable,
        values: StringColumn,
        config: FeatureConfig,
        family: int,
        removed: Floats,
        by_rows: bool = False,
    ) -> "RowFeatures":
        ends, keys, occurrences, presences = _native.row_features(values, config, family)
        rows = np.repeat(np.arange(len(values)), np.diff(ends))
        amounts = presences if by_rows else occurrences
        return RowFeatures(table, by_rows, removed, rows, keys, amounts, occurrences)

    def lookup_chunks(self) -> Iterator[tuple[slice, Floats, Floats]]:
        """Yield a chunk of features, their counts by class, and the same counts without each one's row."""
        for chunk in chunk_slices(len(self.keys), self.table.n_classes, _CHUNK_COUNTS):
            counted, counts = self.table.lookup(self.keys[chunk], rows=self.by_rows)
            if not counted.all():
                counts, found = np.zeros((len(counted), self.table.n_classes)), counts
                counts[counted] = found
            yield chunk, counts, counts - self.removed[self.rows[chunk]] * self.amounts[chunk, None]

    @property
    def is_counted(self) -> Flags:
        """Which features the table has."""
        return self._flags[0]

    @property
    def is_known(self) -> Flags:
        """Which features it still has without their row."""
        return self._flags[1]

    def sum_by_row(self, values: Floats | Flags) -> Floats:
        """Add up one value a feature into one sum a row."""
        return np.bincount(self.rows, values, len(self.removed)).astype(np.float64)

    @cached_property
    def _flags(self) -> tuple[Flags, Flags]:
        counted, known = np.zeros((2, len(self.keys)), bool)
        for chunk, counts, remaining in self.lookup_chunks():
            counted[chunk], known[chunk] = (counts > 0).any(axis=1), (remaining > 0).any(axis=1)
        return counted, known


def could_hold(
    tables: Sequence[CountTable], values: StringColumn, config: FeatureConfig, removed: Floats
) -> Flags:
    """Return which rows could each be taken out of the tables, and leave no count below zero."""
    possible = np.ones(len(values), bool)
    for family, table in enumerate(tables):
        features = RowFeatures.find(table, values, config, family, removed)
        for chunk, _, remaining in features.lookup_chunks():
            possible[features.rows[chunk][(remaining < 0).any(axis=1)]] = False
    return possible
