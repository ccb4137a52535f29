"""Writing an Excel sheet. Each cell is written by its type, so no text becomes a formula or a link."""

from __future__ import annotations

import math
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import date, datetime, time
from decimal import Decimal
from itertools import compress
from typing import Any, BinaryIO

from tallybayes._util.typing import Flags
from tallybayes.errors import TallyError, count_of, import_extra, notice
from tallybayes.io import format_value
from tallybayes.io.batch import Batch, FileCells
from tallybayes.io.writers.cell_types import SHEET_DIGITS, CellTypes
from tallybayes.io.writers.fields import TableColumns, to_list
from tallybayes.io.writers.output_columns import AddedColumns, to_python

MAX_ROWS = 2**20 - 1
"""The most rows that a sheet holds below its header."""

_MAX_COLUMNS = 2**14
_MAX_CHARACTERS = 2**15 - 1  # Excel counts UTF-16 units, so an emoji is two.
_FIRST_DAY = date(1900, 3, 1)  # Spreadsheets disagree about earlier days, or lack them.
_DATE_FORMATS = {datetime: "yyyy-mm-dd hh:mm:ss", date: "yyyy-mm-dd", time: "hh:mm:ss"}
_COLUMN_WIDTH = 19  # A date that does not fit its column is shown as ###.


@contextmanager
def open_sheet(file: BinaryIO, name: str, sources: Sequence[Batch]) -> Iterator[SheetEncoder]:
    """Give a sheet to write rows to. They wait on disk, and are packed into `file` when the block ends."""
    xlsxwriter = import_extra("xlsxwriter", "excel")
    with tempfile.TemporaryDirectory(prefix="tallybayes-") as folder:
        book = xlsxwriter.Workbook(file, {"constant_memory": True, "tmpdir": folder, "use_zip64": True})
        encoder = SheetEncoder(book, name, sources)
        with encoder.sheet.row_data_fh:  # The library closes this file only when it packs the rows.
            yield encoder
            try:
                book.close()
            except xlsxwriter.exceptions.FileCreateError as error:
                raise error.args[0] from None  # This is the OSError, which the caller words.
    if encoder.cut_cells:
        notice(
            f"{name}: cut {count_of(encoder.cut_cells, 'cell')} to the {_MAX_CHARACTERS:,} characters that "
            f"a sheet allows, first in its row {encoder.first_cut_row + 1}; "
            "to keep them whole, write CSV or JSON Lines"
        )


class SheetEncoder:
    """Writes the rows of one sheet, below a header that stays in view."""

    def __init__(self, book: Any, name: str, sources: Sequence[Batch]) -> None:
        self.name = name
        self.sources = sources
        self.sheet = book.add_worksheet()
        self.date_formats = {
            kind: book.add_format({"num_format": code}) for kind, code in _DATE_FORMATS.items()
        }
        # With this format, a text stays text even when someone edits the cell. But Excel may show a long one
        # as ###.
        self.text_format = book.add_format({"num_format": "@"})
        self.columns = TableColumns()
        self.types = CellTypes()
        self.row = 0
        self.cut_cells = self.first_cut_row = 0

    def write(self, batch: Batch, added: AddedColumns, keep: Flags | None) -> None:
        fields = self.columns.align(batch, added)
        if not self.row:
            self._write_header([*(name for name, _ in fields), *added])
        if self.row - 1 + (batch.rows if keep is None else int(keep.sum())) > MAX_ROWS:
            raise TallyError(
                f"cannot write {self.name}: a sheet holds at most {MAX_ROWS:,} rows below its header; "
                "write a .csv or .parquet file"
            )
        columns = [
            self.types.parse(position, _to_values(cells), self.sources or [batch])
            for position, (_, cells) in enumerate(fields)
        ]
        rows = zip(*columns, *map(to_python, added.values()), strict=True)
        for values in rows if keep is None else compress(rows, keep.tolist()):
            self._write_row(values)

    def _write_header(self, names: list[str]) -> None:
        if len(names) > _MAX_COLUMNS:
            raise TallyError(
                f"cannot write {self.name}: a sheet holds at most {_MAX_COLUMNS:,} columns; "
                "write a .csv or .parquet file"
            )
        self.sheet.freeze_panes(1, 0)
        self.sheet.set_column(0, len(names) - 1, _COLUMN_WIDTH)
        self._write_row(names)

    def _write_row(self, values: Sequence[object]) -> None:
        for column, value in enumerate(values):
            if isinstance(value, bool):
                self.sheet.write_boolean(self.row, column, value)
            elif _fits_as_number(value):
                self.sheet.write_number(self.row, column, value)
            elif _fits_as_date(value):
                self.sheet.write_datetime(self.row, column, value, self.date_formats[type(value)])
            elif text := format_value.format_text(value):
                self._write_text(column, text)
        self.row += 1

    def _write_text(self, column: int, text: str) -> None:
        units = text.encode("utf-16-le", "backslashreplace")
        if len(units) > 2 * _MAX_CHARACTERS:
            self.first_cut_row = self.first_cut_row or self.row
            self.cut_cells += 1
        text = units[: 2 * _MAX_CHARACTERS].decode("utf-16-le", "ignore")
        if text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter 3.2 would take this for its markup.
            self.sheet.write_rich_string(self.row, column, text[0], text[1:-1], text[-1])
        else:
            self.sheet.write_string(self.row, column, text, self.text_format if len(text) < 256 else None)


def _to_values(cells: FileCells) -> list[Any]:
    """Convert a column to built-in values. A time with a zone becomes text, as a sheet has no zones."""
    if isinstance(cells, list):
        return cells
    import pyarrow as pa

    kind = cells.type
    if pa.types.is_float32(kind):  # By way of text, 0.1 does not become 0.10000000149.
        cells = cells.cast(pa.string()).cast(pa.float64())
    elif pa.types.is_date(kind) or pa.types.is_time(kind) or (pa.types.is_timestamp(kind) and not kind.tz):
        parse = (
            date if pa.types.is_date(kind) else time if pa.types.is_time(kind) else datetime
        ).fromisoformat
        try:
            return [text and parse(text) for text in to_list(cells)]
        except ValueError:  # A year is outside 1 to 9999.
            pass
    return to_list(cells)


def _fits_as_number(value: object) -> bool:
    if isinstance(value, Decimal):
        return len("".join(map(str, value.as_tuple().digits)).rstrip("0")) <= SHEET_DIGITS
    if isinstance(value, float):
        return math.isfinite(value)
    return isinstance(value, int) and abs(value) < 10**SHEET_DIGITS


def _fits_as_date(value: object) -> bool:
    if isinstance(value, date):
        return value.toordinal() >= _FIRST_DAY.toordinal()
    return isinstance(value, time)
