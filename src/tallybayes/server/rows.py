"""From the `rows` of a request to a source of rows. Nothing here opens a file: a string is a text."""

from typing import Any, TypeAlias

from starlette.exceptions import HTTPException

from tallybayes._util import limits
from tallybayes.errors import TallyError, quote_all
from tallybayes.io.batch import Batch
from tallybayes.io.field_paths import add_fields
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


def open_labelled(model: Model, rows: Rows, labels: list[Any]) -> MemorySource:
    return MemorySource(_to_columns(model, rows, model.schema.weight), {model.schema.label: labels})


def read_values(model: Model, rows: Rows, threads: int) -> list[Values]:
    return model.read(Batch(_to_columns(model, rows), len(rows)), threads)


def _to_columns(model: Model, rows: Rows, weight: str | None = None) -> dict[str, list[Any]]:
    """Give each row the model's own columns, so that it is read the same whatever rows come with it."""
    schema = model.schema
    names = [*schema.inputs, *([weight] if weight else [])]
    columns: dict[str, list[Any]] = {name: [None] * len(rows) for name in schema.inputs}
    has_paths = any("." in name for name in names)
    for index, row in enumerate(rows):
        if isinstance(row, str):
            columns[_find_text_column(model, index)][index] = row
            continue
        if has_paths:
            fields = add_fields(Batch({name: [cell] for name, cell in row.items()}, 1), names).columns
            row = {name: cells[0] for name, cells in fields.items()}
        folded = {fold_name(name): cell for name, cell in row.items()}
        found = {name: row.get(name, folded[key]) for name in names if (key := fold_name(name)) in folded}
        if row and not found.keys() - {weight}:
            raise TallyError(
                f"row {index} has {quote_all(list(row))}, but the model reads {quote_all(schema.inputs)}"
            )
        for name, cell in found.items():
            if name not in columns:  # It is the weight.
                columns[name] = [1] * len(rows)
            columns[name][index] = cell
    return columns


def _find_text_column(model: Model, index: int) -> str:
    inputs = model.schema.inputs
    if (name := inputs[0] if len(inputs) == 1 else model.main_column) is None:
        raise TallyError(
            f"row {index} is a text, but the model reads none; send {quote_all(inputs)} in an object"
        )
    return name
