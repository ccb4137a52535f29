"""What `spelling` does to one value, done to whole Arrow columns. The two give the same bytes."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tallybayes._util.typing import Flags, Ints
from tallybayes.io import arrow, format_value

_types = pa.types


def _scalar(text: str) -> Any:
    return arrow.from_strings([text])[0]


def joined(pieces: Sequence[str | pa.Array]) -> pa.Array:
    """Each row's pieces end to end. A string is the same in every row."""
    cells = [_scalar(piece) if isinstance(piece, str) else piece for piece in pieces]
    return pc.binary_join_element_wise(*cells, _scalar(""))


def flat(strings: pa.Array, keep: Flags | None) -> memoryview:
    """The bytes of the rows to keep."""
    data, offsets = arrow.spans(strings if keep is None else strings.filter(arrow.from_numpy(keep)))
    return memoryview(data[offsets[0] : offsets[-1]])


def cut(data: bytes, starts: Ints, ends: Ints) -> pa.Array:
    """The strings `data[starts[i]:ends[i]]`."""
    with_gaps = arrow.from_spans(data, np.column_stack([starts, ends]).ravel())
    return with_gaps.take(arrow.from_numpy(np.arange(0, 2 * len(starts), 2)))


def from_python(values: list[Any]) -> pa.Array:
    """Values of one plain type, or lists of them, with that type; any others as text."""
    kinds = set(map(type, values))
    if kinds <= {str}:
        return arrow.from_strings(values)
    kinds.discard(type(None))
    present = np.array([value is not None for value in values], bool)
    if kinds == {list}:
        lists = [value or [] for value in values]
        return arrow.from_lists(
            arrow.offsets_of(lists), from_python(list(chain.from_iterable(lists))), present
        )
    if kinds and (kinds == {bool} or kinds <= {int, float}):
        bound = 2**53 if float in kinds else 2**63
        if all(type(value) is not int or -bound <= value < bound for value in values):
            dtype = bool if bool in kinds else float if float in kinds else np.int64
            return arrow.from_numpy(np.array([0 if v is None else v for v in values], dtype), present)
    return arrow.from_strings([format_value.as_text(value) for value in values], present)


def _is_list(kind: Any) -> bool:
    return bool(_types.is_list(kind) or _types.is_large_list(kind) or _types.is_fixed_size_list(kind))


def _plain_type(kind: Any) -> Any:
    """The type with times as text, since Python's own cannot hold nanoseconds."""
    if _types.is_dictionary(kind):
        return _plain_type(kind.value_type)
    if _types.is_map(kind):
        return pa.map_(_plain_type(kind.key_type), _plain_type(kind.item_type))
    if _is_list(kind):
        return pa.list_(_plain_type(kind.value_type))
    if _types.is_struct(kind):
        return pa.struct([field.with_type(_plain_type(field.type)) for field in kind])
    if _types.is_temporal(kind) or _types.is_large_string(kind) or _types.is_string_view(kind):
        return pa.string()
    return kind


def decode_dictionary(column: pa.Array) -> pa.Array:
    """A dictionary array's values. Arrow cannot pick them from the string views that polars has."""
    entries = column.dictionary
    return (entries.cast(pa.string()) if _types.is_string_view(entries.type) else entries).take(
        column.indices
    )


def _plain(column: pa.Array) -> pa.Array:
    column = decode_dictionary(column) if _types.is_dictionary(column.type) else column
    kind = _plain_type(column.type)
    return column if kind == column.type else column.cast(kind)


def to_python(column: pa.Array) -> list[Any]:
    """An Arrow column's values."""
    return list(_plain(column).to_pylist())


def _is_simple(kind: Any) -> bool:
    checks = (_types.is_string, _types.is_integer, _types.is_floating, _types.is_boolean, _types.is_decimal)
    return any(check(kind) for check in checks)


def _per_item(lists: pa.Array, items: pa.Array, separator: str) -> pa.Array:
    """Join each list's items, given the spelling of every item of `lists.values`."""
    return pc.binary_join(arrow.from_lists(arrow.list_offsets(lists), items), _scalar(separator))


def as_text(column: pa.Array) -> pa.Array:
    """See `spelling.as_text`."""
    column = _plain(column)
    if _is_list(column.type) and _is_simple(column.type.value_type):
        return _per_item(column, as_text(column.values), "|")
    if not _is_simple(column.type):
        return arrow.from_strings([format_value.as_text(value) for value in column.to_pylist()])
    text = column.cast(pa.string())
    if _types.is_floating(column.type):
        text = pc.if_else(pc.is_nan(column), _scalar(""), text)
    return pc.coalesce(text, _scalar("")) if text.null_count else text


def trimmed_moments(strings: pa.Array) -> pa.Array:
    """Dates and times without the zeros that only their unit put there."""
    for pattern, replacement in format_value.TIMESTAMP_TRIMS:
        strings = pc.replace_substring_regex(strings, pattern, replacement)
    return strings


def as_cells(column: pa.Array, separator: str, ours: bool = False) -> pa.Array:
    """See `spelling.as_cell`."""
    text = as_text(column)
    if _types.is_floating(column.type) or _types.is_integer(column.type) or _types.is_boolean(column.type):
        return text
    if ours:  # Such columns mostly hold a few labels many times over.
        coded = text.dictionary_encode()
        cells = [format_value.as_cell(value, separator, ours) for value in coded.dictionary.to_pylist()]
        return arrow.from_strings(cells).take(coded.indices)
    data = flat(text, None).tobytes()
    if not any(mark in data for mark in f'"\r\n{separator}'.encode()):
        return text
    quoted = joined(['"', pc.replace_substring(text, '"', '""') if b'"' in data else text, '"'])
    return pc.if_else(pc.match_substring_regex(text, f'["\r\n{separator}]'), quoted, text)


def as_json(column: pa.Array) -> pa.Array:
    """See `spelling.as_json`."""
    column = _plain(column)
    null = _scalar("null")
    if _is_list(column.type):
        return pc.if_else(
            column.is_valid(), joined(["[", _per_item(column, as_json(column.values), ", "), "]"]), null
        )
    if not _is_simple(column.type):
        return arrow.from_strings([format_value.as_json(value) for value in column.to_pylist()])
    text = column.cast(pa.string())
    if _types.is_string(column.type):
        data = flat(text, None).tobytes()
        for byte in (ord("\\"), ord('"'), *range(32)):
            if byte in data:
                text = pc.replace_substring(text, chr(byte), format_value.as_json(chr(byte))[1:-1])
        text = joined(['"', text, '"'])
    elif _types.is_floating(column.type):
        whole = pc.ascii_is_decimal(pc.ascii_ltrim(text, "-"))
        text = pc.if_else(pc.is_finite(column), pc.if_else(whole, joined([text, ".0"]), text), null)
    return pc.coalesce(text, null) if text.null_count else text
