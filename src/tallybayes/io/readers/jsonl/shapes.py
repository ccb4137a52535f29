"""Finding the rows in a parsed JSON document.

An object may be one row, or a whole table in one of several shapes. The columns that the caller wants decide
where they can, and a notice says what was assumed where another reading was possible.
"""

import json
import shlex
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, TypeAlias

from tallybayes.errors import TallyError, notice, quote_all
from tallybayes.io import headerless
from tallybayes.io.header import SEARCHED_ROWS, fold_name
from tallybayes.io.readers.jsonl import pandas_orients
from tallybayes.io.readers.jsonl.exports import refuse_known_export
from tallybayes.io.readers.jsonl.pandas_orients import Row, are_row_numbers
from tallybayes.io.readers.request import ColumnNames, Request

_Lists: TypeAlias = dict[tuple[str, ...], list[Any]]
"""Lists of rows, by the keys that lead to each."""

_Reader: TypeAlias = Callable[[str], list[Any]]
"""A function that returns an object's rows, given the name of its file for messages."""


def find_rows(values: list[Any], request: Request, origin: str) -> list[Any]:
    """Return the rows of a document, which is one value or several in a series."""
    if len(values) == 1 and isinstance(values[0], dict):
        if read := _choose_reader(values[0], request) or _guess_reader(values[0], request):
            return read(origin)
        notice_inner_rows(values[0], request, origin)
        return values
    if len(values) == 1:
        return _read_array(values[0], request, origin)
    if all(_is_list_of(value, dict) or value == [] for value in values):
        return _read_array([row for value in values for row in value], request, origin)
    if _is_list_of(values, dict) and not _count_wanted(_list_keys(values), request):
        pages = [_find_best_lists(value, request) for value in values]
        if any(_count_wanted(_list_keys(rows), request) for lists in pages for rows in lists.values()):
            return [row for value in values for row in find_rows([value], request, origin)]
    return _read_array(values, request, origin)


def holds_table(value: Row, request: Request, may_guess: bool) -> bool:
    """Whether an object plainly holds rows or, with `may_guess`, whether it seems to."""
    return bool(_choose_reader(value, request) or (may_guess and _guess_reader(value, request)))


def notice_inner_rows(value: Row, request: Request, origin: str) -> None:
    """Give notice if an object that is read as one row has a list that could be the rows instead."""
    for path, rows in _find_best_lists(value, request).items():
        if _count_wanted(_list_keys(rows), request):
            notice(
                f"{origin} is read as one row; if its rows are under {quote_all(['.'.join(path)])}, "
                f"take them out, as with: {_suggest_jq(path)}"
            )


def _choose_reader(value: Row, request: Request) -> _Reader | None:
    """Return the reader for a table that the object's shape or the wanted columns make plain, or None."""
    if pandas_orients.is_split(value):
        return partial(pandas_orients.read_split, value)
    if pandas_orients.is_table(value):
        return lambda origin: pandas_orients.read_table(value)
    if _has_wanted_path(value, request):
        return None
    cells, own = list(value.values()), _count_wanted(value, request)
    lists = _find_best_lists(value, request)
    in_lists = max((_count_wanted(_list_keys(rows), request) for rows in lists.values()), default=0)
    in_cells = _count_wanted(_list_keys(cells), request) if _is_list_of(cells, dict) else 0
    if in_lists > max(own, in_cells):
        return partial(_read_wrapper, value, lists, request)
    if _is_list_of(cells, dict):
        has_numbered_cells = all(cell and are_row_numbers(cell) for cell in cells)
        if in_cells > own or (are_row_numbers(value) and not has_numbered_cells):
            return lambda origin: pandas_orients.read_index(value)
        if has_numbered_cells:
            return lambda origin: pandas_orients.read_columns(value)
    if _is_list_of(cells, str) and are_row_numbers(value) and not own:
        return partial(_read_array, cells, request)
    return None


def _guess_reader(value: Row, request: Request) -> _Reader | None:
    """Return the reader for a table that the object seems to hold, though it could be one row, or None."""
    if _has_wanted_path(value, request):
        return None
    cells, own = list(value.values()), _count_wanted(value, request)
    lists = _find_best_lists(value, request)
    if lists and not own:
        return partial(_read_wrapper, value, lists, request)
    if _is_list_of(cells, dict) and all(cell.keys() == cells[0].keys() for cell in cells):
        return partial(_assume_columns, value)
    return partial(_read_lists_as_columns, value) if _are_columns(value, request) else None


def _read_array(items: list[Any], request: Request, origin: str) -> list[Any]:
    if _is_list_of(items, str):
        return [{"text": item} for item in items]
    if items and not (_is_list_of(items, dict) and _has_wanted(items, request)):
        refuse_known_export(items[0], origin)
    if _is_list_of(items, list):
        if (
            request.columns
            and (rows := _name_cells(items, request.columns, request.wanted, origin)) is not None
        ):
            return rows
        raise TallyError(
            f'{origin} holds rows as arrays with no column names, as pandas\' orient="values" writes them; '
            'name them in order with --columns (columns= in Python), write orient="records", or convert it: '
            "jq -c '.[] | {text: .[0], label: .[1]}' FILE > rows.jsonl"
        )
    return items


def _name_cells(
    arrays: list[list[Any]], columns: ColumnNames, wanted: tuple[str, ...], origin: str
) -> list[Row] | None:
    """Make an object of each array. Return None if remembered names do not fit them."""
    names = list(columns.names)
    first = [[str(cell) for cell in array] for array in arrays[:SEARCHED_ROWS]]
    has_header = headerless.has_own_header(first[:1], columns, wanted)
    if has_header:
        names, arrays = first[0], arrays[1:]
    if widths := set(map(len, arrays)) - {len(names)}:
        if columns.is_remembered:
            return None
        raise headerless.width_error(columns, max(widths), origin)
    if not has_header:
        headerless.report_names(first, columns, origin)
    return [{name: cell for name, cell in zip(names, array, strict=True) if name} for array in arrays]


def _read_wrapper(value: Row, lists: _Lists, request: Request, origin: str) -> list[Any]:
    names = [".".join(path) for path in lists]
    path, rows = max(lists.items(), key=lambda item: len(item[1]))
    if len(lists) > 1:
        raise TallyError(
            f"{origin} holds several lists of rows, under {quote_all(names)}; "
            f"take out the one to read, as with: {_suggest_jq(path)}"
        )
    rows = _read_array(rows, request, origin)
    if others := [key for key in value if key != path[0]]:
        notice(f"{origin}: read the rows under {quote_all(names)}, and left out {quote_all(others)}")
    elif len(path) > 1:
        notice(f"{origin}: read the rows under {quote_all(names)}")
    return rows


def _suggest_jq(path: tuple[str, ...]) -> str:
    steps = "".join(f"[{json.dumps(key, ensure_ascii=False)}]" for key in path)
    return f"jq -c {shlex.quote(f'.{steps}[]')} FILE > rows.jsonl"


def _assume_columns(value: Row, origin: str) -> list[Row]:
    notice(
        f'{origin}: read {quote_all(list(value), 3)} as columns, as pandas\' orient="columns" writes them; '
        "if they are rows, write them one a line, as `jq -c '.[]'` does"
    )
    return pandas_orients.read_columns(value)


def _read_lists_as_columns(value: Row, origin: str) -> list[Row]:
    notice(f"{origin}: read each list as a column, with a row for each item; if it is one row, put it in [ ]")
    return [dict(zip(value, cells, strict=True)) for cells in zip(*value.values(), strict=True)]


def _are_columns(value: Row, request: Request) -> bool:
    """Whether an object is lists of one length. Lists of numbers with no label are one row's vectors."""
    cells = list(value.values())
    if not _is_list_of(cells, list) or len(set(map(len, cells))) > 1:
        return False
    has_label = len(cells) > 1 and fold_name(request.label) in map(fold_name, value)
    return any(isinstance(item, str) for column in cells for item in column) or (has_label and bool(cells[0]))


def _find_best_lists(value: Row, request: Request) -> _Lists:
    """Return those of the object's lists of objects that have the most wanted columns."""
    lists = dict(_walk_lists(value, ()))
    counts = {path: _count_wanted(_list_keys(rows), request) for path, rows in lists.items()}
    most = max(counts.values(), default=0)
    return {path: rows for path, rows in lists.items() if counts[path] == most}


def _walk_lists(value: Row, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], list[Any]]]:
    for key, inner in value.items():
        if isinstance(inner, dict):
            yield from _walk_lists(inner, (*path, key))
        elif _is_list_of(inner, dict):
            yield (*path, key), inner


def _is_list_of(value: Any, kind: type) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(item, kind) for item in value)


def _list_keys(rows: list[Any]) -> set[str]:
    return {key for row in rows for key in row}


def _count_wanted(keys: Iterable[str], request: Request) -> int:
    """Count the wanted columns among these keys. The path `meta.source` counts for the key `meta`."""
    names = set(map(fold_name, keys))
    return sum(not names.isdisjoint((name, name.split(".")[0])) for name in map(fold_name, request.wanted))


def _has_wanted(rows: list[Any], request: Request) -> bool:
    return not request.wanted or _count_wanted(_list_keys(rows), request) > 0


def _has_wanted_path(value: Row, request: Request) -> bool:
    """Whether a wanted name is a dotted path that starts at one of the object's keys."""
    return any(name not in value and name.split(".")[0] in value for name in request.wanted)
