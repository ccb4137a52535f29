"""Building and reading Arrow arrays through their buffers. No other module touches those buffers.

The usual calls (`pyarrow.array`, `pyarrow.scalar` and `to_numpy`) import pandas wherever it is installed,
which adds about 0.45 s to every command. The helpers here also avoid `pyarrow.compute` where they can,
because that is slow to import too.
"""

from __future__ import annotations

from collections.abc import Sequence, Sized
from typing import Any

import numpy as np
import pyarrow as pa

from tallybayes._util import limits
from tallybayes._util.typing import Flags, Ints
from tallybayes.io.batch import Batch
from tallybayes.io.stream import too_large_error


def _pack_validity(present: Flags | None) -> pa.Buffer | None:
    return None if present is None else pa.py_buffer(np.packbits(present, bitorder="little"))


def from_numpy(values: np.ndarray[Any, Any], present: Flags | None = None) -> pa.Array:
    """Build an array of numbers or booleans, which is null where `present` is false."""
    data = np.packbits(values, bitorder="little") if values.dtype == bool else np.ascontiguousarray(values)
    type_ = pa.from_numpy_dtype(values.dtype)
    return pa.Array.from_buffers(type_, len(values), [_pack_validity(present), pa.py_buffer(data)])


def from_spans(data: bytes, offsets: Ints, present: Flags | None = None) -> pa.Array:
    """Build an array of the strings `data[offsets[i]:offsets[i + 1]]`."""
    buffers = [_pack_validity(present), pa.py_buffer(offsets.astype(np.int32)), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.string(), len(offsets) - 1, buffers)


def from_strings(texts: Sequence[str], present: Flags | None = None) -> pa.Array:
    """Build an array of strings. A lone surrogate is not valid UTF-8, so it becomes its escape."""
    joined = "".join(texts)
    if joined.isascii():
        return from_spans(joined.encode(), compute_offsets(texts), present)
    try:
        encoded = list(map(str.encode, texts))
    except UnicodeEncodeError:
        encoded = [text.encode(errors="backslashreplace") for text in texts]
    return from_spans(b"".join(encoded), compute_offsets(encoded), present)


def from_lists(offsets: Ints, items: pa.Array, present: Flags | None = None) -> pa.Array:
    """Build an array of the lists `items[offsets[i]:offsets[i + 1]]`."""
    buffers = [_pack_validity(present), pa.py_buffer(offsets.astype(np.int32))]
    return pa.Array.from_buffers(pa.list_(items.type), len(offsets) - 1, buffers, children=[items])


def repeat_string(text: str, rows: int) -> pa.Array:
    """Build an array that has the same string in every row."""
    data = text.encode(errors="backslashreplace")
    return from_spans(data * rows, np.arange(rows + 1) * len(data))


def compute_offsets(pieces: Sequence[Sized]) -> Ints:
    """Return where each piece would start if they were joined, and where the last one would end."""
    offsets = np.zeros(len(pieces) + 1, np.int64)
    np.cumsum(np.fromiter(map(len, pieces), np.int64, len(pieces)), out=offsets[1:])
    return offsets


def is_string(type_: pa.DataType) -> bool:
    """Whether this type stores text as offsets and bytes, which `to_spans` can read."""
    return bool(pa.types.is_string(type_) or pa.types.is_large_string(type_))


def to_spans(strings: pa.Array) -> tuple[np.ndarray[Any, np.dtype[np.uint8]], Ints]:
    """Return the bytes and the offsets of a string array, as NumPy arrays that share its memory."""
    if not len(strings):
        return np.zeros(0, np.uint8), np.zeros(1, np.int32)
    _, offsets, data = strings.buffers()
    width = np.int64 if pa.types.is_large_string(strings.type) else np.int32
    bounds: np.ndarray[Any, Any] = np.frombuffer(offsets, width, strings.offset + len(strings) + 1)[
        strings.offset :
    ]
    return np.frombuffer(data or b"", np.uint8), bounds


def to_numpy(array: pa.Array) -> np.ndarray[Any, Any] | None:
    """Return the values of an array of numbers, booleans or durations, or None for any other type.

    Durations are in seconds. The value at a null is arbitrary.
    """
    type_, end = array.type, array.offset + len(array)
    if pa.types.is_boolean(type_):
        return _unpack_bits(array, 1)
    if pa.types.is_integer(type_) or pa.types.is_floating(type_):
        letter = "f" if pa.types.is_floating(type_) else "i" if pa.types.is_signed_integer(type_) else "u"
        return np.frombuffer(array.buffers()[1] or b"", f"{letter}{type_.byte_width}", end)[array.offset :]
    if pa.types.is_duration(type_):
        ticks = np.frombuffer(array.buffers()[1] or b"", f"m8[{type_.unit}]", end)[array.offset :]
        seconds: np.ndarray[Any, Any] = ticks / np.timedelta64(1, "s")
        return seconds
    return None


def is_valid(array: pa.Array) -> Flags:
    """Return which cells are not null."""
    if array.null_count in (0, len(array)):  # Such an array need not have a validity buffer.
        return np.full(len(array), not array.null_count)
    return _unpack_bits(array, 0)


def _unpack_bits(array: pa.Array, buffer: int) -> Flags:
    packed = np.frombuffer(array.buffers()[buffer] or b"", np.uint8)
    bits = np.unpackbits(packed, count=array.offset + len(array), bitorder="little")
    return bits[array.offset :].view(bool)


def list_offsets(lists: pa.Array) -> Ints:
    """Return where each list starts in `lists.values`, and where the last one ends."""
    return np.frombuffer(lists.buffers()[1], np.int32, lists.offset + len(lists) + 1)[lists.offset :]


def combine_chunks(table: pa.Table) -> list[pa.Array]:
    """Return each column of a table as one array."""
    return [
        column.chunk(0) if column.num_chunks else pa.nulls(0, column.type)
        for column in table.combine_chunks().columns
    ]


def find_blank_rows(columns: Sequence[pa.Array]) -> list[int]:
    """Return the rows in which all of these string columns hold only white space."""
    rows = np.arange(len(columns[0]))
    has_bytes = np.zeros(len(rows), bool)
    for column in columns:
        data, offsets = to_spans(column)
        if len(data):
            starts, ends = offsets[rows], offsets[rows + 1]
            edges = np.maximum(data.take(starts, mode="clip"), data.take(ends - 1, mode="clip"))
            has_bytes[rows[starts < ends]] = True
            rows = rows[(starts == ends) | (edges <= ord(" "))]
    # In these rows, every cell is empty or has a space at both ends, so the middle has to be looked at.
    unsure = rows[has_bytes[rows]].tolist()
    blank = [row for row in unsure if not any(column[row].as_py().strip() for column in columns)]
    return sorted(rows[~has_bytes[rows]].tolist() + blank)


def drop_rows(columns: list[pa.Array], rows: list[int]) -> list[pa.Array]:
    """Return the columns without these rows."""
    if not rows:
        return columns
    keep = np.ones(len(columns[0]), bool)
    keep[rows] = False
    return [column.filter(from_numpy(keep)) for column in columns]


def check_cell_sizes(batch: Batch) -> None:
    """Raise if a string in one of the batch's Arrow columns is over the size limit."""
    for name, column in batch.columns.items():
        if isinstance(column, pa.Array) and is_string(column.type):
            _, offsets = to_spans(column)
            if offsets[-1] - offsets[0] > limits.CELL_BYTES:
                lengths = np.diff(offsets)
                if lengths.max() > limits.CELL_BYTES:
                    raise too_large_error(batch.where(int(lengths.argmax())), f"the cell in column {name!r}")


def find_equal_rows(columns: Sequence[pa.Array], cells: Sequence[str]) -> list[int]:
    """Return the rows of some string columns that hold exactly these cells."""
    rows = np.arange(len(columns[0]))
    for column, cell in zip(columns, cells, strict=True):
        data, offsets = to_spans(column)
        expected = cell.encode()
        rows = rows[offsets[rows + 1] - offsets[rows] == len(expected)]
        for place, byte in enumerate(expected):
            if not len(rows):
                return []
            rows = rows[data[offsets[rows] + place] == byte]
    return [int(row) for row in rows]
