"""Arrow arrays to and from NumPy and Python, by their buffers.

`pyarrow.array`, `pyarrow.scalar` and `to_numpy` would import pandas wherever it is installed.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from tallybayes._util import limits
from tallybayes._util.typing import Flags, Ints
from tallybayes.io.batch import Batch
from tallybayes.io.stream import too_large


def _validity(present: Flags | None) -> Any:
    return None if present is None else pa.py_buffer(np.packbits(present, bitorder="little"))


def from_numpy(values: Any, present: Flags | None = None) -> pa.Array:
    """An Arrow array of numbers or booleans, null where `present` is false."""
    data = np.packbits(values, bitorder="little") if values.dtype == bool else np.ascontiguousarray(values)
    kind = pa.from_numpy_dtype(values.dtype)
    return pa.Array.from_buffers(kind, len(values), [_validity(present), pa.py_buffer(data)])


def from_spans(data: bytes, offsets: Ints, present: Flags | None = None) -> pa.Array:
    """The Arrow strings `data[offsets[i]:offsets[i + 1]]`."""
    buffers = [_validity(present), pa.py_buffer(offsets.astype(np.int32)), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.string(), len(offsets) - 1, buffers)


def from_strings(texts: Sequence[str], present: Flags | None = None) -> pa.Array:
    """An Arrow array of these strings. A lone surrogate is spelled as its escape."""
    joined = "".join(texts)
    if joined.isascii():
        return from_spans(joined.encode(), offsets_of(texts), present)
    try:
        encoded = list(map(str.encode, texts))
    except UnicodeEncodeError:
        encoded = [text.encode(errors="backslashreplace") for text in texts]
    return from_spans(b"".join(encoded), offsets_of(encoded), present)


def from_lists(offsets: Ints, items: pa.Array, present: Flags | None = None) -> pa.Array:
    """The Arrow lists `items[offsets[i]:offsets[i + 1]]`."""
    buffers = [_validity(present), pa.py_buffer(offsets.astype(np.int32))]
    return pa.Array.from_buffers(pa.list_(items.type), len(offsets) - 1, buffers, children=[items])


def repeated(text: str, rows: int) -> pa.Array:
    """One string in every row."""
    data = text.encode(errors="backslashreplace")
    return from_spans(data * rows, np.arange(rows + 1) * len(data))


def offsets_of(pieces: Sequence[Any]) -> Ints:
    """Where each piece starts once they are joined, and where the last one ends."""
    offsets = np.zeros(len(pieces) + 1, np.int64)
    np.cumsum(np.fromiter(map(len, pieces), np.int64, len(pieces)), out=offsets[1:])
    return offsets


def is_string(kind: Any) -> bool:
    """Whether an Arrow type is text held as offsets and bytes."""
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind))


def spans(strings: pa.Array) -> tuple[Any, Ints]:
    """The bytes and offsets of an Arrow string array, as NumPy arrays that share its memory."""
    if not len(strings):
        return np.zeros(0, np.uint8), np.zeros(1, np.int32)
    _, offsets, data = strings.buffers()
    width = np.int64 if pa.types.is_large_string(strings.type) else np.int32
    bounds: Any = np.frombuffer(offsets, width, strings.offset + len(strings) + 1)[strings.offset :]
    return np.frombuffer(data or b"", np.uint8), bounds


def to_numpy(array: pa.Array) -> np.ndarray[Any, Any] | None:
    """Return numbers, booleans or durations in seconds, or None for any other type. Nulls hold garbage."""
    kind, end = array.type, array.offset + len(array)
    if pa.types.is_boolean(kind):
        return _unpack_bits(array, 1)
    if pa.types.is_integer(kind) or pa.types.is_floating(kind):
        letter = "f" if pa.types.is_floating(kind) else "i" if pa.types.is_signed_integer(kind) else "u"
        return np.frombuffer(array.buffers()[1] or b"", f"{letter}{kind.byte_width}", end)[array.offset :]
    if pa.types.is_duration(kind):
        ticks = np.frombuffer(array.buffers()[1] or b"", f"m8[{kind.unit}]", end)[array.offset :]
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


def unchunked(table: Any) -> list[pa.Array]:
    """The columns of an Arrow table, each in one piece."""
    return [
        column.chunk(0) if column.num_chunks else pa.nulls(0, column.type)
        for column in table.combine_chunks().columns
    ]


def blank_rows(columns: Sequence[pa.Array]) -> list[int]:
    """The rows in which all of these string columns hold only white space."""
    rows = np.arange(len(columns[0]))
    spaced = np.zeros(len(rows), bool)
    for column in columns:
        data, offsets = spans(column)
        if len(data):
            starts, ends = offsets[rows], offsets[rows + 1]
            edges = np.maximum(data.take(starts, mode="clip"), data.take(ends - 1, mode="clip"))
            spaced[rows[starts < ends]] = True
            rows = rows[(starts == ends) | (edges <= ord(" "))]
    doubtful = rows[spaced[rows]].tolist()  # Each cell that is not empty starts and ends with a space.
    blank = [row for row in doubtful if not any(column[row].as_py().strip() for column in columns)]
    return sorted(rows[~spaced[rows]].tolist() + blank)


def without(columns: list[pa.Array], rows: list[int]) -> list[pa.Array]:
    """The columns with some rows left out."""
    if not rows:
        return columns
    keep = np.ones(len(columns[0]), bool)
    keep[rows] = False
    return [column.filter(from_numpy(keep)) for column in columns]


def check_sizes(batch: Batch) -> None:
    """Refuse a batch in which an Arrow string is over the limit."""
    for name, column in batch.columns.items():
        if isinstance(column, pa.Array) and is_string(column.type):
            _, offsets = spans(column)
            if offsets[-1] - offsets[0] > limits.CELL_BYTES:
                lengths = np.diff(offsets)
                if lengths.max() > limits.CELL_BYTES:
                    raise too_large(batch.where(int(lengths.argmax())), f"the cell in column {name!r}")


def rows_equal(columns: Sequence[pa.Array], cells: Sequence[str]) -> list[int]:
    """The rows of some string columns that hold just these cells."""
    rows = np.arange(len(columns[0]))
    for column, cell in zip(columns, cells, strict=True):
        data, offsets = spans(column)
        spelling = cell.encode()
        rows = rows[offsets[rows + 1] - offsets[rows] == len(spelling)]
        for place, byte in enumerate(spelling):
            if not len(rows):
                return []
            rows = rows[data[offsets[rows] + place] == byte]
    return [int(row) for row in rows]
