"""Spelling cells as categories. Arrow stores an interval or a period in a form that nobody writes."""

import re
from typing import Any

import numpy as np

from tallybayes._native import StringColumn
from tallybayes.io import convert
from tallybayes.io.batch import Cells

HAS_SPELLINGS = re.compile(
    rb"""[(\[{]|b['"]|-?\d+(?:\.\d|e[-+]| day|-\d\d|Q\d)|-?P\d|[A-Z]\w*\.\w+$|[^|]*\||[0-9a-f]{8}-"""
)
"""Matches the start of a value that some other container would spell differently."""

_NOT_ARROW = (list, np.ndarray)
_PANDAS_TYPES = ("pandas.interval", "pandas.period")


def to_categories(cells: Cells) -> StringColumn:
    """Spell each cell as a category. Unlike `convert.to_strings`, this looks through how Arrow stores it."""
    if not is_stored_indirectly(cells):
        return convert.to_strings(cells).to_categories()
    from tallybayes.io import format_column

    array: Any = cells
    if hasattr(array, "dictionary"):
        return to_categories(format_column.decode_dictionary(array))
    codes, distinct = array.type.to_pandas_dtype().__from_arrow__(array).factorize()
    return StringColumn.from_strings(["", *map(str, distinct)])[codes.astype(np.int64) + 1].to_categories()


def is_stored_indirectly(cells: Cells) -> bool:
    """Whether these are pandas' intervals or periods in Arrow, or a dictionary of anything but text."""
    if isinstance(cells, _NOT_ARROW):
        return False
    if hasattr(cells, "dictionary"):
        return "string" not in str(cells.type.value_type)
    return getattr(cells.type, "extension_name", None) in _PANDAS_TYPES


def holds_ranges(cells: Cells) -> bool:
    """Whether these are pandas' intervals or periods in Arrow, in a dictionary or not."""
    type_ = getattr(cells, "type", None)
    type_ = type_.value_type if hasattr(cells, "dictionary") else type_  # type: ignore[union-attr]
    return getattr(type_, "extension_name", None) in _PANDAS_TYPES
