"""The dialect of a CSV or TSV file whose columns are named by `--columns`, and not by a header."""

from collections import Counter
from collections.abc import Sequence

from tallybayes.io import header, headerless
from tallybayes.io.readers.csv import sniff
from tallybayes.io.readers.request import ColumnNames

_Rows = list[list[str]]


def apply_names(
    head: bytes, columns: ColumnNames, wanted: Sequence[str], origin: str, tabs: bool
) -> sniff.Dialect | None:
    """Return the dialect that has these names for its header, or None if they do not apply to the file."""
    top, tables = _parse_each_way(head, tabs)
    if any(headerless.has_own_header(rows, columns, wanted) for rows in tables.values()):
        return None
    width = len(columns.names)
    separator = _find_separator(tables, width)
    if separator is None:
        if columns.is_remembered:
            return None
        raise headerless.width_error(columns, max(map(_find_usual_width, tables.values())), origin)
    headerless.report_names(tables[separator], columns, origin)
    return sniff.Dialect(separator, [list(columns.names), *tables[separator]], 0, width, top)


def fits_lines(head: bytes, columns: ColumnNames) -> str | None:
    """Return the separator with which a file of no stated format is plainly a table of this width, if any.

    The alternative is plain lines, in which a comma or two may be just prose.
    """
    _, tables = _parse_each_way(head, tabs=True)
    width = len(columns.names)
    separator = _find_separator(tables, width) if width > 1 else None
    if separator is None or not (rows := tables[separator]):
        return None
    is_regular = headerless.count_fitting(rows, width) >= 0.9 * len(rows)
    may_be_text = width <= 3 and separator != "\t" and (len(rows) == 1 or _is_prose(rows, separator))
    return separator if is_regular and not may_be_text else None


def _parse_each_way(head: bytes, tabs: bool) -> tuple[int, dict[str, _Rows]]:
    """Return where the rows start, and the first of them that are not blank, by separator."""
    top, separators, lines = sniff.split_head(head, tabs)
    tables = {}
    for separator in (*separators, sniff.NO_SEPARATOR):
        rows = sniff.parse_first_rows(lines, separator)[0]
        if separator == "\t":  # A stray quote would swallow the rows after it, where each line is a row.
            split = [line.decode(errors="replace").rstrip("\r\n").split("\t") for line in lines[: len(rows)]]
            widths = {len(row) for row in split if header.count_filled(row)}
            has_breaks = any("\n" in cell for row in rows for cell in row)
            rows = split if has_breaks and len(widths) == 1 else rows
        tables[separator] = [row for row in rows if header.count_filled(row)]
    return top, tables


def _find_separator(tables: dict[str, _Rows], width: int) -> str | None:
    """Return the separator that gives the most rows this width, if it does so for at least half."""
    if not tables[sniff.NO_SEPARATOR]:
        return next(iter(tables))
    if width == 1:
        is_table = any(
            len(rows) > 1 and min(map(_count_used, rows)) > 1 and not _is_prose(rows, separator)
            for separator, rows in tables.items()
        )
        return None if is_table else sniff.NO_SEPARATOR
    shares = {key: headerless.count_fitting(rows, width) / max(len(rows), 1) for key, rows in tables.items()}
    best = max(shares, key=lambda key: (shares[key], not _is_prose(tables[key], key)))
    # A table that is regular with another separator has another width, whatever the commas in its texts say.
    tabbed = tables.get("\t")
    if best != "\t" and tabbed and min(map(len, tabbed)) > 1 and _is_prose(tables[best], best):
        return None
    return best if shares[best] >= 0.5 else None


def _count_used(row: list[str]) -> int:
    return max(index + 1 for index, cell in enumerate(row) if cell.strip())


def _find_usual_width(rows: _Rows) -> int:
    return Counter(map(len, rows)).most_common(1)[0][0] if rows else 0


def _is_prose(rows: _Rows, separator: str) -> bool:
    """Tell whether the separator is mostly followed by a space, as punctuation is."""
    seconds = [row[1] for row in rows if len(row) > 1]
    return separator != "\t" and 2 * sum(cell.startswith(" ") for cell in seconds) > len(seconds)
