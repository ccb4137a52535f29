"""Parsing the records of CSV and TSV into batches."""

import io

import numpy as np
import pyarrow as pa

from tallybayes import _native
from tallybayes.errors import TallyError, notice
from tallybayes.io import arrow, header
from tallybayes.io.batch import Batch, RawRows
from tallybayes.io.readers.csv import sniff
from tallybayes.io.readers.csv.quotes import SPARK_QUOTES
from tallybayes.io.readers.repeated_headers import find_headers, is_header
from tallybayes.io.readers.request import FilePart, Request


class Parser:
    """Parses one file's records block by block, and counts what it had to repair."""

    def __init__(self, dialect: sniff.Dialect, part: FilePart, request: Request) -> None:
        self.part = part
        self.separator = dialect.separator
        self.names = dialect.names
        self.width = dialect.width
        header.check_width(self.width, part.name)
        spans_lines = any("\n" in name or "\r" in name for name in self.names)
        if spans_lines and not dialect.rows[dialect.header + 1 :]:
            raise TallyError(f"{part.name}: the header opens a quote that is never closed; close it")
        self.positions = header.find_columns(self.names, request.wanted, part.name)
        self.named_width = max(self.positions.values(), default=0) + 1
        header.report_skipped(dialect.rows, dialect.header, dialect.matches > 0, part.name)
        self.rows = 0
        self.marks_bad_rows = request.marks_bad_rows
        self.short_rows = self.first_short_row = self.repeated_headers = 0

    def parse(self, records: bytes | memoryview) -> Batch:
        """Parse whole records into the next batch."""
        faults: dict[int, str] = {}
        cells = self._parse_natively(records) or self._parse_with_python(records, faults)
        return self._make_batch(cells, faults)

    def make_bad_row(self, cause: str) -> Batch:
        """Make the next batch, of one empty row with this fault."""
        cells = [arrow.from_strings([""])] * len(self.names)
        return self._make_batch(cells, {0: f"{self.part.name}, row {self.rows + 1}: {cause}"})

    def _make_batch(self, cells: list[pa.Array], faults: dict[int, str]) -> Batch:
        batch = Batch(
            {name: cells[index] for name, index in self.positions.items()},
            len(cells[0]),
            self.part.name,
            self.rows,
            typed=False,
            from_file=True,
            decimal_comma=self.separator == ";",
            raw_rows=RawRows(
                self.part.format or "csv", list(zip(self.names, cells, strict=True)), separator=self.separator
            ),
            faults=faults,
        )
        if not self.marks_bad_rows:  # Otherwise a cell that is too large is found when a model reads it.
            arrow.check_cell_sizes(batch)
        self.rows += batch.rows
        return batch

    def _parse_natively(self, records: bytes | memoryview) -> list[pa.Array] | None:
        """Parse the columns quickly. Return None unless every row has the right number of cells."""
        columns = _native.split_csv(np.frombuffer(records, np.uint8), self.separator, self.width)
        if not columns:
            return None
        cells = [arrow.from_spans(data.data, offsets) for data, offsets in columns]
        if self.width == 1:  # With one column, an empty cell or the column's own name is a valid text.
            return cells
        count = len(self.names)
        if count < self.width and len(arrow.find_blank_rows(cells[count:])) < len(cells[0]):
            return None
        headers = find_headers(cells[:count], self.names)
        self.repeated_headers += len(headers)
        return arrow.drop_rows(cells[:count], arrow.find_blank_rows(cells) + headers)

    def _parse_with_python(self, records: bytes | memoryview, faults: dict[int, str]) -> list[pa.Array]:
        """Parse the columns row by row. A short row is padded, and a long one refused or put in `faults`."""
        count = len(self.names)
        rows: list[list[str]] = []
        for row in sniff.parse_rows(io.StringIO(str(records, "utf-8"), newline=""), self.separator):
            if not row or (self.width > 1 and not "".join(row).strip()):
                continue
            number = self.rows + len(rows) + 1
            if len(row) > self.width or header.count_filled(row[count:]):
                faults[len(rows)] = self._describe_long_row(row, number)
                if not self.marks_bad_rows:
                    raise TallyError(faults[len(rows)])
                row = [""] * count
            if count > 1 and is_header(row[:count], self.names):
                self.repeated_headers += 1
                continue
            if len(row) < self.named_width:
                self.short_rows += 1
                self.first_short_row = self.first_short_row or number
            rows.append(row[:count] + [""] * (count - len(row)))
        return [arrow.from_strings([row[index] for row in rows]) for index in range(count)]

    def _describe_long_row(self, row: list[str], number: int) -> str:
        count, separator = len(self.names), self.separator
        way_out = f"put quotes round a cell that holds {separator!r}"
        if any("\\" in cell and '"' in cell for cell in row):
            way_out += f'. A quote inside it is written "", and not \\"; {SPARK_QUOTES}'
        elif number == 1 and len(row) == count + 1:
            way_out += f". If rows start with a name, as R writes them, put {separator!r} before the header"
        return f"{self.part.name}, row {number}: {len(row)} cells, but the header has {count}; {way_out}"

    def report_repairs(self) -> None:
        """Give notice of the rows that were padded or skipped."""
        if self.short_rows:
            notice(
                f"{self.part.name}: {self.short_rows:,} row(s) have fewer cells than the header, "
                f"the first at row {self.first_short_row}; their last columns were read as empty. "
                "If a cell holds a line break, put quotes round it"
            )
        if self.repeated_headers:
            notice(f"{self.part.name}: skipped {self.repeated_headers:,} row(s) that repeat the header")
