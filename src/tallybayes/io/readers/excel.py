"""Reading spreadsheets, with each cell as the text that a CSV export would hold."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import pyarrow as pa
import pyarrow.compute as pc

from tallybayes._util import limits
from tallybayes.errors import TallyError, import_extra, notice
from tallybayes.io import arrow, format_column, header, headerless, sizes
from tallybayes.io.batch import Batch, RawRows
from tallybayes.io.readers.repeated_headers import find_headers
from tallybayes.io.readers.request import FilePart, Request
from tallybayes.io.readers.sheet_size import check_workbook
from tallybayes.io.stream import Stream


@dataclass(frozen=True, slots=True)
class _Sheet:
    """One sheet's columns, and where its header is."""

    name: str
    cells: list[pa.Array]
    first_rows: list[list[str]]
    """The rows in which the header was looked for."""
    matches: int
    """The number of wanted columns that the header names."""
    header: int
    """The index of the header row."""


def read(stream: Stream, part: FilePart, request: Request) -> Iterator[Batch]:
    """Yield the rows of one sheet, which has to be loaded whole."""
    sheet = _choose_sheet(stream, request)
    names, cells = _take_header(sheet, request, part.name)
    positions = header.find_columns(names, request.wanted, part.name)
    if len(names) > 1 and (repeats := find_headers(cells, names)):
        notice(f"{part.name}: skipped {len(repeats):,} row(s) that repeat the header")
        cells = arrow.drop_rows(cells, repeats)
    cells = arrow.drop_rows(cells, arrow.find_blank_rows(cells))
    used = [
        at
        for at, name in enumerate(names)
        if name or len(arrow.find_blank_rows([cells[at]])) < len(cells[at])
    ]
    rows = len(cells[0])
    step = max(sizes.BLOCK_BYTES * rows // max(sum(column.nbytes for column in cells), 1), 1)
    for start in range(0, max(rows, 1), step):
        piece = [column[start : start + step] for column in cells]
        found = {name: piece[at] for name, at in positions.items()}
        raw_rows = RawRows("xlsx", [(names[at], piece[at]) for at in used])
        batch = Batch(found, len(piece[0]), part.name, start, typed=False, raw_rows=raw_rows, from_file=True)
        arrow.check_cell_sizes(batch)
        yield batch


def _take_header(sheet: _Sheet, request: Request, origin: str) -> tuple[list[str], list[pa.Array]]:
    """Return the names of the columns, and the cells that are data."""
    rows, columns = sheet.first_rows, request.columns
    if columns and not headerless.has_own_header(rows, columns, request.wanted):
        if len(columns.names) == len(sheet.cells):
            headerless.report_names(rows, columns, origin)
            return list(columns.names), sheet.cells
        if not columns.is_remembered:
            raise headerless.width_error(columns, len(sheet.cells), origin)
    headerless.check_header(rows, sheet.header, request, origin)
    header.report_skipped(rows, sheet.header, sheet.matches > 0, origin)
    return rows[sheet.header], [column[sheet.header + 1 :] for column in sheet.cells]


def _choose_sheet(stream: Stream, request: Request) -> _Sheet:
    """Load the first visible sheet that has the most wanted columns."""
    fastexcel = import_extra("fastexcel", "excel")
    data = stream.read_all(limits.SHEET_BYTES, "a spreadsheet", "save the sheet as CSV, which is streamed")
    check_workbook(data, stream.name)
    sheets = []
    try:
        book = fastexcel.read_excel(data)
        for name in book.sheet_names:
            loaded = book.load_sheet(name, header_row=None, dtypes="string")
            if loaded.visible == "visible" and loaded.width:
                sheets.append(_inspect_sheet(name, loaded.to_arrow(), request, stream.name))
    except fastexcel.FastExcelError as error:
        cause = str(error).splitlines()[0]
        raise TallyError(
            f"cannot read {stream.name} as a spreadsheet ({cause}); save it again as .xlsx or CSV, "
            "or name its format with --format (format= in Python)"
        ) from error
    sheets = [sheet for sheet in sheets if any(map(header.count_filled, sheet.first_rows))]
    if not sheets:
        raise TallyError(f"{stream.name} is empty: it needs a header row that names the columns")
    best = max(sheets, key=lambda sheet: sheet.matches)
    others = [repr(sheet.name) for sheet in sheets if sheet is not best and sheet.matches == best.matches]
    if others:
        notice(f"{stream.name}: read only the sheet {best.name!r}, and not {', '.join(others)}")
    numbers = book.load_sheet(best.name, header_row=None, dtypes="float").to_arrow().columns
    return replace(
        best, cells=[_trim_dates(_restore_digits(*pair)) for pair in zip(best.cells, numbers, strict=True)]
    )


def _restore_digits(texts: pa.Array, numbers: pa.Array) -> pa.Array:
    """Put back the digits that are lost when fastexcel formats a number to nine decimal places."""
    decimal = pc.match_substring_regex(texts, r"^-?\d+(\.\d+)?$")
    shown = pc.if_else(decimal, texts, pa.nulls(len(texts), pa.string())).cast(pa.float64())
    return pc.coalesce(pc.if_else(pc.not_equal(shown, numbers), numbers.cast(pa.string()), texts), texts)


def _trim_dates(texts: pa.Array) -> pa.Array:
    """Remove the time that fastexcel adds to every date, and the date that it adds to every time."""
    dated = pc.match_substring_regex(texts, r"^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(\.\d+)?$")
    if not dated.true_count:
        return texts
    trimmed = format_column.trim_timestamps(pc.replace_substring_regex(texts, "^1899-12-31 ", ""))
    return pc.if_else(dated, trimmed, texts)


def _inspect_sheet(name: str, table: pa.RecordBatch, request: Request, origin: str) -> _Sheet:
    header.check_width(table.num_columns, origin)
    empty = arrow.from_strings([""])[0]
    cells = [pc.coalesce(column.cast(pa.string()), empty) for column in table.columns]
    first_rows = [
        list(row) for row in zip(*(c[: header.SEARCHED_ROWS].to_pylist() for c in cells), strict=True)
    ]
    matches, row = header.find_by_names(first_rows, request.wanted)
    return _Sheet(name, cells, first_rows, matches, row if matches else header.find_by_shape(first_rows))
