"""Preparing the rows of `--verify`, so that a runtime gets the cells that the model has read."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from tallybayes.errors import notice, quote
from tallybayes.export.databases.tables import to_array
from tallybayes.io import dates
from tallybayes.io.batch import Batch, Cells
from tallybayes.kinds.date import DateColumn
from tallybayes.kinds.number import NumberColumn
from tallybayes.kinds.values import Values
from tallybayes.model.model import Model


def prepare_batch(model: Model, batch: Batch, values: list[Values]) -> Batch:
    """Return the batch as the runtimes should get it. The model has read its cells as `values`."""
    columns, inputs = dict(batch.columns), model.schema.inputs
    for column, read in zip(model.schema.columns, values, strict=True):
        # A typed 1.234 must not arrive as text, where its point might be taken to group thousands.
        has_convention = isinstance(column, NumberColumn) and column.convention and column.name in columns
        if has_convention and (batch.format == "xlsx" or not _is_text(columns[column.name])):
            columns[column.name] = np.asarray(read)
    for name in list_date_inputs(model):
        if not batch.named and len(inputs) == len(columns) == 1:
            columns = {name: next(iter(columns.values()))}
        if name in columns and _find_zone(columns[name]):
            columns[name] = _move_to_utc(columns[name])
    return replace(batch, columns=columns)


def list_date_inputs(model: Model) -> list[str]:
    return list(dict.fromkeys(each.source for each in model.schema.columns if isinstance(each, DateColumn)))


def report_zones(model: Model, batch: Batch, target: str) -> None:
    """Give notice of dates that have a time zone, since an export cannot learn it from their values."""
    for name in list_date_inputs(model):
        zone = _find_zone(batch.columns[name]) if name in batch.columns else None
        if zone and target == "sql":
            notice(
                f"the model reads column {quote(name)} in the time zone {quote(zone)}, and the query in the "
                "session's; it was verified as if those were the same, so SET TIME ZONE to match"
            )
        elif zone not in (None, "UTC") and target == "js":
            notice(
                f"the model reads column {quote(name)} in the time zone {quote(zone)}, and the module reads "
                "a Date in UTC; it was verified as if those were the same, so pass the local time as text"
            )


def _is_text(cells: Cells) -> bool:
    if isinstance(cells, list | np.ndarray):
        return all(isinstance(cell, str) or cell is None or cell != cell for cell in cells)
    return "string" in str(cells.type)


def _find_zone(cells: Cells) -> str | None:
    return getattr(to_array(cells).type, "tz", None)


def _move_to_utc(cells: Cells) -> pa.Array:
    """Return the times at which a clock in UTC shows the same hours. The runtimes all keep UTC."""
    parsed = dates.parse(cells, None)
    seconds = pa.array(parsed.times.astype("M8[s]").view(np.int64), mask=~parsed.is_present)
    return seconds.cast(pa.timestamp("s", "UTC"))
