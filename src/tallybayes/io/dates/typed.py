"""Reading NumPy's and Arrow's columns of dates without making text of them."""

import re
from typing import TYPE_CHECKING

import numpy as np

from tallybayes.io.batch import Cells
from tallybayes.io.dates.parsed import Times

if TYPE_CHECKING:
    import pyarrow as pa

_FIXED_ZONE = re.compile(r"UTC|([+-])(\d\d):?(\d\d)")
_FIRST_HOUR, _LAST_HOUR = np.datetime64("0001-01-01T00"), np.datetime64("9999-12-31T23")


def is_typed(cells: Cells) -> bool:
    """Tell whether a column's type is one of dates or of timestamps."""
    if isinstance(cells, np.ndarray):
        return bool(cells.dtype.kind == "M")
    return not isinstance(cells, list) and str(cells.type).startswith(("date", "timestamp"))


def read_typed(cells: Cells) -> Times:
    """Return the wall-clock times of a column that `is_typed`, rounded down to the hour.

    A time outside the years 1 to 9999, such as a database's `infinity`, is missing.
    """
    times = (cells if isinstance(cells, np.ndarray) else _from_arrow(cells)).astype("M8[h]")
    return np.where((times >= _FIRST_HOUR) & (times <= _LAST_HOUR), times, np.datetime64("NaT", "h"))


def _from_arrow(cells: "pa.Array") -> Times:
    import pyarrow as pa

    from tallybayes.io import arrow

    minutes_ahead = 0
    if zone := getattr(cells.type, "tz", None):
        if fixed := _FIXED_ZONE.fullmatch(zone):  # Not every version of Arrow takes an offset for a zone.
            sign, hours, minutes = fixed.groups("0")
            minutes_ahead = (60 * int(hours) + int(minutes)) * (-1 if sign == "-" else 1)
        else:
            import pyarrow.compute as pc

            cells = pc.local_timestamp(cells)
    is_days = pa.types.is_date32(cells.type)
    ticks = arrow.to_numpy(cells.view(pa.int32() if is_days else pa.int64()))
    assert ticks is not None
    unit = "D" if is_days else getattr(cells.type, "unit", "ms")
    times = ticks.astype(f"M8[{unit}]").astype("M8[m]") + np.timedelta64(minutes_ahead, "m")
    return np.where(arrow.is_valid(cells), times, np.datetime64("NaT", "m"))
