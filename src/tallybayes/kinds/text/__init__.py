"""The kind `text`: a cell is free text, whose features are its words, pairs of words, and subwords."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Self

from tallybayes import _native
from tallybayes._native import FeatureConfig, StringColumn
from tallybayes._util.typing import Floats
from tallybayes.io import convert
from tallybayes.kinds.classes import ClassTotals
from tallybayes.kinds.column import Guess
from tallybayes.kinds.interfaces import (
    FAMILIES,
    CellExplanation,
    ClassicRule,
    CountedFeatures,
    TextOptions,
    WeightedFeatures,
)
from tallybayes.kinds.preview import ColumnPreview
from tallybayes.kinds.text.default_coefficients import ONE_LABEL, SEVERAL_LABELS
from tallybayes.kinds.text.explain import explain_text, list_counted_features, list_weighted_features
from tallybayes.kinds.text.loo import TextClassicScores, TextTerms
from tallybayes.kinds.tokens.classic import classic_token_weights
from tallybayes.kinds.tokens.column import TokenColumn
from tallybayes.kinds.tokens.counts import TokenCounts
from tallybayes.kinds.tokens.weights import TokenWeights


@dataclass(frozen=True)
class TextColumn(TokenColumn):
    """Under `auto`, each family of features has the terms that docs/internals/auto.md describes."""

    options: TextOptions = field(default_factory=TextOptions)

    kind = "text"
    flag_help = "Columns of text. Once any kind is named, only named columns are used."
    n_terms = len(FAMILIES) * _native.TERMS
    is_text = True

    @property
    def config(self) -> FeatureConfig:
        return _make_config(self.options.families, self.options.buckets)

    @cached_property
    def families(self) -> tuple[int, ...]:
        return tuple(map(FAMILIES.index, self.options.families))

    @classmethod
    def infer(cls, preview: ColumnPreview) -> Guess:
        return Guess(cls(preview.name), not preview.is_always_text and preview.is_code_per_row)

    def with_text_options(self, options: TextOptions) -> Self:
        return replace(self, options=options)

    def excess_rows(self, counts: TokenCounts, totals: ClassTotals) -> float:
        # A row may hold any number of words, so the only impossible counts are those of a class with no rows.
        empty = totals.rows <= 0
        return max(float(table.totals(rows=True)[empty].max(initial=0)) for table in counts.tables)

    def default_coefficients(self, multilabel: bool) -> tuple[float, ...]:
        every = SEVERAL_LABELS if multilabel else ONE_LABEL
        families = self.families
        return tuple(value * (index // _native.TERMS in families) for index, value in enumerate(every))

    def auto_weights(
        self, counts: TokenCounts, totals: ClassTotals, coefficients: Sequence[float], cache_bytes: int
    ) -> TokenWeights:
        stored = self.stored_families
        tables = [counts.table(family) if family in stored else None for family in range(len(FAMILIES))]
        return TokenWeights(
            self.config,
            _native.AutoWeights(tables, totals.multilabel, coefficients),
            counts,
            totals.n_classes,
            centred=not totals.multilabel,
            cache_bytes=cache_bytes,
            distinct=True,
            normalised=True,
        )

    def auto_terms(self, counts: TokenCounts, totals: ClassTotals) -> TextTerms:
        return TextTerms(self, counts, totals)

    def classic_weights(
        self, counts: TokenCounts, totals: ClassTotals, rule: ClassicRule, cache_bytes: int
    ) -> TokenWeights:
        return classic_token_weights(self, counts, totals, rule, cache_bytes)

    def classic_bias(self, counts: TokenCounts, totals: ClassTotals, rule: ClassicRule) -> Iterator[Floats]:
        if rule.name == "bernoulli":  # This is each class's score for a text that has none of the features.
            for family in self.families:
                yield counts.find_histograms(family, totals.multilabel).sum_log1m_p(totals.rows, rule.alpha)

    def classic_scores(
        self, counts: TokenCounts, totals: ClassTotals, rule: ClassicRule
    ) -> TextClassicScores:
        return TextClassicScores(self, counts, totals, rule)

    def describe(self, values: StringColumn) -> list[str]:
        return convert.decode(values)

    def qualify(self, feature: str) -> str:
        return f"{self.name}: {feature}"

    def explain(self, weights: TokenWeights, value: StringColumn, signs: Floats) -> CellExplanation:
        return explain_text(weights, value.to_bytes()[0], signs)

    def counted_features(self, counts: TokenCounts, totals: ClassTotals) -> Iterator[CountedFeatures]:
        return list_counted_features(self, counts)

    def weighted_features(self, weights: TokenWeights) -> Iterator[WeightedFeatures]:
        return list_weighted_features(self, weights)


@lru_cache
def _make_config(families: tuple[str, ...], buckets: int) -> FeatureConfig:
    return FeatureConfig(False, "pairs" in families, "subwords" in families, buckets)
