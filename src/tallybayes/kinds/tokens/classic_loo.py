"""The scores of tokens under a classic rule, for rows that are left out of the counts.

Taking a row out changes three things: the counts of its own features, the size of its class, and, where it
was the only row with a feature, the size of the vocabulary.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from tallybayes import rules
from tallybayes._native import CountTable, StringColumn
from tallybayes._util.typing import Floats, Ints
from tallybayes.kinds.classes import ClassTotals, contrast, one_vs_rest
from tallybayes.kinds.column import ClassicScores
from tallybayes.kinds.interfaces import WORDS, ClassicRule
from tallybayes.kinds.tokens.column import TokenColumn
from tallybayes.kinds.tokens.counts import TokenCounts
from tallybayes.kinds.tokens.row_features import RowFeatures

# Punctuation counts for next to nothing toward how much of a text is known, as in the native `token_mass`.
_PUNCTUATION = StringColumn.from_strings([mark for mark in map(chr, range(128)) if not mark.isalnum()]).keys()
_PUNCTUATION_MASS = 2.0**-24


class TokenClassicScores(ClassicScores[StringColumn]):
    """Scores a text or category column, times `gain`. It holds what is the same for all rows."""

    def __init__(
        self,
        column: TokenColumn,
        counts: TokenCounts,
        totals: ClassTotals,
        rule: ClassicRule,
        gain: float = 1.0,
    ) -> None:
        super().__init__(column, totals, rule)
        self.config, self.families, self.gain = column.config, column.families, gain
        self.tables = {family: counts.table(family) for family in column.stored_families}
        self.biases = [
            _BernoulliBias(self.tables[family], totals)
            for family in self.families
            if rule.name == "bernoulli"
        ]

    def score(self, values: StringColumn, removed: Floats, alphas: Sequence[float]) -> tuple[Floats, Floats]:
        rows = LeftOutRows(self, values, removed)
        return self.gain * rows.score(alphas), rows.count_known_and_total()


class LeftOutRows:
    """Some rows of one column, each with the counts that remain without it."""

    def __init__(self, scorer: TokenClassicScores, values: StringColumn, removed: Floats) -> None:
        totals, by_rows = scorer.totals, scorer.rule.name == "bernoulli"
        self._scorer, self._n_rows, self._multilabel = scorer, len(removed), totals.multilabel
        self.features = {
            family: RowFeatures.find(table, values, scorer.config, family, removed, by_rows)
            for family, table in scorer.tables.items()
        }
        self._vocabulary_sizes = np.zeros(len(removed))
        class_sizes = totals.rows - removed if by_rows else np.zeros(removed.shape)
        for features in (self.features[family] for family in scorer.families):
            leaving = features.sum_by_row(features.is_counted & ~features.is_known)
            self._vocabulary_sizes += len(features.table) - leaving
            if not by_rows:
                lengths = features.sum_by_row(features.amounts)
                class_sizes += features.table.totals(rows=False) - removed * lengths[:, None]
        self._class_sizes: Floats = one_vs_rest(class_sizes.T, self._multilabel).clip(0)
        if scorer.rule.name == "ova" and not self._multilabel:
            # A class that leaves with the row is no part of the rest. An infinite size makes its θ zero.
            self._class_sizes[(totals.rows <= removed).T] = np.inf

    def count_known_and_total(self) -> Floats:
        words = self.features[WORDS]
        is_punctuation = np.isin(words.keys, _PUNCTUATION) & (not self._scorer.config.whole)
        masses = words.amounts * np.where(is_punctuation, _PUNCTUATION_MASS, 1)
        return np.column_stack([words.sum_by_row(masses * words.is_known), words.sum_by_row(masses)])

    def score(self, alphas: Sequence[float]) -> Floats:
        """Return the scores by α, class and row."""
        scores = np.zeros((len(alphas), self._scorer.totals.n_classes, self._n_rows))
        for features in (self.features[family] for family in self._scorer.families):
            for chunk, counts, remaining, class_sizes in self._lookup_chunks(features):
                rows = features.rows[chunk]
                row_starts = np.flatnonzero(np.diff(rows, prepend=-1))
                for sums, alpha in zip(scores, alphas, strict=True):
                    weights = self._weigh(features, chunk, remaining, class_sizes, alpha)
                    if features.by_rows:  # The bias has these features too, but at their counts with the row.
                        after = rules.log1m_p(remaining, class_sizes, alpha) * features.is_known[chunk]
                        before = rules.log1m_p(counts, class_sizes, alpha) * features.is_counted[chunk]
                        weights += contrast(after - before, self._multilabel)
                    sums[:, rows[row_starts]] += np.add.reduceat(weights, row_starts, axis=1)
        for bias in self._scorer.biases:
            scores += [contrast(bias.sum_for(self._class_sizes, alpha), self._multilabel) for alpha in alphas]
        return scores

    def find_margins(self, family: int, signs: Floats) -> Floats:
        """Return what one occurrence of each of a family's features adds to its row's margin."""
        features = self.features[family]
        margins = np.zeros(len(features.keys))
        for chunk, _, remaining, class_sizes in self._lookup_chunks(features):
            weights = self._weigh(features, chunk, remaining, class_sizes, self._scorer.rule.alpha)
            margins[chunk] = (weights.T * signs[features.rows[chunk]]).sum(axis=1)
        return margins / features.occurrences

    def _lookup_chunks(self, features: RowFeatures) -> Iterator[tuple[slice, Floats, Floats, Floats]]:
        """Yield `features.lookup_chunks` as `one_vs_rest` counts, with the class sizes that go with them."""
        for chunk, *both in features.lookup_chunks():
            class_sizes = self._class_sizes.take(features.rows[chunk], axis=-1)
            counts, remaining = (
                np.clip(one_vs_rest(found.T, self._multilabel), 0, class_sizes, order="C") for found in both
            )
            yield chunk, counts, remaining, class_sizes

    def _weigh(
        self, features: RowFeatures, chunk: slice, counts: Floats, class_sizes: Floats, alpha: float
    ) -> Floats:
        """Return what each feature of a chunk adds to its row, by class and feature."""
        rule, vocabulary_sizes = self._scorer.rule.name, self._vocabulary_sizes[features.rows[chunk]].clip(1)
        with np.errstate(divide="ignore", invalid="ignore"):
            weights = rules.weights_from_counts(rule, counts, class_sizes, alpha, vocabulary_sizes)
        if (
            rule == "ova"
        ):  # The weights are infinite for a class that has gone, and for one that is left alone.
            weights[~np.isfinite(weights)] = 0
        return contrast(weights, self._multilabel) * (features.amounts[chunk] * features.is_known[chunk])


class _BernoulliBias:
    """Σ log (1 − p) over a table's features, for any number of rows that a class may be left with.

    Features with the same count add the same. So each competing class keeps a histogram: its distinct counts,
    and how many features have each.
    """

    def __init__(self, table: CountTable, totals: ClassTotals) -> None:
        features, classes, counts = table.entries()
        order = np.argsort(classes, kind="stable")
        by_class = np.split(order, np.searchsorted(classes[order], np.arange(1, len(totals.rows))))
        labels = by_class[: totals.n_classes]
        # A histogram is held in two parts: what it would be if the class had no entries, and corrections.
        all_zero: tuple[Floats, Floats | Ints] = np.zeros(1), np.array([len(table)])
        self._histograms = [(all_zero, _corrections(counts[at], 0 * counts[at])) for at in labels]
        if totals.multilabel:  # The rows without each label come first, as in `one_vs_rest`.
            overall = np.zeros(len(table))
            overall[features[by_class[-1]]] = counts[by_class[-1]]
            all_overall = np.unique(overall, return_counts=True)
            self._histograms[:0] = [
                (all_overall, _corrections(overall[features[at]] - counts[at], overall[features[at]]))
                for at in labels
            ]
        self._full_sizes: Floats = one_vs_rest(totals.rows, totals.multilabel).ravel()
        self._full_sums: dict[float, Floats] = {}

    def sum_for(self, class_sizes: Floats, alpha: float) -> Floats:
        """Return the sum for each of `class_sizes`, which is by competing class and left-out row."""
        if alpha not in self._full_sums:
            self._full_sums[alpha] = np.concatenate(
                [self._sum(index, size[None], alpha) for index, size in enumerate(self._full_sizes)]
            )
        sizes = class_sizes.reshape(len(self._full_sizes), -1)
        sums = np.repeat(self._full_sums[alpha][:, None], sizes.shape[1], axis=1)
        changed = sizes != self._full_sizes[:, None]
        for index in np.flatnonzero(changed.any(axis=1)).tolist():
            distinct, inverse = np.unique(sizes[index, changed[index]], return_inverse=True)
            sums[index, changed[index]] = self._sum(index, distinct, alpha)[inverse]
        return sums.reshape(class_sizes.shape)

    def _sum(self, index: int, sizes: Floats, alpha: float) -> Floats:
        counts, n_features = map(np.concatenate, zip(*self._histograms[index], strict=True))
        return np.array([(n_features * rules.log1m_p(counts.clip(0, n), n, alpha)).sum() for n in sizes])


def _corrections(new: Floats, old: Floats) -> tuple[Floats, Floats]:
    """Return distinct counts, and how many more features have each once `new` counts replace `old` ones."""
    counts, inverse = np.unique(np.concatenate([new, old]), return_inverse=True)
    return counts, np.bincount(inverse, np.repeat([1.0, -1.0], len(new)), len(counts)).astype(np.float64)
