"""Reading CSV and TSV. `sniff` finds the dialect, `quotes` checks the quoting, and `parse` makes batches."""

import codecs
import re
from collections.abc import Iterator
from itertools import chain

from tallybayes._util import limits
from tallybayes.errors import TallyError, notice
from tallybayes.io import header, headerless, sizes
from tallybayes.io.batch import Batch
from tallybayes.io.readers.csv import sniff
from tallybayes.io.readers.csv.quotes import SPARK_QUOTES, QuoteChecker
from tallybayes.io.readers.request import FilePart, Request
from tallybayes.io.stream import MAX_ROW_BYTES, Stream, too_large_error

_FIRST_LINE = re.compile(rb"[^\r\n]*[\r\n]*")
_BACKSLASHED_QUOTE = re.compile(rb'(?:^|[,;|\t\n])"[^"]*+(?<=\\)"[^",;|\t\r\n]')
_SEARCHED_BYTES = 2**18


def read(stream: Stream, part: FilePart, request: Request) -> Iterator[Batch]:
    """Yield batches in which every cell is the string that was written."""
    # This imports PyArrow, which is slow, and which plain lines that are only sniffed do not need.
    from tallybayes.io.readers.csv.parse import Parser

    blocks = stream.text_blocks()
    head, dialect = _read_head(blocks, part, request)
    parser = Parser(dialect, part, request)
    if head.find(b'\\"', 0, _SEARCHED_BYTES) >= 0 and _BACKSLASHED_QUOTE.search(head, 0, _SEARCHED_BYTES):
        notice(f'{part.name} has \\" in quoted cells, which is read as it stands; {SPARK_QUOTES}')
    checker = QuoteChecker(dialect.separator, len(dialect.names))
    rest = b""
    # A header may have been put in front of a file that starts with a byte-order mark.
    for more in chain([head[dialect.start :].removeprefix(codecs.BOM_UTF8)], blocks, [None]):
        whole, rest, broken = checker.split(rest + (more or b""), final=more is None)
        while (
            broken and request.marks_bad_rows
        ):  # The line with the quote is given up, and the next ones read.
            yield parser.parse(whole)
            yield parser.make_bad_row("a cell opens a quote that is never closed")
            whole, rest, broken = checker.split(_FIRST_LINE.sub(b"", rest, 1), final=more is None)
        batch = parser.parse(whole)
        where = batch.where(batch.rows)
        if broken:
            raise TallyError(
                f"{where}: a cell opens a quote that is never closed, or is over the limit of "
                f'{limits.CELL_BYTES // 2**20} MiB; close it, and write a quote inside a quoted cell as ""'
            )
        if len(rest) > MAX_ROW_BYTES:
            raise too_large_error(where, "the row", MAX_ROW_BYTES)
        if batch.rows or (more is None and not parser.rows):
            yield batch
    parser.report_repairs()
    if checker.split_quoted_lines:
        notice(f"{part.name}: quotes that open on one full row and close on another were read as plain text")


def _read_head(blocks: Iterator[bytes], part: FilePart, request: Request) -> tuple[bytes, sniff.Dialect]:
    """Read until the header is found. Return the bytes that were consumed, and the file's dialect."""
    head, dialect = b"", None
    for block in blocks:  # A pipe may deliver a title first, and the header only later.
        head += block
        dialect = sniff.sniff_dialect(head, request.wanted, tabs=part.format == "tsv")
        found = dialect and dialect.data_rows and dialect.matches == len(request.wanted) > 0
        if found or len(head) >= sizes.BLOCK_BYTES // 2 or head.count(b"\n") >= header.SEARCHED_ROWS:
            break
        if (
            request.columns
            and dialect
            and dialect.is_table
            and len(dialect.names) == len(request.columns.names)
        ):
            break
    if request.columns:
        from tallybayes.io.readers.csv import unheaded

        if named := unheaded.apply_names(
            head, request.columns, request.wanted, part.name, part.format == "tsv"
        ):
            return head, named
    if dialect is None:
        raise TallyError(f"{part.name} is empty: it needs a header row that names the columns")
    headerless.check_header(dialect.rows, dialect.header, request, part.name)
    return head, dialect
