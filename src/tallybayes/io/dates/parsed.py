"""`ParsedDates`: a column of dates, and the cells that could not be read with certainty."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, Literal, TypeAlias

import numpy as np

from tallybayes._util.typing import Flags, Ints

Order: TypeAlias = Literal["dmy", "mdy"]
"""Whether the day or the month comes first in a date that ends with its year."""

ORDERS: tuple[Order, ...] = ("dmy", "mdy")

Times: TypeAlias = np.ndarray[Any, np.dtype[np.datetime64]]


class Fault(IntEnum):
    """Why a cell that is not missing gave no date."""

    NONE = 0
    UNKNOWN_FORM = 1
    IMPOSSIBLE = 2
    """It has the form of a date, but there is no such day or time."""
    AMBIGUOUS = 3
    """It is one date if the day comes first, and another if the month does. The order is not known."""
    SHORT_YEAR = 4
    """It has no year of four digits, so it could start with its year. The order is not known."""
    OTHER_ORDER = 5
    """It is a date only if the day and the month are swapped."""


NEED_ORDER = (Fault.AMBIGUOUS, Fault.SHORT_YEAR)
"""The faults that giving the order would mend."""


@dataclass(frozen=True, slots=True)
class ParsedDates:
    times: Times
    """The wall-clock times, to the second. A cell that is missing or has a fault is NaT."""
    faults: Ints
    """Each cell's `Fault`."""
    day_first: int = 0
    """How many cells are dates only if the day comes first, as 25/03/2024 is."""
    month_first: int = 0
    """How many cells are dates only if the month comes first."""

    @staticmethod
    def concat(parts: Sequence["ParsedDates"]) -> "ParsedDates":
        return ParsedDates(
            np.concatenate([part.times for part in parts]),
            np.concatenate([part.faults for part in parts]),
            sum(part.day_first for part in parts),
            sum(part.month_first for part in parts),
        )

    @property
    def is_present(self) -> Flags:
        return ~np.isnat(self.times)

    @property
    def usual_order(self) -> Order | None:
        """The order that most cells need, or None if no cell needs either."""
        if not self.day_first and not self.month_first:
            return None
        return "dmy" if self.day_first >= self.month_first else "mdy"

    # What these three give for a cell that is not present is arbitrary.

    @property
    def weekdays(self) -> Ints:
        """Each date's weekday, from 0 for Monday."""
        return (self.times.view(np.int64) // 86_400 + 3) % 7  # The first day of 1970 was a Thursday.

    @property
    def months(self) -> Ints:
        """Each date's month, from 0 for January."""
        return self.times.astype("M8[M]").view(np.int64) % 12

    @property
    def hours(self) -> Ints:
        """Each date's hour, from 0 to 23."""
        return self.times.view(np.int64) // 3600 % 24
