"""The weights of tokens under a classic rule. The formulas themselves are in `rules`."""

import numpy as np

from tallybayes import rules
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
        found = np.minimum(np.maximum(one_vs_rest(found.T, multilabel), 0), class_sizes)
        weights = rules.weights_from_counts(rule.name, found, class_sizes, rule.alpha, n_features)
        return known, np.multiply(contrast(weights, multilabel).T, gain, order="C")

    return TokenWeights(
        column.config, weigh, counts, n_classes, not multilabel, cache_bytes, distinct=by_rows
    )
