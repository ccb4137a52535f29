"""The kind `category`: a cell is one of a set of values, such as a plan or a country."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from tallybayes._native import FeatureConfig, StringColumn, TermSink
from tallybayes._util.typing import Floats, Ints, Keys
from tallybayes.errors import notice, quote_all
from tallybayes.io import convert, spelling
from tallybayes.io.batch import Batch
from tallybayes.kinds.classes import ClassTotals
from tallybayes.kinds.column import AutoTerms, Guess
from tallybayes.kinds.interfaces import WORDS, ClassicRule, CountedFeatures, WeightedFeatures
from tallybayes.kinds.known_values import KnownValues
from tallybayes.kinds.lookalikes import group_lookalikes
from tallybayes.kinds.preview import ColumnPreview
from tallybayes.kinds.tokens import value_term
from tallybayes.kinds.tokens.classic import classic_token_weights
from tallybayes.kinds.tokens.classic_loo import TokenClassicScores
from tallybayes.kinds.tokens.column import TokenColumn
from tallybayes.kinds.tokens.counts import TokenCounts
from tallybayes.kinds.tokens.spellings import spell_values
from tallybayes.kinds.tokens.weights import TokenWeights, Vocabulary


@dataclass(frozen=True)
class CategoryColumn(TokenColumn):
    """Each value is one token. Under `auto` it has one term, and under any classic rule it is categorical."""

    known: KnownValues | None = field(default=None, compare=False, repr=False, kw_only=True)
    """The values of the trained model that the column belongs to. They come from its counts."""

    kind = "category"
    flag_help = "Columns of categories."
    n_terms = 1

    @property
    def config(self) -> FeatureConfig:
        return value_term.WHOLE_CELL

    @property
    def families(self) -> tuple[int, ...]:
        return (WORDS,)

    @classmethod
    def infer(cls, preview: ColumnPreview) -> Guess | None:
        if preview.is_always_text:
            return None
        # Numbers come here only if the kind `number` has declined them, as codes such as a customer's id.
        if not preview.is_boolean and preview.numbers is None:
            if preview.is_code_per_row or preview.is_prose:
                return None
            _report_lookalikes(preview.name, preview.strings)
        _report_codes(preview)
        return Guess(cls(preview.name))

    def read(self, batch: Batch) -> StringColumn:
        cells = batch.columns.get(self.name)
        if cells is None:
            return StringColumn.from_strings([None] * batch.rows)
        if spelling.is_stored_indirectly(cells):
            values = spelling.to_categories(cells)
        else:
            values = super().read(batch).to_categories()
        return values if self.known is None else self.known.respell(values, cells)

    def excess_rows(self, counts: TokenCounts, totals: ClassTotals) -> float:
        return float((counts.table(WORDS).totals(rows=True) - totals.rows).max(initial=0))

    def find_unseen(self, counts: TokenCounts, values: StringColumn) -> Ints:
        return np.flatnonzero((values.sizes() > 0) & ~counts.contains(WORDS, values.keys()))

    def default_coefficients(self, multilabel: bool) -> tuple[float, ...]:
        return (0.6,)

    def auto_weights(
        self, counts: TokenCounts, totals: ClassTotals, coefficients: Sequence[float], cache_bytes: int
    ) -> TokenWeights:
        missing = self.auto_missing_weights(counts, totals, coefficients)
        return value_term.value_weights(counts, totals, coefficients[0], missing, cache_bytes)

    def auto_missing_weights(
        self, counts: TokenCounts, totals: ClassTotals, coefficients: Sequence[float]
    ) -> Floats:
        return value_term.missing_term(counts.tables[WORDS], totals, coefficients[0])

    def auto_terms(self, counts: TokenCounts, totals: ClassTotals) -> AutoTerms[StringColumn]:
        return _CategoryTerms(self, counts, totals)

    def classic_weights(
        self, counts: TokenCounts, totals: ClassTotals, rule: ClassicRule, cache_bytes: int
    ) -> TokenWeights:
        gain = rule.likelihood_gain(totals)
        return classic_token_weights(self, counts, totals, _as_categorical(rule), cache_bytes, gain)

    def classic_scores(
        self, counts: TokenCounts, totals: ClassTotals, rule: ClassicRule
    ) -> TokenClassicScores:
        return TokenClassicScores(self, counts, totals, _as_categorical(rule), rule.likelihood_gain(totals))

    def describe(self, values: StringColumn) -> list[str]:
        return [value_term.describe_value(self.name, value) for value in convert.decode(values)]

    def counted_features(self, counts: TokenCounts, totals: ClassTotals) -> Iterator[CountedFeatures]:
        name = partial(self._name_values, counts, counts.keys(WORDS))
        yield CountedFeatures(*counts.table(WORDS).entries(), name)

    def weighted_features(self, weights: TokenWeights) -> Iterator[WeightedFeatures]:
        vocabulary = weights.vocabulary
        keys = vocabulary.keys(WORDS)
        chunks = weights.lookup_chunks(WORDS, keys, vocabulary.spellings(WORDS, keys))
        yield WeightedFeatures(chunks, partial(self._name_values, vocabulary, keys))

    def _name_values(self, vocabulary: Vocabulary, keys: Keys, indices: Ints) -> list[tuple[str, ...]]:
        values = spell_values(vocabulary, keys[indices])
        return [(value_term.describe_value(self.name, value),) if value else () for value in values]


class _CategoryTerms(AutoTerms[StringColumn]):
    def __init__(self, column: CategoryColumn, counts: TokenCounts, totals: ClassTotals) -> None:
        super().__init__(column, totals)
        self._table = counts.table(WORDS)

    def add_to(self, sink: TermSink, first: int, values: StringColumn, removed: Floats) -> tuple[Floats, int]:
        left_out, present = value_term.LeftOutValues(sink, removed, self.totals), values.sizes() > 0
        known = left_out.add_keys(first, self._table, values.keys())
        left_out.add_missing(first, self._table, ~present)
        return np.column_stack([known, present]).astype(np.float64), 0


def _as_categorical(rule: ClassicRule) -> ClassicRule:
    """Categorical Naive Bayes is the multinomial rule on rows of one token."""
    return replace(rule, name="multinomial")


def _report_codes(preview: ColumnPreview) -> None:
    """Give notice of a column that may be an id, in a table where too many rows repeat to be sure."""
    if preview.is_boolean or preview.filled_rows <= preview.rows / 2 or not preview.has_codes(0.45):
        return
    if preview.is_named_like_id or preview.words_per_value < 0.1:
        notice(
            f"column {preview.name!r} is read as a category, though its values seldom repeat; "
            "if it is an id, leave it out with --ignore (ignore= in Python)"
        )


def _report_lookalikes(name: str, values: list[str]) -> None:
    # In short codes, case is usually meant.
    if groups := group_lookalikes(value for value in sorted(values) if len(value) > 2):
        notice(f"column {name!r} has {quote_all(groups[0], 3)}, which look alike but are separate values")
