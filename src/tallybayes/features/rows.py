"""Rows in the form in which they are counted and scored."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np

from tallybayes._native import StringColumn
from tallybayes._util.typing import Floats, Ints
from tallybayes.features.schema import Label

Values: TypeAlias = Any
"""One column. Text and categories: a `StringColumn`, where missing is empty. Numbers: float64, or NaN."""


@dataclass(frozen=True, slots=True)
class Labels:
    """The labels of some rows: row `rows[i]` has the label `classes[codes[i]]`.

    `rows` ascends. With one label a row it holds each row once, but for those skipped for having none.
    """

    classes: tuple[Label, ...]
    """Sorted, distinct, and all of one type, but for the text that a lenient `Job` keeps."""
    rows: Ints
    codes: Ints
    from_file: bool = False

    def part(self, start: int, stop: int) -> "Labels":
        low, high = np.searchsorted(self.rows, [start, stop])
        return Labels(self.classes, self.rows[low:high] - start, self.codes[low:high], self.from_file)

    def indices(self, classes: tuple[Label, ...]) -> Ints:
        """Each label's index in `classes`, or −1 if it is not there."""
        return np.array([place(label, classes) for label in self.classes], np.int64)[self.codes]


@dataclass(frozen=True, slots=True)
class Examples:
    """Labelled rows."""

    values: list[Values]
    """One for each column of the schema."""
    labels: Labels
    weights: Floats
    """One for each row, a multiple of `limits.WEIGHT_STEP`; 0 for a row that is skipped."""

    def __len__(self) -> int:
        return len(self.weights)

    def part(self, start: int, stop: int) -> "Examples":
        values = [column[start:stop] for column in self.values]
        return Examples(values, self.labels.part(start, stop), self.weights[start:stop])

    @staticmethod
    def joined(parts: Sequence["Examples"]) -> "Examples":
        if len(parts) == 1:
            return parts[0]
        classes = tuple(sorted({label for part in parts for label in part.labels.classes}))
        starts = np.cumsum([0, *map(len, parts)])
        rows = np.concatenate([part.labels.rows + start for part, start in zip(parts, starts, strict=False)])
        codes = np.concatenate([part.labels.indices(classes) for part in parts])
        values = [
            StringColumn.concat(pieces) if isinstance(pieces[0], StringColumn) else np.concatenate(pieces)
            for pieces in zip(*(part.values for part in parts), strict=True)
        ]
        return Examples(
            values, Labels(classes, rows, codes), np.concatenate([part.weights for part in parts])
        )


def place(label: Label, classes: tuple[Label, ...]) -> int:
    """Where a label is among sorted classes, or −1."""
    if classes and isinstance(label, str) != isinstance(classes[0], str):
        return -1
    at = bisect_left(classes, label)
    return at if classes[at : at + 1] == (label,) else -1


def row_bytes(values: list[Values]) -> Ints:
    """About how much memory each row takes."""
    sizes = np.full(len(values[0]), 16 * len(values))
    for column in values:
        if isinstance(column, StringColumn):
            sizes += column.sizes()
    return sizes


def even_parts(values: list[Values], most_bytes: int, least_parts: int = 1) -> list[tuple[int, int]]:
    """Ranges of rows of about equal size, so that threads can share them and none takes long."""
    ends = np.cumsum(row_bytes(values))
    total = int(ends[-1]) if len(ends) else 0
    parts = max(-(-total // most_bytes), 1)
    if parts > 1 or total > most_bytes // 8:
        parts = -(-parts // least_parts) * least_parts
    cuts = sorted({0, len(ends), *np.searchsorted(ends, np.arange(1, parts) * total // parts).tolist()})
    return list(pairwise(cuts))
