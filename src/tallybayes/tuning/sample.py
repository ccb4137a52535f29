"""`Sample`: the rows that are kept for tuning, while all the rows are counted.

`tuning.sampling` chooses them. Here they are held, and turned into rows to leave out.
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
from tallybayes.tuning.sampling import choose_entries, favour_rare_classes, find_sampling_rates, starts_run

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
        rows, weights, copies = choose_entries(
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
        rows, weights, copies = choose_entries(hashes, label_hashes, sizes, weights, copies, schema)
        columns = [np.concatenate(pair)[rows] for pair in zip(self.columns, other.columns, strict=True)]
        return Sample(hashes[rows], label_hashes[rows], sizes[rows], weights, copies, labels[rows], columns)

    def __len__(self) -> int:
        return len(self.hashes)

    @property
    def contents(self) -> Ints:
        """Numbers the entries from 0, with the same number for those that differ only in their labels."""
        return np.cumsum(starts_run(self.hashes)) - 1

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
        self,
        schema: Schema,
        classes: tuple[Label, ...],
        are_counted: bool = True,
        for_crosses: bool = False,
        most_rows: int | None = None,
    ) -> HoldoutRows:
        """Return the sample as rows to leave out. Without `are_counted`, the tally never had them.

        If the schema has crosses, or `for_crosses` says that they are being sought, some rows are reserved.
        `most_rows` cuts the result short, but spares rare classes.
        """
        columns = [
            (column, _to_values(values))
            for column, values in zip(schema.columns, self.columns, strict=True)
            if not column.sources
        ]
        # The copies of a text or a vector leave the counts with it, and are one observation between them.
        # In a table, equal rows are the evidence. One leaves at a time, and they spread over the folds.
        are_copies = np.logical_or.reduce([column.find_distinctive(values) for column, values in columns])
        rates = find_sampling_rates(self.hashes, self.label_hashes, self.sizes, schema)
        if are_counted and self.copies.sum() > self.contents[-1] + 1:
            keys = [column.fingerprint(values)[0] for column, values in columns]
            are_copies |= find_unlikely_repeats(keys, self.copies, rates)

        if most_rows is not None:
            rates = rates * favour_rare_classes(self.label_hashes, most_rows, schema)
        # Any number of rows from the start must be a fair sample too, with its share of each rare class.
        by_contents = np.maximum.reduceat(rates, np.flatnonzero(starts_run(self.hashes)))[self.contents]
        entries = np.flatnonzero(rates)
        entries = entries[np.argsort(self.hashes[entries] / by_contents[entries], kind="stable")]
        copies, is_reserved = self.copies[entries], None
        if for_crosses or (are_counted and len(columns) < len(schema.columns)):
            reserved = count_reserved(self.hashes, self.label_hashes, self.copies, are_copies)[entries]
            sides = np.column_stack([copies - reserved, reserved])
            positions, side = np.nonzero(sides)
            entries, copies, is_reserved = entries[positions], sides[positions, side], side > 0
        rows = self._take(entries, copies)._to_rows(
            classes, are_copies[entries], are_counted, rates[entries], is_reserved
        )
        return rows if most_rows is None else rows.limit_rows(most_rows)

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
        groups = np.cumsum(starts_run(contents[entries]) | ~are_copies[entries]) - 1
        one_copy = np.round(weight_per_copy / limits.WEIGHT_STEP) * limits.WEIGHT_STEP
        removed = np.where(are_copies, self.weights, one_copy)[entries]
        all_copies = np.bincount(contents, self.copies)[contents]
        observations = (self.copies / np.where(are_copies, all_copies, n_pieces))[entries]
        sample_weight = observations * (weight_per_copy * (rates.min() / rates))[entries]
        sample_weight *= observations.sum() / sample_weight.sum()

        # Each fold gets an even share of each class. Otherwise a class that is rare in four folds is common
        # in the fifth, and the estimate falls below chance.
        strata = self.label_hashes[entries][starts_run(groups)]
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


def _to_array(values: Values) -> _Array:
    return _to_objects(values.to_bytes()) if isinstance(values, StringColumn) else values


def _to_values(array: _Array) -> Values:
    return StringColumn.from_bytes(array.tolist()) if array.dtype == object else array


def _to_objects(items: Sequence[object]) -> _Array:
    return np.fromiter(items, object, len(items))
