"""From the `rows` of a request to a source of rows. Nothing here opens a file: a string is a text."""

from collections.abc import Mapping
from typing import Any, TypeAlias

from starlette.exceptions import HTTPException

from tallybayes._util import limits
from tallybayes.errors import TallyError, quote_all
from tallybayes.io.header import fold_name
from tallybayes.io.memory import MemorySource
from tallybayes.kinds.values import Values
from tallybayes.model.model import Model

MAX_ROWS = 10_000
MAX_EXPLAINED_ROWS = 100

Rows: TypeAlias = list[str | dict[str, Any]]


def check_rows(rows: Any, most: int = MAX_ROWS) -> Rows:
    if not isinstance(rows, list):
        raise TallyError('rows must be a list of texts or of objects, such as ["my card is lost"]')
    if len(rows) > most:
        raise HTTPException(
            413, f"there are {len(rows):,} rows, and the limit is {most:,}; send them in parts"
        )
    for index, row in enumerate(rows):
        if not isinstance(row, str | dict):
            raise TallyError(f"row {index} must be a text, or an object with a field for each column")
        if isinstance(row, dict) and not is_shallow(row):
            raise TallyError(f"row {index} is nested more than {limits.JSON_DEPTH} levels deep")
    return rows


def is_shallow(value: dict[str, Any] | list[Any]) -> bool:
    """Tell whether a JSON value is within the limit of nesting."""
    level = [value]
    for _ in range(limits.JSON_DEPTH):
        items = (item for each in level for item in (each.values() if isinstance(each, dict) else each))
        if not (level := [item for item in items if isinstance(item, dict | list)]):
            return True
    return False


def open_rows(model: Model, rows: Rows, extra_columns: Mapping[str, Any] | None = None) -> MemorySource:
    """Give each row the model's own columns, so that it is read the same whatever rows come with it."""
    schema = model.schema
    names = [*schema.inputs, *([schema.weight] if schema.weight and extra_columns else [])]
    columns: dict[str, list[Any]] = {name: [None] * len(rows) for name in schema.inputs}
    for index, row in enumerate(rows):
        if isinstance(row, str):
            columns[_find_text_column(model, index)][index] = row
            continue
        folded = {fold_name(name): cell for name, cell in row.items()}
        found = {name: row.get(name, folded[key]) for name in names if (key := fold_name(name)) in folded}
        if row and not found.keys() - {schema.weight}:
            raise TallyError(
                f"row {index} has {quote_all(list(row))}, but the model reads {quote_all(schema.inputs)}"
            )
        for name, cell in found.items():
            if name not in columns:  # It is the weight.
                columns[name] = [1] * len(rows)
            columns[name][index] = cell
    return MemorySource(columns, extra_columns)


def read_values(model: Model, rows: Rows, threads: int) -> list[Values]:
    return model.read(open_rows(model, rows).batch, threads)


def _find_text_column(model: Model, index: int) -> str:
    inputs = model.schema.inputs
    if (name := inputs[0] if len(inputs) == 1 else model.main_column) is None:
        raise TallyError(
            f"row {index} is a text, but the model reads none; send {quote_all(inputs)} in an object"
        )
    return name
