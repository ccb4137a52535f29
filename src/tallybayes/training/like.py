"""Training with another model's columns, so that the two models can be merged."""

import os
from collections.abc import Iterator
from dataclasses import replace

from tallybayes import modelfile
from tallybayes.errors import TallyError, notice, quote_all
from tallybayes.features.context import list_context_columns
from tallybayes.features.first_rows import PREVIEW_ROWS, FirstRows
from tallybayes.features.inference import ColumnSpec
from tallybayes.features.schema import Schema
from tallybayes.io.batch import Batch
from tallybayes.io.memory import WEIGHT_COLUMN
from tallybayes.io.source import DEFAULT_LABEL
from tallybayes.kinds.column import AnyColumn
from tallybayes.kinds.date import DateColumn
from tallybayes.kinds.number import NumberColumn
from tallybayes.model.model import Model

_WRITTEN_KINDS = (DateColumn.kind, NumberColumn.kind)  # Files differ in how they write these.


def copy_columns(like: object, given: ColumnSpec, names_features: bool) -> ColumnSpec:
    """Return the columns of `like`, which is a model or its path, with what the user has `given` besides.

    The user may say where the labels, the weights and the encoder are, and the order of day and month,
    but nothing else about how evidence is read.
    """
    if not isinstance(like, Model | str | os.PathLike):
        raise TallyError(f"like is a trained Classifier or the path of a model, not {like!r}")
    orders = {c.source: c.order for c in given.template.columns if isinstance(c, DateColumn) and c.order}
    if len(orders) < len(given.template.columns) or names_features:
        raise TallyError(
            "--like takes the columns, their kinds and the features from its model, so leave out the flags "
            "that name them (like= and those arguments in Python)"
        )
    schema, asked = (like if isinstance(like, Model) else modelfile.load(like)).schema, given.template
    dates = {column.source for column in schema.columns if isinstance(column, DateColumn)}
    if others := [name for name in orders if name not in dates]:
        raise TallyError(
            f"the model of --like (like= in Python) does not read {quote_all(others)} as dates; leave that "
            "out of --date, or train that model again with it"
        )
    if asked.multilabel and not schema.multilabel:
        raise TallyError("the model of --like (like= in Python) takes one label a row, not several")
    if schema.weight not in (None, WEIGHT_COLUMN) and asked.weight is None:
        notice(
            f"the model of --like weighed its rows by {schema.weight!r}; to do that here too, add --weight"
        )
    schema = replace(
        schema,
        columns=tuple(
            replace(column, order=orders[column.source], is_strict=True)
            if isinstance(column, DateColumn) and column.source in orders
            else column
            for column in schema.columns
        ),
        label=schema.label if asked.label == DEFAULT_LABEL else asked.label,
        label_separator=asked.label_separator or schema.label_separator,
        weight=asked.weight,
        group=asked.group,
        time=asked.time,
    )
    for name in (schema.label, schema.weight, *given.ignore):
        if name in schema.inputs:
            raise TallyError(
                f"the model of --like (like= in Python) reads column {name!r} as evidence, so that column "
                "cannot be ignored or have another purpose"
            )
    if given.encoder is not None:
        schema = schema.relocate_encoder(given.encoder)
    return ColumnSpec(schema, tuple(list_context_columns(schema)))


def complete_columns(schema: Schema, batches: Iterator[Batch]) -> tuple[Schema, Iterator[Batch]]:
    """Learn from the first rows how dates and numbers are written, where the copied schema does not know.

    Return the schema, which still merges with the one that was copied, and all the batches from the start.
    """
    if not any(column.kind in _WRITTEN_KINDS for column in schema.columns):
        return schema, batches
    first_rows, names = FirstRows(batches), set[str]()
    for batch in first_rows.read():
        names.update(batch.columns if batch.rows else ())
        if first_rows.n_rows >= PREVIEW_ROWS:
            break

    def complete(column: AnyColumn) -> AnyColumn:
        if column.kind not in _WRITTEN_KINDS or (name := column.inputs[0]) not in names:
            return column
        preview = first_rows.preview(name)
        preview = (preview.is_empty and first_rows.preview_filled(name)) or preview
        return column.merge([column.complete(preview)])

    return replace(schema, columns=tuple(map(complete, schema.columns))), first_rows.replay(None)
