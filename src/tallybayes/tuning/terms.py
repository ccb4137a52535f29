"""The terms that `auto` blends, for rows that are held out of the tally."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tallybayes import _native
from tallybayes._native import CountTable, StringColumn
from tallybayes._util.typing import Floats
from tallybayes.counts import NumberCounts, TokenCounts, as_tokens
from tallybayes.features.schema import FAMILIES, WORDS, Column
from tallybayes.tally import Tally
from tallybayes.tuning.regression import LANES
from tallybayes.tuning.trial import Trial
from tallybayes.weights import blend
from tallybayes.weights.blend import TERMS, Recipe
from tallybayes.weights.distribution import Moments, quantile_bins
from tallybayes.weights.sides import sides, verdict

_PART_TERMS = 2**20
_PART_ROWS = 250
_WIDEST = 400
_FARTHEST = 1e6  # In standard deviations. Terms are float32, and the regression squares them.


@dataclass(frozen=True, eq=False)
class Part:
    rows: slice
    terms: Floats
    """By row, class and term."""
    measures: Floats
    """For each row, how much of it is known and how much there is."""
    visited: int
    """How many cells of text counts were read."""


class Terms:
    """Lays the terms of a tally's columns side by side, and then those of the bias.

    In a very wide table, the columns of one kind share their coefficients, so their terms are summed.
    """

    def __init__(self, tally: Tally) -> None:
        self.tally = tally
        columns = tally.schema.columns
        tied = sum(TERMS[column.kind] for column in columns) > _WIDEST
        places: dict[str, slice] = {}
        end = 0
        for column in columns:
            if (key := column.kind if tied else column.name) not in places:
                places[key] = slice(end, end := end + TERMS[column.kind])
        self.places = [places[column.kind if tied else column.name] for column in columns]
        self._bias_terms = blend.bias_terms(tally)
        self.bias = slice(end, end + self._bias_terms.shape[1])
        self.width = -(-self.bias.stop // LANES) * LANES
        self._numbers = {
            column: _Number(tally, counts)
            for column, counts in zip(columns, tally.columns, strict=True)
            if isinstance(counts, NumberCounts)
        }

    def vector(self, recipe: Recipe) -> Floats:
        vector = np.zeros(self.width)
        for place, coefficients in zip(
            [*self.places, self.bias], [*recipe.columns, recipe.bias], strict=True
        ):
            vector[place] = coefficients
        return vector

    def recipe(self, vector: Floats) -> Recipe:
        values = vector.tolist()
        return Recipe(tuple(tuple(values[place]) for place in self.places), tuple(values[self.bias]))

    def parts(self, trial: Trial) -> Iterator[Part]:
        tally = self.tally
        step = max(_PART_TERMS // (len(tally.classes) * self.width), 1)
        step = min(step, _PART_ROWS) if tally.schema.has_text else step
        for start in range(0, len(trial), step):
            values, own = trial.part(start, start + step, tally)
            terms = np.zeros((len(own), len(tally.classes), self.width), np.float32)
            terms[:, :, self.bias] = self._bias_terms
            measures, visited = np.zeros((len(own), 2)), 0
            for column, counts, place, cells in zip(
                tally.schema.columns, tally.columns, self.places, values, strict=True
            ):
                if isinstance(counts, NumberCounts):
                    terms[:, :, place] += self._numbers[column].terms(cells, own)
                    measures += ~np.isnan(cells)[:, None]
                elif column.kind == "category":
                    found, filled = _alike(counts.table(WORDS), cells, tally), cells.sizes() > 0
                    terms[:, :, place.start] += _value_term(found, own, tally)
                    measures += np.column_stack([filled & (found > own).any(axis=1), filled])
                else:
                    reading, multilabel = tally.schema.reading(column), tally.schema.multilabel
                    known, cells_read = _native.loo_terms(
                        tables(tally, column, counts), reading, multilabel, cells, own, terms, place.start
                    )
                    measures += known
                    visited += cells_read
                    if WORDS not in tally.schema.used(column):
                        terms[:, :, place.start : place.start + _native.TERMS] = 0
            yield Part(slice(start, start + len(own)), terms, measures, visited)


def tables(tally: Tally, column: Column, counts: TokenCounts) -> list[CountTable]:
    """A table for each family. The words stand in for any that the column lacks, and are not read."""
    used = tally.schema.used(column)
    return [counts.table(family if family in used else WORDS) for family in range(len(FAMILIES))]


def weighed(terms: Floats, coefficients: Floats) -> Floats:
    """Scores from terms, with one vector of coefficients, or one for each row."""
    scores: Floats = np.einsum("...mt,...t->...m", terms, coefficients.astype(np.float32))
    return scores.astype(np.float64)


def _alike(table: CountTable, cells: StringColumn, tally: Tally) -> Floats:
    """Each slot's rows that have a cell's value, or that lack a value as it does."""
    known, counts = table.lookup(cells.keys(), rows=True)
    found = np.zeros((len(cells), len(tally.rows)))
    found[known] = counts
    found[cells.sizes() == 0] = blend.missing_counts(table, tally)
    return found


def _value_term(alike: Floats, own: Floats, tally: Tally) -> Floats:
    """A value that every row has is dropped: all that it could show is which class is one row short."""
    term: Floats = blend.value_term(alike - own, tally) * (alike != tally.rows).any(axis=1, keepdims=True)
    return term


class _Number:
    def __init__(self, tally: Tally, counts: NumberCounts) -> None:
        self.tally, self.counts = tally, counts
        self.moments = Moments.of(counts, tally.schema.multilabel)
        self.histograms = [quantile_bins(counts, tally.schema.multilabel, bins) for bins in blend.BINS]

    def terms(self, values: Floats, own: Floats) -> Floats:
        tally, counts, moments = self.tally, self.counts, self.moments
        multilabel, missing = tally.schema.multilabel, np.isnan(values)[:, None]
        value = _value_term(_alike(counts.histogram, as_tokens(values, counts.dropped), tally), own, tally)
        z = np.nan_to_num((values - moments.centre) / moments.scale).clip(-_FARTHEST, _FARTHEST)
        leaving = sides(own.T, multilabel)
        rows, sums = moments.rows[..., None], (moments.rows * moments.mean)[..., None]
        constant, slope = blend.gaussian_term((rows - leaving).clip(0), sums - leaving * z)
        present = [value, verdict(constant + slope * z, multilabel).T]
        for edges, binned in self.histograms:
            present.append(_value_term(binned.T[np.searchsorted(edges, values, "right")], own, tally))
        return np.stack([value * missing, *(term * ~missing for term in present)], axis=-1)
