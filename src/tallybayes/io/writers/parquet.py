"""Writing Parquet."""

from __future__ import annotations

from typing import TYPE_CHECKING, BinaryIO

from tallybayes._util.typing import Flags
from tallybayes.errors import TallyError
from tallybayes.io import header
from tallybayes.io.batch import Batch
from tallybayes.io.writers.fields import TableColumns
from tallybayes.io.writers.output_columns import AddedColumns, to_arrow

if TYPE_CHECKING:
    import pyarrow as pa
    import pyarrow.parquet


class ParquetEncoder:
    """Writes Parquet straight to the file, and keeps the input's types where it has any."""

    def __init__(self, file: BinaryIO, compression: str) -> None:
        self.file = file
        self.compression = compression
        self.columns = TableColumns()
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
            self.writer = pyarrow.parquet.ParquetWriter(self.file, schema, compression=self.compression)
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
