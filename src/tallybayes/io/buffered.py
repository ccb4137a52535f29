"""`BufferedSource`: rows that are read once and kept, so that they can be read again or reordered."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from tallybayes._util.typing import Ints
from tallybayes.io import arrow, convert, format_column, header, sizes
from tallybayes.io.batch import Batch, Cells, Fields, FileCells, RawRows
from tallybayes.io.readers.jsonl import JsonRows


class BufferedSource:
    """Holds batches in memory. There must be at least one, and they must have all their columns."""

    rereadable = True

    def __init__(self, batches: Iterable[Batch], label: str) -> None:
        self.stored = list(batches)
        self.label = label
        self.from_file = self.stored[0].from_file

    def batches(self, wanted: Sequence[str] = (), *, only: bool = False) -> Iterator[Batch]:
        """Yield the stored batches. Their columns keep the names that they were first read under."""
        return iter(self.stored)

    def reorder(self, order: Ints) -> Iterator[tuple[Ints, Batch]]:
        """Yield the rows in `order`, which numbers them from 0 across all the stored batches.

        Each item is a slice of `order` and a batch of those rows. There is at least one. The batches are
        for a `Writer`: their cells are in `raw_rows.fields`, and `columns` is empty.
        """
        batches = [batch for batch in self.stored if batch.rows] or self.stored[:1]
        own_fields = [_own_fields(batch) for batch in batches]
        fields = [self._add_label(batch, own) for batch, own in zip(batches, own_fields, strict=True)]
        columns = _concatenate(fields, [batch.rows for batch in batches])

        # The unparsed rows can be copied only if they share one format and no label was added to them.
        formats = {batch.format for batch in batches}
        copyable = len(formats) == 1 and list(map(len, own_fields)) == list(map(len, fields))
        format = (formats.pop() if copyable else None) or "csv"
        raws = [batch.raw_rows for batch in batches if copyable and batch.raw_rows]
        lines = [line for raw in raws for line in raw.lines or ()]
        messages = [message for raw in raws for message in raw.messages or ()]
        objects = [row for raw in raws if raw.objects is not None for row in raw.objects.split()]

        size = sum(column.size for _, column in columns) + sum(map(len, chain(lines, messages, objects)))
        origin = batches[0].origin
        for rows in np.array_split(order, min(size // sizes.REORDERED_BATCH_BYTES, len(order)) + 1):
            raw = RawRows(format, [(name, column.take(rows)) for name, column in columns])
            if lines:
                raw.lines = [lines[row] for row in rows.tolist()]
            if messages:
                raw.messages = [messages[row] for row in rows.tolist()]
            if objects:
                chosen = [objects[row] for row in rows.tolist()]
                offsets = arrow.compute_offsets(chosen)
                raw.objects = JsonRows(b"".join(chosen), offsets[:-1], offsets[1:], origin, 0)
            yield rows, Batch({}, len(rows), origin, raw_rows=raw, from_file=self.from_file)

    def _add_label(self, batch: Batch, fields: Fields) -> Fields:
        """Append the label that `LABEL=PATH` gave the rows, unless the fields have it already."""
        names = {header.fold_name(name) for name, _ in fields}
        is_added = self.label in batch.columns and self.label not in batch.derived
        if is_added and header.fold_name(self.label) not in names:
            cells = batch.columns[self.label]
            if any(cell is not None for cell in _to_list(cells[:1])):
                return [*fields, (self.label, cells)]
        return fields


class _Column:
    """One field of every batch, end to end. It is an Arrow array if the pieces share a type, else a list."""

    def __init__(self, pieces: list[FileCells | None], lengths: list[int]) -> None:
        types = {getattr(piece, "type", None) for piece in pieces if piece is not None}
        self.type = types.pop() if len(types) == 1 else None
        self.cells: FileCells
        if self.type is not None and self.type.num_fields and "string_view" in str(self.type):
            self.type = None  # Arrow cannot take rows from polars' nested strings.
        if self.type is None:
            pairs = zip(pieces, lengths, strict=True)
            self.cells = list(chain.from_iterable([None] * n if p is None else _to_list(p) for p, n in pairs))
            self.size = sum(len(cell) if isinstance(cell, str) else 8 for cell in self.cells)
            return
        is_text = pa.types.is_string(self.type) or pa.types.is_string_view(self.type)
        wide = pa.large_string() if is_text else self.type  # Together, the pieces may pass 2 GiB.
        arrays: Iterator[tuple[pa.Array, int]] = zip(pieces, lengths, strict=True)
        whole = pa.concat_arrays([pa.nulls(n, wide) if a is None else a.cast(wide) for a, n in arrays])
        self.cells, self.size = whole, whole.get_total_buffer_size()

    def take(self, rows: Ints) -> FileCells:
        if isinstance(self.cells, list):
            return [self.cells[row] for row in rows.tolist()]
        return self.cells.take(arrow.from_numpy(rows)).cast(self.type)


def _own_fields(batch: Batch) -> Fields:
    """Return the columns that the input itself holds."""
    if batch.raw_rows is None:
        return [
            (name, _to_arrow(cells)) for name, cells in batch.columns.items() if not batch.derived.get(name)
        ]
    return batch.raw_rows.all_fields()


def _to_arrow(cells: Cells) -> pa.Array:
    """Convert a Python caller's column to Arrow. Cells of mixed types become text."""
    if not isinstance(cells, list | np.ndarray):
        return cells
    if (isinstance(cells, list) or cells.dtype == object) and not _are_like_arrays(cells):
        cells = convert.unwrap_arrays(list(cells))
    try:
        return pa.array(cells, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError, ValueError):
        return format_column.from_python(convert.unwrap_arrays(list(cells)))


def _are_like_arrays(cells: Iterable[Any]) -> bool:
    """Whether the cells are NumPy arrays of one type, which Arrow copies without making Python's floats."""
    present = (cell for cell in cells if not convert.is_missing(cell))
    first = next(present, None)
    return type(first) is np.ndarray and all(
        type(cell) is np.ndarray and cell.dtype == first.dtype for cell in present
    )


def _to_list(cells: Cells) -> list[Any]:
    return cells if isinstance(cells, list) else format_column.to_python(cells)


def _concatenate(batches: list[Fields], lengths: list[int]) -> list[tuple[str, _Column]]:
    """Join each field across the batches, under the first name it had. Where it is absent, it is null."""
    found: dict[str, tuple[str, list[FileCells | None]]] = {}
    for index, fields in enumerate(batches):
        keys = header.deduplicate([header.fold_name(name) for name, _ in fields])
        for key, (name, cells) in zip(keys, fields, strict=True):
            if key not in found:
                found[key] = name, [None] * len(batches)
            found[key][1][index] = cells
    return [(name, _Column(pieces, lengths)) for name, pieces in found.values()]
