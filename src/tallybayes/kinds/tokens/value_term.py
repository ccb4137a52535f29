"""The term that `auto` gives to a single value: a category, an exact number, a bin, or a missing cell.

The term for value v and class c is log ((n_cv + 2 π_c) / ((n_v + 2) π_c)), where n counts rows and π is the
prior. It says how much likelier the class is among the rows with that value than among all rows.
"""

from dataclasses import dataclass

import numpy as np

from tallybayes import _native
from tallybayes._native import CountTable, FeatureConfig, TermSink
from tallybayes._util.typing import Flags, Floats, Ints, Keys
from tallybayes.kinds.classes import ClassTotals
from tallybayes.kinds.tokens.counts import TokenCounts
from tallybayes.kinds.tokens.weights import TokenWeights

WHOLE_CELL = FeatureConfig(whole=True)
"""Makes one token of each cell."""

_PRIOR_ROWS = 2.0  # Each value starts with this many rows, shared among the classes as the prior is.


def value_term(counts: Floats, totals: ClassTotals, prior_rows: float = _PRIOR_ROWS) -> Floats:
    """Return the term by value and class, from the counts by value and class."""
    return _native.value_terms(counts, totals.rows, totals.multilabel, prior_rows)


def missing_term(table: CountTable, totals: ClassTotals, coefficient: float) -> Floats:
    """Return the term of a missing cell times a coefficient, by class."""
    return _native.missing_terms(table, totals.rows, totals.multilabel, _PRIOR_ROWS, coefficient)


def value_weights(
    counts: TokenCounts, totals: ClassTotals, coefficient: float, missing: Floats | None, cache_bytes: int
) -> TokenWeights:
    """Make weights that are each value's term times a coefficient."""

    def weigh(family: int, keys: Keys) -> tuple[Flags, Floats]:
        known, found = counts.table(family).lookup(keys, rows=True)
        return known, coefficient * value_term(found, totals)

    centred = not totals.multilabel
    return TokenWeights(WHOLE_CELL, weigh, counts, totals.n_classes, centred, cache_bytes, missing=missing)


@dataclass(frozen=True, eq=False)
class LeftOutValues:
    """Gives a sink the value terms of some rows, once `removed` has left the counts with each."""

    sink: TermSink
    removed: Floats
    totals: ClassTotals
    prior_rows: float = _PRIOR_ROWS

    def add_counts(self, term: int, counts: Floats, indices: Ints) -> Flags:
        """Add the term of `counts[indices[row]]`, or none for −1. Return which values other rows have too."""
        rows, multilabel = self.totals.rows, self.totals.multilabel
        return _native.loo_value_term(
            counts, rows, multilabel, self.prior_rows, indices, self.removed, self.sink, term
        )

    def add_keys(self, term: int, table: CountTable, keys: Keys) -> Flags:
        """Do the same for each row's key in a table. A key that the table lacks has a term of 0."""
        distinct, positions = np.unique(keys, return_inverse=True)
        known, counts = table.lookup(distinct, rows=True)
        return self.add_counts(term, counts, np.where(known, known.cumsum() - 1, -1)[positions])

    def add_missing(self, term: int, table: CountTable, is_missing: Flags) -> None:
        """Add the term of a missing cell to the rows that have one."""
        if is_missing.any():
            counts = self.totals.rows - table.totals(rows=True)
            self.add_counts(term, counts[None], np.where(is_missing, 0, -1))


def describe_value(column: str, value: str) -> str:
    """Name a value as explanations show it. An empty one is missing."""
    return f"{column} = {value}" if value else f"{column} is missing"
