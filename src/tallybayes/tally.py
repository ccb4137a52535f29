"""The tally: counts that add and subtract exactly."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tallybayes import _native
from tallybayes._native import NegativeCount
from tallybayes._util import limits
from tallybayes._util.typing import Floats
from tallybayes.counts import Counts, Members, NumberCounts, TokenCounts
from tallybayes.errors import TallyError, listed
from tallybayes.features.labels import too_many_classes
from tallybayes.features.rows import Examples, place
from tallybayes.features.schema import Label, Schema


@dataclass(frozen=True, eq=False)
class Tally:
    """Counts have a slot for each class and, with several labels a row, a last one for all rows."""

    schema: Schema
    classes: tuple[Label, ...]
    """Sorted. Each has some rows."""
    rows: Floats
    """The summed weight of each slot's rows."""
    columns: tuple[Counts, ...]

    @staticmethod
    def of(examples: Examples, schema: Schema, classes: tuple[Label, ...] = ()) -> "Tally":
        """Count some rows. Given `classes` that cover theirs, the result is ready to add to their tally."""
        labels, weights = examples.labels, examples.weights
        ready = bool(classes) and all(place(label, classes) >= 0 for label in labels.classes)
        rows, slots = labels.rows, labels.indices(classes) if ready else labels.codes
        classes = classes if ready else labels.classes
        if schema.multilabel:
            rows = np.concatenate([rows, np.arange(len(weights))])
            slots = np.concatenate([slots, np.full(len(weights), len(classes))])
        members: Members = rows, slots, weights, len(classes) + schema.multilabel
        columns = tuple(
            NumberCounts.of(values, members)
            if column.kind == "number"
            else TokenCounts(tuple(_native.count(values, schema.reading(column), *members)))
            for column, values in zip(schema.columns, examples.values, strict=True)
        )
        totals = np.bincount(slots, weights[rows], members[3]).astype(np.float64)
        tally = Tally(schema, classes, totals, columns)
        return tally if ready else tally._without_empty_classes()

    @property
    def total(self) -> float:
        """The summed weight of all rows."""
        return float(self.rows[-1] if self.schema.multilabel else self.rows.sum())

    def plus(self, other: "Tally") -> "Tally":
        """Both tallies' counts, at a cost that follows the size of `other` unless it brings new classes."""
        if self.classes and other.classes and type(self.classes[0]) is not type(other.classes[0]):
            raise TallyError(
                f"labels such as {self.classes[0]!r} and {other.classes[0]!r} are of different types"
            )
        if self.classes == other.classes:  # Only now, since (False, True) == (0, 1).
            return self._combined(other, 1)
        classes = tuple(sorted({*self.classes, *other.classes}))
        if len(classes) > limits.CLASSES:
            raise too_many_classes()
        return self._over(classes)._combined(other._over(classes), 1)

    def minus(self, other: "Tally") -> "Tally":
        """This tally without `other`. Raises NegativeCount if no set of rows could give the result."""
        if strangers := sorted(set(other.classes) - set(self.classes)):
            raise NegativeCount(f"the model has no class {listed(strangers)}")
        result = self._combined(other._over(self.classes), -1)
        result.check_consistent()
        return result._without_empty_classes()

    def relabelled(self, names: Mapping[Label, Label]) -> "Tally":
        """With some classes renamed. Those that come to share a name are joined."""
        renamed = [names.get(label, label) for label in self.classes]
        return self._moved(renamed, tuple(sorted(set(renamed))))

    @cached_property
    def digest(self) -> str:
        """A hash of the counts. It leaves out histograms, which forgetting cannot make finer again."""
        import hashlib

        schema = self.schema
        columns = [(column.name, column.kind) for column in schema.columns]
        summary = hashlib.sha256(
            json.dumps([columns, schema.multilabel, self.classes, self.rows.tolist()]).encode()
        )
        for counts in self.columns:
            if isinstance(counts, NumberCounts):
                summary.update(counts.histogram.totals(rows=True).data)
                summary.update(" ".join(map(hex, counts.sums + counts.squares)).encode())
                continue
            for table in counts.counted:
                for array in table.arrays():
                    summary.update(len(array).to_bytes(8, "little"))
                    summary.update(array.data)
        return summary.hexdigest()

    def _combined(self, other: "Tally", sign: int) -> "Tally":
        pairs = zip(self.columns, other.columns, strict=True)
        columns = tuple(ours.plus(theirs, sign) for ours, theirs in pairs)  # type: ignore[arg-type]
        return Tally(self.schema, self.classes, self.rows + sign * other.rows, columns)

    def _over(self, classes: tuple[Label, ...]) -> "Tally":
        return self if classes == self.classes else self._moved(list(self.classes), classes)

    def _moved(self, renamed: list[Label], classes: tuple[Label, ...]) -> "Tally":
        """With each class's counts under its entry in `renamed`, or dropped if `classes` lacks that."""
        index = {label: slot for slot, label in enumerate(classes)}
        count = len(classes) + self.schema.multilabel
        slots = np.array(
            [index.get(label, -1) for label in renamed] + [count - 1] * self.schema.multilabel, np.int64
        )
        rows = np.bincount(slots[slots >= 0], self.rows[slots >= 0], count).astype(np.float64)
        return Tally(self.schema, classes, rows, tuple(c.relabelled(slots, count) for c in self.columns))

    def _without_empty_classes(self) -> "Tally":
        return self._over(tuple(label for label, rows in zip(self.classes, self.rows, strict=False) if rows))

    def check_consistent(self) -> None:
        if (self.rows < 0).any() or (self.schema.multilabel and self.rows[-1] < self.rows.max()):
            raise NegativeCount("a class would have fewer than no rows")
        for column, counts in zip(self.schema.columns, self.columns, strict=True):
            most = np.where(self.rows > 0, np.inf, 0) if column.kind == "text" else self.rows
            sound = all((table.totals(rows=True) <= most).all() for table in counts.counted)
            if not sound or (isinstance(counts, NumberCounts) and not counts.is_sound()):
                raise NegativeCount(f"column {column.name!r} would keep counts that belong to no row")
