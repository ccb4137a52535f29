"""Rows to be scored as if the tally had never counted them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tallybayes._util.typing import Flags, Floats, Ints
from tallybayes.features.rows import Examples, Values
from tallybayes.tally import Tally

FOLDS = 5


@dataclass(frozen=True, eq=False)
class Trial:
    values: list[Values]
    rows: Ints
    """Row `rows[i]` belongs to the class `classes[i]`, an index into the tally's. `rows` ascends."""
    classes: Ints
    groups: Ints
    """Ascending. The rows of one group leave the tally together."""
    taken: Floats
    """The weight with which each row is in the tally; 0 for a row that it never counted."""
    masses: Floats
    """How much each row matters, where a typical row of the data has 1."""
    copies: Floats
    """How many rows of the data, each an observation of its own, a row stands for."""
    folds: Ints

    @staticmethod
    def of(examples: Examples, tally: Tally) -> "Trial":
        """Every row, left out alone. A row whose label the tally lacks has no class."""
        count, classes = len(examples), examples.labels.indices(tally.classes)
        rows, each = examples.labels.rows[classes >= 0], np.arange(count)
        weights = examples.weights
        return Trial(
            examples.values, rows, classes[classes >= 0], each, weights, weights, np.ones(count), each % FOLDS
        )

    def __len__(self) -> int:
        return len(self.groups)

    @cached_property
    def labels(self) -> Ints:
        """With one label a row, each row's class, or −1."""
        labels = np.full(len(self), -1)
        labels[self.rows] = self.classes
        return labels

    def truth(self, classes: int) -> Flags:
        """Which classes each row has."""
        truth = np.zeros((len(self), classes), bool)
        truth[self.rows, self.classes] = True
        return truth

    def part(self, start: int, stop: int, tally: Tally) -> tuple[list[Values], Floats]:
        """Some rows' values and, for each row and slot of the tally, the weight that leaves with the row."""
        groups = self.groups[start:stop]
        first, last = np.searchsorted(self.groups, [groups[0], groups[-1] + 1])
        low, high = np.searchsorted(self.rows, [first, last])
        rows = self.rows[low:high]
        own = np.zeros((groups[-1] + 1 - groups[0], len(tally.rows)))
        np.add.at(own, (self.groups[rows] - groups[0], self.classes[low:high]), self.taken[rows])
        if tally.schema.multilabel:
            own[:, -1] = np.bincount(self.groups[first:last] - groups[0], self.taken[first:last])
        values = [column[start:stop] for column in self.values]
        return values, own if len(own) == len(groups) else own[groups - groups[0]]

    def head(self, count: int) -> "Trial":
        """The first rows, and the rest of the last one's group."""
        stop = int(np.searchsorted(self.groups, self.groups[count - 1], "right"))
        labelled = self.rows < stop
        return Trial(
            [column[:stop] for column in self.values],
            self.rows[labelled],
            self.classes[labelled],
            self.groups[:stop],
            self.taken[:stop],
            self.masses[:stop],
            self.copies[:stop],
            self.folds[:stop],
        )
