"""Tables with no header row: naming their columns, and telling a header from a row of data."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from tallybayes.errors import TallyError, notice, quote_all
from tallybayes.io.header import Row, count_filled, fold_name
from tallybayes.io.readers.request import ColumnNames, Request

_NUMBER = r"[+-]?(?:\d[\d.,]*|\.\d+)(?:[eE][+-]?\d+)?"
_PLAIN_NUMBER = r"\d+(?:\.\d+)?"
_MISSING = ("", "?", "na", "n/a", "nan", "null")
_USUAL_NAMES = frozenset(
    {"label", "labels", "class", "category", "target", "id", "name", "date"}
    | {"text", "message", "body", "title", "subject", "content", "review", "sentence", "comment"}
)
_SENTENCE_WORDS = 4
_ENOUGH_CELLS = 10  # What fewer cells have in common may be chance.
_YEAR = r"(?:19|20)\d\d"
# What a cell of the first row is like. A sentence above sentences may be data, or a question of a survey.
_DATA, _SENTENCE, _UNCLEAR, _NAME = range(4)


def count_fitting(rows: Sequence[Row], width: int) -> int:
    """Count the rows that have so many cells, apart from empty ones at the end."""
    return sum(len(row) >= width and not count_filled(row[width:]) for row in rows if count_filled(row))


def has_own_header(rows: Sequence[Row], columns: ColumnNames, wanted: Sequence[str]) -> bool:
    """Tell whether a table starts, perhaps below a title, with a header that makes the names needless.

    It must have every name that the user gave, but only one of those that a model knows.
    """
    names = {fold_name(name) for name in columns.names if name}
    widest = 0
    for row in rows:
        cells = set(map(fold_name, row))
        is_known = not cells.isdisjoint(names.union(map(fold_name, wanted)))
        if (is_known if columns.is_remembered else names <= cells) and count_filled(row) > widest:
            return True
        widest = max(widest, count_filled(row))
    return False


def report_names(rows: Sequence[Row], columns: ColumnNames, origin: str) -> None:
    """Give notice of what is assumed when a table's first row is read as data under these names."""
    rows = [row for row in rows if count_filled(row)]
    if columns.is_remembered:
        notice(
            f"{origin} has no header that names the model's columns, so every row is read as in training, "
            f"with --columns {','.join(columns.names)}"
        )
    if len(rows) > 1 and _looks_like_header(rows[0], rows[1:]):
        notice(
            f"{origin}: the first row ({_show(rows[0])}) is read as data, but looks like a header; "
            "if it is one, remove it, or use its names and leave out --columns (columns= in Python)"
        )


def width_error(columns: ColumnNames, width: int, origin: str) -> TallyError:
    """Make the error for names that are given to a table of another width."""
    return TallyError(
        f"--columns (columns= in Python) names {len(columns.names)} column(s), but the rows of {origin} have "
        f"{width}; name each one in order, with an empty name to leave one out, as in label,,text"
        + (". If spaces separate the cells, put commas there, as `tr -s ' ' ,` does" if width == 1 else "")
    )


def check_header(rows: Sequence[Row], at: int, request: Request, origin: str) -> None:
    """Refuse the header, which is `rows[at]`, if it is plainly data. Give notice if it may be."""
    first, wanted = rows[at], request.wanted
    if request.columns and {fold_name(name) for name in request.columns.names if name} <= set(
        map(fold_name, first)
    ):
        return  # The user has said that these are the names.
    others = [*(row for row in rows[:at] if count_filled(row) >= count_filled(first)), *rows[at + 1 :]]
    verdicts = []
    for verdict in _judge_cells(first, others):
        if verdict == _NAME:
            return
        verdicts.append(verdict)
    if not (like_data := _count_like_data(verdicts)):
        return
    keys = set(map(fold_name, wanted))
    matched = [verdict for cell, verdict in zip(first, verdicts, strict=True) if fold_name(cell) in keys]
    way_out = (
        f"name its {len(first)} column(s) in order with --columns{_suggest_names(first)} (columns= in Python)"
    )
    cause = f"{origin} seems to have no header, since its row ({_show(first)}) looks like data"
    if matched == [_DATA] and like_data > 1 and not _are_in_series(first):
        raise TallyError(
            f"{cause}; {way_out}. If that row is a header after all, give its own names to --columns"
        )
    if wanted and not matched and _DATA in verdicts:
        raise TallyError(f"{cause} and has no column {quote_all(wanted, 3)}; {way_out}")
    notice(
        f"{origin}: the row ({_show(first)}) is read as the header, but looks like data; if it is, {way_out}"
    )


def _count_like_data(verdicts: list[int]) -> int:
    return verdicts.count(_DATA) + verdicts.count(_SENTENCE)


def _suggest_names(row: Row) -> str:
    if len(row) > 2:
        return ", calling the one with the labels label"
    if len(row) == 1:
        return ", such as --columns text"
    return f", such as --columns {'label,text' if len(row[0]) <= len(row[1]) else 'text,label'}"


def _show(row: Row) -> str:
    return quote_all([cell.strip()[:30] for cell in row], 4)


def _looks_like_header(first: Row, below: Sequence[Row]) -> bool:
    verdicts = list(_judge_cells(first, below))
    if set(verdicts) - {_UNCLEAR}:
        return verdicts.count(_NAME) >= _count_like_data(verdicts)
    # Nothing is certain, so look for a short value above a column of sentences, or of a few other values.
    columns = [_list_column(below, index) for index in range(len(first))]
    return any(
        _is_prose(cells) or 5 * len(set(cells)) <= len(cells)
        for cell, cells in zip(first, columns, strict=True)
        if cell.strip() and cells
    ) and all(len(cell.split()) <= 2 for cell in first)


def _judge_cells(first: Row, others: Sequence[Row]) -> Iterator[int]:
    """Say of each cell whether it is like the data in the other rows, or like a name."""
    others = [row for row in others if list(row[: len(first)]) != list(first)]
    numbers = [cell for cell in first if cell.isdecimal()]
    are_counted = len(numbers) > 1 and numbers == list(map(str, range(len(numbers))))  # As pandas names them.
    are_in_series = _are_in_series(first)
    for index, cell in enumerate(map(str.strip, first)):
        column = _list_column(others, index)
        may_be_name = are_counted or (are_in_series and cell not in column)
        yield _UNCLEAR if may_be_name and re.fullmatch(_PLAIN_NUMBER, cell) else _judge_cell(cell, column)


def _are_in_series(row: Row) -> bool:
    """Tell whether a row has several years, or several numbers in rising order, as wavelengths are."""
    numbers = [cell for cell in map(str.strip, row) if re.fullmatch(_PLAIN_NUMBER, cell)]
    steps = [after - before for before, after in pairwise(map(float, numbers))]
    are_years = len(set(numbers)) > 1 and all(re.fullmatch(_YEAR, number) for number in numbers)
    return are_years or (len(steps) > 1 and min(steps) > 0) or steps == [1]


def _judge_cell(cell: str, column: list[str]) -> int:
    if cell.lower() in _MISSING:
        return _UNCLEAR
    if cell in column:
        return _DATA
    if cell.lower() in _USUAL_NAMES:
        return _NAME
    if all(re.fullmatch(_NUMBER, other) for other in column):
        if re.fullmatch(_NUMBER, cell):
            return _DATA
        if column:
            return _NAME
    if (
        len(column) >= _ENOUGH_CELLS
        and not _has_digit(cell)
        and all(map(_has_digit, column))
        and not _is_prose(column)
    ):
        return _NAME  # It stands above dates or codes.
    words = len(cell.split())
    if not column:
        return _SENTENCE if words >= _SENTENCE_WORDS else _UNCLEAR
    is_long = words >= _SENTENCE_WORDS or (words > 1 and 2 * len(cell) * len(column) >= sum(map(len, column)))
    return _SENTENCE if is_long and words > 2 and _is_prose(column) else _UNCLEAR


def _list_column(rows: Sequence[Row], index: int) -> list[str]:
    cells = (row[index].strip() for row in rows if index < len(row))
    return [cell for cell in cells if cell.lower() not in _MISSING]


def _has_digit(cell: str) -> bool:
    return re.search(r"\d", cell) is not None


def _is_prose(cells: list[str]) -> bool:
    return sum(len(cell[:200].split()) for cell in cells) >= 2.5 * len(cells)
