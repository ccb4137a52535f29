"""`Examples`: labelled rows, in the form in which they are counted."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tallybayes._util.typing import Floats, Ints, Label
from tallybayes.kinds.values import Values, concat_values, take_rows


@dataclass(slots=True)
class Labels:
    """The labels of some rows: row `rows[i]` has the label `classes[codes[i]]`.

    `rows` ascends. It holds a row once for each of its labels, and so not at all if the row has none.
    """

    classes: tuple[Label, ...]
    """Sorted, distinct and all of one type, except for any text that `cast_labels` was told to keep."""
    rows: Ints
    codes: Ints

    def to_indices(self, classes: tuple[Label, ...]) -> Ints:
        """Return `codes` as indices into other classes, with −1 for a label that is not among them."""
        return np.array([find_class(label, classes) for label in self.classes], np.int64)[self.codes]


@dataclass(slots=True)
class Examples:
    values: list[Values]
    """One for each column of the schema."""
    labels: Labels
    weights: Floats
    """One for each row: a multiple of `limits.WEIGHT_STEP`, and 0 for a row that is skipped."""
    contexts: np.ndarray[Any, np.dtype[np.void]] | None = None
    """The rows' groups and times, if tuning needs them. Counting does not, and so `concat` drops them."""

    def __len__(self) -> int:
        return len(self.weights)

    def __getitem__(self, rows: slice) -> "Examples":
        labels = self.labels
        low, high = np.searchsorted(labels.rows, [rows.start, rows.stop])
        kept = Labels(labels.classes, labels.rows[low:high] - rows.start, labels.codes[low:high])
        return self._take(rows, kept)

    def drop_weightless(self) -> "Examples":
        """Return the rows that count for something."""
        labels, kept = self.labels, np.flatnonzero(self.weights)
        has_weight = self.weights[labels.rows] > 0
        labels = Labels(
            labels.classes, np.searchsorted(kept, labels.rows[has_weight]), labels.codes[has_weight]
        )
        return self._take(kept, labels)

    def _take(self, rows: slice | Ints, labels: Labels) -> "Examples":
        contexts = None if self.contexts is None else self.contexts[rows]
        return Examples(take_rows(self.values, rows), labels, self.weights[rows], contexts)

    @staticmethod
    def concat(parts: Sequence["Examples"]) -> "Examples":
        if len(parts) == 1:
            return parts[0]
        classes = tuple(sorted({label for part in parts for label in part.labels.classes}))
        starts = np.cumsum([0, *map(len, parts)])
        rows = np.concatenate([part.labels.rows + start for part, start in zip(parts, starts, strict=False)])
        codes = np.concatenate([part.labels.to_indices(classes) for part in parts])
        values = [concat_values(column) for column in zip(*(part.values for part in parts), strict=True)]
        weights = np.concatenate([part.weights for part in parts])
        return Examples(values, Labels(classes, rows, codes), weights)


def find_class(label: Label, classes: tuple[Label, ...]) -> int:
    """Return the index of a label among sorted classes, or −1."""
    if classes and isinstance(label, str) != isinstance(classes[0], str):
        return -1
    index = bisect_left(classes, label)
    return index if classes[index : index + 1] == (label,) else -1
