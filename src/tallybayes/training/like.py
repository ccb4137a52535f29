"""Training with another model's columns, so that the two models can be merged."""

import os
from dataclasses import replace

from tallybayes import modelfile
from tallybayes.errors import TallyError, notice
from tallybayes.features.context import list_context_columns
from tallybayes.features.inference import ColumnSpec
from tallybayes.io.memory import WEIGHT_COLUMN
from tallybayes.io.source import DEFAULT_LABEL
from tallybayes.model.model import Model


def copy_columns(like: object, given: ColumnSpec, names_features: bool) -> ColumnSpec:
    """Return the columns of `like`, which is a model or its path, with what the user has `given` besides.

    The user may say where the labels, the weights and the encoder are, but not how evidence is read.
    """
    if not isinstance(like, Model | str | os.PathLike):
        raise TallyError(f"like is a trained Classifier or the path of a model, not {like!r}")
    if given.is_explicit or names_features:
        raise TallyError(
            "--like takes the columns, their kinds and the features from its model, so leave out the flags "
            "that name them (like= and those arguments in Python)"
        )
    schema, asked = (like if isinstance(like, Model) else modelfile.load(like)).schema, given.template
    if asked.multilabel and not schema.multilabel:
        raise TallyError("the model of --like (like= in Python) takes one label a row, not several")
    if schema.weight not in (None, WEIGHT_COLUMN) and asked.weight is None:
        notice(
            f"the model of --like weighed its rows by {schema.weight!r}; to do that here too, add --weight"
        )
    schema = replace(
        schema,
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
