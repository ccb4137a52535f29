"""The class axis of counts and weights, for one label a row and for several.

With one label a row, the classes compete. With several, each label is a two-class problem of its own: the
rows that have it, against the rest. Counts then have an extra last class, which holds all the rows, so that
the rest can be found by subtraction.

`one_vs_rest` and `contrast` let one formula serve both cases. Between them, the competing classes run along
the first axis, as `rules` expects.
"""

from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import numpy as np

from tallybayes._util.typing import Floats, Ints

Array = TypeVar("Array", bound=np.ndarray[Any, Any])


class LabelAssignments(NamedTuple):
    """Which rows count in which classes: row `rows[i]` counts in class `classes[i]`."""

    rows: Ints
    classes: Ints
    weights: Floats
    """One for each row."""
    n_classes: int
    """This includes the extra class of all rows, if there is one."""


@dataclass(eq=False, slots=True)
class ClassTotals:
    """How many rows each class has. A row counts as much as its weight."""

    rows: Floats
    """One for each class, including the extra class of all rows if there is one."""
    multilabel: bool
    _all_rows: float | None = field(default=None, init=False, repr=False)

    @property
    def n_classes(self) -> int:
        """How many real classes there are."""
        return len(self.rows) - self.multilabel

    @property
    def all_rows(self) -> float:
        if self._all_rows is None:
            self._all_rows = float(self.rows[-1] if self.multilabel else np.add.reduce(self.rows))
        return self._all_rows


class ClassPairs(NamedTuple):
    """For each of some rows, two classes whose scores are to be compared.

    The margin of a row is the score of its `favoured` class less that of the class `against`. An index past
    the last class stands for a score of zero, which is what a label competes with in a multi-label model.
    """

    favoured: Ints
    against: Ints

    def signs(self, n_classes: int) -> Floats:
        """Return +1, −1 or 0 by row and class. A row's scores times these add up to its margin."""
        classes = np.arange(n_classes)
        signs: Floats = 1.0 * (classes == self.favoured[:, None]) - (classes == self.against[:, None])
        return signs


def one_vs_rest(counts: Array, multilabel: bool) -> Array:
    """Arrange counts, whose first axis is the class, so that the first axis holds the classes that compete.

    With one label a row, they do already. With several, the result has the shape (2, labels, …): first the
    counts of the rows without each label, and then those of the rows with it.
    """
    if not multilabel:
        return counts
    return np.stack([counts[-1:] - counts[:-1], counts[:-1]])  # type: ignore[return-value]


def contrast(weights: Floats, multilabel: bool) -> Floats:
    """Turn weights that were made from `one_vs_rest` counts into one weight for each class."""
    return weights[1] - weights[0] if multilabel else weights


def normalise(counts: Floats) -> Floats:
    """Return each competing class's share of the counts."""
    shares: Floats = counts / np.add.reduce(counts)
    return shares
