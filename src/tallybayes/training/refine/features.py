"""Which of each column's features the SVM gets, and on what scale.

To the SVM every column is tokens. A number's token is its bin.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tallybayes._native import StringColumn
from tallybayes._util.typing import Flags, Floats, Keys
from tallybayes.kinds.classes import ClassTotals
from tallybayes.kinds.column import AnyColumn
from tallybayes.kinds.interfaces import FAMILIES, SUBWORDS, WORDS, ColumnCounts, ColumnWeights
from tallybayes.kinds.number.counts import to_tokens
from tallybayes.kinds.number.weights import NumberWeights
from tallybayes.kinds.tokens.column import TokenColumn
from tallybayes.kinds.tokens.counts import TokenCounts, count_rows_with
from tallybayes.kinds.tokens.stored import DenseWeights
from tallybayes.kinds.tokens.value_term import WHOLE_CELL
from tallybayes.model.refinement import ColumnRefinement

_FAMILY_GAINS = (1.0, 1.0, 0.6)  # Of words, pairs and subwords.
_FAMILY_STRIDES = (
    1,
    1,
    3,
)  # One feature in so many is kept. Subwords overlap, so a third say as much as all.
_CELL_FACTOR = 0.1  # The value of a feature that is a whole cell.
_MIN_ROWS = 1.5  # A feature of fewer rows is left out, since the SVM could only memorise it.


@dataclass(frozen=True, eq=False)
class KeptFeatures:
    """The features of one family that the SVM gets."""

    keys: Keys
    factors: Floats
    """The value that each feature has in a row that holds it."""
    is_marginal: Flags
    """Which features would be too rare to keep without any one of their rows."""


_NO_FEATURES = KeptFeatures(np.empty(0, np.uint64), np.empty(0), np.empty(0, bool))


class TokenFeatures:
    """A text's factors are inverse document frequencies, scaled so that a row's length is about 1."""

    def __init__(
        self, column: TokenColumn, counts: TokenCounts, totals: ClassTotals, row_weight: float
    ) -> None:
        self.config, self._is_text = column.config, column.is_text
        self.words = StringColumn.from_strings([])
        """The words whose subwords the solver may work out ahead."""
        if SUBWORDS in column.families:
            self.words = counts.spellings(WORDS, counts.keys(WORDS))
        self.families, squares = [_NO_FEATURES] * len(FAMILIES), 0.0
        for family in column.families:
            keys = counts.keys(family)
            rows = count_rows_with(counts.table(family), totals.multilabel) / row_weight
            kept = np.flatnonzero(rows > _MIN_ROWS)
            kept = kept[keys[kept] % np.uint64(_FAMILY_STRIDES[family]) == 0]
            rows, factors = rows[kept], np.full(len(kept), _CELL_FACTOR)
            if column.is_text:
                factors = _FAMILY_GAINS[family] * (1 + np.log(totals.all_rows / row_weight / rows).clip(0))
                squares += float((rows * factors**2).sum())
            self.families[family] = KeptFeatures(keys[kept], factors, rows <= _MIN_ROWS + 1)
        if squares:
            n_words = (
                ClassTotals(counts.table(WORDS).totals(rows=True), totals.multilabel).all_rows / row_weight
            )
            scale = np.sqrt(n_words / squares)
            self.families = [replace(family, factors=family.factors * scale) for family in self.families]

    def to_tokens(self, values: StringColumn) -> StringColumn:
        return values

    def to_refinement(self, weights: list[Floats], share: float) -> ColumnRefinement:
        """Keep each family's weights, times `share`. Features that have no weight are left out."""
        stored = []
        for family, rows in zip(
            self.families[: len(FAMILIES) if self._is_text else 1], weights, strict=False
        ):
            kept = rows.any(axis=1) & (share > 0)
            scaled = rows[kept]
            scaled *= np.float32(share)
            stored.append(DenseWeights(family.keys[kept], scaled))
        return tuple(stored)


class BinFeatures:
    """A number is treated as a category whose values are its bins."""

    def __init__(self, edges: Floats) -> None:
        self.config, self.words, self._edges = WHOLE_CELL, StringColumn.from_strings([]), edges
        keys = to_tokens(np.arange(len(edges) + 1.0), 0).keys()
        bins = KeptFeatures(keys, np.full(len(keys), _CELL_FACTOR), np.zeros(len(keys), bool))
        self.families = [bins, _NO_FEATURES, _NO_FEATURES]

    def to_tokens(self, values: Floats) -> StringColumn:
        return to_tokens(np.where(np.isnan(values), np.nan, np.searchsorted(self._edges, values, "right")), 0)

    def to_refinement(self, weights: list[Floats], share: float) -> ColumnRefinement:
        return weights[0] * np.float32(share)


class NoFeatures:
    """A column of vectors gives the SVM nothing. Its evidence comes from the counts alone."""

    def __init__(self) -> None:
        self.config, self.words = WHOLE_CELL, StringColumn.from_strings([])
        self.families = [_NO_FEATURES] * len(FAMILIES)

    def to_tokens(self, values: Floats) -> StringColumn:
        return StringColumn.from_strings([""] * len(values))

    def to_refinement(self, weights: list[Floats], share: float) -> ColumnRefinement:
        return ()


def choose_features(
    column: AnyColumn,
    counts: ColumnCounts,
    weights: ColumnWeights[Any],
    totals: ClassTotals,
    row_weight: float,
) -> TokenFeatures | BinFeatures | NoFeatures:
    """Choose for a column of one of the `REFINABLE_KINDS`. `row_weight` is the weight of a typical row."""
    if isinstance(weights, NumberWeights):
        return BinFeatures(weights.edges)
    if isinstance(column, TokenColumn) and isinstance(counts, TokenCounts):
        return TokenFeatures(column, counts, totals, row_weight)
    return NoFeatures()
