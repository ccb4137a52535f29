"""A source's batch, read by a schema."""

import numpy as np

from tallybayes._util import limits
from tallybayes._util.typing import Floats
from tallybayes.errors import TallyError, listed, notice
from tallybayes.features import labels
from tallybayes.features.rows import Examples, Values
from tallybayes.features.schema import Column, Schema
from tallybayes.io import convert, numbers
from tallybayes.io.batch import Batch


def values(batch: Batch, schema: Schema, main: str | None = None) -> list[Values]:
    """The batch's cells for each column of the schema. Bare texts go to the column `main`."""
    names = {name: name for name in schema.names if name in batch.columns}
    if not batch.named:
        own = [name for name in batch.columns if name not in (schema.label, schema.weight)]
        if schema.width not in (None, len(own)) and batch.rows:
            raise TallyError(f"the model was trained on {schema.width} columns, but X has {len(own)}")
        only = schema.names[0] if len(schema.names) == 1 else main if own == ["text"] else None
        if len(own) == 1 and only is not None:
            return [_column(batch, own[0] if c.name == only else None, c) for c in schema.columns]
    if len(names) < len(schema.names) and (batch.rows or batch.from_file):
        _check_absent(batch, [name for name in schema.names if name not in names], bool(names))
    return [_column(batch, names.get(column.name), column) for column in schema.columns]


def examples(batch: Batch, schema: Schema, main: str | None = None) -> tuple[Examples, int]:
    """The batch's labelled rows, and how many rows are skipped for having no label."""
    require_labels(batch, schema.label)
    found, labelled = labels.read(batch, schema)
    weights: Floats = labelled.astype(np.float64)
    if schema.weight is not None and schema.weight in batch.columns:
        weights = _weights(batch, schema.weight, weights)
    elif schema.weight is not None and batch.from_file and batch.rows:
        notice(f"{batch.origin} has rows with no column {schema.weight!r}, so each of them weighs 1")
    skipped = batch.rows - int(np.count_nonzero(labelled))
    return Examples(values(batch, schema, main), found, weights), skipped


def require_labels(batch: Batch, name: str) -> None:
    if name not in batch.columns and batch.rows and not (batch.open_ended and batch.first_row):
        fix = "name theirs with --label, or write LABEL=PATH" if batch.from_file else "pass y, or label="
        raise TallyError(f"{no_column(batch, [name], 'should hold the labels')}; {fix}")


def no_column(batch: Batch, missing: list[str], role: str) -> TallyError:
    has = f"it has {listed(batch.names)}" if batch.named else "it has no column names"
    return TallyError(f"{batch.origin} has no column {listed(missing)}, which {role} ({has})")


def _check_absent(batch: Batch, absent: list[str], has_others: bool) -> None:
    """Rows that name their own columns may leave some out, but a misspelled name looks just the same."""
    starts = batch.first_row == 0 and batch.rows
    if not batch.open_ended or (starts and batch.names and not has_others):
        raise no_column(batch, absent, "the model reads")
    if starts and batch.from_file:
        notice(f"{batch.origin} starts with no {listed(absent)}, which the model reads and takes as missing")


def _column(batch: Batch, name: str | None, column: Column) -> Values:
    if column.kind == "number":
        if name is None:
            return np.full(batch.rows, np.nan)
        return numbers.read(batch, name, ", or train with the column under --category or --ignore")
    texts = convert.to_strings([None] * batch.rows if name is None else batch.columns[name])
    if texts.max_size() > limits.CELL_BYTES:
        raise TallyError(
            f"{batch.where(int(texts.sizes().argmax()))}: the cell in column {column.name!r} is over the "
            f"limit of {limits.CELL_BYTES >> 20} MiB; shorten or split it"
        )
    return texts.to_categories() if column.kind == "category" else texts


def _weights(batch: Batch, name: str, labelled: Floats) -> Floats:
    given = np.where(labelled > 0, numbers.read(batch, name), 0)
    weights: Floats = np.round(given / limits.WEIGHT_STEP) * limits.WEIGHT_STEP
    for faulty, fault in (
        (np.isnan(given), "is missing"),
        (given < 0, "is negative"),
        (given > limits.WEIGHT, "is above the limit of 2^53; scale the weights down"),
        ((weights == 0) & (given > 0), "is below the step of 2^-20; scale the weights up"),
    ):
        if faulty.any():
            raise TallyError(f"{batch.where(int(faulty.argmax()))}: the weight {fault}")
    return weights
