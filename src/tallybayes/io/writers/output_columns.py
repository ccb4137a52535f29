"""The columns that a `Writer` adds to the input's rows, and their conversion to Python and Arrow."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from tallybayes._util.typing import Flags, Floats, Ints

if TYPE_CHECKING:
    import pyarrow as pa


@dataclass(frozen=True, slots=True)
class DictionaryColumn:
    """Labels stored by index: row i has the label `values[codes[i]]`.

    With `offsets`, row i has a list of labels, whose indices are `codes[offsets[i]:offsets[i + 1]]`.
    """

    values: Sequence[str | int]
    codes: Ints
    offsets: Ints | None = None


@dataclass(frozen=True, slots=True)
class NumberLists:
    """A list of numbers for each row: row i has `values[offsets[i]:offsets[i + 1]]`."""

    values: Floats
    offsets: Ints


OutputColumn: TypeAlias = "Floats | Ints | Flags | list[str] | DictionaryColumn | NumberLists"
AddedColumns: TypeAlias = Mapping[str, OutputColumn]


def has_floats(column: OutputColumn) -> bool:
    """Whether the column holds floats, or lists of them."""
    return isinstance(column, NumberLists) or (isinstance(column, np.ndarray) and column.dtype.kind == "f")


def round_floats(column: OutputColumn) -> OutputColumn:
    """Shorten a column of floats, or of lists of them, for a person to read. Return any other as it is."""
    if isinstance(column, NumberLists):
        return NumberLists(_round_each(column.values), column.offsets)
    if isinstance(column, np.ndarray) and column.dtype.kind == "f":
        return _round_each(column)
    return column


def _round_each(values: np.ndarray[Any, Any]) -> Floats:
    from tallybayes.io.format_value import round_for_display

    return np.array([round_for_display(value) for value in values.tolist()], np.float64)


def to_python(column: OutputColumn) -> list[Any]:
    """Convert the column to a list of built-in values."""
    if isinstance(column, list):
        return column
    if isinstance(column, np.ndarray):
        return list(column.tolist())
    if isinstance(column, DictionaryColumn):
        items = [column.values[code] for code in column.codes.tolist()]
        items = [item if isinstance(item, str) else int(item) for item in items]
    else:
        items = column.values.tolist()
    if column.offsets is None:
        return items
    bounds = column.offsets.tolist()
    return [items[start:end] for start, end in pairwise(bounds)]


def to_arrow(column: OutputColumn) -> pa.Array:
    """Convert the column to an Arrow array."""
    from tallybayes.io import arrow

    if isinstance(column, list):
        return arrow.from_strings(column)
    if isinstance(column, np.ndarray):
        return arrow.from_numpy(column.astype(np.float64) if column.dtype.kind == "f" else column)
    if isinstance(column, NumberLists):
        items = arrow.from_numpy(column.values.astype(np.float64))
    elif len(column.values) and not isinstance(column.values[0], str):
        items = arrow.from_numpy(np.array(column.values, np.int64)[column.codes])
    else:
        items = arrow.from_strings(list(map(str, column.values))).take(arrow.from_numpy(column.codes))
    return items if column.offsets is None else arrow.from_lists(column.offsets, items)
