"""The kind `date`: a cell is a day or a moment, whose weekday, month and hour are three categories."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from operator import attrgetter
from typing import Any, Self

import numpy as np

from tallybayes._native import StringColumn
from tallybayes._util.validate import check_type, require
from tallybayes.io.batch import Batch
from tallybayes.io.dates.parsed import ORDERS, Order, ParsedDates
from tallybayes.kinds.category import CategoryColumn
from tallybayes.kinds.column import AnyColumn, Guess
from tallybayes.kinds.date.inference import find_dates, parse_preview
from tallybayes.kinds.date.reading import read_dates
from tallybayes.kinds.preview import ColumnPreview

PART_VALUES = {
    "weekday": ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"),
    "month": (
        *("January", "February", "March", "April", "May", "June"),
        *("July", "August", "September", "October", "November", "December"),
    ),
    "hour": tuple(map(str, range(24))),
}
"""The values that each part of a date can have, in their natural order."""

_PART_INDICES = {
    "weekday": attrgetter("weekdays"),
    "month": attrgetter("months"),
    "hour": attrgetter("hours"),
}
_LAST_PART = max(PART_VALUES)  # A model's columns are read in the order of their names.


@dataclass(frozen=True)
class DateColumn(CategoryColumn):
    """One part of a date, such as `weekday of booked`.

    `DateColumn("booked")` stands for the whole date until it is `split`, and `DateColumn("booked:dmy")` also
    gives the order. Columns that differ only in how they read cells are equal, so that their models merge.
    """

    source: str = ""
    """The column of the data that holds the dates."""
    part: str | None = None
    """One of `PART_VALUES`, or None for the whole date."""
    order: Order | None = field(default=None, compare=False)
    """The order of day and month, or None if training saw no date that showed it."""
    is_strict: bool = field(default=True, compare=False)
    """Whether a cell that gives no date is an error. It is not if the kind was only inferred."""
    has_times: bool = field(default=True, compare=False, repr=False)
    """Whether `split` gives an hour. It means nothing afterwards."""

    kind = "date"
    flag_help = "Columns of dates. COL:dmy or COL:mdy says if the day or the month is first."
    format_version = 2

    def __post_init__(self) -> None:
        if self.part is None and not self.source:
            source, _, order = self.name.rpartition(":")
            if source and order in ORDERS:
                object.__setattr__(self, "name", source)
                object.__setattr__(self, "order", order)
            object.__setattr__(self, "source", self.name)

    @property
    def ordered_values(self) -> tuple[str, ...]:
        """The values that this part can have, in their natural order."""
        assert self.part is not None
        return PART_VALUES[self.part]

    @classmethod
    def infer(cls, preview: ColumnPreview) -> Guess | None:
        if preview.is_always_text or (found := find_dates(preview)) is None:
            return None
        return Guess(cls(preview.name, preview.name, is_strict=False)._settle(found))

    @property
    def needs_preview(self) -> bool:
        return self.part is None

    def complete(self, preview: ColumnPreview) -> Self:
        return self._settle(parse_preview(preview, self.order))

    def _settle(self, first: ParsedDates) -> Self:
        """Take the order from the first rows' dates, and drop the hour if they are all at midnight."""
        hours = first.hours[first.is_present]
        return replace(
            self, order=self.order or first.usual_order, has_times=bool(hours.any() or not len(hours))
        )

    def split(self) -> list[AnyColumn]:
        if self.part is not None:
            return [self]
        parts = [part for part in PART_VALUES if part != "hour" or self.has_times]
        return [replace(self, name=f"{part} of {self.source}", part=part) for part in parts]

    @property
    def inputs(self) -> tuple[str, ...]:
        return (self.source,)

    @property
    def argument(self) -> str:
        return self.source if self.order is None else f"{self.source}:{self.order}"

    def merge(self, others: Sequence[Self]) -> Self:
        """Keep an order that any model knows. If they disagree, no ambiguous date can be trusted."""
        orders = {column.order for column in (self, *others)} - {None}
        return replace(self, order=orders.pop() if len(orders) == 1 else None)

    def read(self, batch: Batch) -> StringColumn:
        dates = read_dates(batch, self.source, self.order, self.is_strict, keep=self.part != _LAST_PART)
        assert self.part is not None
        values = StringColumn.from_strings(["", *self.ordered_values])
        return values[np.where(dates.is_present, _PART_INDICES[self.part](dates) + 1, 0)]

    def to_header(self) -> dict[str, Any]:
        settings = {"source": self.source, "part": self.part, "order": self.order, "strict": self.is_strict}
        return {**super().to_header(), **settings}

    @classmethod
    def from_header(cls, entry: Any) -> Self:
        name, source, part = (check_type(entry[key], str) for key in ("name", "source", "part"))
        require(part in PART_VALUES and name == f"{part} of {source}", "a part of a date is unknown")
        require(entry["order"] in (None, *ORDERS), "the order of a date is unknown")
        return cls(name, source, part, entry["order"], check_type(entry["strict"], bool))
