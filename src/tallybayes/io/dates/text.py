"""Parsing dates that are written as text. docs/reference/dates.md lists the forms.

A cell's shape is its text with every digit as 0. A million timestamps have only a few shapes, so the pattern
is matched once a shape, to find where the numbers are. NumPy then reads those from all the cells at once.
"""

import re
from typing import Any

import numpy as np

from tallybayes._native import StringColumn
from tallybayes._util.typing import Ints
from tallybayes.io import convert, numbers
from tallybayes.io.dates.parsed import Fault, Order, ParsedDates, Times

MISSING = numbers.MISSING | {"nat"}
"""The texts that mean a missing date, in lower case."""

_TIME = (
    r"(?:[T ](?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:\.\d+)?)?"
    r"(?: ?(?P<half>[AP]M))?(?: ?(?:Z|UTC|[+-]\d\d[\d:]*))?)?"
)
_YEAR_FIRST = r"(?P<year>\d{4})(?P<mark>[-/])(?P<left>\d\d?)(?P=mark)(?P<right>\d\d?)" + _TIME
_YEAR_LAST = r"(?P<left>\d\d?)(?P<mark>[-/.])(?P<right>\d\d?)(?P=mark)(?P<year>\d{4}|\d\d)" + _TIME
_FIELDS = ("year", "left", "right", "hour", "minute", "second")  # Left and right are the day and the month.
_DIGITS_TO_ZERO = bytes.maketrans(b"123456789", b"0" * 9)
_FIRST_SHORT_YEAR = 1969  # As in POSIX, 69 is 1969 and 68 is 2068.
_NO_TIME = np.datetime64("NaT", "s")

_LAYOUT = np.dtype(
    [
        *((flag, bool) for flag in ("is_missing", "is_date", "is_year_first", "is_am", "is_pm")),
        *((f"{field}_{measure}", np.int8) for field in _FIELDS for measure in ("start", "size")),
    ]
)
"""What a shape says of its cells. A field that it lacks has the size 0."""


def match_date(text: str) -> re.Match[str] | None:
    """Match a text that has the form of a date, whether or not there is such a date."""
    flags = re.ASCII | re.IGNORECASE
    return re.fullmatch(_YEAR_FIRST, text, flags) or re.fullmatch(_YEAR_LAST, text, flags)


def parse_texts(texts: StringColumn, order: Order | None) -> ParsedDates:
    """Parse cells that have been trimmed. With no `order`, only those that need none are read."""
    joined, sizes = b"".join(texts.to_bytes()), texts.sizes().astype(np.int64)
    ends = np.cumsum(sizes)
    starts, zeroed = ends - sizes, np.frombuffer(joined.translate(_DIGITS_TO_ZERO), np.uint8)
    shapes, codes = convert.factorise(StringColumn.from_spans(starts, ends, zeroed))
    layout = np.array([_find_layout(shape) for shape in shapes], _LAYOUT).take(codes)
    data = np.frombuffer(joined or b"0", np.uint8)
    year, left, right, hour, minute, second = (
        _read_numbers(data, starts + layout[f"{field}_start"], layout[f"{field}_size"]) for field in _FIELDS
    )

    is_short = layout["year_size"] == 2
    year = np.where(is_short, _FIRST_SHORT_YEAR + (year - _FIRST_SHORT_YEAR) % 100, year)
    has_half = layout["is_am"] | layout["is_pm"]
    is_time = np.where(has_half, (hour >= 1) & (hour <= 12), hour <= 23) & (minute <= 59) & (second <= 60)
    hour = np.where(has_half, hour % 12 + 12 * layout["is_pm"], hour)
    seconds = 3600 * hour + 60 * minute + np.minimum(second, 59)

    is_year_last = layout["is_date"] & ~layout["is_year_first"]
    if_month_first = _make_times(year, left, right, seconds)
    if_day_first = _make_times(year, right, left, seconds) if is_year_last.any() else if_month_first
    fits_month_first = layout["is_date"] & is_time & ~np.isnat(if_month_first)
    fits_day_first = is_year_last & is_time & ~np.isnat(if_day_first)
    only_day_first = fits_day_first & ~fits_month_first
    only_month_first = is_year_last & fits_month_first & ~fits_day_first

    faults = np.zeros(len(texts), np.int8)
    faults[~fits_month_first & ~fits_day_first] = Fault.IMPOSSIBLE
    if order is None:
        faults[fits_day_first & fits_month_first & (left != right)] = Fault.AMBIGUOUS
        faults[is_short & (fits_day_first | fits_month_first)] = Fault.SHORT_YEAR
    else:
        faults[only_month_first if order == "dmy" else only_day_first] = Fault.OTHER_ORDER
    faults[~layout["is_date"]] = Fault.UNKNOWN_FORM
    times = np.where(fits_day_first if order == "dmy" else only_day_first, if_day_first, if_month_first)
    times[faults != Fault.NONE] = _NO_TIME
    faults[layout["is_missing"]] = Fault.NONE
    return ParsedDates(
        times, faults, int((only_day_first & ~is_short).sum()), int((only_month_first & ~is_short).sum())
    )


def _find_layout(shape: str) -> tuple[int, ...]:
    """Return a record of `_LAYOUT`."""
    if not (found := match_date(shape)):
        return (shape.lower() in MISSING, False, False, False, False, *[0, 0] * len(_FIELDS))
    half = (found["half"] or "").upper()
    spans = [number for start, end in map(found.span, _FIELDS) for number in (start, end - start)]
    return (False, True, found.start("year") == 0, half == "AM", half == "PM", *spans)


def _read_numbers(data: np.ndarray[Any, np.dtype[np.uint8]], starts: Ints, sizes: Ints) -> Ints:
    """Return the whole numbers that are written at these places. One of no digits is 0."""
    values = np.zeros(len(starts), np.int32)
    for place in range(sizes.max(initial=0)):
        digits = data.take(starts + place, mode="clip") - ord("0")
        values = np.where(place < sizes, values * 10 + digits, values)
    return values


def _make_times(year: Ints, month: Ints, day: Ints, seconds: Ints) -> Times:
    """Return the times, with NaT where the calendar has no such day."""
    months = ((year - 1970) * 12 + month - 1).astype("M8[M]")
    days = months.astype("M8[D]") + (day - 1).astype("m8[D]")
    exists = (year >= 1) & (month >= 1) & (month <= 12) & (days.astype("M8[M]") == months)
    return np.where(exists, days + seconds.astype("m8[s]"), _NO_TIME)
