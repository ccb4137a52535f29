"""Columns that hold a vector in each cell, such as embeddings: reading them, and finding their width.

`typed` reads Arrow's lists, `objects` reads Python's lists and arrays, and `text` reads vectors that are
written out. Each gives a `Ragged`, which is checked here. `width` is what inference asks.
"""

import numpy as np

from tallybayes._util.typing import Floats
from tallybayes.errors import TallyError, count_of
from tallybayes.io import sizes
from tallybayes.io.batch import Batch, Cells
from tallybayes.io.vectors import objects
from tallybayes.io.vectors.ragged import BadCell, Ragged, find_row
from tallybayes.io.vectors.width import find_width

__all__ = ["find_width", "read_vectors"]


def read_vectors(batch: Batch, name: str, width: int) -> Floats:
    """Return a column as a C-contiguous matrix of float32 or float64, with zeros for a missing cell.

    The matrix may share the column's memory, so it must not be changed. A cell that is neither missing
    nor `width` finite numbers raises a `TallyError` that names its row.
    """
    cells = batch.columns[name]
    step = max(sizes.PARSED_VECTOR_NUMBERS // width, 1)
    if not isinstance(cells, list | np.ndarray):
        from tallybayes.io import arrow

        if arrow.is_list(arrow.storage_type(cells.type)):
            step = max(batch.rows, 1)  # Taken whole, these need no copy.
    pieces = []
    for start in range(0, batch.rows, step):
        try:
            ragged = _parse(cells[start : start + step], width, batch.decimal_comma)
            pieces.append(_to_matrix(ragged, width))
        except BadCell as bad:
            raise TallyError(f"{batch.where(start + bad.row)}, column {name!r}: {bad.cause}") from None
    return pieces[0] if len(pieces) == 1 else np.concatenate([np.zeros((0, width), np.float32), *pieces])


def _parse(cells: Cells, width: int, decimal_comma: bool) -> Ragged:
    if isinstance(cells, list | np.ndarray):
        return objects.parse(list(cells), width, decimal_comma)
    from tallybayes.io import arrow
    from tallybayes.io.vectors import typed

    cells = typed.unwrap(cells)
    if arrow.is_list(cells.type):
        return typed.parse(cells)
    if arrow.is_string(cells.type):
        from tallybayes.io.vectors import text

        return text.parse(cells, decimal_comma)
    from tallybayes.io import format_column

    return objects.parse(format_column.to_python(cells), width, decimal_comma)


def _to_matrix(ragged: Ragged, width: int) -> Floats:
    """Check that every vector is `width` finite numbers, and give each one a row."""
    values, lengths = ragged
    present = lengths > 0
    if (wrong := present & (lengths != width)).any():
        row = int(wrong.argmax())
        raise BadCell(
            row,
            f"the vector has {count_of(int(lengths[row]), 'number')}, but the column's vectors have "
            f"{width:,}; make them all in the same way",
        )
    if values.dtype not in (np.float32, np.float64):
        values = values.astype(np.float32 if values.dtype.itemsize <= 2 else np.float64)
    # The extremes show any NaN or infinity, and finding them needs no array of flags.
    if len(values) and not (np.isfinite(values.min()) and np.isfinite(values.max())):
        item = int(np.isfinite(values).argmin())
        found = "NaN" if np.isnan(values[item]) else "infinity"
        raise BadCell(find_row(lengths, item), f"the vector holds {found}; correct or empty the cell")
    if present.all():
        return np.require(values, requirements=["C", "A"]).reshape(-1, width)
    matrix = np.zeros((len(lengths), width), values.dtype)
    matrix[present] = values.reshape(-1, width)
    return matrix
