"""Converting a column of any kind (a list, NumPy or Arrow) to native strings or to floats."""

import re
from collections.abc import Iterable
from datetime import datetime, time, timedelta
from typing import TYPE_CHECKING, Any

import numpy as np

from tallybayes._native import StringColumn
from tallybayes._util.typing import Flags, Floats, Ints
from tallybayes.io.batch import Cells

if TYPE_CHECKING:
    import pyarrow as pa

_NUMBER_TYPES = {int, float, bool, type(None), np.float64, np.float32, np.int64, np.int32}


def to_builtin(cell: object) -> Any:
    """Convert a cell to a built-in value. Any missing value becomes None, and a whole float an int."""
    if isinstance(cell, np.datetime64 | np.timedelta64):
        cell = _numpy_to_list(np.array([cell]))[0]
    if isinstance(cell, timedelta):
        cell = cell.total_seconds()
    if isinstance(cell, np.floating):
        cell = float(str(cell))  # Going through text keeps a float32 0.1 from gaining digits.
    elif isinstance(cell, np.generic | np.ndarray):
        cell = cell.tolist()
    if isinstance(cell, float):
        return None if cell != cell else int(cell) if cell.is_integer() and abs(cell) <= 2**53 else cell
    return None if type(cell).__name__ in ("NAType", "NaTType") else cell


def is_missing(cell: object) -> bool:
    """Whether a cell is None, a NaN, or one of pandas' missing values."""
    if isinstance(cell, float | np.floating):
        return bool(cell != cell)
    return cell is None or type(cell).__name__ in ("NAType", "NaTType")


def is_array(cell: object) -> bool:
    """Whether a cell is a NumPy array or converts itself to one, as a tensor does."""
    return hasattr(cell, "__array__") and not isinstance(cell, np.generic)


def to_plain_list(items: Iterable[Any]) -> list[Any]:
    """Copy the items, with lists in place of tuples and arrays, and Python's numbers in place of NumPy's."""
    return [item if type(item) in (float, int, str) else _to_plain(item) for item in items]


def _to_plain(item: Any) -> Any:
    if isinstance(item, list | tuple):
        return to_plain_list(item)
    if isinstance(item, np.floating):
        return float(item)
    if isinstance(item, np.integer | np.bool_):
        return item.item()
    if not is_array(item):
        return item
    array = np.asanyarray(item)
    return array.tolist() if array.dtype.kind in "biuf" or not array.ndim else to_plain_list(array)


def unwrap_arrays(cells: list[Any]) -> list[Any]:
    """Prepare a caller's column to be written: its arrays become lists, since their text loses numbers."""
    kinds = set(map(type, cells))
    if not any(
        issubclass(kind, list | tuple) or (hasattr(kind, "__array__") and not issubclass(kind, np.generic))
        for kind in kinds
    ):
        return cells
    return to_plain_list(None if is_missing(cell) else cell for cell in cells)


def to_text(cell: object) -> str:
    """Convert a cell to the text that a CSV file would hold."""
    if isinstance(cell, str):
        return cell
    from tallybayes.io.format_value import TIMESTAMP_TRIMS, format_text

    text = format_text(value := to_builtin(cell))
    for pattern, replacement in TIMESTAMP_TRIMS if isinstance(value, datetime | time) else ():
        text = re.sub(pattern, replacement, text)
    return text


def decode(texts: StringColumn) -> list[str]:
    """Convert native strings to Python's. Bytes that are not UTF-8 become U+FFFD."""
    return [cell.decode(errors="replace") for cell in texts.to_bytes()]


def to_strings(cells: Cells) -> StringColumn:
    """Convert every cell to text. A missing cell becomes the empty string."""
    if isinstance(cells, np.ndarray):
        if cells.dtype.kind in "biuf":
            return _numbers_to_strings(cells, None)
        cells = _numpy_to_list(cells)
    if isinstance(cells, list):
        try:
            return StringColumn.from_strings(cells)
        except TypeError:
            return StringColumn.from_strings([to_text(cell) for cell in cells])
    from tallybayes.io import arrow

    if (found := arrow_to_numpy(cells)) is not None:
        return _numbers_to_strings(*found)
    if not arrow.is_string(cells.type):
        from tallybayes.io import format_column

        is_time = str(cells.type).startswith("time")
        cells = format_column.format_text(cells)
        if is_time:
            cells = format_column.trim_timestamps(cells)
    data, offsets = arrow.to_spans(cells)
    bounds = offsets.astype(np.int64)
    ends = np.where(is_present(cells), bounds[1:], bounds[:-1]) if cells.null_count else bounds[1:]
    return StringColumn.from_spans(bounds[:-1], ends, data)


def to_floats(cells: Cells) -> Floats | None:
    """Convert a column that is typed as numbers, with NaN for a missing cell. Return None for any other."""
    if isinstance(cells, np.ndarray):
        if cells.dtype.kind in "biuf":
            return np.ascontiguousarray(cells, np.float64)
        cells = _numpy_to_list(cells)
    if isinstance(cells, list):
        try:
            return np.array(cells, np.float64) if set(map(type, cells)) <= _NUMBER_TYPES else None
        except OverflowError:
            return None
    if (found := arrow_to_numpy(cells)) is None:
        return None
    values, present = found
    return (
        values.astype(np.float64) if present is None else np.where(present, values.astype(np.float64), np.nan)
    )


def arrow_to_numpy(cells: "pa.Array") -> tuple[np.ndarray[Any, Any], Flags | None] | None:
    """Convert an Arrow array of numbers, booleans or durations. Return None for any other type.

    The result is the values, with durations in seconds, and which are present, or None if all are.
    """
    from tallybayes.io import arrow

    if (values := arrow.to_numpy(cells)) is None:
        return None
    return values, is_present(cells) if cells.null_count else None


def is_present(cells: "pa.Array") -> Flags:
    """Return which cells of an Arrow array are not null."""
    from tallybayes.io import arrow

    return arrow.is_valid(cells)


def factorise(column: StringColumn) -> tuple[list[str], Ints]:
    """Return the distinct texts, in no useful order, and each cell's index among them."""
    _, firsts, codes = np.unique(column.keys(), return_index=True, return_inverse=True)
    return decode(column[firsts]), codes


def _numpy_to_list(cells: np.ndarray[Any, Any]) -> list[Any]:
    """Like `tolist`, except that times in nanoseconds do not turn into integers."""
    kind = cells.dtype.kind
    return list((cells.astype(f"{kind}8[us]") if kind in "mM" else cells).tolist())


def _numbers_to_strings(values: np.ndarray[Any, Any], present: Flags | None) -> StringColumn:
    """Convert numbers to text, formatting each distinct value only once."""
    distinct, codes = np.unique(values, return_inverse=True)
    texts = StringColumn.from_strings([*map(to_text, distinct), ""])
    return texts[codes if present is None else np.where(present, codes, len(distinct))]
