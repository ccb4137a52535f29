"""The rows of a batch as a database would hold them, with the types that the data gives them."""

from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from tallybayes._native import StringColumn
from tallybayes.io import arrow, convert, format_column
from tallybayes.io.batch import Batch, Cells
from tallybayes.kinds.values import Values
from tallybayes.model.model import Model

Table: TypeAlias = dict[str, pa.Array]

_types = pa.types


def make_table(model: Model, batch: Batch, values: list[Values]) -> Table:
    """Return the model's input columns. One that the batch has not by name is as the model read it."""
    read = {column.name: each for column, each in zip(model.schema.columns, values, strict=True)}
    table: Table = {}
    for name in model.schema.inputs:
        if name in batch.columns:
            table[name] = to_array(batch.columns[name])
        elif isinstance(cells := read.get(name), StringColumn):
            table[name] = arrow.from_strings(convert.decode(cells))
        else:
            table[name] = pa.nulls(batch.rows, pa.string()) if cells is None else to_array(np.asarray(cells))
    return table


def name_type(type_: pa.DataType) -> str:
    """Return the SQL type for an Arrow type. What has none, such as a list, is held as text."""
    if _types.is_decimal(type_):
        return f"DECIMAL({type_.precision}, {type_.scale})"
    if _types.is_timestamp(type_):
        return "TIMESTAMPTZ" if type_.tz else "TIMESTAMP"
    names = (
        (_types.is_boolean, "BOOLEAN"),
        (_types.is_uint64, "DECIMAL(20, 0)"),
        (_types.is_integer, "BIGINT"),
        (_types.is_float32, "REAL"),
        (_types.is_float64, "DOUBLE PRECISION"),
        (_types.is_date, "DATE"),
        (_types.is_time, "TIME"),
        (_types.is_duration, "INTERVAL"),
    )
    return next((name for matches, name in names if matches(type_)), "TEXT")


def to_cells(column: pa.Array) -> list[Any]:
    """Return a column as None, booleans, numbers and strings. Times are ISO text, and durations seconds."""
    name = name_type(column.type)
    if name in ("BOOLEAN", "BIGINT", "REAL", "DOUBLE PRECISION"):
        return list(column.to_pylist())
    if name == "INTERVAL":
        return [None if cell is None else cell.total_seconds() for cell in column.to_pylist()]
    if name != "TEXT":
        return list(column.cast(pa.string()).to_pylist())
    texts = convert.decode(convert.to_strings(column))
    return [text if is_valid else None for text, is_valid in zip(texts, arrow.is_valid(column), strict=True)]


def to_array(cells: Cells) -> pa.Array:
    """Convert a column to an Arrow type that a database has, or else to the text that the model reads."""
    try:
        array = cells if isinstance(cells, pa.Array) else _infer_array(cells)
    except (pa.ArrowException, OverflowError, TypeError, ValueError):
        array = None
    if array is not None and _types.is_dictionary(array.type):
        array = format_column.decode_dictionary(array)
    if array is not None and _types.is_float16(array.type):
        array = to_array(array.cast(pa.float32()))
    if array is None or _types.is_decimal256(array.type) or _types.is_null(array.type):
        return arrow.from_strings(convert.decode(convert.to_strings(cells)))
    if arrow.is_string(array.type):  # Bytes that are not UTF-8 are replaced.
        return arrow.from_strings(convert.decode(convert.to_strings(array)), arrow.is_valid(array))
    return array


def _infer_array(cells: Any) -> pa.Array | None:
    """Return None for Python values of several types, which Arrow might convert to one."""
    if isinstance(cells, np.ndarray) and cells.dtype != object:
        return pa.array(cells)
    items = [None if convert.is_missing(cell) else cell for cell in cells]
    types = set(map(type, items)) - {type(None)}
    return pa.array(items) if len(types) == 1 or types == {int, float} else None
