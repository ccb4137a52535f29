"""The types of JSON values, and PyArrow's reading of rows whose types are known."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

if TYPE_CHECKING:
    import pyarrow as pa

Kind: TypeAlias = Any
"""None for null; `str`, `int`, `float` or `bool`; `[kind]`; `{key: kind}`; or `object` for a mixture."""

_MOST_NESTED_KEYS = 200


def widened(kind: Kind, value: Any) -> Kind:
    """The narrowest kind that covers both `kind` and this value."""
    new = type(value)
    if value is None or kind is new or kind is object:
        return kind
    if new is list and (kind is None or isinstance(kind, list)):
        inner = kind[0] if kind else None
        for item in value:
            inner = widened(inner, item)
        return [inner]
    if new is dict and (kind is None or isinstance(kind, dict)):
        kinds = kind or {}
        for key, item in value.items():
            kinds[key] = widened(kinds.get(key), item)
        return kinds if len(kinds) <= _MOST_NESTED_KEYS else object
    if kind is None:
        return new
    return float if kind in (int, float) and new in (int, float) else object


def _arrow_type(kind: Kind, nested: bool) -> Any:
    import pyarrow as pa

    if isinstance(kind, list):
        return pa.list_(_arrow_type(kind[0], nested))
    if isinstance(kind, dict) and nested:
        return pa.struct([(key, _arrow_type(inner, nested)) for key, inner in kind.items()])
    if isinstance(kind, dict) or kind is object:
        raise TypeError("no Arrow type keeps these values as they are")
    # PyArrow mishandles lists of the null type. Whatever is not a string makes it give up instead.
    return {None: pa.string(), str: pa.string(), int: pa.int64(), float: pa.float64(), bool: pa.bool_()}[kind]


def read(
    data: bytes, rows: int, kinds: dict[str, Kind], only: bool, nested: bool
) -> dict[str, pa.Array] | None:
    """The columns of these keys; None if any row has another type, or (unless `only`) another key."""
    import pyarrow as pa
    import pyarrow.json

    from tallybayes.io import arrow

    try:
        schema = pa.schema([(key, _arrow_type(kind, nested)) for key, kind in kinds.items()])
        table = pyarrow.json.read_json(
            pa.BufferReader(data),
            pyarrow.json.ReadOptions(use_threads=False, block_size=len(data) + 1),
            pyarrow.json.ParseOptions(schema, unexpected_field_behavior="ignore" if only else "error"),
        )
        table.validate(full=True)  # An escape can spell half of a surrogate pair, which is not UTF-8.
    except (pa.ArrowException, TypeError, UnicodeError):
        return None
    if table.num_rows != rows:
        return None
    found = dict(zip(kinds, arrow.unchunked(table), strict=True))
    for key, column in found.items():
        values = arrow.to_numpy(column) if kinds[key] is float else None
        if values is not None and (np.abs(values) >= 2.0**53).any():
            return None  # Among fractions, a long whole number would be rounded.
    return found
