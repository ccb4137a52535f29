"""From a tally to its linear model. Each column makes its own weights, and the bias is made here.

Under `auto`, a column has several terms of evidence, and its weights are the sum of those terms, each times a
coefficient from the `Recipe`. Under a classic rule, the weights are the textbook's.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import repeat

import numpy as np

from tallybayes import rules
from tallybayes._util.typing import Floats, Label
from tallybayes.kinds.classes import contrast, normalise, one_vs_rest
from tallybayes.model.scorer import LinearScorer, cache_bytes_per_column
from tallybayes.model.settings import Settings
from tallybayes.tally import Tally

BIAS_TERMS = 2


@dataclass(frozen=True)
class Recipe:
    """The coefficients of `auto`, which tuning fits. They are all of a model's weights that is not counts."""

    columns: tuple[tuple[float, ...], ...]
    """For each column, a coefficient for each of its terms."""
    bias: tuple[float, ...]
    """A coefficient for each of the terms that `bias_terms` gives."""
    offsets: Mapping[Label, float] = field(default_factory=dict)
    """What is added to the bias of single classes."""
    as_tuned: "Recipe | None" = None
    """What tuning gave, if the model has outgrown that, and this recipe stands in for it."""
    is_refitted: bool = False
    """Whether this one was fitted on rows that the model learned later, and is not a mix with the default."""


def make_auto_scorer(tally: Tally, settings: Settings, recipe: Recipe) -> LinearScorer:
    totals, cache_bytes = tally.totals, cache_bytes_per_column(tally.schema)
    columns = tuple(
        column.auto_weights(counts, totals, coefficients, cache_bytes)
        for (column, counts), coefficients in zip(tally.columns, recipe.columns, strict=True)
    )
    bias = (bias_terms(tally) * recipe.bias).sum(axis=1) + class_offsets(tally, settings, recipe.offsets)
    return LinearScorer(columns, bias)


def bias_terms(tally: Tally) -> Floats:
    """Return two terms for each class under `auto`: the logarithm of its rows, and 1."""
    multilabel = tally.schema.multilabel
    terms = np.ones((len(tally.classes), BIAS_TERMS))
    terms[:, 0] = contrast(np.log(one_vs_rest(tally.rows, multilabel) + 1), multilabel)
    return terms


def class_offsets(tally: Tally, settings: Settings, offsets: Mapping[Label, float]) -> Floats:
    """Return what each class gets under `auto` besides its terms.

    That is its offset, and the shift from the counted prior to the one that the user chose.
    """
    bias = np.fromiter(map(offsets.get, tally.classes, repeat(0.0)), np.float64, len(tally.classes))
    if settings.prior != "counted":
        multilabel = tally.schema.multilabel
        counted = normalise(one_vs_rest(tally.rows, multilabel)).clip(1e-300)
        chosen = rules.prior_bias("auto", settings.choose_prior(tally.classes, counted))
        bias += contrast(chosen - np.log(counted), multilabel)
    return bias


def make_classic_scorer(tally: Tally, settings: Settings) -> LinearScorer:
    totals, rule, cache_bytes = tally.totals, settings.classic_rule, cache_bytes_per_column(tally.schema)
    columns, bias = [], classic_prior_bias(tally, settings)
    for column, counts in tally.columns:
        columns.append(column.classic_weights(counts, totals, rule, cache_bytes))
        bias = sum(column.classic_bias(counts, totals, rule), bias)
    return LinearScorer(tuple(columns), bias, rule.inverse_temperature(totals))


def classic_prior_bias(tally: Tally, settings: Settings) -> Floats:
    """Return what the prior adds to each class under a classic rule."""
    rows = one_vs_rest(tally.rows, tally.schema.multilabel)
    # If every row has some label, the rest has no rows, and no prior can make it win.
    prior = settings.choose_prior(tally.classes, normalise(rows)) * (rows > 0)
    return contrast(rules.prior_bias(settings.rule, prior), tally.schema.multilabel)
