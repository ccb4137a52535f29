"""`RecordBatchSource`: a stream of Arrow record batches, or a Hugging Face dataset, in bounded memory."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

import pyarrow as pa

from tallybayes.errors import TallyError, quote_all
from tallybayes.io import arrow, huggingface, memory, sizes
from tallybayes.io.batch import Batch
from tallybayes.io.foreign import describe_type, is_instance, refuse_dataset_dict
from tallybayes.io.memory import put_back

_READ_ONCE = "a generator or a reader can be read only once, so make a new one"


class RecordBatchSource:
    """The rows of X, which is an iterable of Arrow record batches or tables, or a Hugging Face dataset.

    `extra_columns` are whole columns that are passed apart from X, such as the labels. Each batch gets
    its slice of them. `started` is for a caller that has begun to iterate over X: it must give all of X's
    items, and the first pass reads it in place of X.
    """

    from_file = False

    def __init__(
        self,
        X: Any,
        extra_columns: Mapping[str, Any] | None = None,
        *,
        started: Iterator[object] | None = None,
    ) -> None:
        refuse_dataset_dict(X)
        self.extra_columns = memory.to_columns(extra_columns)
        self.rereadable = not isinstance(X, Iterator | pa.RecordBatchReader)
        self._data = X
        self._started = started
        self._peeked: Iterator[Batch] | None = None
        self._used = False
        self._rows: int | None = None  # The number of rows is known once a pass has reached the end.
        if is_instance(X, "datasets", "Dataset"):
            memory.check_lengths(self.extra_columns, len(X))

    def peek(self) -> Batch:
        """Return the first batch as X holds it, without the extra columns. The next pass still has it."""
        rest = self._read()
        first = list(islice(rest, 1))
        self._peeked = put_back(first, rest) if first else rest
        return first[0] if first else memory.batch_from_rows([])

    def batches(self, wanted: Sequence[str] = (), *, only: bool = False) -> Iterator[Batch]:
        """Yield the rows in order, numbered across the batches. An empty stream gives one empty batch."""
        if self._used and not self.rereadable:
            raise TallyError(f"the stream of record batches is used up; {_READ_ONCE}")
        self._used = True
        done, batch = 0, None
        for batch in self._read():
            end = done + batch.rows
            for name, cells in self.extra_columns.items():
                if len(cells) < end:
                    raise TallyError(f"there are at least {end:,} rows, but {len(cells):,} values of {name}")
            extra = {name: cells[done:end] for name, cells in self.extra_columns.items()}
            if not end:  # The stream is empty. A caller may stop at an empty batch, so check first.
                self._check_total(0)
            yield memory.prepare_batch(batch, wanted, extra, only, done)
            done = end
        self._check_total(done)
        if batch is None:
            yield memory.prepare_batch(memory.batch_from_rows([]), wanted, self.extra_columns, only)

    def _read(self) -> Iterator[Batch]:
        if self._peeked is not None:
            peeked, self._peeked = self._peeked, None
            return peeked
        items, self._started = self._started or self._data, None
        if huggingface.is_dataset(items):
            if not huggingface.is_stored_as_arrow(items):
                return huggingface.read_python(items)
            items = huggingface.read_tables(items)
        schema = items.schema if isinstance(items, pa.RecordBatchReader) else None
        return _gather(_check_items(items, schema))

    def _check_total(self, rows: int) -> None:
        if self._rows not in (None, rows):
            raise TallyError(
                f"the stream gave {self._rows:,} rows at first, but {rows:,} when read again; "
                "it must give the same rows each time"
            )
        self._rows = rows
        memory.check_lengths(self.extra_columns, rows, "" if rows or self.rereadable else f"; {_READ_ONCE}")


def _check_items(items: Iterable[object], schema: pa.Schema | None) -> Iterator[pa.RecordBatch]:
    """Yield the record batches that have rows, or one empty batch if none has but the columns are known.

    All must have the same column names, in any order. Their types may differ, since Arrow infers the
    types of each batch by itself when it is made from Python values.
    """
    rows = 0
    for index, item in enumerate(items):
        if not isinstance(item, pa.RecordBatch | pa.Table):
            raise TallyError(
                f"item {index:,} of the stream is {describe_type(item)}; "
                "every item must be an Arrow record batch or table"
            )
        if schema is None:
            schema = item.schema
        elif item.schema != schema and sorted(item.schema.names) != sorted(schema.names):
            raise TallyError(
                f"batch {index:,} of the stream, at row {rows}, has the columns "
                f"{quote_all(item.schema.names)}, "
                f"but the first has {quote_all(schema.names)}; give every batch the same columns"
            )
        rows += item.num_rows
        yield from filter(len, _split_table(item) if isinstance(item, pa.Table) else [item])
    if not rows and schema is not None:
        yield pa.RecordBatch.from_arrays([pa.nulls(0, field.type) for field in schema], schema.names)


def _split_table(table: pa.Table) -> list[pa.RecordBatch]:
    """Return a table's record batches. A shuffled dataset has a chunk for each row, so join those first."""
    if table.num_rows <= sizes.DATASET_ROWS and _measure(table) < sizes.BLOCK_BYTES:
        with suppress(pa.ArrowException):
            table = table.combine_chunks()
    return list(table.to_batches())


def _gather(pieces: Iterable[pa.RecordBatch]) -> Iterator[Batch]:
    """Join runs of small record batches, because each batch has a fixed cost. Large ones are not copied."""
    waiting: list[pa.RecordBatch] = []
    rows = size = 0
    for piece in pieces:
        piece_size = _measure(piece)
        if waiting and (_is_enough(piece.num_rows, piece_size) or piece.schema != waiting[0].schema):
            yield from _join(waiting)
            waiting, rows, size = [], 0, 0
        waiting.append(piece)
        rows, size = rows + piece.num_rows, size + piece_size
        if _is_enough(rows, size):
            yield from _join(waiting)
            waiting, rows, size = [], 0, 0
    if waiting:
        yield from _join(waiting)


def _is_enough(rows: int, size: int) -> bool:
    return rows >= sizes.GATHERED_ROWS or size >= sizes.BLOCK_BYTES


def _measure(piece: pa.RecordBatch | pa.Table) -> int:
    try:
        return int(piece.nbytes)
    except pa.ArrowException:  # Not every version of PyArrow can measure a slice of every type.
        return int(piece.get_total_buffer_size())


def _join(pieces: list[pa.RecordBatch]) -> list[Batch]:
    """Make one batch of record batches that share a schema, or one of each if Arrow cannot join them."""
    try:
        groups = [
            arrow.combine_chunks(pa.Table.from_batches(pieces)) if len(pieces) > 1 else pieces[0].columns
        ]
    except pa.ArrowException:  # For example, their dictionaries together overflow an 8-bit index.
        groups = [piece.columns for piece in pieces]
    names = pieces[0].schema.names
    return [memory.batch_from_columns(zip(names, columns, strict=True)) for columns in groups]
