"""The kinds of column. Everything that differs between text, numbers, vectors and so on is here.

A kind is a subclass of `Column`, which says how its cells are read, counted, weighed and left out. To add a
kind, write that subclass and list it in `KINDS`. docs/internals/architecture.md has the steps.
"""

from tallybayes.kinds.category import CategoryColumn
from tallybayes.kinds.column import AnyColumn
from tallybayes.kinds.crosses import CrossesColumn
from tallybayes.kinds.date import DateColumn
from tallybayes.kinds.number import NumberColumn
from tallybayes.kinds.text import TextColumn
from tallybayes.kinds.vector import VectorColumn
from tallybayes.kinds.vector.embedding import EmbeddingColumn

KINDS: dict[str, type[AnyColumn]] = {
    column.kind: column
    for column in (
        TextColumn,
        CategoryColumn,
        NumberColumn,
        DateColumn,
        VectorColumn,
        EmbeddingColumn,
        CrossesColumn,
    )
}
"""Each kind by its name, from the most general to the most particular.

To infer a column's kind, the kinds are asked from last to first. Text comes at the end, and takes anything.
"""


def list_flags() -> dict[str, str]:
    """Return the kinds that a user can ask for by name, each with the help of its flag."""
    return {kind: column.flag_help for kind, column in KINDS.items() if column.flag_help}
