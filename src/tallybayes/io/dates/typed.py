"""Reading NumPy's and Arrow's columns of dates without making text of them."""

from datetime import UTC, datetime, timedelta, tzinfo
from typing import TYPE_CHECKING

import numpy as np

from tallybayes._util.typing import Ints
from tallybayes.errors import TallyError, quote
from tallybayes.io.batch import Cells
from tallybayes.io.dates.parsed import Times

if TYPE_CHECKING:
    import pyarrow as pa

_FIRST_TIME, _LAST_TIME = np.datetime64("0001-01-01"), np.datetime64("9999-12-31T23:59:59")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_DAY_SECONDS = 86_400
_SAFE_SECONDS = -62_135_000_000, 253_402_000_000  # Python can convert these times to any zone.


def is_typed(cells: Cells) -> bool:
    """Tell whether a column's type is one of dates or of timestamps."""
    if isinstance(cells, np.ndarray):
        return bool(cells.dtype.kind == "M")
    return not isinstance(cells, list) and str(cells.type).startswith(("date", "timestamp"))


def read_typed(cells: Cells) -> Times:
    """Return the wall-clock times of a column that `is_typed`, to the second.

    A time outside the years 1 to 9999, such as a database's `infinity`, is missing.
    """
    times = (cells if isinstance(cells, np.ndarray) else _from_arrow(cells)).astype("M8[s]")
    return np.where((times >= _FIRST_TIME) & (times <= _LAST_TIME), times, np.datetime64("NaT", "s"))


def _from_arrow(cells: "pa.Array") -> Times:
    import pyarrow as pa

    from tallybayes.io import arrow

    is_days = pa.types.is_date32(cells.type)
    ticks = arrow.to_numpy(cells.view(pa.int32() if is_days else pa.int64()))
    assert ticks is not None
    unit = "D" if is_days else getattr(cells.type, "unit", "ms")
    times = ticks.astype(f"M8[{unit}]").astype("M8[s]")
    if zone := getattr(cells.type, "tz", None):
        rules = arrow.parse_fixed_zone(zone) or _find_named_zone(zone)
        times += _find_offsets(times.view(np.int64), rules).astype("m8[s]")
    return np.where(arrow.is_valid(cells), times, np.datetime64("NaT", "s"))


def _find_named_zone(name: str) -> tzinfo:
    from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

    try:
        return UTC if name == "UTC" else ZoneInfo(name)  # UTC needs no database of zones.
    except (ZoneInfoNotFoundError, ValueError, OSError) as error:
        raise TallyError(
            f"a column of dates has the unknown time zone {quote(name)}; convert it to another, or if the "
            "name is right, run pip install tzdata"
        ) from error


def _find_offsets(seconds: Ints, zone: tzinfo) -> Ints:
    """Return how many seconds a zone's clocks are ahead of UTC at each of these Unix times.

    Arrow can do this too, but it knows of no summer time after 2037, so it would disagree with pandas.
    The zone is asked about each day, and about single times only on the days when its clocks change.
    """

    def ask(moments: Ints) -> Ints:
        local = ((_EPOCH + timedelta(seconds=moment)).astimezone(zone) for moment in moments.tolist())
        return np.array([(each.utcoffset() or timedelta()).total_seconds() for each in local], np.int64)

    seconds = seconds.clip(*_SAFE_SECONDS)
    days, codes = np.unique(seconds // _DAY_SECONDS, return_inverse=True)
    at_start, at_end = ask(days * _DAY_SECONDS), ask((days + 1) * _DAY_SECONDS)
    offsets, is_changing = at_start[codes], (at_start != at_end)[codes]
    offsets[is_changing] = ask(seconds[is_changing])
    return offsets
