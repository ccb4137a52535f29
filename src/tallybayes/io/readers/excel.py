"""Spreadsheets, read as the text that a CSV export would hold."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from tallybayes.errors import TallyError, notice, require
from tallybayes.io import arrow, format_column, header, sizes
from tallybayes.io.batch import Batch, RawRows
from tallybayes.io.readers.request import FilePart, Request
from tallybayes.io.stream import Stream


@dataclass(frozen=True, slots=True)
class _Sheet:
    name: str
    cells: list[pa.Array]
    top: list[list[str]]
    """The first rows."""
    matches: int
    header: int


def read(stream: Stream, source: FilePart, request: Request) -> Iterator[Batch]:
    """The first visible sheet that holds the wanted columns. A sheet is read whole."""
    sheet = _chosen(stream, request)
    names = sheet.top[sheet.header]
    positions = header.find_columns(names, request.wanted, source.name)
    header.report_skipped(sheet.top, sheet.header, sheet.matches > 0, source.name)
    cells = [column[sheet.header + 1 :] for column in sheet.cells]
    cells = arrow.without(cells, arrow.blank_rows(cells))
    used = [
        at for at, name in enumerate(names) if name or len(arrow.blank_rows([cells[at]])) < len(cells[at])
    ]
    rows = len(cells[0])
    step = max(sizes.BLOCK_BYTES * rows // max(sum(column.nbytes for column in cells), 1), 1)
    for start in range(0, max(rows, 1), step):
        piece = [column[start : start + step] for column in cells]
        found = {name: piece[at] for name, at in positions.items()}
        raw_rows = RawRows("xlsx", [(names[at], piece[at]) for at in used])
        batch = Batch(
            found, len(piece[0]), source.name, start, typed=False, raw_rows=raw_rows, from_file=True
        )
        arrow.check_sizes(batch)
        yield batch


def _chosen(stream: Stream, request: Request) -> _Sheet:
    fastexcel = require("fastexcel", "excel")
    data = b"".join(iter(stream.read, b""))
    sheets = []
    try:
        book = fastexcel.read_excel(data)
        for name in book.sheet_names:
            loaded = book.load_sheet(name, header_row=None, dtypes="string")
            if loaded.visible == "visible" and loaded.width:
                sheets.append(_sheet(name, loaded.to_arrow(), request, stream.name))
    except fastexcel.FastExcelError as error:
        cause = str(error).splitlines()[0]
        raise TallyError(
            f"cannot read {stream.name} as a spreadsheet ({cause}); save it again as .xlsx or CSV, "
            "or name its format with --format"
        ) from error
    sheets = [sheet for sheet in sheets if any(map(header.filled, sheet.top))]
    if not sheets:
        raise TallyError(f"{stream.name} is empty: it needs a header row that names the columns")
    best = max(sheets, key=lambda sheet: sheet.matches)
    others = [repr(sheet.name) for sheet in sheets if sheet is not best and sheet.matches == best.matches]
    if others:
        notice(f"{stream.name}: read only the sheet {best.name!r}, and not {', '.join(others)}")
    numbers = book.load_sheet(best.name, header_row=None, dtypes="float").to_arrow().columns
    return replace(best, cells=[_dates(_digits(*pair)) for pair in zip(best.cells, numbers, strict=True)])


def _digits(texts: pa.Array, numbers: pa.Array) -> pa.Array:
    """The reader spells a number to nine decimal places. Where that loses digits, put them back."""
    decimal = pc.match_substring_regex(texts, r"^-?\d+(\.\d+)?$")
    shown = pc.if_else(decimal, texts, pa.nulls(len(texts), pa.string())).cast(pa.float64())
    return pc.coalesce(pc.if_else(pc.not_equal(shown, numbers), numbers.cast(pa.string()), texts), texts)


def _dates(texts: pa.Array) -> pa.Array:
    """The reader gives every date a time, and every time a date. Take them off again."""
    dated = pc.match_substring_regex(texts, r"^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(\.\d+)?$")
    if not dated.true_count:
        return texts
    moments = format_column.trimmed_moments(pc.replace_substring_regex(texts, "^1899-12-31 ", ""))
    return pc.if_else(dated, moments, texts)


def _sheet(name: str, table: Any, request: Request, origin: str) -> _Sheet:
    header.check_width(table.num_columns, origin)
    empty = arrow.from_strings([""])[0]
    cells = [pc.coalesce(column.cast(pa.string()), empty) for column in table.columns]
    top = [list(row) for row in zip(*(c[: header.SEARCHED_ROWS].to_pylist() for c in cells), strict=True)]
    matches, row = header.holding(top, request.wanted)
    return _Sheet(name, cells, top, matches, row if matches else header.by_shape(top))
