"""`Held`: every row of a source, read once and kept, to be gone over again or given back in another order."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from tallybayes.arrays import Ints
from tallybayes.sources import columns, header, vectors
from tallybayes.sources.batch import Batch, Cells, Original
from tallybayes.sources.jsonl import Objects
from tallybayes.sources.memory import Memory

_BATCH_BYTES = 128 * 2**20  # Far below the 2 GiB that an Arrow array of strings can hold.


class Held(Memory):
    """At least one batch, read with all its columns."""

    def __init__(self, batches: Iterable[Batch], label: str) -> None:
        self.all, self.label = list(batches), label
        self.batch = self.all[0]

    def batches(self, wanted: Sequence[str] = (), *, only: bool = False) -> Iterator[Batch]:
        return iter(self.all)

    def reordered(self, order: Ints) -> Iterator[tuple[Ints, Batch]]:
        """These rows, numbered from 0 across all the batches, as batches for a `Writer`; at least one."""
        batches = [batch for batch in self.all if batch.rows] or self.all[:1]
        own = [_fields(batch) for batch in batches]
        whole = [self._labelled(batch, fields) for batch, fields in zip(batches, own, strict=True)]
        fields = _joined(whole, [batch.rows for batch in batches])
        formats = {batch.original.format if batch.original else None for batch in batches}
        unchanged = list(map(len, own)) == list(map(len, whole))
        format = (formats.pop() if len(formats) == 1 and unchanged else None) or "csv"
        raw = [batch.original.raw for batch in batches] if format != "csv" else [None]
        unparsed = None if raw[0] is None else list(chain.from_iterable(map(_unparsed, raw)))
        size = sum(column.size for _, column in fields) + sum(map(len, unparsed or ()))
        origin = batches[0].origin
        for rows in np.array_split(order, min(size // _BATCH_BYTES, len(order)) + 1):
            kept: Any = unparsed and [unparsed[row] for row in rows.tolist()]
            if format == "jsonl":
                bounds = columns.offsets_of(kept)
                kept = Objects(b"".join(kept), bounds[:-1], bounds[1:], origin or "", 0)
            original = Original(format, [(name, column.take(rows)) for name, column in fields], kept)
            yield rows, Batch({}, len(rows), origin, original=original)

    def _labelled(self, batch: Batch, fields: list[tuple[str, Cells]]) -> list[tuple[str, Cells]]:
        """The fields, with the label of `LABEL=PATH` if they lack it."""
        names = {header.folded(name) for name, _ in fields}
        if self.label in batch.columns and header.folded(self.label) not in names:
            cells = batch.columns[self.label]
            if any(cell is not None for cell in _python(cells[:1])):
                return [*fields, (self.label, cells)]
        return fields


class _Column:
    """One field of every batch, end to end: in Arrow if they all have one Arrow type, or else as a list."""

    def __init__(self, pieces: list[Cells | None], lengths: list[int]) -> None:
        kinds = {getattr(piece, "type", None) for piece in pieces if piece is not None}
        self.kind = kinds.pop() if len(kinds) == 1 else None
        pairs = zip(pieces, lengths, strict=True)
        if self.kind is None:
            self.cells = list(chain.from_iterable([None] * n if c is None else _python(c) for c, n in pairs))
            self.size = sum(len(cell) if isinstance(cell, str) else 8 for cell in self.cells)
            return
        textual = pa.types.is_string(self.kind) or pa.types.is_string_view(self.kind)
        roomy = pa.large_string() if textual else self.kind
        whole = pa.concat_arrays([pa.nulls(n, roomy) if c is None else c.cast(roomy) for c, n in pairs])
        self.cells, self.size = whole, whole.nbytes

    def take(self, rows: Ints) -> Cells:
        cells: Any = self.cells
        if self.kind is None:
            return [cells[row] for row in rows.tolist()]
        return cells.take(columns.from_numpy(rows)).cast(self.kind)


def _fields(batch: Batch) -> list[tuple[str, Cells]]:
    original: Original | None = batch.original
    if original is None:
        return [(name, _from_memory(cells)) for name, cells in batch.columns.items()]
    return original.raw.fields() if original.fields is None else original.fields


def _from_memory(cells: Cells) -> Cells:
    """A caller's column in Arrow, or as text if its cells are of no one type."""
    if not isinstance(cells, list | np.ndarray):
        return cells
    try:
        return pa.array(cells, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError, ValueError):
        return vectors.from_python(list(cells))


def _joined(batches: list[list[tuple[str, Cells]]], lengths: list[int]) -> list[tuple[str, _Column]]:
    """Every field that any batch has, under its first spelling. A batch that lacks it has empty cells."""
    found: dict[str, tuple[str, list[Cells | None]]] = {}
    for at, fields in enumerate(batches):
        keys = header.distinct([header.folded(name) for name, _ in fields])
        for key, (name, cells) in zip(keys, fields, strict=True):
            if key not in found:
                found[key] = name, [None] * len(batches)
            found[key][1][at] = cells
    return [(name, _Column(pieces, lengths)) for name, pieces in found.values()]


def _python(cells: Cells) -> list[Any]:
    return cells if isinstance(cells, list) else vectors.to_python(cells)


def _unparsed(raw: Any) -> Any:
    if not isinstance(raw, Objects):
        return raw
    return [raw.data[start:end] for start, end in zip(raw.starts.tolist(), raw.ends.tolist(), strict=True)]
