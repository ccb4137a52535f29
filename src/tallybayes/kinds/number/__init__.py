"""The kind `number`: a cell measures something, such as an age or a price."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np

from tallybayes._util.typing import Flags, Floats, Ints, Keys
from tallybayes._util.validate import check_type, require
from tallybayes.io import numbers
from tallybayes.io.batch import Batch
from tallybayes.kinds.classes import ClassTotals, LabelAssignments
from tallybayes.kinds.column import Column, Guess
from tallybayes.kinds.interfaces import (
    ArrayReader,
    ArrayWriter,
    CellExplanation,
    ClassicRule,
    CountedFeatures,
    WeightedFeatures,
)
from tallybayes.kinds.number.auto import DEFAULT_COEFFICIENTS, NumberTerms, auto_number_weights, weigh_missing
from tallybayes.kinds.number.classic import NumberClassicScores, gaussian_number_weights
from tallybayes.kinds.number.counts import NumberCounts, are_all_missing, to_tokens
from tallybayes.kinds.number.distribution import quantile_bins
from tallybayes.kinds.number.weights import NumberWeights
from tallybayes.kinds.preview import MIN_IDENTIFIER_ROWS, MOSTLY_DISTINCT, ColumnPreview
from tallybayes.kinds.tokens.row_features import could_hold
from tallybayes.kinds.tokens.value_term import WHOLE_CELL, describe_value

_LISTED_BINS = 5  # How many ranges `info --top` chooses among.
_MISSING = np.array([np.nan])


@dataclass(frozen=True)
class NumberColumn(Column[Floats, NumberCounts, NumberWeights]):
    """The values are float64, with NaN where one is missing."""

    convention: numbers.Convention | None = field(default=None, compare=False, kw_only=True)
    """How training wrote its numbers, unless that was as programs do. Models merge whatever it is."""

    kind = "number"
    flag_help = "Columns of numbers."
    n_terms = len(DEFAULT_COEFFICIENTS)
    has_classic_rules = True

    @property
    def format_version(self) -> int:  # type: ignore[override]
        return 1 if self.convention is None else 2

    @classmethod
    def infer(cls, preview: ColumnPreview) -> Guess | None:
        if (values := preview.numbers) is None:
            return None
        column, distinct = cls(preview.name).complete(preview), np.unique(values)
        if len(values) < 2 or (distinct != np.round(distinct)).any():
            return Guess(column)
        # Whole numbers may number the rows, or be the codes of things, and measure nothing.
        is_mostly_distinct = len(distinct) >= MOSTLY_DISTINCT * len(values)
        if preview.is_named_like_id or preview.is_named_like_row_number:
            if is_mostly_distinct:
                return Guess(column, is_identifier=True)
            return None if preview.is_named_like_id else Guess(column)
        counts_up = is_mostly_distinct and distinct[0] in (0, 1) and (np.diff(distinct) == 1).all()
        return Guess(column, is_identifier=len(distinct) >= MIN_IDENTIFIER_ROWS and bool(counts_up))

    @property
    def needs_preview(self) -> bool:
        return True

    def complete(self, preview: ColumnPreview) -> Self:
        return replace(self, convention=preview.find_convention())

    def to_header(self) -> dict[str, Any]:
        if self.convention is None:
            return super().to_header()
        mark, is_grouped = self.convention
        return {**super().to_header(), "decimal_mark": mark, "grouped": is_grouped}

    @classmethod
    def from_header(cls, entry: Any) -> Self:
        column = super().from_header(entry)
        if "decimal_mark" not in entry:
            return column
        require(entry["decimal_mark"] in (".", ","), "a decimal mark is unknown")
        convention = numbers.Convention(entry["decimal_mark"], check_type(entry["grouped"], bool))
        return replace(column, convention=convention)

    def merge(self, others: Sequence[Self]) -> Self:
        """Keep the convention of the first model that has one."""
        return next((column for column in (self, *others) if column.convention is not None), self)

    def read(self, batch: Batch) -> Floats:
        if self.name not in batch.columns:
            return _MISSING.repeat(batch.rows)
        advice = ", or train with the column under --category or --ignore (category= or ignore= in Python)"
        return numbers.read(batch, self.name, advice, self.convention)

    def fingerprint(self, values: Floats) -> tuple[Keys, int]:
        return np.where(np.isnan(values), np.nan, values + 0.0).view(np.uint64), 0

    def are_missing(self, values: Floats) -> bool:
        return are_all_missing(values)

    def count(self, values: Floats, labels: LabelAssignments) -> NumberCounts:
        return NumberCounts.count(values, labels)

    def excess_rows(self, counts: NumberCounts, totals: ClassTotals) -> float:
        return float((counts.histogram.totals(rows=True) - totals.rows).max(initial=counts.excess_rows()))

    def could_hold(self, counts: NumberCounts, values: Floats, removed: Floats) -> Flags:
        return could_hold([counts.histogram], to_tokens(values, counts.dropped_bits), WHOLE_CELL, removed)

    def pack(self, counts: NumberCounts, arrays: ArrayWriter) -> dict[str, Any]:
        return counts.pack(arrays)

    def unpack(self, entry: Any, arrays: ArrayReader, n_classes: int) -> NumberCounts:
        return NumberCounts.unpack(entry, arrays, n_classes)

    def default_coefficients(self, multilabel: bool) -> tuple[float, ...]:
        return DEFAULT_COEFFICIENTS

    def auto_weights(
        self, counts: NumberCounts, totals: ClassTotals, coefficients: Sequence[float], cache_bytes: int
    ) -> NumberWeights:
        return auto_number_weights(counts, totals, coefficients, cache_bytes)

    def auto_missing_weights(
        self, counts: NumberCounts, totals: ClassTotals, coefficients: Sequence[float]
    ) -> Floats:
        return weigh_missing(counts, totals, coefficients)

    def auto_terms(self, counts: NumberCounts, totals: ClassTotals) -> NumberTerms:
        return NumberTerms(self, counts, totals)

    def classic_weights(
        self, counts: NumberCounts, totals: ClassTotals, rule: ClassicRule, cache_bytes: int
    ) -> NumberWeights:
        return gaussian_number_weights(counts, totals.multilabel, rule, rule.likelihood_gain(totals))

    def classic_scores(
        self, counts: NumberCounts, totals: ClassTotals, rule: ClassicRule
    ) -> NumberClassicScores:
        return NumberClassicScores(self, counts, totals, rule)

    def describe(self, values: Floats) -> list[str]:
        return [describe_value(self.name, "" if math.isnan(x) else format_number(x)) for x in values.tolist()]

    def explain(self, weights: NumberWeights, value: Floats, signs: Floats) -> CellExplanation:
        [name] = self.describe(value)
        if np.isnan(value[0]):
            parts = [(name, weights.missing)]
        else:
            bins = weights.find_bins(value)
            [(bin_name,)] = self._name_bins(weights.edges, bins)
            parts = [(name, weights.score_without_bins(value)[0]), (bin_name, weights.steps[bins[0]])]
        return CellExplanation([(part, float((scores * signs).sum())) for part, scores in parts])

    def counted_features(self, counts: NumberCounts, totals: ClassTotals) -> Iterator[CountedFeatures]:
        edges, binned = quantile_bins(counts, totals.multilabel, _LISTED_BINS)
        classes, bins = np.nonzero(binned)
        yield CountedFeatures(bins, classes, binned[classes, bins], partial(self._name_bins, edges))

    def weighted_features(self, weights: NumberWeights) -> Iterator[WeightedFeatures]:
        edges = weights.edges if len(weights.edges) else np.array([weights.centre])
        ends = np.r_[edges[0] - weights.scale, edges, edges[-1] + weights.scale]
        at_middles = weights.score((ends[:-1] + ends[1:]) / 2).by_class
        yield WeightedFeatures([at_middles], partial(self._name_bins, edges))

    def _name_bins(self, edges: Floats, bins: Ints) -> list[tuple[str, ...]]:
        ends = [None, *(format_number(float(f"{edge:.12g}")) for edge in edges.tolist()), None]
        return [(self._name_range(ends[index], ends[index + 1]),) for index in bins.tolist()]

    def _name_range(self, low: str | None, high: str | None) -> str:
        if low is None:
            return f"{self.name} is present" if high is None else f"{self.name} < {high}"
        return f"{self.name} >= {low}" if high is None else f"{self.name} in [{low}, {high})"


def format_number(x: float) -> str:
    """Write a number with all its digits, and a whole one with no decimal point."""
    return repr(float(x)).removesuffix(".0")
