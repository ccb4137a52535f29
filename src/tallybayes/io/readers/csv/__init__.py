"""CSV and TSV."""

import io
from collections.abc import Iterator
from itertools import chain

import pyarrow as pa
import pyarrow.csv

from tallybayes._util import limits
from tallybayes.errors import TallyError, notice
from tallybayes.io import arrow, header, sizes
from tallybayes.io.batch import Batch, RawRows
from tallybayes.io.readers.csv import sniff
from tallybayes.io.readers.csv.quotes import Quoting
from tallybayes.io.readers.request import FilePart, Request
from tallybayes.io.stream import ROW_BYTES, Stream, too_large


def read(stream: Stream, source: FilePart, request: Request) -> Iterator[Batch]:
    """Every cell as the string that was written."""
    blocks = stream.blocks()
    head, layout = b"", None
    for block in blocks:  # A pipe may bring the title before the header.
        head += block
        layout = sniff.sniff(head, request.wanted, tabs=source.format == "tsv")
        found = layout and layout.below and layout.matches == len(request.wanted) > 0
        if found or len(head) >= sizes.BLOCK_BYTES // 2 or head.count(b"\n") >= header.SEARCHED_ROWS:
            break
    if layout is None:
        raise TallyError(f"{source.name} is empty: it needs a header row that names the columns")
    table = _Table(layout, source, request)
    quoting = Quoting(layout.separator, len(layout.names))
    rest = b""
    for more in chain([head[layout.start :]], blocks, [None]):
        whole, rest, broken = quoting.split(rest + (more or b""), final=more is None)
        batch = table.parse(whole)
        where = batch.where(batch.rows)
        if broken:
            raise TallyError(
                f"{where}: a cell opens a quote that is never closed, or is over the limit of "
                f'{limits.CELL_BYTES // 2**20} MiB; close it, and write a quote inside a quoted cell as ""'
            )
        if len(rest) > ROW_BYTES:
            raise too_large(where, "the row", ROW_BYTES)
        if batch.rows or (more is None and not table.rows):
            yield batch
    table.report()
    if quoting.doubted:
        notice(
            f"{source.name}: quotes that open on one full row and close on another were read as plain text"
        )


class _Table:
    """Parses one file's records, block by block."""

    def __init__(self, layout: sniff.Dialect, source: FilePart, request: Request) -> None:
        self.source = source
        self.separator = layout.separator
        self.names = layout.names
        self.width = layout.width
        header.check_width(self.width, source.name)
        if (
            sum(name.count("\n") + name.count("\r") for name in self.names)
            and not layout.rows[layout.header + 1 :]
        ):
            raise TallyError(f"{source.name}: the header opens a quote that is never closed; close it")
        self.positions = header.find_columns(self.names, request.wanted, source.name)
        self.named_width = max(self.positions.values(), default=0) + 1
        header.report_skipped(layout.rows, layout.header, layout.matches > 0, source.name)
        self.rows = 0
        self.short = self.first_short = self.headers = 0

    def parse(self, records: bytes | memoryview) -> Batch:
        """The next batch, from whole records."""
        cells = self._regular(records) or self._ragged(records)
        batch = Batch(
            {name: cells[index] for name, index in self.positions.items()},
            len(cells[0]),
            self.source.name,
            self.rows,
            typed=False,
            from_file=True,
            decimal_comma=self.separator == ";",
            raw_rows=RawRows(self.source.format or "csv", list(zip(self.names, cells, strict=True))),
        )
        arrow.check_sizes(batch)
        self.rows += batch.rows
        return batch

    def _regular(self, records: bytes | memoryview) -> list[pa.Array] | None:
        """The columns, by PyArrow; None unless every row has the right number of cells."""
        names = [str(index) for index in range(self.width)]
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(records),
                pyarrow.csv.ReadOptions(column_names=names, block_size=len(records) + 1, use_threads=False),
                pyarrow.csv.ParseOptions(delimiter=self.separator, newlines_in_values=True),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
            )
        except pa.ArrowInvalid:
            return None
        cells = arrow.unchunked(table)
        if self.width == 1:  # Here "" is an empty text, and the column's name a possible one.
            return cells
        count = len(self.names)
        if count < self.width and len(arrow.blank_rows(cells[count:])) < table.num_rows:
            return None
        headers = arrow.rows_equal(cells[:count], self.names)
        self.headers += len(headers)
        return arrow.without(cells[:count], arrow.blank_rows(cells) + headers)

    def _ragged(self, records: bytes | memoryview) -> list[pa.Array]:
        """The columns, row by row: a short row is filled up, and a long one refused."""
        count = len(self.names)
        rows: list[list[str]] = []
        for row in sniff.reader(io.StringIO(str(records, "utf-8"), newline=""), self.separator):
            if not row or (self.width > 1 and not "".join(row).strip()):
                continue
            number = self.rows + len(rows) + 1
            if len(row) > self.width or header.filled(row[count:]):
                raise TallyError(
                    f"{self.source.name}, row {number}: {len(row)} cells, but the header has {count}; "
                    f"put quotes round a cell that holds {self.separator!r}"
                )
            if count > 1 and row[:count] == self.names:
                self.headers += 1
                continue
            if len(row) < self.named_width:
                self.short += 1
                self.first_short = self.first_short or number
            rows.append(row[:count] + [""] * (count - len(row)))
        return [arrow.from_strings([row[index] for row in rows]) for index in range(count)]

    def report(self) -> None:
        """Give notice of what was mended."""
        if self.short:
            notice(
                f"{self.source.name}: {self.short:,} row(s) have fewer cells than the header, the first at "
                f"row {self.first_short}; their last columns were read as empty. "
                "If a cell holds a line break, put quotes round it"
            )
        if self.headers:
            notice(f"{self.source.name}: skipped {self.headers:,} row(s) that repeat the header")
