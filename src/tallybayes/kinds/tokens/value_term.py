"""The term that `auto` gives to a single value: a category, an exact number, a bin, or a missing cell.

The term for value v and class c is log ((n_cv + 2 π_c) / ((n_v + 2) π_c)), where n counts rows and π is the
prior. It says how much likelier the class is among the rows with that value than among all rows.
"""

import numpy as np

from tallybayes import _native
from tallybayes._native import CountTable, FeatureConfig, StringColumn
from tallybayes._util.typing import Flags, Floats, Keys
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


def count_same_value(table: CountTable, values: StringColumn, totals: ClassTotals) -> Floats:
    """Return, by row and class, how many counted rows have the row's value, or lack one as it does."""
    known, counts = table.lookup(values.keys(), rows=True)
    same = np.zeros((len(values), len(totals.rows)))
    same[known] = counts
    same[values.sizes() == 0] = totals.rows - table.totals(rows=True)
    return same


def left_out_value_term(
    same: Floats, removed: Floats, totals: ClassTotals, prior_rows: float = _PRIOR_ROWS
) -> Floats:
    """Return each row's term once `removed` has left `same`, the counts of its value.

    A value that every row has gets 0. All that it could show is which class is one row short.
    """
    is_telling = (same != totals.rows).any(axis=1, keepdims=True)
    term: Floats = value_term(same - removed, totals, prior_rows) * is_telling
    return term


def describe_value(column: str, value: str) -> str:
    """Name a value as explanations show it. An empty one is missing."""
    return f"{column} = {value}" if value else f"{column} is missing"
