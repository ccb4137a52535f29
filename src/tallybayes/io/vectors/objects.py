"""Reading vectors from Python's objects: lists, tuples, arrays and tensors, with any texts among them."""

from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from tallybayes.io import convert
from tallybayes.io.foreign import describe_type
from tallybayes.io.vectors.ragged import (
    NESTED,
    NULL_ITEM,
    BadCell,
    Ragged,
    describe_bad_cell,
    describe_bad_item,
)

_PLAIN_NUMBERS = {float, int, np.float64, np.float32, np.float16, np.int64, np.int32}
_NO_NUMBERS = np.zeros(0, np.float32)


def parse(cells: list[Any], width: int, decimal_comma: bool) -> Ragged:
    """Return the numbers in these cells. A lone number is a vector only if `width` is 1."""
    vectors = [
        _NO_NUMBERS if isinstance(cell, str) else to_vector(cell, row, width == 1)
        for row, cell in enumerate(cells)
    ]
    if any(isinstance(cell, str) for cell in cells):
        from tallybayes.io import arrow
        from tallybayes.io.vectors import text

        texts = arrow.from_strings([cell if isinstance(cell, str) else "" for cell in cells])
        written = text.parse(texts, decimal_comma)
        if not any(map(len, vectors)):
            return written
        pieces = np.split(written.values, np.cumsum(written.lengths)[:-1])
        vectors = [piece if len(piece) else vector for piece, vector in zip(pieces, vectors, strict=True)]
    return Ragged(np.concatenate(vectors), np.fromiter(map(len, vectors), np.int64, len(vectors)))


def to_vector(cell: Any, row: int, allow_scalar: bool) -> np.ndarray[Any, Any]:
    """Convert a cell that is not text to a flat array of numbers, which is empty if the cell is missing."""
    if isinstance(cell, list | tuple):
        return _convert_items(cell, row)
    if convert.is_array(cell):
        try:
            array = np.asanyarray(cell)
        except (TypeError, ValueError, RuntimeError) as error:  # For example, a tensor is on a GPU.
            raise BadCell(row, f"NumPy cannot read this cell {describe_type(cell)}: {error}") from error
        if array.ndim > 1:
            raise BadCell(row, f"{NESTED}, but this has the shape {array.shape}")
        if array.ndim == 1:
            plain = array.dtype.kind in "iuf" and not np.ma.is_masked(array)
            return np.asarray(array) if plain else _convert_items(array.tolist(), row)
        cell = array.tolist()
    if convert.is_missing(cell):
        return _NO_NUMBERS
    if allow_scalar and _is_number(cell):
        return _convert_items([cell], row)
    shown = str(cell) if isinstance(cell, Real | np.bool_) else f"a cell {describe_type(cell)}"
    raise BadCell(row, describe_bad_cell(shown))


def _convert_items(items: list[Any] | tuple[Any, ...], row: int) -> np.ndarray[Any, Any]:
    # NumPy would take True for 1, None for NaN and "2" for 2, so the types are checked first.
    if not set(map(type, items)) <= _PLAIN_NUMBERS:
        items = convert.to_plain_list(items)
        for item in items:
            if isinstance(item, list):
                raise BadCell(row, NESTED)
            if not _is_number(item):
                raise BadCell(row, NULL_ITEM if convert.is_missing(item) else describe_bad_item(item))
    try:
        return np.array(items, np.float64) if items else _NO_NUMBERS
    except (OverflowError, ValueError) as error:
        raise BadCell(row, f"the vector holds a number that is no float ({error})") from error


def _is_number(item: object) -> bool:
    return isinstance(item, Real | Decimal) and not isinstance(item, bool)
