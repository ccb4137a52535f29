"""A row's context: its group, its time, and whether it was drawn at random.

None of that is evidence. It only decides which rows a model is tuned and judged on.
"""

from tallybayes.features.schema import Schema


def list_context_columns(schema: Schema) -> list[str]:
    """Return the columns of groups and times that the user has named."""
    return [name for name in (schema.group, schema.time) if name is not None]
