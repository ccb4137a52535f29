"""Finding whether a column holds vectors, and how long they are."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from tallybayes.io import convert, numbers
from tallybayes.io.batch import Cells
from tallybayes.io.vectors import notation, objects
from tallybayes.io.vectors.ragged import BadCell

if TYPE_CHECKING:
    import pyarrow as pa

_SAMPLED_CELLS = 300
"""The width is found from this many cells, which are the first that are not missing."""

_PROBED_CELLS = 20
"""Inference gives up on a column if none of this many first cells holds a vector."""


def find_width(parts: Sequence[Cells], strict: bool) -> int | None:
    """Return the commonest length of the vectors in a column's first cells, or None if there are none.

    `strict` is for a column that the user has not named. Then four in five of the cells that are not
    missing must be lists of floats of one length, which is at least 2, and text must be in square brackets.
    Whole numbers are enough only in a matrix, or in lists whose type fixes their length.
    """
    counts: Counter[int] = Counter()
    seen = 0
    for length in _measure_parts(parts, strict):
        if length == 0:
            continue
        seen += 1
        if length is not None:
            counts[length] += 1
        if seen == _SAMPLED_CELLS or (strict and seen == _PROBED_CELLS and not counts):
            break
    if not counts:
        return None
    [(width, count)] = counts.most_common(1)
    return None if strict and (width < 2 or 5 * count < 4 * seen) else width


def _measure_parts(parts: Sequence[Cells], strict: bool) -> Iterator[int | None]:
    """Yield each cell's length, or None if it is no vector. A missing cell gives 0, or is skipped."""
    for cells in parts:
        if not isinstance(cells, list | np.ndarray):
            yield from _measure_arrow(cells, strict)
        elif isinstance(cells, np.ndarray) and cells.dtype.kind not in "OUT":
            length = 1 if cells.dtype.kind in "iuf" and not strict else None
            yield from [length] * min(int(np.count_nonzero(cells == cells)), _SAMPLED_CELLS)
        else:
            yield from (_measure_cell(cell, strict) for cell in cells if cell is not None)


def _measure_arrow(cells: pa.Array, strict: bool) -> Iterable[int | None]:
    import pyarrow as pa

    from tallybayes.io import arrow

    cells = arrow.to_storage(cells)
    type_ = cells.type
    if arrow.is_list(type_):
        may_be_whole = not strict or pa.types.is_fixed_size_list(type_)
        if pa.types.is_floating(type_.value_type) or (arrow.is_number(type_.value_type) and may_be_whole):
            lengths = arrow.list_spans(cells)[1]
            return [int(length) for length in lengths[lengths > 0][:_SAMPLED_CELLS]]
        present = arrow.list_spans(cells)[1] > 0
        may_hold_vectors = pa.types.is_decimal(type_.value_type)
    elif arrow.is_string(type_):
        present = np.diff(arrow.to_spans(cells)[1]) > 0
        may_hold_vectors = True
    else:
        present = arrow.is_valid(cells)
        is_scalar = arrow.is_number(type_) or pa.types.is_decimal(type_)
        values_type = type_.value_type if pa.types.is_dictionary(type_) else type_
        is_text = arrow.is_string(values_type) or pa.types.is_string_view(values_type)
        may_hold_vectors = is_text or (is_scalar and not strict)
    if not may_hold_vectors:
        return [None] * min(int(np.count_nonzero(present)), _SAMPLED_CELLS)
    return (_measure_cell(cells[int(row)].as_py(), strict) for row in np.flatnonzero(present))


def _measure_cell(cell: Any, strict: bool) -> int | None:
    if isinstance(cell, str):
        is_missing = len(cell) < 32 and cell.strip().lower() in numbers.MISSING
        return 0 if is_missing else notation.measure(cell, strict)
    if strict and not isinstance(cell, list | tuple) and not convert.is_array(cell):
        return 0 if convert.is_missing(cell) else None
    if isinstance(cell, list | tuple) and any(item is None for item in cell):
        # A null does not hide a vector, just as in a typed column. Reading it will name the row.
        length = _measure_cell([item for item in cell if item is not None], strict)
        return len(cell) if length else None
    try:
        vector = objects.to_vector(cell, 0, not strict)
    except BadCell:
        return None
    return None if strict and len(vector) and not _holds_floats(cell, vector) else len(vector)


def _holds_floats(cell: Any, vector: np.ndarray[Any, Any]) -> bool:
    """Whether some item of the cell has a float type, or is not a whole number."""
    items = cell if isinstance(cell, list | tuple) else np.asarray(cell)
    return any(isinstance(item, float | np.floating) for item in items) or bool((vector % 1).any())
