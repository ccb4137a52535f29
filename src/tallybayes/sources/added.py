"""The columns that a writer adds to each row."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np

from tallybayes.arrays import Flags, Floats, Ints

_NUMBER = re.compile(r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?", re.ASCII)


@dataclass(frozen=True, slots=True)
class Choices:
    """Labels by index: row i has `values[codes[i]]`.

    With `offsets`, row i has the list of labels for `codes[offsets[i]:offsets[i + 1]]`.
    """

    values: Sequence[str | int]
    codes: Ints
    offsets: Ints | None = None


@dataclass(frozen=True, slots=True)
class NumberLists:
    """A list of numbers for each row: row i has `values[offsets[i]:offsets[i + 1]]`."""

    values: Floats
    offsets: Ints


Added: TypeAlias = "Floats | Ints | Flags | list[str] | Choices | NumberLists"


def spreadsheet_safe(text: str) -> str:
    """Text that a spreadsheet shows as it is, and does not run as a formula: `=1+1` becomes `'=1+1`."""
    if text.startswith(("=", "+", "-", "@", "\t", "\r")) and not _NUMBER.fullmatch(text):
        return "'" + text
    return text


def as_python(column: Added) -> list[Any]:
    """The column's cells as plain values."""
    if isinstance(column, list):
        return column
    if isinstance(column, np.ndarray):
        return list(column.tolist())
    if isinstance(column, Choices):
        items = [column.values[code] for code in column.codes.tolist()]
        items = [item if isinstance(item, str) else int(item) for item in items]
    else:
        items = column.values.tolist()
    if column.offsets is None:
        return items
    bounds = column.offsets.tolist()
    return [items[start:end] for start, end in pairwise(bounds)]


def as_arrow(column: Added) -> Any:
    """The column as an Arrow array."""
    from tallybayes.sources import columns

    if isinstance(column, list):
        return columns.from_strings(column)
    if isinstance(column, np.ndarray):
        return columns.from_numpy(column.astype(np.float64) if column.dtype.kind == "f" else column)
    if isinstance(column, NumberLists):
        items = columns.from_numpy(column.values.astype(np.float64))
    elif len(column.values) and not isinstance(column.values[0], str):
        items = columns.from_numpy(np.array(column.values, np.int64)[column.codes])
    else:
        items = columns.from_strings(list(map(str, column.values))).take(columns.from_numpy(column.codes))
    return items if column.offsets is None else columns.from_lists(column.offsets, items)
