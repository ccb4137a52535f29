"""A tally's weights under a named rule, which covers text. Categories are categorical, numbers Gaussian."""

import numpy as np

from tallybayes import rules
from tallybayes._native import CountTable
from tallybayes._util.typing import Flags, Floats, Keys
from tallybayes.counts import NumberCounts, TokenCounts
from tallybayes.features.schema import Column
from tallybayes.settings import Settings
from tallybayes.tally import Tally
from tallybayes.weights.distribution import Moments
from tallybayes.weights.scoring import ColumnWeights, NumberWeights, Scoring, TokenWeights, cache_share
from tallybayes.weights.sides import shares, sides, verdict


def scoring(tally: Tally, settings: Settings) -> Scoring:
    multilabel = tally.schema.multilabel
    rows = sides(tally.rows, multilabel)
    prior = settings.shares(tally.classes, shares(rows)) * (rows > 0)  # A label of every row has no rival.
    bias = verdict(rules.prior_bias(settings.rule, prior), multilabel)
    sharpness = rules.sharpness(settings.rule, len(rows)) or 1.0
    columns: list[ColumnWeights] = []
    for column, counts in zip(tally.schema.columns, tally.columns, strict=True):
        # A table's columns are log-likelihoods already, so the sharpness must leave them as they are.
        if isinstance(counts, NumberCounts):
            columns.append(number_weights(counts, multilabel, settings.variance, 1 / sharpness))
        elif column.kind == "category":
            columns.append(_tokens(tally, column, counts, "multinomial", settings.alpha, 1 / sharpness))
        else:
            columns.append(_tokens(tally, column, counts, settings.rule, settings.alpha, 1.0))
            for family in tally.schema.used(column) if settings.rule == "bernoulli" else ():
                bias = bias + absences(counts.table(family), tally.rows, multilabel, settings.alpha)
    return Scoring(tuple(columns), bias, sharpness)


def absences(table: CountTable, rows: Floats, multilabel: bool, alpha: float) -> Floats:
    """Σ log (1 − a) over all the features, in time that follows the cells and not features × classes."""
    features, slots, counts = table.entries()
    counts = np.minimum(counts, rows[slots])
    gains = rules.absence(counts, rows[slots], alpha) - rules.absence(0 * counts, rows[slots], alpha)
    sums: Floats = len(table) * rules.absence(0 * rows, rows, alpha) + np.bincount(slots, gains, len(rows))
    if not multilabel:
        return sums

    def of_rest(held: Floats, rest: Floats) -> Floats:
        return rules.absence(held.clip(0, rest), rest, alpha)

    rest, last = rows[-1] - rows, slots == len(rows) - 1
    overall = np.bincount(features[last], counts[last], len(table)).astype(np.float64)
    losses = of_rest(overall[features] - counts, rest[slots]) - of_rest(overall[features], rest[slots])
    sums -= np.bincount(slots, losses, len(rows))
    for held, times in zip(*np.unique(overall, return_counts=True), strict=True):
        sums -= times * of_rest(np.full(len(rows), held), rest)
    return sums[:-1]


def _tokens(
    tally: Tally, column: Column, counts: TokenCounts, rule: str, alpha: float, gain: float
) -> TokenWeights:
    schema, classes, by_rows = tally.schema, len(tally.classes), rule == "bernoulli"
    used = schema.used(column)
    outcomes = sum(len(counts.table(family)) for family in used)
    pooled = tally.rows if by_rows else sum(counts.table(family).totals(rows=False) for family in used)
    totals = sides(pooled, schema.multilabel)[..., None]

    def make(family: int, keys: Keys) -> tuple[Flags, Floats]:
        known, found = counts.table(family).lookup(keys, rows=by_rows)
        if family not in used:  # Words are counted even so, since the other families come from them.
            return known, np.zeros((len(found), classes))
        found = sides(found.T, schema.multilabel).clip(0, totals)
        weights = verdict(rules.counted_weights(rule, found, totals, alpha, outcomes), schema.multilabel)
        return known, np.multiply(weights.T, gain, order="C")

    reading = schema.reading(column)
    return TokenWeights(reading, make, counts, classes, not schema.multilabel, cache_share(schema), by_rows)


def number_weights(counts: NumberCounts, multilabel: bool, kind: str, gain: float) -> NumberWeights:
    moments = Moments.of(counts, multilabel)
    variance = moments.variance
    if kind == "shared" and not moments.constant:
        variance = np.broadcast_to((shares(moments.rows) * variance).sum(axis=0), variance.shape)
    weights = rules.gaussian_weights(moments.mean, np.maximum(variance, rules.VARIANCE_FLOOR))
    polynomial = gain * np.array([verdict(weight, multilabel) for weight in weights])
    if not multilabel:  # What all classes share would only cost digits.
        polynomial[2] -= polynomial[2].max()
    nothing = np.zeros(polynomial.shape[1])
    return NumberWeights(moments.centre, moments.scale, polynomial, nothing, np.zeros(0), nothing[None])
