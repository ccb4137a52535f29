"""`Sample`: the rows that are kept for tuning, while all the rows are counted.

They are the rows whose contents have the smallest hashes. That choice does not depend on the order of the
rows or on how they were split up, and it finds every copy of a row that it takes. A rare class would
hardly be sampled, so each class also keeps its own rows with the smallest hashes, which then count for less.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from tallybayes._native import StringColumn
from tallybayes._util import limits
from tallybayes._util.typing import Flags, Floats, Ints, Keys, Label
from tallybayes.features.examples import Examples
from tallybayes.features.schema import Schema
from tallybayes.kinds.column import derive_columns
from tallybayes.kinds.values import Values
from tallybayes.tuning.loo.rows import FOLDS, HoldoutRows
from tallybayes.tuning.repeats import count_reserved, find_unlikely_repeats

TEXT_ROWS = 4000
"""The most distinct rows in the sample of a model that has text and no vectors."""
TABLE_ROWS = 16000
"""The same for any other. A table's rows are much cheaper to leave out, and vectors repay more rows."""

_MAX_BYTES = 16 * 2**20
_CLASS_ROWS = 1000  # The classes share this many rows of their own,
_MOST_PER_CLASS, _LEAST_PER_CLASS = 200, 5  # and those rows are used only if each gets at least five.
_CELL_BYTES = 8  # What a cell is taken to need besides its text.
_MIXER = np.uint64(0x9E3779B97F4A7C15)

_Array: TypeAlias = np.ndarray[Any, Any]


class Repeats(NamedTuple):
    """How often rows repeat, among those that a sample stands for."""

    rows: int
    duplicates: int
    """How many rows have the same contents as an earlier one."""
    conflicting: int
    """How many rows have the same contents as one with other labels."""


@dataclass(frozen=True, eq=False)
class Sample:
    """It has one entry for each distinct pair of contents and labels, in the order of their hashes."""

    hashes: Keys
    label_hashes: Keys
    sizes: Ints
    weights: Floats
    """The summed weight of each entry's copies."""
    copies: Ints
    labels: _Array
    """A tuple of labels for each entry."""
    columns: list[_Array]
    """For each column, its floats, or its strings as `bytes` objects, which keep no batch in memory."""

    @staticmethod
    def from_examples(examples: Examples, schema: Schema) -> "Sample":
        hashes, sizes = fingerprint_rows(examples.values, schema)
        labels = examples.labels
        label_hashes = np.zeros(len(examples), np.uint64)
        class_hashes = StringColumn.from_strings([str(label) for label in labels.classes]).keys()
        np.add.at(label_hashes, labels.rows, class_hashes[labels.codes])
        once_each = np.ones(len(sizes), int)
        rows, weights, copies = _choose_entries(
            hashes, label_hashes, sizes, examples.weights, once_each, schema
        )
        every_label = [labels.classes[code] for code in labels.codes.tolist()]
        starts, stops = (np.searchsorted(labels.rows, rows, side).tolist() for side in ("left", "right"))
        label_sets = _to_objects(
            [tuple(every_label[start:stop]) for start, stop in zip(starts, stops, strict=True)]
        )
        columns = [_to_array(values[rows]) for values in examples.values]
        return Sample(hashes[rows], label_hashes[rows], sizes[rows], weights, copies, label_sets, columns)

    def plus(self, other: "Sample", schema: Schema) -> "Sample":
        """Return the sample of both samples' rows together."""
        hashes, label_hashes, sizes, weights, copies, labels = (
            np.concatenate([getattr(self, name), getattr(other, name)])
            for name in ("hashes", "label_hashes", "sizes", "weights", "copies", "labels")
        )
        rows, weights, copies = _choose_entries(hashes, label_hashes, sizes, weights, copies, schema)
        columns = [np.concatenate(pair)[rows] for pair in zip(self.columns, other.columns, strict=True)]
        return Sample(hashes[rows], label_hashes[rows], sizes[rows], weights, copies, labels[rows], columns)

    def __len__(self) -> int:
        return len(self.hashes)

    @property
    def contents(self) -> Ints:
        """Numbers the entries from 0, with the same number for those that differ only in their labels."""
        return np.cumsum(_starts_run(self.hashes)) - 1

    def count_repeats(self) -> Repeats:
        contents, rows = self.contents, int(self.copies.sum())
        conflicting = self.copies[np.bincount(contents)[contents] > 1].sum()
        return Repeats(rows, rows - int(contents[-1]) - 1, int(conflicting))

    def with_derived(self, schema: Schema) -> "Sample":
        """Return the sample for a schema that has the same columns, and also some that are made from them."""
        names = (column.name for column in schema.columns if not column.sources)
        read = dict(zip(names, map(_to_values, self.columns), strict=True))
        columns = list(map(_to_array, derive_columns(schema.columns, read)))
        return replace(self, columns=columns)

    def to_holdout(
        self, schema: Schema, classes: tuple[Label, ...], are_counted: bool = True, for_crosses: bool = False
    ) -> HoldoutRows:
        """Return the sample as rows to leave out. Without `are_counted`, the tally never had them.

        If the schema has crosses, or `for_crosses` says that they are being sought, some rows are reserved.
        """
        columns = [
            (column, _to_values(values))
            for column, values in zip(schema.columns, self.columns, strict=True)
            if not column.sources
        ]
        # The copies of a text or a vector leave the counts with it, and are one observation between them.
        # In a table, equal rows are the evidence. One leaves at a time, and they spread over the folds.
        are_copies = np.logical_or.reduce([column.find_distinctive(values) for column, values in columns])
        rates = self._find_sampling_rates(schema)
        if are_counted and self.copies.sum() > self.contents[-1] + 1:
            keys = [column.fingerprint(values)[0] for column, values in columns]
            are_copies |= find_unlikely_repeats(keys, self.copies, rates)

        # Any number of rows from the start must be a fair sample too, with its share of each rare class.
        by_contents = np.maximum.reduceat(rates, np.flatnonzero(_starts_run(self.hashes)))[self.contents]
        entries = np.flatnonzero(rates)
        entries = entries[np.argsort(self.hashes[entries] / by_contents[entries], kind="stable")]
        copies, is_reserved = self.copies[entries], None
        if for_crosses or (are_counted and len(columns) < len(schema.columns)):
            reserved = count_reserved(self.hashes, self.label_hashes, self.copies, are_copies)[entries]
            sides = np.column_stack([copies - reserved, reserved])
            positions, side = np.nonzero(sides)
            entries, copies, is_reserved = entries[positions], sides[positions, side], side > 0
        return self._take(entries, copies)._to_rows(
            classes, are_copies[entries], are_counted, rates[entries], is_reserved
        )

    def _find_sampling_rates(self, schema: Schema) -> Floats:
        """Return about what share of each entry's class was sampled, or 0 if the entry is not to be used."""
        n_common = _count_common(self.hashes, self.sizes, schema)
        positions = (self.hashes + 1.0) / 2**64
        rates = np.full(len(self), positions[n_common - 1])
        _, classes, sizes = np.unique(self.label_hashes, return_inverse=True, return_counts=True)
        if _CLASS_ROWS // len(sizes) < _LEAST_PER_CLASS:
            rates[n_common:] = 0
            return rates
        reach = np.zeros(len(sizes))
        np.maximum.at(reach, classes[n_common:], positions[n_common:])
        return rates.clip((reach * (sizes + 1) / sizes).clip(max=1)[classes])

    def _take(self, entries: Ints, copies: Ints) -> "Sample":
        """Return so many copies of each of these entries."""
        return Sample(
            self.hashes[entries],
            self.label_hashes[entries],
            self.sizes[entries],
            self.weights[entries] * (copies / self.copies[entries]),
            copies,
            self.labels[entries],
            [column[entries] for column in self.columns],
        )

    def _to_rows(
        self,
        classes: tuple[Label, ...],
        are_copies: Flags,
        are_counted: bool,
        rates: Floats,
        is_reserved: Flags | None = None,
    ) -> HoldoutRows:
        contents, weight_per_copy = self.contents, self.weights / self.copies
        n_pieces = np.where(are_copies, 1, np.minimum(self.copies, FOLDS))
        entries = np.repeat(np.arange(len(self)), n_pieces)
        groups = np.cumsum(_starts_run(contents[entries]) | ~are_copies[entries]) - 1
        one_copy = np.round(weight_per_copy / limits.WEIGHT_STEP) * limits.WEIGHT_STEP
        removed = np.where(are_copies, self.weights, one_copy)[entries]
        all_copies = np.bincount(contents, self.copies)[contents]
        observations = (self.copies / np.where(are_copies, all_copies, n_pieces))[entries]
        sample_weight = observations * (weight_per_copy * (rates.min() / rates))[entries]
        sample_weight *= observations.sum() / sample_weight.sum()

        # Each fold gets an even share of each class. Otherwise a class that is rare in four folds is common
        # in the fifth, and the estimate falls below chance.
        strata = self.label_hashes[entries][_starts_run(groups)]
        folds = (np.argsort(np.argsort(strata, kind="stable")) % FOLDS)[groups]

        index = {label: position for position, label in enumerate(classes)}
        label_sets = self.labels[entries]
        label_rows = np.repeat(np.arange(len(entries)), np.fromiter(map(len, label_sets), int, len(entries)))
        label_classes = np.array(
            [index.get(label, -1) for label in chain.from_iterable(label_sets)], np.int64
        )
        return HoldoutRows(
            [_to_values(column[entries]) for column in self.columns],
            label_rows[label_classes >= 0],
            label_classes[label_classes >= 0],
            groups,
            removed * are_counted,
            sample_weight,
            observations,
            folds,
            None if is_reserved is None else is_reserved[entries],
        )


def fingerprint_rows(values: Sequence[Values], schema: Schema) -> tuple[Keys, Ints]:
    """Return each row's hash and size. Rows that no model can tell apart get the same."""
    hashes, sizes = np.zeros(len(values[0]), np.uint64), np.zeros(len(values[0]), np.int64)
    for column, column_values in zip(schema.columns, values, strict=True):
        if column.sources:
            continue
        keys, size = column.fingerprint(column_values)
        for _ in range(2):
            hashes = (hashes ^ keys) * _MIXER
            hashes ^= hashes >> np.uint64(32)
        sizes += size + _CELL_BYTES
    return hashes, sizes


def _choose_entries(
    hashes: Keys, label_hashes: Keys, sizes: Ints, weights: Floats, copies: Ints, schema: Schema
) -> tuple[Ints, Floats, Ints]:
    """Return one row for each entry that is kept, with the summed weight and the number of its copies."""
    order = np.flatnonzero(weights > 0)
    order = order[np.argsort(hashes[order])]
    is_kept = np.arange(len(order)) < _count_common(hashes[order], sizes[order], schema)
    if not schema.multilabel and not is_kept.all():
        is_kept |= _find_first_of_each_class(hashes[order], label_hashes[order], sizes[order])
    order = order[is_kept]
    order = order[np.lexsort((label_hashes[order], hashes[order]))]
    firsts = np.flatnonzero(_starts_run(hashes[order]) | _starts_run(label_hashes[order]))
    return order[firsts], np.add.reduceat(weights[order], firsts), np.add.reduceat(copies[order], firsts)


def find_most_rows(schema: Schema) -> int:
    """Return how many distinct rows a sample has at most, besides those that are kept for rare classes."""
    return TEXT_ROWS if schema.has_text and not schema.has_vectors else TABLE_ROWS


def _count_common(hashes: Keys, sizes: Ints, schema: Schema) -> int:
    """Return how many of these rows, whose hashes ascend, are kept whatever their class."""
    firsts = np.flatnonzero(_starts_run(hashes))
    n_contents = min(find_most_rows(schema), int(np.searchsorted(np.cumsum(sizes[firsts]), _MAX_BYTES)) + 1)
    return int(firsts[n_contents]) if n_contents < len(firsts) else len(hashes)


def _find_first_of_each_class(hashes: Keys, label_hashes: Keys, sizes: Ints) -> Flags:
    """Return which of these rows, whose hashes ascend, are kept for their class.

    More classes only ever leave each less room, so the samples of parts hold all that the whole needs.
    """
    order = np.argsort(label_hashes, kind="stable")
    starts_class = _starts_run(label_hashes[order])
    is_new = starts_class | _starts_run(hashes[order])
    n_classes, firsts = int(starts_class.sum()), np.flatnonzero(starts_class)[np.cumsum(starts_class) - 1]
    ranks, bytes_used = np.cumsum(is_new), np.cumsum(sizes[order] * is_new)
    most = min(max(_CLASS_ROWS // n_classes, 1), _MOST_PER_CLASS)
    is_kept = np.empty(len(order), bool)
    is_kept[order] = (ranks - ranks[firsts] < most) & (
        bytes_used - bytes_used[firsts] <= _MAX_BYTES // n_classes
    )
    return is_kept


def _starts_run(keys: Keys | Ints) -> Flags:
    """Return which keys differ from the one before."""
    starts = np.ones(len(keys), bool)
    starts[1:] = keys[1:] != keys[:-1]
    return starts


def _to_array(values: Values) -> _Array:
    return _to_objects(values.to_bytes()) if isinstance(values, StringColumn) else values


def _to_values(array: _Array) -> Values:
    return StringColumn.from_bytes(array.tolist()) if array.dtype == object else array


def _to_objects(items: Sequence[object]) -> _Array:
    return np.fromiter(items, object, len(items))
