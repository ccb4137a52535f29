"""The weights of crosses, and the same terms for rows that are left out.

Each cross has one term, which is that of a category whose values are the cross's cells.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tallybayes import _native
from tallybayes._native import TermSink
from tallybayes._util.typing import Codes, Flags, Floats, Keys
from tallybayes.kinds.classes import ClassPairs, ClassTotals
from tallybayes.kinds.column import AutoTerms, Column
from tallybayes.kinds.crosses.cells import PLAIN_WORDS, Crosses
from tallybayes.kinds.interfaces import WORDS, Contributions, Scores
from tallybayes.kinds.tokens.counts import TokenCounts
from tallybayes.kinds.tokens.value_term import LeftOutValues, value_term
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

    def add_to(self, sink: TermSink, first: int, values: Codes, removed: Floats) -> tuple[Floats, int]:
        _, keys, _, _ = _native.row_features(self._crosses.write_words(values), PLAIN_WORDS, WORDS)
        left_out = LeftOutValues(sink, removed, self.totals, PRIOR_ROWS)
        for term, own_keys in enumerate(keys.reshape(len(values), -1).T, first):
            left_out.add_keys(term, self._table, own_keys)
        return np.zeros((len(values), 2)), 0

    def find_reasons(
        self, values: Codes, removed: Floats, coefficients: Sequence[float], pairs: ClassPairs, most: int
    ) -> list[Contributions]:
        texts, signs = self._crosses.write_words(values), pairs.signs(self.totals.n_classes)
        rows, classes = np.nonzero(signs)
        terms = np.zeros((len(rows), len(self._crosses)), np.float32)
        starts = np.searchsorted(rows, np.arange(len(values) + 1))
        self.add_to(TermSink.for_terms(terms, self.totals.n_classes, starts, classes), 0, values, removed)
        margins = np.zeros((len(values), len(self._crosses)))
        np.add.at(margins, rows, terms * signs[rows, classes, None] * coefficients)
        reasons = []
        for text, own in zip(texts.to_bytes(), margins, strict=True):
            cells = self._crosses.sum_by_description(text, own)
            reasons.append(sorted((cell for cell in cells if cell[1] > 0), key=lambda cell: -cell[1])[:most])
        return reasons
