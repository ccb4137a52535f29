"""A column of any make, as native texts or as floats."""

import re
from datetime import datetime, time, timedelta
from typing import Any

import numpy as np

from tallybayes._native import Texts
from tallybayes.arrays import Flags, Floats, Ints
from tallybayes.sources.batch import Cells

_NUMBER_TYPES = {int, float, bool, type(None), np.float64, np.float32, np.int64, np.int32}


def plain(cell: Any) -> Any:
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


def spelled(cell: Any) -> str:
    """A cell as a CSV file would hold it."""
    if isinstance(cell, str):
        return cell
    from tallybayes.sources.spelling import MOMENT_TRIMS, as_text

    text = as_text(value := plain(cell))
    for pattern, replacement in MOMENT_TRIMS if isinstance(value, datetime | time) else ():
        text = re.sub(pattern, replacement, text)
    return text


def decoded(texts: Texts) -> list[str]:
    return [cell.decode(errors="replace") for cell in texts.encoded()]


def texts(cells: Cells) -> Texts:
    """Every cell as text. A missing one is empty."""
    if isinstance(cells, np.ndarray):
        if cells.dtype.kind in "biuf":
            return _spelled_numbers(cells, None)
        cells = _listed(cells)
    if isinstance(cells, list):
        try:
            return Texts.of(cells)
        except TypeError:
            return Texts.of([spelled(cell) for cell in cells])
    from tallybayes.sources import columns

    if (found := numeric(cells)) is not None:
        return _spelled_numbers(*found)
    if not columns.is_string(cells.type):
        from tallybayes.sources import vectors

        timed = str(cells.type).startswith("time")
        cells = vectors.trimmed_moments(vectors.as_text(cells)) if timed else vectors.as_text(cells)
    data, offsets = columns.spans(cells)
    bounds = offsets.astype(np.int64)
    ends = np.where(present(cells), bounds[1:], bounds[:-1]) if cells.null_count else bounds[1:]
    return Texts.between(bounds[:-1], ends, data)


def floats(cells: Cells) -> Floats | None:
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
    if (found := numeric(cells)) is None:
        return None
    values, known = found
    return values.astype(np.float64) if known is None else np.where(known, values.astype(np.float64), np.nan)


def numeric(cells: Cells) -> tuple[Any, Flags | None] | None:
    """An Arrow array of numbers, booleans or seconds in NumPy, and which are present if some are not."""
    import pyarrow as pa

    kind, end = cells.type, cells.offset + len(cells)
    if pa.types.is_boolean(kind):
        values = _bits(cells, 1)
    elif pa.types.is_integer(kind) or pa.types.is_floating(kind):
        letter = "f" if pa.types.is_floating(kind) else "i" if pa.types.is_signed_integer(kind) else "u"
        values = np.frombuffer(cells.buffers()[1] or b"", f"{letter}{kind.byte_width}", end)[cells.offset :]
    elif pa.types.is_duration(kind):
        ticks = np.frombuffer(cells.buffers()[1] or b"", f"m8[{kind.unit}]", end)[cells.offset :]
        values = ticks / np.timedelta64(1, "s")
    else:
        return None
    return values, present(cells) if cells.null_count else None


def present(cells: Cells) -> Flags:
    """Which cells of an Arrow array are not null."""
    return _bits(cells, 0) if cells.null_count else np.ones(len(cells), bool)


def distinct(column: Texts) -> tuple[list[str], Ints]:
    """The distinct texts, in no useful order, and each cell's index among them."""
    _, firsts, codes = np.unique(column.keys(), return_index=True, return_inverse=True)
    return decoded(column[firsts]), codes


def _listed(cells: Any) -> list[Any]:
    """A NumPy array's cells. Left to NumPy, times in nanoseconds would come out as integers."""
    kind = cells.dtype.kind
    return list((cells.astype(f"{kind}8[us]") if kind in "mM" else cells).tolist())


def _bits(cells: Cells, buffer: int) -> Any:
    packed = np.frombuffer(cells.buffers()[buffer] or b"", np.uint8)
    bits = np.unpackbits(packed, count=cells.offset + len(cells), bitorder="little")
    return bits[cells.offset :].view(bool)


def _spelled_numbers(values: Any, known: Flags | None) -> Texts:
    found, codes = np.unique(values, return_inverse=True)
    spellings = Texts.of([*map(spelled, found), ""])
    return spellings[codes if known is None else np.where(known, codes, len(found))]
