"""`LinearScorer`: the linear model. A row's score for a class is the bias plus what each column adds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tallybayes._util.typing import Floats
from tallybayes.features.schema import Schema
from tallybayes.kinds.interfaces import ColumnWeights, Scores
from tallybayes.kinds.values import Values

CACHE_BYTES = 128 * 2**20  # For the cached weights of all of a model's columns together.
_COLUMNS_PER_TEXT = 16  # So many other columns together get as much of the cache as one text column.


@dataclass(frozen=True, eq=False)
class LinearScorer:
    columns: tuple[ColumnWeights[Any], ...]
    """One for each column of the schema."""
    bias: Floats
    inverse_temperature: float = 1.0
    """What multiplies the scores before they become probabilities."""

    def score(self, values: Sequence[Values]) -> Scores:
        by_class, known_and_total = self.columns[0].score(values[0])
        for weights, column_values in zip(self.columns[1:], values[1:], strict=True):
            added = weights.score(column_values)
            by_class += added.by_class
            known_and_total += added.known_and_total
        by_class += self.bias
        return Scores(by_class, known_and_total)


def cache_bytes_per_column(schema: Schema) -> int:
    """Return the most that one column may cache. Only text has features enough to fill it."""
    texts = sum(column.is_text for column in schema.columns)
    others = len(schema.columns) - texts
    return CACHE_BYTES // (texts + -(-others // _COLUMNS_PER_TEXT) if texts else others)
