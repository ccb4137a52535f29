"""A tally's weights under `auto`: terms of evidence, each times a coefficient of the recipe.

The terms of text are in `native/evidence.hpp`. Those of a table are here, for scoring and for leave-one-out
alike: given counts without a row, they give that row's held-out terms.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import repeat

import numpy as np

from tallybayes import _native, rules
from tallybayes._native import CountTable, FeatureConfig
from tallybayes._util.typing import Flags, Floats, Keys
from tallybayes.counts import NumberCounts, TokenCounts
from tallybayes.features.schema import FAMILIES, WORDS, Column, Label
from tallybayes.settings import Settings
from tallybayes.tally import Tally
from tallybayes.weights.distribution import Moments, quantile_bins
from tallybayes.weights.scoring import ColumnWeights, NumberWeights, Scoring, TokenWeights, cache_share
from tallybayes.weights.sides import shares, sides, verdict

BINS = (5, 20)
TERMS = {
    "text": len(FAMILIES) * _native.TERMS,
    "category": 1,
    "number": 3 + len(BINS),  # Missing, the exact value, the Gaussian, and each set of bins.
}
_PULL = 2.0  # How many rows' worth of the prior a value starts with.


@dataclass(frozen=True)
class Recipe:
    columns: tuple[tuple[float, ...], ...]
    """`TERMS[kind]` coefficients for each column."""
    bias: tuple[float, ...]
    """The coefficients of `bias_terms`."""
    offsets: Mapping[Label, float] = field(default_factory=dict)
    """What is added to the bias of single classes."""


def bias_terms(tally: Tally) -> Floats:
    """For each class: the log of its rows, and 1."""
    logs = verdict(np.log(sides(tally.rows, tally.schema.multilabel) + 1), tally.schema.multilabel)
    terms = np.ones((len(logs), 2))
    terms[:, 0] = logs
    return terms


def value_term(counts: Floats, tally: Tally) -> Floats:
    """log ((n_cv + 2π_c) / ((n_v + 2) π_c)), from counts by (value, slot) to terms by (value, class)."""
    multilabel = tally.schema.multilabel
    found = sides(counts.T, multilabel).clip(0)
    prior = shares(sides(tally.rows, multilabel)).clip(1e-300)[..., None]
    return verdict(np.log((found + _PULL * prior) / ((found.sum(axis=0) + _PULL) * prior)), multilabel).T


def missing_counts(table: CountTable, tally: Tally) -> Floats:
    return (tally.rows - table.totals(rows=True))[None]


def gaussian_term(rows: Floats, sums: Floats) -> tuple[Floats, Floats]:
    """The weights of 1 and z for each competitor with Σ z = `sums`, at the column's own variance."""
    return rules.gaussian_weights(sums / (rows + 1), np.ones(1))[:2]


def class_bias(tally: Tally, settings: Settings, recipe: Recipe) -> Floats:
    """What a class gets besides its terms: its offset, and the shift from the counted prior to the chosen."""
    bias = np.fromiter(map(recipe.offsets.get, tally.classes, repeat(0.0)), np.float64, len(tally.classes))
    if settings.prior != "counted":
        counted = shares(sides(tally.rows, tally.schema.multilabel)).clip(1e-300)
        chosen = rules.prior_bias("auto", settings.shares(tally.classes, counted))
        bias += verdict(chosen - np.log(counted), tally.schema.multilabel)
    return bias


def scoring(tally: Tally, settings: Settings, recipe: Recipe) -> Scoring:
    columns: list[ColumnWeights] = []
    for column, counts, coefficients in zip(tally.schema.columns, tally.columns, recipe.columns, strict=True):
        if isinstance(counts, NumberCounts):
            columns.append(_number(tally, counts, *coefficients))
        elif column.kind == "category":
            missing = value_term(missing_counts(counts.table(WORDS), tally), tally)[0]
            columns.append(_values(tally, counts, coefficients[0], coefficients[0] * missing))
        else:
            columns.append(_text(tally, column, counts, np.array(coefficients).reshape(len(FAMILIES), -1)))
    bias = (bias_terms(tally) * recipe.bias).sum(axis=1) + class_bias(tally, settings, recipe)
    return Scoring(tuple(columns), bias)


def _text(tally: Tally, column: Column, counts: TokenCounts, coefficients: Floats) -> TokenWeights:
    schema = tally.schema
    blends = {
        family: _native.AutoWeights(counts.table(family), schema.multilabel, coefficients[family])
        for family in {WORDS, *schema.used(column)}
    }
    return TokenWeights(
        schema.reading(column),
        lambda family, keys: blends[family](keys),
        counts,
        len(tally.classes),
        not schema.multilabel,
        cache_share(schema),
        distinct=True,
        normalised=True,
    )


def _values(tally: Tally, counts: TokenCounts, coefficient: float, missing: Floats | None) -> TokenWeights:
    def make(family: int, keys: Keys) -> tuple[Flags, Floats]:
        known, found = counts.table(family).lookup(keys, rows=True)
        return known, np.multiply(value_term(found, tally), coefficient, order="C")

    centred, cache = not tally.schema.multilabel, cache_share(tally.schema)
    return TokenWeights(
        FeatureConfig(whole=True), make, counts, len(tally.classes), centred, cache, missing=missing
    )


def _number(
    tally: Tally, counts: NumberCounts, missing: float, exact: float, gaussian: float, *binned: float
) -> NumberWeights:
    multilabel = tally.schema.multilabel
    moments = Moments.of(counts, multilabel)
    weights = [
        verdict(weight, multilabel) for weight in gaussian_term(moments.rows, moments.rows * moments.mean)
    ]
    histograms = [quantile_bins(counts, multilabel, bins) for bins in BINS]
    edges = np.unique(np.concatenate([edges for edges, _ in histograms]))
    lows = np.append(-np.inf, edges)
    steps = sum(
        coefficient * value_term(rows.T, tally)[np.searchsorted(own_edges, lows, "right")]
        for coefficient, (own_edges, rows) in zip(binned, histograms, strict=True)
    )
    return NumberWeights(
        moments.centre,
        moments.scale,
        gaussian * np.array([*weights, 0 * weights[0]]),
        missing * value_term(missing_counts(counts.histogram, tally), tally)[0],
        edges,
        np.asarray(steps),
        _values(tally, TokenCounts(counts.counted), exact, None) if exact else None,
        counts.dropped,
    )
