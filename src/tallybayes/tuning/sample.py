"""The rows kept for tuning: those whose contents have the smallest hashes.

The choice ignores the order of the rows and how they were split up, and it finds every copy of a row.
"""

from dataclasses import dataclass, fields
from itertools import chain
from typing import Any

import numpy as np

from tallybayes._native import StringColumn
from tallybayes._util import limits
from tallybayes._util.typing import Flags, Floats, Ints, Keys
from tallybayes.features.rows import Examples, Values
from tallybayes.features.schema import Label, Schema
from tallybayes.tuning.trial import FOLDS, Trial

TEXT_ROWS = 4000
TABLE_ROWS = 16000
_MOST_BYTES = 16 * 2**20
_CELL_BYTES = 8
_ODD = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True, eq=False)
class Sample:
    """One entry for each distinct content and set of labels, in the order of their hashes."""

    hashes: Keys
    label_hashes: Keys
    sizes: Ints
    weights: Floats
    """Summed over the entry's copies."""
    copies: Ints
    labels: Any
    """A tuple for each entry."""
    values: list[Any]
    """For each column, an array of floats or of bytes objects."""

    @staticmethod
    def of(examples: Examples, schema: Schema) -> "Sample":
        hashes, sizes = fingerprints(examples.values, schema)
        labels = examples.labels
        label_hashes = np.zeros(len(examples), np.uint64)
        keys = StringColumn.from_strings([str(label) for label in labels.classes]).keys()
        np.add.at(label_hashes, labels.rows, keys[labels.codes])
        rows, weights, copies = _entries(
            hashes, label_hashes, sizes, examples.weights, np.ones(len(sizes), int), schema
        )
        names = [labels.classes[code] for code in labels.codes.tolist()]
        starts, stops = (np.searchsorted(labels.rows, rows, side).tolist() for side in ("left", "right"))
        sets = _objects([tuple(names[start:stop]) for start, stop in zip(starts, stops, strict=True)])
        values = [
            c[rows] if isinstance(c, np.ndarray) else _objects(c[rows].to_bytes()) for c in examples.values
        ]
        return Sample(hashes[rows], label_hashes[rows], sizes[rows], weights, copies, sets, values)

    def plus(self, other: "Sample", schema: Schema) -> "Sample":
        hashes, label_hashes, sizes, weights, copies, labels = (
            np.concatenate([getattr(self, field.name), getattr(other, field.name)])
            for field in fields(self)[:-1]
        )
        rows, weights, copies = _entries(hashes, label_hashes, sizes, weights, copies, schema)
        values = [np.concatenate(pair)[rows] for pair in zip(self.values, other.values, strict=True)]
        return Sample(hashes[rows], label_hashes[rows], sizes[rows], weights, copies, labels[rows], values)

    @property
    def groups(self) -> Ints:
        """Each entry's content, numbered from 0."""
        return np.cumsum(_starts(self.hashes)) - 1

    def repeats(self) -> tuple[int, int, int]:
        """How many rows the sample stands for, how many are repeats, and how many clash in their labels."""
        groups, rows = self.groups, int(self.copies.sum())
        clashing = self.copies[np.bincount(groups)[groups] > 1].sum()
        return rows, rows - int(groups[-1]) - 1, int(clashing)

    def trial(self, schema: Schema, classes: tuple[Label, ...], counted: bool = True) -> Trial:
        """The sample as rows to hold out. Without `counted`, they are not in the tally to begin with."""
        groups, each = self.groups, self.weights / self.copies
        if schema.has_text:  # A text's copies leave with it, and are one observation between them.
            entries, taken = np.arange(len(groups)), self.weights
            copies = self.copies / np.bincount(groups, self.copies)[groups]
        else:  # In a table they are the evidence: one leaves at a time, and they spread over the folds.
            pieces = np.minimum(self.copies, FOLDS)
            entries = np.repeat(np.arange(len(groups)), pieces)
            groups = np.arange(len(entries))
            taken = np.round(each / limits.WEIGHT_STEP)[entries] * limits.WEIGHT_STEP
            copies = (self.copies / pieces)[entries]
        masses = copies * each[entries]
        masses *= copies.sum() / masses.sum()
        # Each fold gets an even share of each class. Otherwise a class that is rare in four folds is common
        # in the fifth, and the estimate falls below chance.
        kinds = self.label_hashes[entries][_starts(groups)]
        folds = (np.argsort(np.argsort(kinds, kind="stable")) % FOLDS)[groups]
        index = {label: code for code, label in enumerate(classes)}
        sets = self.labels[entries]
        rows = np.repeat(np.arange(len(sets)), np.fromiter(map(len, sets), int, len(sets)))
        codes = np.array([index.get(label, -1) for label in chain.from_iterable(sets)], np.int64)
        values = [
            StringColumn.from_bytes(c[entries].tolist()) if c.dtype == object else c[entries]
            for c in self.values
        ]
        return Trial(
            values, rows[codes >= 0], codes[codes >= 0], groups, taken * counted, masses, copies, folds
        )


def fingerprints(values: list[Values], schema: Schema) -> tuple[Keys, Ints]:
    """Each row's hash and size. Rows that no model can tell apart get the same."""
    hashes, sizes = np.zeros(len(values[0]), np.uint64), np.zeros(len(values[0]), np.int64)
    for column, cells in zip(schema.columns, values, strict=True):
        if column.kind == "number":
            keys, size = np.where(np.isnan(cells), np.nan, cells + 0.0).view(np.uint64), 0
        else:
            keys, size = cells.fingerprints(schema.reading(column))
        for _ in range(2):
            hashes = (hashes ^ keys) * _ODD
            hashes ^= hashes >> np.uint64(32)
        sizes += size + _CELL_BYTES
    return hashes, sizes


def _entries(
    hashes: Keys, label_hashes: Keys, sizes: Ints, weights: Floats, copies: Ints, schema: Schema
) -> tuple[Ints, Floats, Ints]:
    """A row for each entry that is kept, with the weight and the number of its copies."""
    most = TEXT_ROWS if schema.has_text else TABLE_ROWS
    order = np.flatnonzero(weights > 0)
    order = order[np.argsort(hashes[order])]
    firsts = np.flatnonzero(_starts(hashes[order]))
    room = min(most, int(np.searchsorted(np.cumsum(sizes[order[firsts]]), _MOST_BYTES)) + 1)
    order = order[: firsts[room]] if room < len(firsts) else order
    order = order[np.lexsort((label_hashes[order], hashes[order]))]
    starts = _starts(hashes[order]) | _starts(label_hashes[order])
    firsts = np.flatnonzero(starts)
    return order[firsts], np.add.reduceat(weights[order], firsts), np.add.reduceat(copies[order], firsts)


def _starts(keys: Keys | Ints) -> Flags:
    starts = np.ones(len(keys), bool)
    starts[1:] = keys[1:] != keys[:-1]
    return starts


def _objects(items: list[Any]) -> Any:
    return np.fromiter(items, object, len(items))
