"""The weights of crosses, and the same terms for rows that are left out.

Each cross has one term, which is that of a category whose values are the cross's cells.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tallybayes import _native
from tallybayes._native import StringColumn
from tallybayes._util.typing import Codes, Flags, Floats, Keys
from tallybayes.kinds.classes import ClassPairs, ClassTotals
from tallybayes.kinds.column import AutoTerms, Column
from tallybayes.kinds.crosses.cells import PLAIN_WORDS, Crosses
from tallybayes.kinds.interfaces import WORDS, Contributions, Scores
from tallybayes.kinds.tokens.counts import TokenCounts
from tallybayes.kinds.tokens.value_term import left_out_value_term, value_term
from tallybayes.kinds.tokens.weights import TokenWeights

PRIOR_ROWS = 1.0
"""Each cell starts with this many rows. That is fewer than a category's value has, since cells are small."""


@dataclass(frozen=True, eq=False)
class CrossWeights:
    """A row gets the weights of its cell in each cross. A cell that was never counted adds nothing."""

    crosses: Crosses
    words: TokenWeights
    """The weights of the cells' words."""

    def score(self, values: Codes) -> Scores:
        by_class = np.empty((len(values), self.words.n_classes))
        for rows in self.crosses.split_rows(len(values)):
            by_class[rows] = self.words.score(self.crosses.write_words(values[rows])).by_class
        # Whether a row is familiar depends on its own values, and not on how they are combined.
        return Scores(by_class, np.zeros((len(values), 2)))


def make_cross_weights(
    crosses: Crosses,
    counts: TokenCounts,
    totals: ClassTotals,
    coefficients: Sequence[float],
    cache_bytes: int,
) -> CrossWeights:
    table, by_cross = counts.table(WORDS), np.array(coefficients)

    def weigh(family: int, keys: Keys) -> tuple[Flags, Floats]:
        known, found = table.lookup(keys, rows=True)
        factors = by_cross[crosses.find_crosses(table.spellings(keys[known])), None]
        return known, np.multiply(value_term(found, totals, PRIOR_ROWS), factors, order="C")

    words = TokenWeights(PLAIN_WORDS, weigh, counts, totals.n_classes, not totals.multilabel, cache_bytes)
    return CrossWeights(crosses, words)


class CrossTerms(AutoTerms[Codes]):
    def __init__(
        self, column: Column[Codes, Any, Any], crosses: Crosses, counts: TokenCounts, totals: ClassTotals
    ) -> None:
        super().__init__(column, totals)
        self._crosses, self._table = crosses, counts.table(WORDS)

    def add_to(self, terms: Floats, first: int, values: Codes, removed: Floats) -> tuple[Floats, int]:
        own_terms = self._make_terms(self._crosses.write_words(values), removed)
        terms[:, :, first : first + len(self._crosses)] += own_terms.transpose(0, 2, 1)
        return np.zeros((len(values), 2)), 0

    def find_reasons(
        self, values: Codes, removed: Floats, coefficients: Sequence[float], pairs: ClassPairs, most: int
    ) -> list[Contributions]:
        texts, signs = self._crosses.write_words(values), pairs.signs(self.totals.n_classes)
        margins = (self._make_terms(texts, removed) * signs[:, None]).sum(axis=2) * coefficients
        reasons = []
        for text, own in zip(texts.to_bytes(), margins, strict=True):
            cells = self._crosses.sum_by_description(text, own)
            reasons.append(sorted((cell for cell in cells if cell[1] > 0), key=lambda cell: -cell[1])[:most])
        return reasons

    def _make_terms(self, texts: StringColumn, removed: Floats) -> Floats:
        """Return the terms by row, cross and class."""
        _, keys, _, _ = _native.row_features(texts, PLAIN_WORDS, WORDS)
        known, same = self._table.lookup(keys, rows=True)
        if not known.all():
            same, found = np.zeros((len(keys), same.shape[1])), same
            same[known] = found
        terms = left_out_value_term(same, removed.repeat(len(self._crosses), axis=0), self.totals, PRIOR_ROWS)
        return terms.reshape(len(texts), len(self._crosses), -1)
