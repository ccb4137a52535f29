"""A text or category column's weights under a named rule, for rows that are held out of the tally."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tallybayes import _native, rules
from tallybayes._native import CountTable, FeatureConfig, StringColumn
from tallybayes._util.typing import Flags, Floats, Ints, Keys
from tallybayes.counts import TokenCounts
from tallybayes.features.schema import WORDS, Column
from tallybayes.tally import Tally
from tallybayes.weights.sides import sides, verdict

_BLOCK_COUNTS = 2**16  # Small enough to stay in the processor's cache.
# What `substance` in native/features.hpp makes of punctuation.
_MARKS = StringColumn.from_strings([mark for mark in map(chr, range(128)) if not mark.isalnum()]).keys()
_MARK_SUBSTANCE = 2.0**-24


@dataclass(frozen=True, eq=False)
class Bag:
    """The distinct features that one family finds in each of some rows, end to end."""

    table: CountTable
    by_rows: bool
    own: Floats
    """For each row and slot, the weight that leaves with the row."""
    rows: Ints
    keys: Keys
    amounts: Floats
    """How often each feature counts in its row."""
    times: Floats
    """How often it occurs there."""

    @staticmethod
    def of(
        table: CountTable,
        cells: StringColumn,
        reading: FeatureConfig,
        family: int,
        by_rows: bool,
        own: Floats,
    ) -> "Bag":
        ends, keys, occurrences, presences = _native.row_features(cells, reading, family)
        rows = np.repeat(np.arange(len(cells)), np.diff(ends))
        return Bag(table, by_rows, own, rows, keys, presences if by_rows else occurrences, occurrences)

    def blocks(self) -> Iterator[tuple[slice, Floats, Floats]]:
        """A few features at a time, with their counts by (feature, slot): in all rows, and in the others."""
        step = max(_BLOCK_COUNTS // self.table.n_classes, 1)
        for start in range(0, len(self.keys), step):
            some = slice(start, start + step)
            counted, found = self.table.lookup(self.keys[some], rows=self.by_rows)
            if not counted.all():
                found, present = np.zeros((len(counted), self.table.n_classes)), found
                found[counted] = present
            yield some, found, found - self.own[self.rows[some]] * self.amounts[some, None]

    @cached_property
    def standing(self) -> tuple[Flags, Flags]:
        """Which features the tally has, and which it still has without their row."""
        counted, known = np.zeros((2, len(self.keys)), bool)
        for some, found, left in self.blocks():
            counted[some], known[some] = (found > 0).any(axis=1), (left > 0).any(axis=1)
        return counted, known

    def summed(self, values: Floats | Flags) -> Floats:
        """A value for each feature, as a sum for each row."""
        return np.bincount(self.rows, values, len(self.own)).astype(np.float64)


class Tokens:
    """What is worked out once for a column. A category's rule is always `multinomial`."""

    def __init__(self, tally: Tally, column: Column, counts: TokenCounts, rule: str) -> None:
        schema = tally.schema
        self.tally, self.reading, self.used = tally, schema.reading(column), schema.used(column)
        self.rule = rule if column.kind == "text" else "multinomial"
        self.tables = {family: counts.table(family) for family in (WORDS, *self.used)}
        self.absences = [
            _Absences(self.tables[family], tally.rows, schema.multilabel)
            for family in (self.used if self.rule == "bernoulli" else ())
        ]


class TokensWithout:
    """A column's cells in some rows, each with the counts that are left without it."""

    def __init__(self, column: Tokens, cells: StringColumn, own: Floats) -> None:
        tally, by_rows = column.tally, column.rule == "bernoulli"
        self.column, self.own, self.multilabel = column, own, tally.schema.multilabel
        self.bags = {
            family: Bag.of(table, cells, column.reading, family, by_rows, own)
            for family, table in column.tables.items()
        }
        used = [self.bags[family] for family in column.used]
        self.outcomes = np.zeros(len(own))
        totals = tally.rows - own if by_rows else np.zeros(own.shape)
        for bag in used:
            counted, known = bag.standing
            self.outcomes += len(bag.table) - bag.summed(counted & ~known)
            if not by_rows:
                totals += bag.table.totals(rows=False) - own * bag.summed(bag.amounts)[:, None]
        self.totals: Floats = sides(totals.T, self.multilabel).clip(0)
        if column.rule == "ova" and not self.multilabel:  # A class that has gone is no part of the rest.
            self.totals[(tally.rows <= own).T] = np.inf

    def measures(self) -> Floats:
        """For each row, how much of it is known and how much there is."""
        bag = self.bags[WORDS]
        marks = np.isin(bag.keys, _MARKS) & (not self.column.reading.whole)
        substance = bag.amounts * np.where(marks, _MARK_SUBSTANCE, 1)
        return np.column_stack([bag.summed(substance * bag.standing[1]), bag.summed(substance)])

    def scores(self, alphas: list[float]) -> Floats:
        """By α, class and row."""
        scores = np.zeros((len(alphas), len(self.column.tally.classes), len(self.own)))
        for bag in (self.bags[family] for family in self.column.used):
            for some, found, left, totals in self._blocks(bag):
                rows = bag.rows[some]
                starts = np.flatnonzero(np.diff(rows, prepend=-1))
                for sums, alpha in zip(scores, alphas, strict=True):
                    weights = self._weights(bag, some, left, totals, alpha)
                    if bag.by_rows:  # `_Absences` has these features too, at the counts with their row.
                        counted, known = (flags[some] for flags in bag.standing)
                        now, before = (rules.absence(n, totals, alpha) for n in (left, found))
                        weights += verdict(now * known - before * counted, self.multilabel)
                    sums[:, rows[starts]] += np.add.reduceat(weights, starts, axis=1)
        for absences in self.column.absences:
            scores += [verdict(absences.sums(self.totals, alpha), self.multilabel) for alpha in alphas]
        return scores

    def margins(self, family: int, alpha: float, contrast: Floats) -> Floats:
        """What each of a bag's features adds to its row's scores, weighed by (row, class) `contrast`."""
        bag = self.bags[family]
        margins = np.zeros(len(bag.keys))
        for some, _, left, totals in self._blocks(bag):
            weights = self._weights(bag, some, left, totals, alpha)
            margins[some] = (weights.T * contrast[bag.rows[some]]).sum(axis=1)
        return margins

    def _blocks(self, bag: Bag) -> Iterator[tuple[slice, Floats, Floats, Floats]]:
        """The bag's blocks by competitor, and the totals that go with them."""
        for some, *counts in bag.blocks():
            totals = self.totals.take(bag.rows[some], axis=-1)
            found, left = (np.clip(sides(n.T, self.multilabel), 0, totals, order="C") for n in counts)
            yield some, found, left, totals

    def _weights(self, bag: Bag, some: slice, left: Floats, totals: Floats, alpha: float) -> Floats:
        outcomes = self.outcomes[bag.rows[some]].clip(1)
        with np.errstate(divide="ignore", invalid="ignore"):
            weights = rules.counted_weights(self.column.rule, left, totals, alpha, outcomes)
        if self.column.rule == "ova":  # Infinite for a class that has gone, and for one that is left alone.
            weights[~np.isfinite(weights)] = 0
        return verdict(weights, self.multilabel) * (bag.amounts[some] * bag.standing[1][some])


class _Absences:
    """Σ log (1 − a) over a table's features, for any number of rows that a competitor may be left with.

    Features with the same count add the same, so each competitor keeps its distinct counts, and how many
    features have each.
    """

    def __init__(self, table: CountTable, rows: Floats, multilabel: bool) -> None:
        features, slots, counts = table.entries()
        classes = len(rows) - multilabel
        order = np.argsort(slots, kind="stable")
        cells = np.split(order, np.searchsorted(slots[order], np.arange(1, len(rows))))
        # Each competitor's counts, as corrections to what it would have if its class held no feature.
        nothing: tuple[Floats, Floats | Ints] = np.zeros(1), np.array([len(table)])
        self._spectra = [(nothing, _changes(counts[at], 0 * counts[at])) for at in cells[:classes]]
        if multilabel:
            overall = np.zeros(len(table))
            overall[features[cells[-1]]] = counts[cells[-1]]
            everything = np.unique(overall, return_counts=True)
            self._spectra[:0] = [
                (everything, _changes(overall[features[at]] - counts[at], overall[features[at]]))
                for at in cells[:classes]
            ]
        self._rows: Floats = sides(rows, multilabel).ravel()
        self._whole: dict[float, Floats] = {}

    def sums(self, rows: Floats, alpha: float) -> Floats:
        """The sums for the `rows` that are left to each competitor, by (competitor, left-out row)."""
        if alpha not in self._whole:
            self._whole[alpha] = np.concatenate(
                [self._sum(at, whole[None], alpha) for at, whole in enumerate(self._rows)]
            )
        left = rows.reshape(len(self._rows), -1)
        sums = np.repeat(self._whole[alpha][:, None], left.shape[1], axis=1)
        changed = left != self._rows[:, None]
        for at in np.flatnonzero(changed.any(axis=1)).tolist():
            distinct, places = np.unique(left[at, changed[at]], return_inverse=True)
            sums[at, changed[at]] = self._sum(at, distinct, alpha)[places]
        return sums.reshape(rows.shape)

    def _sum(self, competitor: int, rows: Floats, alpha: float) -> Floats:
        counts, times = map(np.concatenate, zip(*self._spectra[competitor], strict=True))
        return np.array([(times * rules.absence(counts.clip(0, n), n, alpha)).sum() for n in rows])


def _changes(new: Floats, old: Floats) -> tuple[Floats, Floats]:
    """Distinct counts, and how many more features have each once the `old` counts are replaced."""
    counts, places = np.unique(np.concatenate([new, old]), return_inverse=True)
    return counts, np.bincount(places, np.repeat([1.0, -1.0], len(new)), len(counts)).astype(np.float64)
