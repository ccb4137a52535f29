"""What the encoders share: the input's own columns, and the choice of a way to format them.

The text formats have two paths that give the same bytes. A short batch is formatted value by value, which
spares a new process the import of PyArrow's kernels, and so is anything for a terminal. Everything else is
formatted a column at a time, which is much faster.
"""

from __future__ import annotations

from collections.abc import Iterable
from itertools import compress
from typing import Any

import numpy as np

from tallybayes._util.typing import Flags
from tallybayes.errors import TallyError
from tallybayes.io import convert, header, sizes
from tallybayes.io.batch import Batch, Cells, Fields, FileCells
from tallybayes.io.writers.output_columns import AddedColumns


def input_fields(batch: Batch, added: AddedColumns) -> Fields:
    """Return the input's own columns, and raise if one has the name of an added column."""
    if batch.raw_rows is None:
        fields = [(name, _to_file_cells(cells)) for name, cells in batch.columns.items()]
    else:
        fields = batch.raw_rows.all_fields()
    for name, _ in fields:
        if name.strip() in added:
            raise TallyError(
                f"{batch.origin} already has a column {name.strip()!r}; "
                "give the new columns other names with --prefix, such as --prefix new_"
            )
    return fields


def _to_file_cells(cells: Cells) -> FileCells:
    if isinstance(cells, np.ndarray):
        cells = cells.tolist()
    return convert.unwrap_arrays(cells) if isinstance(cells, list) else cells


def to_list(cells: FileCells) -> list[Any]:
    """Convert a column to built-in values, with dates and times as text."""
    if isinstance(cells, list):
        return cells
    if str(cells.type) == "string":
        return list(cells.to_pylist())
    from tallybayes.io import format_column

    return format_column.to_python(cells)


def is_short(batch: Batch, fields: Fields) -> bool:
    """Whether the batch is small and simple enough to be formatted without PyArrow's kernels."""
    simple = all(isinstance(cells, list) or str(cells.type) == "string" for _, cells in fields)
    return not batch.rows or (batch.rows <= sizes.SHORT_OUTPUT_ROWS and simple)


def is_text(cells: list[Any]) -> bool:
    """Whether every cell is a string."""
    return set(map(type, cells)) <= {str}


def encode_lines(lines: Iterable[str], keep: Flags | None) -> bytes:
    """Join the lines that `keep` selects, each with a line break after it."""
    kept = list(lines if keep is None else compress(lines, keep.tolist()))
    return "\n".join([*kept, ""]).encode(errors="backslashreplace")


class TableColumns:
    """The columns of an output table. The first batch fixes them, and later ones must fit."""

    def __init__(self) -> None:
        self.names: list[str] | None = None

    def align(self, batch: Batch, added: AddedColumns) -> Fields:
        """Return the batch's fields in the table's order, with empty cells for any that it lacks."""
        fields = input_fields(batch, added)
        names = [name for name, _ in fields]
        if self.names is None:
            self.names = names
        if names == self.names:
            return fields
        table_keys = header.deduplicate(list(map(header.fold_name, self.names)))
        keys = header.deduplicate(list(map(header.fold_name, names)))
        for name, key in zip(names, keys, strict=True):
            if key not in table_keys:
                raise TallyError(
                    f"{batch.origin} has a column {name!r} that the rows written before lack; "
                    "write JSON Lines (--output-format jsonl), or give one file at a time"
                )
        found = {key: cells for key, (_, cells) in zip(keys, fields, strict=True)}
        return [
            (name, found.get(key, [None] * batch.rows))
            for name, key in zip(self.names, table_keys, strict=True)
        ]
