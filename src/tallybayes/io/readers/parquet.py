"""Reading Parquet."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace

import pyarrow as pa
import pyarrow.parquet

from tallybayes._util import limits
from tallybayes.errors import TallyError
from tallybayes.io import arrow, field_paths, header, sizes
from tallybayes.io.batch import Batch, RawRows
from tallybayes.io.readers.request import FilePart, Request
from tallybayes.io.stream import Stream


@contextmanager
def _open_parquet(source: str | bytes, name: str) -> Iterator[pyarrow.parquet.ParquetFile]:
    """Open a path, or the bytes of a whole file."""
    try:
        # Given a path, PyArrow would treat `s3:…` as a URL.
        with pa.OSFile(source) if isinstance(source, str) else pa.BufferReader(source) as handle:
            yield pyarrow.parquet.ParquetFile(
                handle, buffer_size=sizes.PARQUET_BUFFER_BYTES, pre_buffer=False
            )
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        raise TallyError(
            f"cannot read {name} as Parquet ({error}); "
            "if it is in another format, name that with --format (format= in Python)"
        ) from error


def _make_seekable(stream: Stream) -> AbstractContextManager[str | bytes]:
    """Parquet is read from its end. A file in an archive is held in memory, so that nothing is unpacked."""
    if not stream.in_archive:
        return stream.as_file()
    what, way_out = "a Parquet file in an archive", "unpack the archive first"
    return nullcontext(stream.read_all(limits.ARCHIVED_PARQUET_BYTES, what, way_out))


def split_row_groups(part: FilePart) -> list[FilePart]:
    """Split a file into one part for each row group."""
    assert part.path is not None
    parts, done = [], 0
    with _open_parquet(part.path, part.name) as file:
        for group in range(file.num_row_groups):
            parts.append(replace(part, row_group=group, first_row=done))
            done += file.metadata.row_group(group).num_rows
    return parts or [part]


def read(stream: Stream, part: FilePart, request: Request) -> Iterator[Batch]:
    """Yield batches whose columns have the types that the file gives them."""
    with _make_seekable(stream) as source, _open_parquet(source, part.name) as file:
        selection = _Selection(file.schema_arrow, part, request)
        groups = list(range(file.num_row_groups)) if part.row_group is None else [part.row_group]
        total = sum(file.metadata.row_group(group).num_rows for group in groups)
        stream.fraction_read = 1.0
        if not total:
            yield selection.make_empty_batch()
            return
        done = 0
        size = _choose_batch_rows(file, groups, selection.to_read)
        for rows in file.iter_batches(size, groups, selection.to_read, use_threads=False):
            batch = selection.make_batch(rows.columns, rows.schema.names, rows.num_rows, done)
            arrow.check_cell_sizes(batch)
            done += batch.rows
            stream.fraction_read = done / total
            yield batch


class _Selection:
    """Decides which of a file's columns are read, and makes batches of them."""

    def __init__(self, schema: pa.Schema, part: FilePart, request: Request) -> None:
        self.schema = schema
        self.part = part
        positions = header.find_columns(schema.names, request.wanted, part.name)
        self.chosen = {
            name: index
            for name, index in positions.items()
            if name in request.wanted or field_paths.starts_path(name, request.wanted)
        }
        self.to_read: list[str] | None = None
        """The file's own names for the chosen columns, or None if every column is read."""
        self.unread: tuple[str, ...] = ()
        if request.only and 0 < len(self.chosen) < len(positions):
            self.to_read = [schema.names[index] for index in self.chosen.values()]
            self.unread = tuple(name for name in positions if name not in self.chosen)
        else:
            prefix = header.PANDAS_INDEX_PREFIX
            self.chosen = {name: index for name, index in positions.items() if not name.startswith(prefix)}

    def make_batch(self, cells: list[pa.Array], names: list[str], rows: int, done: int) -> Batch:
        """Make a batch of the arrays that were read. `done` rows of this part came before it."""
        columns = {
            name: cells[names.index(self.schema.names[index]) if self.to_read else index]
            for name, index in self.chosen.items()
        }
        fields = list(zip(names, cells, strict=True))
        return Batch(
            columns,
            rows,
            self.part.name,
            self.part.first_row + done,
            raw_rows=RawRows("parquet", None if self.to_read else fields),
            unread=self.unread,
            from_file=True,
        )

    def make_empty_batch(self) -> Batch:
        indices = self.chosen.values() if self.to_read else range(len(self.schema))
        cells = [pa.nulls(0, self.schema.field(index).type) for index in indices]
        return self.make_batch(cells, self.to_read or self.schema.names, 0, 0)


def _choose_batch_rows(
    file: pyarrow.parquet.ParquetFile, groups: list[int], selected: list[str] | None
) -> int:
    """Return how many rows fill a block.

    Repeated values are stored once, so the sizes in the metadata can be far too small. The first rows are
    therefore read and measured as well.
    """
    used = [group for group in groups if file.metadata.row_group(group).num_rows]
    stored = max(group.total_byte_size / group.num_rows for group in map(file.metadata.row_group, used))
    rows = int(min(max(sizes.BLOCK_BYTES // max(stored, 1), 1), sizes.MAX_BATCH_ROWS))
    probe = next(
        file.iter_batches(min(rows, sizes.PARQUET_PROBE_ROWS), used[:1], selected, use_threads=False)
    )
    return int(min(max(sizes.BLOCK_BYTES * probe.num_rows // max(probe.nbytes, 1), 1), rows))
