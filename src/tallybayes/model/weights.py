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
from tallybayes.model.scorer import LazyWeights, LinearScorer, cache_bytes_per_column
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
    _constants: list[tuple[tuple[Label, ...], Floats]] = field(
        default_factory=list, init=False, compare=False, repr=False
    )

    def lay_out_constants(self, classes: tuple[Label, ...]) -> Floats:
        """Return each class's offset plus the constant term. They are kept for the next edit."""
        for known_classes, constants in self._constants:
            if known_classes is classes:
                return constants
        constants = _lay_out(self.offsets, classes) + self.bias[1]
        self._constants[:] = [(classes, constants)]
        return constants


def make_auto_scorer(tally: Tally, settings: Settings, recipe: Recipe) -> LinearScorer:
    schema, counts, totals = tally.schema, tally.counts, tally.totals
    cache_bytes = cache_bytes_per_column(schema)
    columns = LazyWeights(
        schema,
        lambda i: schema.columns[i].auto_weights(counts[i], totals, recipe.columns[i], cache_bytes),
        lambda i: schema.columns[i].auto_missing_weights(counts[i], totals, recipe.columns[i]),
    )
    bias = recipe.bias[0] * _log_rows(tally) + recipe.lay_out_constants(tally.classes)
    if settings.prior != "counted":
        bias += _shift_to_prior(tally, settings)
    return LinearScorer(columns, bias)


def bias_terms(tally: Tally) -> Floats:
    """Return two terms for each class under `auto`: the logarithm of its rows, and 1."""
    terms = np.ones((len(tally.classes), BIAS_TERMS))
    terms[:, 0] = _log_rows(tally)
    return terms


def _log_rows(tally: Tally) -> Floats:
    multilabel = tally.schema.multilabel
    return contrast(np.log1p(one_vs_rest(tally.rows, multilabel)), multilabel)


def class_offsets(tally: Tally, settings: Settings, offsets: Mapping[Label, float]) -> Floats:
    """Return what each class gets under `auto` besides its terms.

    That is its offset, and the shift from the counted prior to the one that the user chose.
    """
    bias = _lay_out(offsets, tally.classes)
    return bias if settings.prior == "counted" else bias + _shift_to_prior(tally, settings)


def _lay_out(offsets: Mapping[Label, float], classes: tuple[Label, ...]) -> Floats:
    return np.fromiter(map(offsets.get, classes, repeat(0.0)), np.float64, len(classes))


def _shift_to_prior(tally: Tally, settings: Settings) -> Floats:
    multilabel = tally.schema.multilabel
    counted = normalise(one_vs_rest(tally.rows, multilabel)).clip(1e-300)
    chosen = rules.prior_bias("auto", settings.choose_prior(tally.classes, counted))
    return contrast(chosen - np.log(counted), multilabel)


def make_classic_scorer(tally: Tally, settings: Settings) -> LinearScorer:
    schema, counts, totals = tally.schema, tally.counts, tally.totals
    rule, cache_bytes = settings.classic_rule, cache_bytes_per_column(schema)
    columns = LazyWeights(
        schema,
        lambda i: schema.columns[i].classic_weights(counts[i], totals, rule, cache_bytes),
        lambda _: 0.0,
    )
    bias = classic_prior_bias(tally, settings)
    for column, own in zip(schema.columns, counts, strict=True):
        bias = sum(column.classic_bias(own, totals, rule), bias)
    return LinearScorer(columns, bias, rule.inverse_temperature(totals))


def classic_prior_bias(tally: Tally, settings: Settings) -> Floats:
    """Return what the prior adds to each class under a classic rule."""
    rows = one_vs_rest(tally.rows, tally.schema.multilabel)
    # If every row has some label, the rest has no rows, and no prior can make it win.
    prior = settings.choose_prior(tally.classes, normalise(rows)) * (rows > 0)
    return contrast(rules.prior_bias(settings.rule, prior), tally.schema.multilabel)
