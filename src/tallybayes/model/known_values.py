"""Telling a model's category columns which values it knows, so that they can match other spellings."""

from dataclasses import replace
from typing import Any

from tallybayes.kinds.category import CategoryColumn
from tallybayes.kinds.known_values import KnownValues
from tallybayes.model.model import Model
from tallybayes.tally import Tally


def attach_known_values(model: Model) -> Model:
    """Return the same model, whose category columns read a value in any container's spelling."""
    state, columns = model.state, list(model.schema.columns)
    sources: Any = state.counts if isinstance(state, Tally) else state.scorer.columns
    for index, column in enumerate(columns):
        if type(column) is CategoryColumn:
            vocabulary = sources[index] if isinstance(state, Tally) else sources[index].vocabulary
            columns[index] = replace(column, known=KnownValues(vocabulary, column.known))
    if all(new is old for new, old in zip(columns, model.schema.columns, strict=True)):
        return model
    return replace(model, state=replace(state, schema=replace(model.schema, columns=tuple(columns))))
