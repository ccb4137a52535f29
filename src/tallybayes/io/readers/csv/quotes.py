"""Checking the quotes of delimited text before a parser sees them.

CSV parsers accept any quoting. A quote that is never closed takes the rows after it into one cell,
with no error. So only whole, regularly quoted records are handed on, and the rest is repaired or refused.
"""

import re
from typing import NamedTuple

from tallybayes import _native
from tallybayes._util import limits

SPARK_QUOTES = "if Spark wrote the file, write it again with the option escape='\"', or as Parquet"

_QUOTED = re.compile(rb' ?"([^"]*+(?:""[^"]*+)*+)("?) *')


class Records(NamedTuple):
    """Delimited text, cut after its last whole record."""

    whole: bytes | memoryview
    """The whole records, quoted as RFC 4180 says, except that an unquoted cell may contain quotes."""
    rest: bytes
    """The text that remains, which belongs in front of the next block."""
    broken: bool
    """True if the first record of `rest` opens a quote that no more text can close."""


class QuoteChecker:
    """Splits one file's text into whole, regularly quoted records. `width` is its number of columns."""

    def __init__(self, separator: str, width: int) -> None:
        self._separator = separator.encode()
        self._width = width
        self._tabs = separator == "\t"
        self._cell_end = re.compile(rb"[%s\r\n]" % re.escape(self._separator))
        self.split_quoted_lines = False
        """True once some lines that could have been one quoted cell were read as separate rows."""

    def split(self, data: bytes, final: bool) -> Records:
        """Take the whole records from text that ends with a line break. `final` says that no more follows."""
        if b'"' not in data:
            return Records(data, b"", False)
        pieces: list[bytes | memoryview] = []
        start, broken = 0, False
        while start < len(data):
            end = _native.valid_csv_prefix(data, start, self._separator.decode())
            if not start and end == len(data):
                return Records(data, b"", False)
            pieces.append(memoryview(data)[start:end])
            start = end
            if start < len(data):
                repaired = self._repair(data, start, final)
                if isinstance(repaired, bool):
                    broken = repaired
                    break
                record, start = repaired
                pieces.append(record)
        return Records(pieces[0] if len(pieces) == 1 else b"".join(pieces), data[start:], broken)

    def _repair(self, data: bytes, start: int, final: bool) -> tuple[bytes, int] | bool:
        """Rewrite the record at `start` with every cell quoted, and return it with the offset of its end.

        If that fails, return True for a record that is broken, and False for one that needs more text.
        """
        cells = []
        at = start
        while True:
            match = _QUOTED.match(data, at)
            cell = None
            if match and not (self._tabs and data[at] == ord(" ")):
                closed = bool(match[2])
                if not closed and not final and len(match[1]) <= 2 * limits.CELL_BYTES:
                    return False
                if closed and self._cell_end.match(data, match.end()):
                    if not self._spans_full_rows(data, start, match):
                        cell, at = match[1], match.end()
                elif not self._tabs and (not closed or _has_line_break(match[1])):
                    return True
            if cell is None:  # The quotes are part of the text, as in: "Jaws" was good.
                end = self._cell_end.search(data, at)
                assert end
                cell, at = data[at : end.start()].replace(b'"', b'""'), end.start()
            cells.append(b'"%s"' % cell)
            at += 1
            if data[at - 1] in b"\r\n":
                return self._separator.join(cells) + data[at - 1 : at], at

    def _spans_full_rows(self, data: bytes, start: int, cell: re.Match[bytes]) -> bool:
        """Whether this is TSV, and each line that the quoted cell touches is a full row by itself."""
        if not self._tabs or self._width < 2 or not _has_line_break(cell[1]):
            return False
        end = data.find(b"\n", cell.end())
        lines = data[start : end if end >= 0 else None].splitlines()
        rows = all(line.count(b"\t") == self._width - 1 for line in lines if line)
        self.split_quoted_lines |= rows
        return rows


def _has_line_break(text: bytes) -> bool:
    return b"\n" in text or b"\r" in text
