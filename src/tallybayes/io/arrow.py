"""Building and reading Arrow arrays through their buffers. No other module touches those buffers.

The usual calls (`pyarrow.array`, `pyarrow.scalar` and `to_numpy`) import pandas wherever it is installed,
which adds about 0.45 s to every command. The helpers here also avoid `pyarrow.compute` where they can,
because that is slow to import too.
"""

from __future__ import annotations

import re
from collections.abc import Sequence, Sized
from datetime import datetime, timedelta, timezone
from typing import Any

import numpy as np
import pyarrow as pa

from tallybayes._util import limits
from tallybayes._util.typing import Flags, Ints
from tallybayes.io.batch import Batch
from tallybayes.io.stream import too_large_error

_FIXED_ZONE = re.compile(r"[+-]([01]\d|2[0-3]):?[0-5]\d")


def _pack_validity(present: Flags | None) -> pa.Buffer | None:
    return None if present is None else pa.py_buffer(np.packbits(present, bitorder="little"))


def from_numpy(values: np.ndarray[Any, Any], present: Flags | None = None) -> pa.Array:
    """Build an array of numbers or booleans, which is null where `present` is false."""
    data = np.packbits(values, bitorder="little") if values.dtype == bool else np.ascontiguousarray(values)
    type_ = pa.from_numpy_dtype(values.dtype)
    return pa.Array.from_buffers(type_, len(values), [_pack_validity(present), pa.py_buffer(data)])


def from_spans(data: bytes | memoryview, offsets: Ints, present: Flags | None = None) -> pa.Array:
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


def from_matrix(matrix: np.ndarray[Any, Any]) -> pa.Array:
    """Build an array with a fixed-size list for each row. It shares the memory of a C-contiguous matrix.

    A masked number becomes a null item, and a row that is wholly masked becomes a null.
    """
    values = np.asarray(matrix)
    dtype = np.dtype(np.float64) if values.dtype.itemsize > 8 else values.dtype.newbyteorder("=")
    shown = ~np.ma.getmaskarray(matrix) if np.ma.is_masked(matrix) else None
    items = from_numpy(np.ascontiguousarray(values, dtype).ravel(), None if shown is None else shown.ravel())
    validity = _pack_validity(None if shown is None else np.asarray(shown.any(axis=1)))
    type_ = pa.list_(items.type, values.shape[1])
    return pa.Array.from_buffers(type_, len(values), [validity], children=[items])


def slice_strings(strings: pa.Array, starts: Ints, ends: Ints) -> pa.Array:
    """Return the strings at these spans of the bytes that `to_spans` gives. The spans must be in order."""
    bounds = pa.py_buffer(np.column_stack([starts, ends]).astype(np.int64).ravel())
    buffers = [None, bounds, strings.buffers()[2]]
    with_gaps = pa.Array.from_buffers(pa.large_string(), 2 * len(starts) - 1, buffers)
    return with_gaps.take(from_numpy(np.arange(0, 2 * len(starts), 2)))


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


def is_number(type_: pa.DataType) -> bool:
    """Whether this is a type of integers or of floats."""
    return bool(pa.types.is_integer(type_) or pa.types.is_floating(type_))


def is_list_view(type_: pa.DataType) -> bool:
    """Whether this is a type of lists that may overlap, or be stored out of order."""
    return bool(pa.types.is_list_view(type_) or pa.types.is_large_list_view(type_))


def is_list(type_: pa.DataType) -> bool:
    """Whether this is any of Arrow's list types."""
    checks = (pa.types.is_list, pa.types.is_large_list, pa.types.is_fixed_size_list, is_list_view)
    return any(check(type_) for check in checks)


def parse_fixed_zone(name: str) -> timezone | None:
    """Return the zone of a timestamp type if it is an offset such as -03:30, and None if it is a name."""
    if not _FIXED_ZONE.fullmatch(name):
        return None
    return timezone(datetime.strptime(name, "%z").utcoffset() or timedelta())


def storage_type(type_: pa.DataType) -> pa.DataType:
    """Return the type that an extension type is stored as, and any other type as it is."""
    return type_.storage_type if isinstance(type_, pa.BaseExtensionType) else type_


def to_storage(array: pa.Array) -> pa.Array:
    """Return the array without its extension type. A tensor of several dimensions becomes nested lists."""
    if not isinstance(array.type, pa.BaseExtensionType):
        return array
    if not isinstance(array.type, pa.FixedShapeTensorType) or len(array.type.shape) < 2:
        return array.storage
    items, lengths = flatten_lists(array.storage)
    for size in reversed(array.type.shape[1:]):
        items, lengths = pa.FixedSizeListArray.from_arrays(items, size), lengths // size
    return from_lists(np.append(0, np.cumsum(lengths)), items, is_valid(array))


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


def list_spans(lists: pa.Array) -> tuple[Ints, Ints]:
    """Return where each list starts in `lists.values`, and its length, which is 0 for a null."""
    type_, first, end = lists.type, lists.offset, lists.offset + len(lists)
    if not len(lists):
        return np.zeros(0, np.int64), np.zeros(0, np.int64)
    is_large = pa.types.is_large_list(type_) or pa.types.is_large_list_view(type_)
    dtype = np.dtype(np.int64 if is_large else np.int32)
    if pa.types.is_fixed_size_list(type_):
        starts, lengths = np.arange(first, end) * type_.list_size, np.full(len(lists), type_.list_size)
    elif is_list_view(type_):
        starts, lengths = (np.frombuffer(buffer, dtype, end)[first:] for buffer in lists.buffers()[1:3])
    else:
        offsets = np.frombuffer(lists.buffers()[1], dtype, end + 1)[first:]
        starts, lengths = offsets[:-1], np.diff(offsets)
    return starts.astype(np.int64), np.where(is_valid(lists), lengths, 0).astype(np.int64)


def flatten_lists(lists: pa.Array) -> tuple[pa.Array, Ints]:
    """Return the items of the lists end to end, and each list's length. A null has no items."""
    starts, lengths = list_spans(lists)
    starts, ends = starts[lengths > 0], (starts + lengths)[lengths > 0]
    if not len(starts):
        return lists.values[:0], lengths
    if (starts[1:] == ends[:-1]).all():
        return lists.values[int(starts[0]) : int(ends[-1])], lengths
    return lists.flatten(), lengths


def to_plain_lists(lists: pa.Array) -> pa.Array:
    """Convert lists of any of Arrow's list types to the ordinary one."""
    items, lengths = flatten_lists(lists)
    return from_lists(np.append(0, np.cumsum(lengths)), items, is_valid(lists))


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
