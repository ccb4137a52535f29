"""An encoder for each output format, which turns a batch and its added columns into bytes.

The text formats have two paths that give the same bytes. A short batch is formatted value by value, which
spares a new process the import of PyArrow's kernels, and so is anything for a terminal. Everything else is
formatted a column at a time, which is much faster.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import compress
from typing import TYPE_CHECKING, Any, BinaryIO, TypeAlias

import numpy as np

from tallybayes import _native
from tallybayes._util.typing import Flags
from tallybayes.errors import TallyError
from tallybayes.io import convert, format_value, header, sizes
from tallybayes.io.batch import Batch, Cells, Fields, FileCells
from tallybayes.io.writers.output_columns import OutputColumn, to_arrow, to_python

if TYPE_CHECKING:
    import pyarrow as pa
    import pyarrow.parquet

    from tallybayes.io.readers.jsonl import JsonRows

AddedColumns = Mapping[str, OutputColumn]


def _input_fields(batch: Batch, added: AddedColumns) -> Fields:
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


def _to_list(cells: FileCells) -> list[Any]:
    if isinstance(cells, list):
        return cells
    if str(cells.type) == "string":
        return list(cells.to_pylist())
    from tallybayes.io import format_column

    return format_column.to_python(cells)


def _is_short(batch: Batch, fields: Fields) -> bool:
    """Whether the batch is small and simple enough to be formatted without PyArrow's kernels."""
    simple = all(isinstance(cells, list) or str(cells.type) == "string" for _, cells in fields)
    return not batch.rows or (batch.rows <= sizes.SHORT_OUTPUT_ROWS and simple)


def _is_text(cells: list[Any]) -> bool:
    return set(map(type, cells)) <= {str}


def _encode_lines(lines: Iterable[str], keep: Flags | None) -> bytes:
    kept = list(lines if keep is None else compress(lines, keep.tolist()))
    return "\n".join([*kept, ""]).encode(errors="backslashreplace")


class _TableColumns:
    """The columns of an output table. The first batch fixes them, and later ones must fit."""

    def __init__(self) -> None:
        self.names: list[str] | None = None

    def align(self, batch: Batch, added: AddedColumns) -> Fields:
        """Return the batch's fields in the table's order, with empty cells for any that it lacks."""
        fields = _input_fields(batch, added)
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


class CsvEncoder:
    """Encodes CSV or TSV, with quotes only where a cell needs them."""

    def __init__(self, separator: str, terminal: bool) -> None:
        self.separator = separator
        self.terminal = terminal
        self.columns = _TableColumns()

    def encode(self, batch: Batch, added: AddedColumns, keep: Flags | None) -> Iterator[bytes | memoryview]:
        first = self.columns.names is None
        fields = self.columns.align(batch, added)
        if first:
            names = [*self._format([name for name, _ in fields]), *self._format(list(added), added=True)]
            yield _encode_lines([self.separator.join(names)], None)
        if self.terminal or _is_short(batch, fields) or len(fields) + len(added) < 2:
            cells = [self._format(_to_list(column)) for _, column in fields]
            cells += [self._format(to_python(column), added=True) for column in added.values()]
            yield _encode_lines((self.separator.join(row) or '""' for row in zip(*cells, strict=True)), keep)
            return
        from tallybayes.io import arrow, format_column

        pieces: list[str | pa.Array] = []
        for _, column in fields:
            if isinstance(column, list):
                column = arrow.from_strings(
                    column if _is_text(column) else list(map(format_value.format_text, column))
                )
            pieces += [format_column.format_csv(column, self.separator), self.separator]
        for column in added.values():
            pieces += [format_column.format_csv(to_arrow(column), self.separator, added=True), self.separator]
        yield format_column.to_bytes(format_column.concatenate([*pieces[:-1], "\n"]), keep)

    def _format(self, values: list[Any], added: bool = False) -> list[str]:
        return [format_value.format_csv(value, self.separator, added, self.terminal) for value in values]


class JsonLinesEncoder:
    """Encodes JSON Lines. A row that was read as JSON keeps its text, with the new keys at its end."""

    def __init__(self, terminal: bool) -> None:
        self.terminal = terminal

    def encode(self, batch: Batch, added: AddedColumns, keep: Flags | None) -> Iterator[bytes | memoryview]:
        objects = batch.raw_rows.objects if batch.raw_rows else None
        if objects is not None and _may_have_keys(objects.data, list(added)):
            _input_fields(batch, added)  # This parses the rows, and raises if a key really is taken.
        fields = [] if objects is not None else _input_fields(batch, added)
        names = header.deduplicate([*(name for name, _ in fields), *added])
        keys = [f"{format_value.format_json(name)}: " for name in names]
        if self.terminal or _is_short(batch, fields) or not keys:
            values = [*(_to_list(column) for _, column in fields), *map(to_python, added.values())]
            yield _encode_lines(self._format_rows(batch.rows, objects, keys, values), keep)
            return
        from tallybayes.io import arrow, format_column

        cells = []
        for column in [*(column for _, column in fields), *map(to_arrow, added.values())]:
            if isinstance(column, list) and not _is_text(column):
                cells.append(arrow.from_strings(list(map(format_value.format_json, column))))
            else:
                cells.append(
                    format_column.format_json(
                        arrow.from_strings(column) if isinstance(column, list) else column
                    )
                )
        pieces: list[str | pa.Array] = ["{"]
        if objects is not None:
            commas = arrow.from_strings([", ", ""]).take(arrow.from_numpy(objects.is_empty().astype(np.int8)))
            pieces = [format_column.slice_bytes(objects.data, objects.starts, objects.ends - 1), commas]
        for index, (key, column) in enumerate(zip(keys, cells, strict=True)):
            pieces += [f", {key}" if index else key, column]
        yield format_column.to_bytes(format_column.concatenate([*pieces, "}\n"]), keep)

    def _format_rows(
        self, rows: int, objects: JsonRows | None, keys: list[str], values: list[list[Any]]
    ) -> Iterable[str]:
        for row in range(rows):
            start = (
                "{" if objects is None else objects.data[objects.starts[row] : objects.ends[row] - 1].decode()
            )
            pairs = ", ".join(
                key + format_value.format_json(cells[row]) for key, cells in zip(keys, values, strict=True)
            )
            line = start + (", " if pairs and start.rstrip() != "{" else "") + pairs + "}"
            yield format_value.escape_controls(re.sub("[\t\r]", " ", line)) if self.terminal else line


def _may_have_keys(data: bytes, names: list[str]) -> bool:
    """Whether any of these names might be a key. This only checks whether it occurs in quotes."""
    if not all(map(str.isascii, names)):
        return True
    text = np.frombuffer(data, np.uint8)
    quotes = _native.positions(data, '"')
    for name in names:
        places = quotes
        for offset, byte in enumerate(format_value.format_json(name).encode()):
            places = places[text.take(places + offset, mode="clip") == byte]
        if len(places):
            return True
    return False


class VerbatimEncoder:
    """Copies the input's own lines or messages and adds nothing, so that the command acts as a filter."""

    def __init__(self, format: str, terminal: bool) -> None:
        self.format = format
        self.terminal = terminal

    def encode(self, batch: Batch, added: AddedColumns, keep: Flags | None) -> Iterator[bytes | memoryview]:
        accepted = ("lines", "fasttext") if self.format == "lines" else ("mbox", "eml")
        if batch.raw_rows is None or batch.raw_rows.format not in accepted:
            copied = "plain lines" if self.format == "lines" else "mail"
            raise TallyError(
                f"the output format {self.format} copies {copied}, which {batch.origin} does not hold; "
                "choose csv, tsv, jsonl or parquet"
            )
        lines, messages = batch.raw_rows.lines or [], batch.raw_rows.messages or []
        if keep is not None:
            lines, messages = list(compress(lines, keep.tolist())), list(compress(messages, keep.tolist()))
        if self.format == "mbox":
            from tallybayes.io.readers import mail

            data = b"".join(messages if batch.format == "mbox" else map(mail.add_envelope, messages))
            if not self.terminal:
                yield data
                return
            lines = [line.decode(errors="replace") for line in data.splitlines()]
        yield _encode_lines(map(format_value.escape_controls, lines) if self.terminal else lines, None)


class ParquetEncoder:
    """Writes Parquet straight to the file, and keeps the input's types where it has any."""

    def __init__(self, file: BinaryIO) -> None:
        self.file = file
        self.columns = _TableColumns()
        self.writer: pyarrow.parquet.ParquetWriter | None = None

    def write(self, batch: Batch, added: AddedColumns, keep: Flags | None) -> None:
        import pyarrow as pa
        import pyarrow.parquet

        from tallybayes.io import arrow, format_column

        fields = self.columns.align(batch, added)
        names = header.deduplicate([*(name for name, _ in fields), *added])
        cells = [
            format_column.from_python(column) if isinstance(column, list) else column for _, column in fields
        ]
        cells = [*map(self._make_portable, cells), *map(to_arrow, added.values())]
        if self.writer is None:
            schema = pa.schema([(name, column.type) for name, column in zip(names, cells, strict=True)])
            self.writer = pyarrow.parquet.ParquetWriter(self.file, schema)
        for index, field in enumerate(self.writer.schema):
            column = cells[index]
            if column.null_count == len(column):
                cells[index] = pa.nulls(len(column), field.type)
            elif column.type != field.type:
                cells[index] = self._cast_exactly(column, field, batch)
        rows = pa.RecordBatch.from_arrays(cells, schema=self.writer.schema)
        self.writer.write_batch(rows if keep is None else rows.filter(arrow.from_numpy(keep)))

    @staticmethod
    def _make_portable(column: pa.Array) -> pa.Array:
        """Convert the views that PyArrow cannot always store: list views, and polars' categories."""
        import pyarrow as pa

        from tallybayes.io import arrow, format_column

        if pa.types.is_dictionary(column.type) and pa.types.is_string_view(column.type.value_type):
            return format_column.decode_dictionary(column)
        return arrow.to_plain_lists(column) if arrow.is_list_view(column.type) else column

    @staticmethod
    def _cast_exactly(column: pa.Array, field: pa.Field, batch: Batch) -> pa.Array:
        """Cast a column to the type that the earlier rows had, and raise if any value would change."""
        import pyarrow as pa

        try:
            result = column.cast(field.type)
            if result.cast(column.type).equals(column):
                return result
        except pa.ArrowException:
            pass
        raise TallyError(
            f"{batch.origin}: column {field.name!r} holds {column.type} after rows of {field.type}, "
            "and a Parquet column has one type; write JSON Lines or CSV instead"
        )

    def close(self) -> None:
        if self.writer is not None:
            self.writer.close()


Encoder: TypeAlias = CsvEncoder | JsonLinesEncoder | VerbatimEncoder | ParquetEncoder
