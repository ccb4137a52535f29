"""Parquet."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import pyarrow as pa
import pyarrow.parquet

from tallybayes.errors import TallyError
from tallybayes.io import arrow, header, sizes
from tallybayes.io.batch import Batch, RawRows
from tallybayes.io.readers.request import FilePart, Request
from tallybayes.io.stream import Stream


@contextmanager
def _opened(path: str, name: str) -> Iterator[Any]:
    try:
        with pa.OSFile(path) as handle:  # Given a path, PyArrow would take `s3:…` for an address.
            yield pyarrow.parquet.ParquetFile(
                handle, buffer_size=sizes.PARQUET_BUFFER_BYTES, pre_buffer=False
            )
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        raise TallyError(
            f"cannot read {name} as Parquet ({error}); if it is in another format, name that with --format"
        ) from error


def row_groups(source: FilePart) -> list[FilePart]:
    """The file as one source for each row group."""
    assert source.path is not None
    parts, done = [], 0
    with _opened(source.path, source.name) as file:
        for group in range(file.num_row_groups):
            parts.append(replace(source, row_group=group, first_row=done))
            done += file.metadata.row_group(group).num_rows
    return parts or [source]


def read(stream: Stream, source: FilePart, request: Request) -> Iterator[Batch]:
    """Columns with the types that the file gives them."""
    with stream.on_disk() as path, _opened(path, source.name) as file:
        schema = file.schema_arrow
        positions = header.find_columns(schema.names, request.wanted, source.name)
        chosen = {name: index for name, index in positions.items() if name in request.wanted}
        partial = request.only and 0 < len(chosen) < len(positions)
        if not partial:
            chosen = {
                name: index for name, index in positions.items() if not name.startswith("__index_level_")
            }
        selected = [schema.names[index] for index in chosen.values()] if partial else None
        unread = tuple(name for name in positions if name not in chosen) if partial else ()
        own = set(map(header.fold_name, schema.names))
        outer = [(name, value) for name, value in source.partition if header.fold_name(name) not in own]
        outer_positions = header.find_columns([name for name, _ in outer], request.wanted, source.name)

        def batch_of(cells: list[pa.Array], names: list[str], rows: int, done: int) -> Batch:
            found = {
                name: cells[names.index(schema.names[at]) if partial else at] for name, at in chosen.items()
            }
            fields = list(zip(names, cells, strict=True))
            for name, at in outer_positions.items():
                written, value = outer[at]
                found[name] = pa.nulls(rows, pa.string()) if value is None else arrow.repeated(value, rows)
                fields.append((written, found[name]))
            raw_rows = RawRows("parquet", None if partial else fields)
            return Batch(found, rows, source.name, done, raw_rows=raw_rows, unread=unread, from_file=True)

        groups = list(range(file.num_row_groups)) if source.row_group is None else [source.row_group]
        total = sum(file.metadata.row_group(group).num_rows for group in groups)
        stream.fraction = 1.0
        if not total:
            names = selected or schema.names
            kinds = [schema.types[at] for at in chosen.values()] if partial else schema.types
            yield batch_of([pa.nulls(0, kind) for kind in kinds], names, 0, source.first_row)
            return
        done = 0
        size = _batch_rows(file, groups, selected)
        for rows in file.iter_batches(size, groups, selected, use_threads=False):
            batch = batch_of(rows.columns, rows.schema.names, rows.num_rows, source.first_row + done)
            arrow.check_sizes(batch)
            done += batch.rows
            stream.fraction = done / total
            yield batch


def _batch_rows(file: Any, groups: list[int], selected: list[str] | None) -> int:
    """How many rows make a block. Stored sizes hide repeated values, so the first rows are measured too."""
    used = [group for group in groups if file.metadata.row_group(group).num_rows]
    stored = max(group.total_byte_size / group.num_rows for group in map(file.metadata.row_group, used))
    rows = int(min(max(sizes.BLOCK_BYTES // max(stored, 1), 1), sizes.MAX_BATCH_ROWS))
    probe = next(
        file.iter_batches(min(rows, sizes.PARQUET_PROBE_ROWS), used[:1], selected, use_threads=False)
    )
    return int(min(max(sizes.BLOCK_BYTES * probe.num_rows // max(probe.nbytes, 1), 1), rows))
