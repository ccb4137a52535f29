"""Turning the tables that pandas' `to_json` writes into rows."""

from collections.abc import Iterable
from typing import Any, TypeAlias

from tallybayes.errors import TallyError
from tallybayes.io import header

Row: TypeAlias = dict[str, Any]

_INDEX_KEY = ""
"""The key for an index with no name. As in pandas' CSV, it is copied to the output but not learned from."""


def is_split(value: Row) -> bool:
    """Whether an object has the names of columns apart from the rows' values, or is a Series so written."""
    if not isinstance(value.get("data"), list):
        return False
    if isinstance(value.get("columns"), list):
        return all(isinstance(cells, list) for cells in value["data"])
    return value.keys() == {"name", "index", "data"}


def read_split(value: Row, origin: str) -> list[Row]:
    """Read `orient="split"`."""
    if "columns" in value:
        columns, data = value["columns"], value["data"]
    else:
        columns, data = [value["name"] or "text"], [[cell] for cell in value["data"]]
    # Other tools describe each column by an object.
    names = header.deduplicate([str(c.get("name", c) if isinstance(c, dict) else c) for c in columns])
    for number, cells in enumerate(data, 1):
        if len(cells) != len(names):
            raise TallyError(
                f"{origin}, row {number}: it has {len(cells)} values, but 'columns' has {len(names)} names; "
                "correct the row"
            )
    rows = [dict(zip(names, cells, strict=True)) for cells in data]
    index = value.get("index")
    return _add_index(rows, index) if isinstance(index, list) and len(index) == len(rows) else rows


def is_table(value: Row) -> bool:
    """Whether an object has a Table Schema beside its rows."""
    schema, data = value.get("schema"), value.get("data")
    has_rows = isinstance(data, list) and all(isinstance(row, dict) for row in data)
    return has_rows and isinstance(schema, dict) and "fields" in schema


def read_table(value: Row) -> list[Row]:
    """Read `orient="table"`, in which an index with no name is called `index`."""
    rows: list[Row] = value["data"]
    if "pandas_version" not in value["schema"] or value["schema"].get("primaryKey") != ["index"]:
        return rows
    return _add_index(rows, [row.pop("index", None) for row in rows])


def read_columns(value: dict[str, Row]) -> list[Row]:
    """Read `orient="columns"`, the default: `{column: {index: cell}}`."""
    index = list(dict.fromkeys(key for cells in value.values() for key in cells))
    return _add_index([{name: cells.get(key) for name, cells in value.items()} for key in index], index)


def read_index(value: dict[str, Row]) -> list[Row]:
    """Read `orient="index"`: `{index: {column: cell}}`."""
    return _add_index(list(value.values()), list(value))


def are_row_numbers(keys: Iterable[str]) -> bool:
    """Whether these keys of an object could be an index of whole numbers."""
    return all(key.isdigit() for key in keys)


def _add_index(rows: list[Row], index: list[Any]) -> list[Row]:
    """Put each row's index first, unless it only counts the rows."""
    if all(str(key) == str(number) for number, key in enumerate(index)):
        return rows
    return [{_INDEX_KEY: key, **row} for key, row in zip(index, rows, strict=True)]
