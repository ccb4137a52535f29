"""Reading a batch by a schema: its values, and for training its labels and weights too."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from tallybayes._util import limits
from tallybayes._util.typing import Floats
from tallybayes.errors import TallyError, notice, quote_all
from tallybayes.features.examples import Examples
from tallybayes.features.labels import read_labels
from tallybayes.features.schema import Schema
from tallybayes.io import numbers
from tallybayes.io.batch import Batch
from tallybayes.io.header import fold_name
from tallybayes.io.memory import JOIN_TOKENS, skip_names
from tallybayes.kinds.column import read_columns
from tallybayes.kinds.values import Values

FindMainColumn: TypeAlias = Callable[[], str | None]
"""Says which of a model's columns a bare text belongs in. It is asked only if there is one."""


def extract_values(
    batch: Batch, schema: Schema, find_main: FindMainColumn | None = None, threads: int = 1
) -> list[Values]:
    """Return the batch's values for each column of the schema."""
    if not batch.named and len(batch.columns) == schema.width:  # The labels may have been cut out of it.
        batch = batch.with_columns(skip_names(batch.columns, [schema.label]))
    return _read_values(batch, schema, find_main, threads)


def _read_values(
    batch: Batch, schema: Schema, find_main: FindMainColumn | None, threads: int
) -> list[Values]:
    if not batch.named and (renamed := _name_lone_column(batch, schema, find_main)) is not None:
        batch = renamed
    elif absent := [name for name in schema.inputs if name not in batch.columns]:
        _check_absent(batch, absent, has_others=len(absent) < len(schema.inputs))
    return read_columns(schema.columns, batch, threads)


def extract_examples(
    batch: Batch, schema: Schema, find_main: FindMainColumn | None = None, threads: int = 1
) -> tuple[Examples, int]:
    """Return the batch's rows with their labels and weights, and how many are skipped for having no label."""
    require_labels(batch, schema.label)
    labels, weights, skipped = read_labels(batch, schema)
    if schema.weight is not None and schema.weight in batch.columns:
        weights = _read_weights(batch, schema.weight, weights)
    elif schema.weight is not None and batch.from_file and batch.rows:
        notice(f"{batch.origin} has rows with no column {schema.weight!r}, so each of them weighs 1")
    return Examples(_read_values(batch, schema, find_main, threads), labels, weights), skipped


def require_labels(batch: Batch, name: str) -> None:
    """Refuse rows with no label column. If rows name their own columns, only the first batch needs one."""
    if name not in batch.columns and batch.rows and not (batch.open_ended and batch.first_row):
        fix = "pass y, or label="
        if batch.from_file:
            fix = "name theirs with --label (label= in Python), or write LABEL=PATH"
        raise TallyError(f"{no_such_column(batch, [name], 'should hold the labels')}; {fix}")


def no_such_column(batch: Batch, names: list[str], role: str) -> TallyError:
    """Make the error for columns that a batch lacks. `role` says why they are needed."""
    from tallybayes.io import field_paths

    has = f"it has {quote_all(batch.names)}" if batch.named else "it has no column names"
    nested = [name for name, cells in batch.columns.items() if field_paths.holds_objects(cells)]
    if paths := [path for name in nested for path in field_paths.list_paths(name, batch.columns[name])]:
        has += f", with the fields {quote_all(paths)}"
    if batch.format in ("csv", "tsv", "xlsx", "lines"):
        has += "; a table with no header needs --columns, or columns= in Python"
    return TallyError(f"{batch.origin} has no column {quote_all(names)}, which {role} ({has})")


def _name_lone_column(batch: Batch, schema: Schema, find_main: FindMainColumn | None) -> Batch | None:
    """Give a lone column with no name, such as a list of texts, the name of the input that it stands for.

    The model's other inputs are then missing. To a model of just one column of vectors, a bare array is
    such a column too. Return None if the batch is not one.
    """
    names = [name for name in batch.columns if name not in (schema.label, schema.weight)]
    if schema.width not in (None, len(names)) and batch.rows:
        raise TallyError(f"the model was trained on {schema.width} columns, but X has {len(names)}")
    if len(names) > 1 and schema.has_vectors and len(schema.columns) == 1:
        matrix = np.column_stack([numbers.read(batch, name) for name in names])
        return batch.with_columns({schema.inputs[0]: list(matrix)})
    if len(names) != 1:
        if names and schema.width is None and schema.has_text and isinstance(batch.columns[names[0]], list):
            raise TallyError(
                f"{no_such_column(batch, list(schema.inputs), 'the model reads')}; {JOIN_TOKENS}"
            )
        return None
    if len(schema.inputs) == 1:
        target: str | None = schema.inputs[0]
    else:
        target = find_main() if find_main is not None and fold_name(names[0]) == "text" else None
    if target is None:
        return None
    return batch if target == names[0] else batch.with_columns({target: batch.columns[names[0]]})


def _check_absent(batch: Batch, absent: list[str], has_others: bool) -> None:
    """Rows that name their own columns may leave some out. But a misspelled name looks just the same."""
    if not batch.rows and not batch.from_file:
        return
    is_first = batch.first_row == 0 and batch.rows
    if not batch.open_ended or (is_first and batch.names and not has_others):
        raise no_such_column(batch, absent, "the model reads")
    if is_first and batch.from_file:
        notice(
            f"{batch.origin} starts with no {quote_all(absent)}, which the model reads and takes as missing"
        )


def _read_weights(batch: Batch, name: str, is_labelled: Floats) -> Floats:
    given = np.where(is_labelled > 0, numbers.read(batch, name), 0)
    weights: Floats = np.round(given / limits.WEIGHT_STEP) * limits.WEIGHT_STEP
    for is_faulty, fault in (
        (np.isnan(given), "is missing"),
        (given < 0, "is negative"),
        (given > limits.WEIGHT, "is above the limit of 2^53; scale the weights down"),
        ((weights == 0) & (given > 0), "is below the step of 2^-20; scale the weights up"),
    ):
        if is_faulty.any():
            raise TallyError(f"{batch.where(int(is_faulty.argmax()))}: the weight {fault}")
    return weights
