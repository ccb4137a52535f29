"""Telling a model's category columns which values it knows, so that they can match other spellings."""

from dataclasses import replace
from typing import Any

from tallybayes.kinds.category import CategoryColumn
from tallybayes.kinds.known_values import KnownValues
from tallybayes.model.model import Model
from tallybayes.tally import Tally


def attach_known_values(model: Model) -> Model:
    """Return the same model, whose category columns read a value in any container's spelling."""
    state, changed = model.state, {}
    for index, column in enumerate(state.schema.columns):
        if type(column) is CategoryColumn:
            source: Any = state.counts[index] if isinstance(state, Tally) else state.scorer.columns[index]
            vocabulary = source if isinstance(state, Tally) else source.vocabulary
            if column.known is None or column.known.vocabulary is not vocabulary:
                changed[index] = replace(column, known=KnownValues(vocabulary))
    if not changed:
        return model
    columns = tuple(changed.get(index, column) for index, column in enumerate(state.schema.columns))
    return replace(model, state=replace(state, schema=replace(state.schema, columns=columns)))
