"""A column of any make, as native texts or as floats."""

import re
from datetime import datetime, time, timedelta
from typing import TYPE_CHECKING, Any

import numpy as np

from tallybayes._native import StringColumn
from tallybayes._util.typing import Flags, Floats, Ints
from tallybayes.io.batch import Cells

if TYPE_CHECKING:
    import pyarrow as pa

_NUMBER_TYPES = {int, float, bool, type(None), np.float64, np.float32, np.int64, np.int32}


def to_builtin(cell: Any) -> Any:
    """A cell as a built-in value: None for any kind of missing, and an int for a whole float."""
    if isinstance(cell, np.datetime64 | np.timedelta64):
        cell = _listed(np.array([cell]))[0]
    if isinstance(cell, timedelta):
        cell = cell.total_seconds()
    if isinstance(cell, np.floating):
        cell = float(str(cell))  # A float32 keeps the digits that it shows.
    elif isinstance(cell, np.generic | np.ndarray):
        cell = cell.tolist()
    if isinstance(cell, float):
        return None if cell != cell else int(cell) if cell.is_integer() and abs(cell) <= 2**53 else cell
    return None if type(cell).__name__ in ("NAType", "NaTType") else cell


def to_text(cell: Any) -> str:
    """A cell as a CSV file would hold it."""
    if isinstance(cell, str):
        return cell
    from tallybayes.io.format_value import TIMESTAMP_TRIMS, as_text

    text = as_text(value := to_builtin(cell))
    for pattern, replacement in TIMESTAMP_TRIMS if isinstance(value, datetime | time) else ():
        text = re.sub(pattern, replacement, text)
    return text


def decode(texts: StringColumn) -> list[str]:
    return [cell.decode(errors="replace") for cell in texts.to_bytes()]


def to_strings(cells: Cells) -> StringColumn:
    """Every cell as text. A missing one is empty."""
    if isinstance(cells, np.ndarray):
        if cells.dtype.kind in "biuf":
            return _spelled_numbers(cells, None)
        cells = _listed(cells)
    if isinstance(cells, list):
        try:
            return StringColumn.from_strings(cells)
        except TypeError:
            return StringColumn.from_strings([to_text(cell) for cell in cells])
    from tallybayes.io import arrow

    if (found := arrow_to_numpy(cells)) is not None:
        return _spelled_numbers(*found)
    if not arrow.is_string(cells.type):
        from tallybayes.io import format_column

        timed = str(cells.type).startswith("time")
        cells = (
            format_column.trimmed_moments(format_column.as_text(cells))
            if timed
            else format_column.as_text(cells)
        )
    data, offsets = arrow.spans(cells)
    bounds = offsets.astype(np.int64)
    ends = np.where(is_present(cells), bounds[1:], bounds[:-1]) if cells.null_count else bounds[1:]
    return StringColumn.from_spans(bounds[:-1], ends, data)


def to_floats(cells: Cells) -> Floats | None:
    """A column that is typed as numbers, with NaN where one is missing. None for any other."""
    if isinstance(cells, np.ndarray):
        if cells.dtype.kind in "biuf":
            return np.ascontiguousarray(cells, np.float64)
        cells = _listed(cells)
    if isinstance(cells, list):
        try:
            return np.array(cells, np.float64) if set(map(type, cells)) <= _NUMBER_TYPES else None
        except OverflowError:
            return None
    if (found := arrow_to_numpy(cells)) is None:
        return None
    values, known = found
    return values.astype(np.float64) if known is None else np.where(known, values.astype(np.float64), np.nan)


def arrow_to_numpy(cells: "pa.Array") -> tuple[Any, Flags | None] | None:
    """An Arrow array of numbers, booleans or seconds in NumPy, and which are present if some are not."""
    from tallybayes.io import arrow

    if (values := arrow.to_numpy(cells)) is None:
        return None
    return values, is_present(cells) if cells.null_count else None


def is_present(cells: "pa.Array") -> Flags:
    """Which cells of an Arrow array are not null."""
    from tallybayes.io import arrow

    return arrow.is_valid(cells)


def factorise(column: StringColumn) -> tuple[list[str], Ints]:
    """The distinct texts, in no useful order, and each cell's index among them."""
    _, firsts, codes = np.unique(column.keys(), return_index=True, return_inverse=True)
    return decode(column[firsts]), codes


def _listed(cells: Any) -> list[Any]:
    """A NumPy array's cells. Left to NumPy, times in nanoseconds would come out as integers."""
    kind = cells.dtype.kind
    return list((cells.astype(f"{kind}8[us]") if kind in "mM" else cells).tolist())


def _spelled_numbers(values: Any, known: Flags | None) -> StringColumn:
    found, codes = np.unique(values, return_inverse=True)
    spellings = StringColumn.from_strings([*map(to_text, found), ""])
    return spellings[codes if known is None else np.where(known, codes, len(found))]
