"""Tracking the types of JSON values, and reading rows with PyArrow once their types are known."""

from __future__ import annotations

from typing import TYPE_CHECKING, TypeAlias

import numpy as np

if TYPE_CHECKING:
    import pyarrow as pa

JsonType: TypeAlias = "type | list[JsonType] | dict[str, JsonType] | None"
"""The type of a key's values so far.

It is None if all were null, and `object` if they were mixed. Otherwise it is `str`, `int`, `float`, `bool`,
`[item type]` or `{key: type}`.
"""

_MAX_NESTED_KEYS = 200


def widen(known: JsonType, value: object) -> JsonType:
    """Return the narrowest type that covers both `known` and this value."""
    new = type(value)
    if value is None or known is new or known is object:
        return known
    if isinstance(value, list) and (known is None or isinstance(known, list)):
        inner = known[0] if known else None
        is_vector = set(map(type, value)) == {float}  # Then one item stands for them all.
        for item in value[:1] if is_vector else value:
            inner = widen(inner, item)
        return [inner]
    if isinstance(value, dict) and (known is None or isinstance(known, dict)):
        types: dict[str, JsonType] = known or {}
        for key, item in value.items():
            types[key] = widen(types.get(key), item)
        return types if len(types) <= _MAX_NESTED_KEYS else object
    if known is None:
        return new
    return float if known in (int, float) and new in (int, float) else object


def _to_arrow_type(known: JsonType, nested: bool) -> pa.DataType:
    """Convert a type, or raise `TypeError`. Objects become structs only if `nested` is true."""
    import pyarrow as pa

    if isinstance(known, list):
        return pa.list_(_to_arrow_type(known[0], nested))
    if isinstance(known, dict) and nested:
        return pa.struct([(key, _to_arrow_type(inner, nested)) for key, inner in known.items()])
    if isinstance(known, dict) or known is object:
        raise TypeError("no Arrow type keeps these values as they are")
    # PyArrow mishandles lists of the null type, so null is read as string. If a later value is not a
    # string, PyArrow gives up and Python parses the block.
    scalars: dict[type | None, pa.DataType]
    scalars = {None: pa.string(), str: pa.string(), int: pa.int64(), float: pa.float64(), bool: pa.bool_()}
    return scalars[known]


def read_with_arrow(
    data: bytes, rows: int, types: dict[str, JsonType], only: bool, nested: bool
) -> dict[str, pa.Array] | None:
    """Parse the columns of these keys.

    Return None if any row has a value of another type or, unless `only` is true, another key.
    """
    import pyarrow as pa
    import pyarrow.json

    from tallybayes.io import arrow

    try:
        schema = pa.schema([(key, _to_arrow_type(known, nested)) for key, known in types.items()])
        table = pyarrow.json.read_json(
            pa.BufferReader(data),
            pyarrow.json.ReadOptions(use_threads=False, block_size=len(data) + 1),
            pyarrow.json.ParseOptions(schema, unexpected_field_behavior="ignore" if only else "error"),
        )
        table.validate(full=True)  # An escape can encode half of a surrogate pair, which is not UTF-8.
    except (pa.ArrowException, TypeError, UnicodeError):
        return None
    if table.num_rows != rows:
        return None
    found = dict(zip(types, arrow.combine_chunks(table), strict=True))
    for key, column in found.items():
        values = arrow.to_numpy(column) if types[key] is float else None
        if values is not None and (np.abs(values) >= 2.0**53).any():
            return None  # Among fractions, a long whole number would be rounded.
    return found
