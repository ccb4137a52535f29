"""`Tally`: all the counts of a model. Tallies add and subtract exactly, in any order."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from tallybayes._native import NegativeCount
from tallybayes._util import limits
from tallybayes._util.typing import Floats, Label
from tallybayes.errors import TallyError, quote_all
from tallybayes.features.examples import Examples, find_class
from tallybayes.features.label_types import check_class_count
from tallybayes.features.schema import Schema
from tallybayes.kinds.classes import ClassTotals, LabelAssignments
from tallybayes.kinds.column import AnyColumn
from tallybayes.kinds.interfaces import ColumnCounts

_RELATIVE_ROUNDING = 1e-9  # How far sums of row weights may be off, once they are too large to be exact.


@dataclass(frozen=True, eq=False)
class Tally:
    """A tally never changes: arithmetic makes a new one, which shares most of its memory with the old.

    With several labels a row, all counts have an extra last class that holds every row.
    """

    schema: Schema
    classes: tuple[Label, ...]
    """Sorted. Each has some rows."""
    rows: Floats
    """How many rows each class has. A row counts as much as its weight."""
    counts: tuple[ColumnCounts, ...]
    """One for each column of the schema."""
    totals: ClassTotals = field(init=False, repr=False)

    def __post_init__(self) -> None:
        vars(self)["totals"] = ClassTotals(self.rows, self.schema.multilabel)

    @staticmethod
    def from_examples(examples: Examples, schema: Schema, known_classes: tuple[Label, ...] = ()) -> "Tally":
        """Count some rows.

        If `known_classes` include all of theirs, the result has just those classes, even empty ones. It is
        then quick to add to a tally that has them.
        """
        labels, weights = examples.labels, examples.weights
        known_indices = (
            [find_class(label, known_classes) for label in labels.classes] if known_classes else [-1]
        )
        use_known = -1 not in known_indices
        classes = known_classes if use_known else labels.classes
        check_class_count(len(classes))
        rows, indices = (
            labels.rows,
            np.array(known_indices, np.int64)[labels.codes] if use_known else labels.codes,
        )
        if schema.multilabel:
            rows = np.concatenate([rows, np.arange(len(weights))])
            indices = np.concatenate([indices, np.full(len(weights), len(classes))])
        assignments = LabelAssignments(rows, indices, weights, len(classes) + schema.multilabel)
        counts = tuple(
            [
                column.count(values, assignments)
                for column, values in zip(schema.columns, examples.values, strict=True)
            ]
        )
        class_rows = np.bincount(indices, weights[rows], assignments.n_classes).astype(np.float64, copy=False)
        tally = Tally(schema, classes, class_rows, counts)
        return tally if use_known else tally._drop_empty_classes()

    @property
    def columns(self) -> list[tuple[AnyColumn, ColumnCounts]]:
        """Each column of the schema, with its counts."""
        return list(zip(self.schema.columns, self.counts, strict=True))

    @cached_property
    def digest(self) -> str:
        """A hash that is equal for tallies of the same rows, however each was arrived at."""
        import hashlib

        schema = self.schema
        kinds = [(column.name, column.kind) for column in schema.columns]
        digest = hashlib.sha256(
            json.dumps([kinds, schema.multilabel, self.classes, self.rows.tolist()]).encode()
        )
        for counts in self.counts:
            for part in counts.digest_parts():
                digest.update(part)
        return digest.hexdigest()

    def plus(self, other: "Tally") -> "Tally":
        """Add two tallies. The cost follows the size of `other`, unless it brings new classes."""
        if other.classes is self.classes:
            return self._combine(other, 1)
        classes = _unite_classes((self, other))
        return self._with_classes(classes)._combine(other._with_classes(classes), 1)

    @staticmethod
    def add_up(tallies: Sequence["Tally"]) -> "Tally":
        """Add one or more tallies. The cost follows the size of them all, so it suits many of like size."""
        if len(tallies) == 1:
            return tallies[0]
        schema, classes = tallies[0].schema, _unite_classes(tallies)
        parts = [tally._with_classes(classes) for tally in tallies]
        by_column = zip(schema.columns, *(part.counts for part in parts), strict=True)
        counts = tuple(column.add_up(counts) for column, *counts in by_column)
        return Tally(schema, classes, np.sum([part.rows for part in parts], axis=0), counts)

    def minus(self, other: "Tally") -> "Tally":
        """Subtract a tally. Raise NegativeCount if no set of rows could have the counts that remain."""
        if unknown := sorted(set(other.classes) - set(self.classes)):
            raise NegativeCount(f"the model has no class {quote_all(unknown)}")
        result = self._combine(other._with_classes(self.classes), -1)
        excess, fault = result.find_excess_rows()
        # An excess that rounding had left already, or has caused now, says nothing about `other`.
        if excess and excess > self.find_excess_rows()[0] + self.rounding_error:
            raise NegativeCount(fault)
        return result._drop_empty_classes()

    def without(self, part: "Tally") -> "Tally":
        """Subtract rows that are known to be here. All the classes stay, even those that are left empty."""
        return self._combine(part._with_classes(self.classes), -1)

    def could_contain(self, other: "Tally") -> bool:
        """Tell whether `other`'s rows may be among this tally's. Counts can disprove that, never prove it."""
        try:
            self.minus(other)
        except NegativeCount:
            return False
        return True

    def relabel(self, names: Mapping[Label, Label]) -> "Tally":
        """Rename some classes. Those that come to share a name are joined."""
        renamed = [names.get(label, label) for label in self.classes]
        return self._move_classes(renamed, tuple(sorted(set(renamed))))

    @property
    def rounding_error(self) -> float:
        """How far any count may be from the true sum of its rows' weights. Only huge weights are rounded."""
        all_rows = self.totals.all_rows
        return 0.0 if all_rows < limits.EXACT_ROWS else _RELATIVE_ROUNDING * all_rows

    def find_excess_rows(self) -> tuple[float, str]:
        """Return how many more rows some class would need for the counts to be possible, and what is wrong.

        The number is 0 if some set of rows could have exactly these counts.
        """
        totals, too_few = self.totals, "a class would have fewer than no rows"
        if (self.rows < 0).any():
            return math.inf, too_few
        faults = [(float(self.rows.max() - self.rows[-1]) if totals.multilabel else 0.0, too_few)]
        for column, counts in self.columns:
            if excess := column.excess_rows(counts, totals):
                faults.append((excess, f"column {column.name!r} would keep counts that belong to no row"))
        return max(faults, key=lambda fault: fault[0])

    def _combine(self, other: "Tally", sign: int) -> "Tally":
        counts = tuple(
            [ours.plus(theirs, sign) for ours, theirs in zip(self.counts, other.counts, strict=True)]
        )
        rows = self.rows + other.rows if sign > 0 else self.rows - other.rows
        return Tally(self.schema, self.classes, rows, counts)

    def _drop_empty_classes(self) -> "Tally":
        return self._with_classes(tuple(c for c, rows in zip(self.classes, self.rows, strict=False) if rows))

    def _with_classes(self, classes: tuple[Label, ...]) -> "Tally":
        return self if classes == self.classes else self._move_classes(list(self.classes), classes)

    def _move_classes(self, renamed: list[Label], classes: tuple[Label, ...]) -> "Tally":
        """Put each class's counts under its name in `renamed`, or drop them if `classes` lacks that name."""
        index = {label: position for position, label in enumerate(classes)}
        n_classes = len(classes) + self.schema.multilabel
        all_rows_class = [n_classes - 1] if self.schema.multilabel else []
        new_indices = np.array([index.get(label, -1) for label in renamed] + all_rows_class, np.int64)
        kept = new_indices >= 0
        rows = np.bincount(new_indices[kept], self.rows[kept], n_classes).astype(np.float64)
        return Tally(
            self.schema, classes, rows, tuple(c.relabel(new_indices, n_classes) for c in self.counts)
        )


def _unite_classes(tallies: Sequence[Tally]) -> tuple[Label, ...]:
    """Return the classes that any of the tallies has, or raise if no one model could have them all."""
    lists = [tally.classes for tally in tallies if tally.classes] or [()]
    first, *others = lists
    for other in others:
        if type(first[0]) is not type(other[0]):
            raise TallyError(f"labels such as {first[0]!r} and {other[0]!r} are of different types")
    if all(other == first for other in others):  # Types are compared first, since (False, True) == (0, 1).
        return first
    classes = tuple(sorted(set().union(*lists)))
    check_class_count(len(classes))
    return classes
