"""Finding the separator and the header of delimited text."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from tallybayes.io import header
from tallybayes.io.stream import ROW_BYTES

SEPARATORS = ",\t;|"
NO_SEPARATOR = "\x1f"  # For one column, whose text may hold any of the others.
_SAMPLE_BYTES = 2**20
_DECLARATION = re.compile(rb'"?sep=([ -~\t])"?[,;\t]*(?:\r\n?|\n)', re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Dialect:
    """How a file's first rows say that it is laid out."""

    separator: str
    rows: list[list[str]]
    """The first rows, from the top of the file."""
    header: int
    """Which of them holds the names."""
    matches: int
    """How many of the wanted columns it holds."""
    start: int
    """The offset of the first byte after it."""

    @property
    def names(self) -> list[str]:
        return self.rows[self.header]

    @property
    def below(self) -> list[list[str]]:
        """The first rows of data."""
        return [row for row in self.rows[self.header + 1 :] if header.filled(row)]

    @property
    def is_table(self) -> bool:
        """Whether there are several names, and at least half of the first rows have a cell for each."""
        below, width = self.below, self.width
        return len(self.names) > 1 and 2 * sum(len(row) == width for row in below) >= len(below)

    @property
    def is_tight(self) -> bool:
        """Whether there are several names, and none is empty or starts with a space as it would in prose."""
        return len(self.names) > 1 and all(name[:1].strip() for name in self.names)

    @property
    def width(self) -> int:
        """Cells in a row: more than the names if every row, but not the header, ends with a separator."""
        count, below = len(self.names), self.below
        widths = {len(row) for row in below}
        if len(widths) == 1 and not any(header.filled(row[count:]) for row in below):
            return max(count, *widths)
        return count


def reader(lines: Iterator[str], separator: str) -> Iterator[list[str]]:
    """The standard library's parser, allowed cells as large as ours."""
    csv.field_size_limit(max(csv.field_size_limit(), 2 * ROW_BYTES))
    return csv.reader(lines, delimiter=separator)


def _first_rows(lines: list[bytes], separator: str) -> tuple[list[list[str]], list[int]]:
    """The first rows under one separator, and the offset at which each ends."""
    offset = 0

    def counted() -> Iterator[str]:
        nonlocal offset
        for line in lines:
            offset += len(line)
            yield line.decode(errors="replace")

    rows, ends = [], []
    for row in islice(reader(counted(), separator), header.SEARCHED_ROWS):
        rows.append([_unquoted(cell) for cell in row])
        ends.append(offset)
    return rows, ends


def _unquoted(cell: str) -> str:
    """The cell `b` of `"a", "b"`, whose quotes the parser keeps because of the space."""
    return cell[2:-1] if len(cell) > 2 and cell.startswith(' "') and cell.endswith('"') else cell


def sniff(head: bytes, wanted: Sequence[str], tabs: bool = False) -> Dialect | None:
    """The layout of a file that starts with `head`; None if it is blank. `tabs` favours that separator."""
    declared = _DECLARATION.match(head)
    top = declared.end() if declared else 0
    separators = declared[1].decode() if declared else "\t,;|" if tabs else SEPARATORS
    end = head.find(b"\n", _SAMPLE_BYTES) + 1 or len(head)
    lines = head[top:end].splitlines(keepends=True)
    found = []
    for separator in separators:
        rows, ends = _first_rows(lines, separator)
        matches, row = header.holding(rows, wanted)
        if not matches:
            row = header.by_shape(rows)
        if any(map(header.filled, rows)):
            found.append(Dialect(separator, rows, row, matches, top + ends[row]))
    if len(found) < len(separators):
        return None
    best = max(found, key=_merit)
    if tabs and not best.matches:
        best = found[0]
    if len(best.names) == 1 and not (tabs and best.separator == "\t"):
        return Dialect(NO_SEPARATOR, best.rows, best.header, best.matches, best.start)
    return best


def _merit(dialect: Dialect) -> tuple[int, int, bool, bool, int]:
    width = len(dialect.names)
    below = dialect.below
    regular = sum(len(row) == width for row in below) >= 0.9 * len(below)
    earliest = -dialect.header if dialect.matches else 0
    return dialect.matches, earliest, width > 1, regular, width
