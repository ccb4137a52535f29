"""Detecting the separator and the header row of a CSV or TSV file."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from tallybayes.io import header
from tallybayes.io.stream import MAX_ROW_BYTES

_SEPARATORS = ",\t;|"
NO_SEPARATOR = "\x1f"  # This is used for a single column, whose text may contain any real separator.
_SAMPLE_BYTES = 2**20
_SEP_LINE = re.compile(rb'"?sep=([ -~\t])"?[,;\t]*(?:\r\n?|\n)', re.IGNORECASE)
"""Matches the first line `sep=;`, with which Excel declares a separator."""


@dataclass(frozen=True, slots=True)
class Dialect:
    """The layout of a file, as its first rows show it."""

    separator: str
    rows: list[list[str]]
    """The first rows of the file, including any titles and the header."""
    header: int
    """The index of the header among `rows`."""
    matches: int
    """The number of wanted columns that the header names."""
    start: int
    """The offset of the first byte after the header."""

    @property
    def names(self) -> list[str]:
        return self.rows[self.header]

    @property
    def data_rows(self) -> list[list[str]]:
        """The rows below the header that are not blank."""
        return [row for row in self.rows[self.header + 1 :] if header.count_filled(row)]

    @property
    def is_table(self) -> bool:
        """Whether there are several names, and at least half of the first rows have a cell for each."""
        data_rows, width = self.data_rows, self.width
        return len(self.names) > 1 and 2 * sum(len(row) == width for row in data_rows) >= len(data_rows)

    @property
    def has_unspaced_names(self) -> bool:
        """Whether there are several names, and none is empty or follows a space as words in prose do."""
        return len(self.names) > 1 and all(name[:1].strip() for name in self.names)

    @property
    def width(self) -> int:
        """The number of cells in a row. It exceeds the names if only the data rows end in a separator."""
        count, data_rows = len(self.names), self.data_rows
        widths = {len(row) for row in data_rows}
        if len(widths) == 1 and not any(header.count_filled(row[count:]) for row in data_rows):
            return max(count, *widths)
        return count


def parse_rows(lines: Iterator[str], separator: str) -> Iterator[list[str]]:
    """Parse with the standard library, after raising its limit on a cell's size to ours."""
    csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_ROW_BYTES))
    return csv.reader(lines, delimiter=separator)


def parse_first_rows(lines: list[bytes], separator: str) -> tuple[list[list[str]], list[int]]:
    """Parse the first rows with one separator. Return them, and the offset at which each ends."""
    offset = 0

    def decode_lines() -> Iterator[str]:
        nonlocal offset
        for line in lines:
            offset += len(line)
            yield line.decode(errors="replace")

    rows, ends = [], []
    for row in islice(parse_rows(decode_lines(), separator), header.SEARCHED_ROWS):
        rows.append([_unquote(cell) for cell in row])
        ends.append(offset)
    return rows, ends


def _unquote(cell: str) -> str:
    """Strip the quotes that the parser keeps after a space, as in the second cell of `"a", "b"`."""
    return cell[2:-1] if len(cell) > 2 and cell.startswith(' "') and cell.endswith('"') else cell


def split_head(head: bytes, tabs: bool) -> tuple[int, str, list[bytes]]:
    """Return the offset of the first row, the separators to try in order, and the first lines."""
    declared = _SEP_LINE.match(head)
    top = declared.end() if declared else 0
    separators = declared[1].decode() if declared else "\t,;|" if tabs else _SEPARATORS
    end = head.find(b"\n", _SAMPLE_BYTES) + 1 or len(head)
    return top, separators, head[top:end].splitlines(keepends=True)


def sniff_dialect(head: bytes, wanted: Sequence[str], tabs: bool = False) -> Dialect | None:
    """Detect the dialect of a file that starts with `head`, or return None if that is blank.

    `tabs` favours the tab as separator, for a file that is said to be TSV.
    """
    top, separators, lines = split_head(head, tabs)
    found = []
    for separator in separators:
        rows, ends = parse_first_rows(lines, separator)
        matches, row = header.find_by_names(rows, wanted)
        if not matches:
            row = header.find_by_shape(rows)
        if any(map(header.count_filled, rows)):
            found.append(Dialect(separator, rows, row, matches, top + ends[row]))
    if len(found) < len(separators):
        return None
    best = max(found, key=_rank)
    if tabs and not best.matches:
        best = found[0]
    if len(best.names) == 1 and not (tabs and best.separator == "\t"):
        return Dialect(NO_SEPARATOR, best.rows, best.header, best.matches, best.start)
    return best


def _rank(dialect: Dialect) -> tuple[int, int, bool, bool, int]:
    """Order dialects by the wanted names that they find, how early, and how regular the rows are."""
    width = len(dialect.names)
    data_rows = dialect.data_rows
    regular = sum(len(row) == width for row in data_rows) >= 0.9 * len(data_rows)
    earliest = -dialect.header if dialect.matches else 0
    return dialect.matches, earliest, width > 1, regular, width
