"""Formatting whole Arrow columns. Each `format_` function gives the same bytes as in `format_value`."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import time, timezone
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tallybayes._util.typing import Flags, Ints
from tallybayes.io import arrow, format_value

_types = pa.types


def _make_scalar(text: str) -> pa.Scalar:
    return arrow.from_strings([text])[0]


def concatenate(pieces: Sequence[str | pa.Array]) -> pa.Array:
    """Join the pieces of each row end to end. A `str` piece is the same in every row."""
    cells = [_make_scalar(piece) if isinstance(piece, str) else piece for piece in pieces]
    return pc.binary_join_element_wise(*cells, _make_scalar(""))


def to_bytes(strings: pa.Array, keep: Flags | None) -> memoryview:
    """Return the bytes of the strings end to end. With `keep`, use only the rows that it marks."""
    data, offsets = arrow.to_spans(strings if keep is None else strings.filter(arrow.from_numpy(keep)))
    return data[offsets[0] : offsets[-1]].data


def slice_bytes(data: bytes, starts: Ints, ends: Ints) -> pa.Array:
    """Return the strings `data[starts[i]:ends[i]]`."""
    with_gaps = arrow.from_spans(data, np.column_stack([starts, ends]).ravel())
    return with_gaps.take(arrow.from_numpy(np.arange(0, 2 * len(starts), 2)))


def from_python(values: list[Any]) -> pa.Array:
    """Convert a list to Arrow. Values of one simple type, or lists of them, keep it. Others become text."""
    types = set(map(type, values))
    if types <= {str}:
        return arrow.from_strings(values)
    types.discard(type(None))
    present = np.array([value is not None for value in values], bool)
    if types == {list}:
        lists = [value or [] for value in values]
        return arrow.from_lists(
            arrow.compute_offsets(lists), from_python(list(chain.from_iterable(lists))), present
        )
    if types and (types == {bool} or types <= {int, float}):
        bound = 2**53 if float in types else 2**63
        if all(type(value) is not int or -bound <= value < bound for value in values):
            dtype = bool if bool in types else float if float in types else np.int64
            return arrow.from_numpy(np.array([0 if v is None else v for v in values], dtype), present)
    return arrow.from_strings([format_value.format_text(value) for value in values], present)


def _is_list(type_: pa.DataType) -> bool:
    return bool(_types.is_list(type_) or _types.is_large_list(type_) or _types.is_fixed_size_list(type_))


def _simplify_type(type_: pa.DataType) -> pa.DataType:
    """Return the type without dictionaries, and with times as text, since Python's lack nanoseconds."""
    if _types.is_dictionary(type_):
        return _simplify_type(type_.value_type)
    if _types.is_map(type_):
        return pa.map_(_simplify_type(type_.key_type), _simplify_type(type_.item_type))
    if _is_list(type_):
        return pa.list_(_simplify_type(type_.value_type))
    if _types.is_struct(type_):
        return pa.struct([field.with_type(_simplify_type(field.type)) for field in type_])
    if _types.is_interval(type_):  # Arrow cannot cast months, days and nanoseconds to text.
        return type_
    if _types.is_temporal(type_) or _types.is_large_string(type_) or _types.is_string_view(type_):
        return pa.string()
    return type_


def decode_dictionary(column: pa.Array) -> pa.Array:
    """Convert a dictionary array to an ordinary array of its values."""
    entries = column.dictionary
    if _types.is_string_view(entries.type):  # Polars uses string views, which Arrow cannot `take` from.
        entries = entries.cast(pa.string())
    return entries.take(column.indices)


def _decode_nested(column: pa.Array) -> pa.Array:
    """Decode the dictionaries at any depth. Arrow's own cast cannot decode one of string views."""
    type_ = column.type
    if _types.is_dictionary(type_):
        return decode_dictionary(column)
    if "dictionary<" not in str(type_):
        return column
    if arrow.is_list(type_):
        items, lengths = arrow.flatten_lists(column)
        return arrow.from_lists(
            np.append(0, np.cumsum(lengths)), _decode_nested(items), arrow.is_valid(column)
        )
    if _types.is_struct(type_):
        fields = [_decode_nested(field) for field in column.flatten()]
        return pa.StructArray.from_arrays(fields, [field.name for field in type_], mask=column.is_null())
    return column


def _format_with_offset(times: pa.Array, zone: timezone) -> pa.Array:
    """Format times whose zone is an offset such as -03:30, which older PyArrow looks up as a zone's name."""
    shift = arrow.from_numpy(np.array([zone.utcoffset(None)], "timedelta64[s]").view(np.int64))
    clocks = pc.add(times.cast(pa.timestamp(times.type.unit)), shift.cast(pa.duration("s"))[0])
    return concatenate([clocks.cast(pa.string()), time(tzinfo=zone).strftime("%z")])


def _simplify(column: pa.Array) -> pa.Array:
    column = _decode_nested(column)
    if _types.is_timestamp(column.type) and (zone := arrow.parse_fixed_zone(column.type.tz or "")):
        return _format_with_offset(column, zone)
    if arrow.is_list(arrow.storage_type(column.type)):
        column = arrow.to_storage(column)
        # A cast would keep the items that lie under a null, and those outside a slice.
        if arrow.is_list_view(column.type) or arrow.is_number(column.type.value_type):
            column = arrow.to_plain_lists(column)
        if _types.is_float16(column.type.value_type):  # Few of Arrow's kernels take half floats.
            column = column.cast(pa.list_(pa.float32()))
    type_ = _simplify_type(column.type)
    return column if type_ == column.type else column.cast(type_)


def to_python(column: pa.Array) -> list[Any]:
    """Convert an Arrow column to a list, with dates and times as text."""
    return list(_simplify(column).to_pylist())


def _is_scalar(type_: pa.DataType) -> bool:
    checks = (_types.is_string, _types.is_integer, _types.is_floating, _types.is_boolean, _types.is_decimal)
    return any(check(type_) for check in checks)


def _join_items(lists: pa.Array, items: pa.Array, separator: str) -> pa.Array:
    """Join the items of each list. `items` holds the text of each item of `lists.values`."""
    return pc.binary_join(arrow.from_lists(arrow.list_offsets(lists), items), _make_scalar(separator))


def format_text(column: pa.Array) -> pa.Array:
    """Apply `format_value.format_text` to every cell."""
    column = _simplify(column)
    if _is_list(column.type) and _is_scalar(column.type.value_type):
        present = arrow.is_valid(column) if column.null_count else None
        text = _join_items(column, format_text(column.values), "|")
        return text if present is None else pc.if_else(arrow.from_numpy(present), text, _make_scalar(""))
    if not _is_scalar(column.type):
        return arrow.from_strings([format_value.format_text(value) for value in column.to_pylist()])
    text = column.cast(pa.string())
    if _types.is_floating(column.type):
        text = pc.if_else(pc.is_nan(column), _make_scalar(""), text)
    return pc.coalesce(text, _make_scalar("")) if text.null_count else text


def trim_timestamps(strings: pa.Array) -> pa.Array:
    """Drop the trailing zeros that a date or a time has only because of the unit it was stored in."""
    for pattern, replacement in format_value.TIMESTAMP_TRIMS:
        strings = pc.replace_substring_regex(strings, pattern, replacement)
    return strings


def format_added(column: pa.Array) -> pa.Array:
    """Format a column that did not come from the input, so that a spreadsheet runs no text as a formula."""
    text = format_text(column)
    if _types.is_floating(column.type) or _types.is_integer(column.type) or _types.is_boolean(column.type):
        return text
    coded = text.dictionary_encode()  # It mostly repeats a few labels, so each is formatted once.
    cells = list(map(format_value.spreadsheet_safe, coded.dictionary.to_pylist()))
    return arrow.from_strings(cells).take(coded.indices)


def format_json(column: pa.Array) -> pa.Array:
    """Apply `format_value.format_json` to every cell."""
    column = _simplify(column)
    null = _make_scalar("null")
    if _is_list(column.type):
        return pc.if_else(
            column.is_valid(),
            concatenate(["[", _join_items(column, format_json(column.values), ", "), "]"]),
            null,
        )
    if not _is_scalar(column.type):
        return arrow.from_strings([format_value.format_json(value) for value in column.to_pylist()])
    text = column.cast(pa.string())
    if _types.is_string(column.type):
        data = to_bytes(text, None).tobytes()
        for byte in (ord("\\"), ord('"'), *range(32)):
            if byte in data:
                text = pc.replace_substring(text, chr(byte), format_value.format_json(chr(byte))[1:-1])
        text = concatenate(['"', text, '"'])
    elif _types.is_floating(column.type):
        whole = pc.ascii_is_decimal(pc.ascii_ltrim(text, "-"))
        text = pc.if_else(pc.is_finite(column), pc.if_else(whole, concatenate([text, ".0"]), text), null)
    return pc.coalesce(text, null) if text.null_count else text
