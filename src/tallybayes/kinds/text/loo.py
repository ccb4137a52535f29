"""A text column's terms and scores for rows that are left out of its counts, and the words behind them."""

from collections.abc import Sequence
from copy import copy

import numpy as np

from tallybayes import _native
from tallybayes._native import FeatureConfig, StringColumn, TermSink
from tallybayes._util.typing import Floats, Ints
from tallybayes.kinds.classes import ClassPairs, ClassTotals
from tallybayes.kinds.column import AutoTerms
from tallybayes.kinds.interfaces import FAMILIES, WORDS, Contributions
from tallybayes.kinds.tokens.classic_loo import LeftOutRows, TokenClassicScores
from tallybayes.kinds.tokens.column import TokenColumn
from tallybayes.kinds.tokens.counts import TokenCounts
from tallybayes.kinds.tokens.spellings import decode_token


class TextTerms(AutoTerms[StringColumn]):
    """The terms of `auto`. The native code works them out, because it visits every count of every feature."""

    def __init__(self, column: TokenColumn, counts: TokenCounts, totals: ClassTotals) -> None:
        super().__init__(column, totals)
        self._config, self._uses_words = column.config, WORDS in column.families
        # The native code wants a table for every family, though it never reads one that the column lacks.
        self._tables = [
            counts.table(family if family in column.families else WORDS) for family in range(len(FAMILIES))
        ]
        self._min_evidence: float | None = None

    def without_quotes(self, min_evidence: float) -> "TextTerms":
        terms = copy(self)
        terms._min_evidence = min_evidence
        return terms

    def add_to(
        self, sink: TermSink, first: int, values: StringColumn, removed: Floats
    ) -> tuple[Floats, Ints]:
        return _native.loo_terms(
            self._tables,
            self._config,
            self.totals.multilabel,
            values,
            removed,
            sink,
            first,
            self._uses_words,
            self._min_evidence,
        )

    def find_reasons(
        self,
        values: StringColumn,
        removed: Floats,
        coefficients: Sequence[float],
        pairs: ClassPairs,
        most: int,
    ) -> list[Contributions]:
        margins = _native.loo_margins(
            self._tables,
            self._config,
            self.totals.multilabel,
            values,
            removed,
            np.array(coefficients),
            *pairs,
        )
        return _find_top_words(values, self._config, margins, most, distinct=True)


class TextClassicScores(TokenClassicScores):
    def find_reasons(
        self, values: StringColumn, removed: Floats, pairs: ClassPairs, most: int
    ) -> list[Contributions]:
        rows, signs = LeftOutRows(self, values, removed), pairs.signs(self.totals.n_classes)
        margins = [
            rows.find_margins(family, signs) if family in self.families else np.zeros(0)
            for family in range(len(FAMILIES))
        ]
        return _find_top_words(values, self.config, margins, most, distinct=False)


def _find_top_words(
    texts: StringColumn, config: FeatureConfig, margins: Sequence[Floats], most: int, *, distinct: bool
) -> list[Contributions]:
    """Return the words that add most to each row, each with its subwords and its share of its pairs."""
    rows = _native.top_words(texts, config, distinct, margins, most)
    return [[(decode_token(word), margin) for word, margin in words] for words in rows]
