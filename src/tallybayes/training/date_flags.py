"""Listing every kind flag for dates that need their order, since `--date` alone drops the other columns."""

import shlex

from tallybayes.errors import notice
from tallybayes.features.first_rows import PREVIEW_ROWS
from tallybayes.features.schema import Schema
from tallybayes.io.batch import Batch
from tallybayes.kinds import list_flags
from tallybayes.kinds.column import list_arguments
from tallybayes.kinds.date.inference import lacks_order
from tallybayes.kinds.preview import ColumnPreview


def suggest_date_flags(batch: Batch, schema: Schema, assigned: list[str]) -> None:
    """Give notice of the flags if the first batch has such dates, outside the `assigned` columns."""
    settled = {name for c in schema.columns if c.kind not in ("text", "category") for name in c.inputs}
    unordered = [
        name
        for name, cells in batch.columns.items()
        if name not in settled and name not in assigned
        if batch.rows and lacks_order(ColumnPreview(name, [(batch, cells[:PREVIEW_ROWS])]))
    ]
    if not unordered:
        return
    others = [column for column in schema.columns if column.inputs[0] not in unordered]
    named = {kind: list_arguments(others, kind) for kind in list_flags()}
    named["date"] += [f"{name}:dmy" for name in unordered]
    flags = " ".join(f"--{kind} {shlex.quote(name)}" for kind, names in named.items() for name in names)
    notice(f"to read those dates and keep every column, add {flags} (with mdy for dmy if the month is first)")
