"""The weights of tokens under a classic rule. The formulas themselves are in `rules`."""

import numpy as np

from tallybayes import rules
from tallybayes._native import CountTable
from tallybayes._util.typing import Flags, Floats, Keys
from tallybayes.kinds.classes import ClassTotals, contrast, one_vs_rest
from tallybayes.kinds.interfaces import ClassicRule
from tallybayes.kinds.tokens.column import TokenColumn
from tallybayes.kinds.tokens.counts import TokenCounts
from tallybayes.kinds.tokens.weights import TokenWeights


def classic_token_weights(
    column: TokenColumn,
    counts: TokenCounts,
    totals: ClassTotals,
    rule: ClassicRule,
    cache_bytes: int,
    gain: float = 1.0,
) -> TokenWeights:
    """Make the rule's weights, times `gain`. The column's families are pooled into one vocabulary."""
    families, multilabel, n_classes = column.families, totals.multilabel, totals.n_classes
    by_rows = rule.name == "bernoulli"
    n_features = sum(len(counts.table(family)) for family in families)
    pooled = totals.rows if by_rows else sum(counts.table(family).totals(rows=False) for family in families)
    class_sizes = one_vs_rest(np.asarray(pooled), multilabel)[..., None]

    def weigh(family: int, keys: Keys) -> tuple[Flags, Floats]:
        known, found = counts.table(family).lookup(keys, rows=by_rows)
        if family not in families:  # Words are looked up even so, to tell how much of a text is known.
            return known, np.zeros((len(found), n_classes))
        found = one_vs_rest(found.T, multilabel).clip(0, class_sizes)
        weights = rules.weights_from_counts(rule.name, found, class_sizes, rule.alpha, n_features)
        return known, np.multiply(contrast(weights, multilabel).T, gain, order="C")

    return TokenWeights(
        column.config, weigh, counts, n_classes, not multilabel, cache_bytes, distinct=by_rows
    )


def bernoulli_bias(table: CountTable, totals: ClassTotals, alpha: float) -> Floats:
    """Return Σ log (1 − p) over all the features: each class's score for a text that has none of them.

    Most features occur in few classes. So the sum starts as if no class had any, and is corrected for each
    entry of the table. That takes time in proportion to the entries, not to features × classes.
    """
    features, classes, counts = table.entries()
    rows = totals.rows
    counts = np.minimum(counts, rows[classes])
    changes = rules.log1m_p(counts, rows[classes], alpha) - rules.log1m_p(0 * counts, rows[classes], alpha)
    bias: Floats = len(table) * rules.log1m_p(0 * rows, rows, alpha) + np.bincount(
        classes, changes, len(rows)
    )
    if not totals.multilabel:
        return bias

    # Subtract the same sum for the rows that lack each label. It starts as if those rows had all the counts.
    def log1m_p(rows_with: Floats, rest: Floats) -> Floats:
        return rules.log1m_p(rows_with.clip(0, rest), rest, alpha)

    rest, is_overall = rows[-1] - rows, classes == len(rows) - 1
    overall = np.bincount(features[is_overall], counts[is_overall], len(table)).astype(np.float64)
    changes = log1m_p(overall[features] - counts, rest[classes]) - log1m_p(overall[features], rest[classes])
    bias -= np.bincount(classes, changes, len(rows))
    for count, n_features in zip(*np.unique(overall, return_counts=True), strict=True):
        bias -= n_features * log1m_p(np.full(len(rows), count), rest)
    return bias[:-1]
