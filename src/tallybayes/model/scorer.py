"""`LinearScorer`: the linear model. A row's score for a class is the bias plus what each column adds."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tallybayes._util.typing import Floats
from tallybayes.features.schema import Schema
from tallybayes.kinds.interfaces import ColumnWeights, Scores
from tallybayes.kinds.values import Values

CACHE_BYTES = 128 * 2**20  # For the cached weights of all of a model's columns together.
_COLUMNS_PER_TEXT = 16  # So many other columns together get as much of the cache as one text column.


class LazyWeights(Sequence[ColumnWeights[Any]]):
    """The weights of a schema's columns. Each column's are made when they are first asked for.

    An edit changes them all, but rows that leave a column empty, as bare texts do, can do without its own.
    """

    def __init__(
        self,
        schema: Schema,
        make: Callable[[int], ColumnWeights[Any]],
        weigh_missing: Callable[[int], Floats | float],
    ) -> None:
        """Both functions take a column's index. The second gives what its weights add for a missing cell."""
        self._columns, self._make, self._weigh_missing = schema.columns, make, weigh_missing
        self._made: list[ColumnWeights[Any] | None] = [None] * len(schema.columns)
        self._missing: dict[int, Floats | float] = {}
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self._made)

    def __getitem__(self, index: int) -> ColumnWeights[Any]:  # type: ignore[override]
        with self._lock:
            if (weights := self._made[index]) is None:
                weights = self._made[index] = self._make(index)
        return weights

    def weigh_if_missing(self, index: int, values: Values) -> Floats | float | None:
        """If all of a column's cells are missing, return what each adds to the classes. Else return None."""
        if not self._columns[index].are_missing(values):
            return None
        if index not in self._missing:
            self._missing[index] = self._weigh_missing(index)
        return self._missing[index]


@dataclass(frozen=True, eq=False)
class LinearScorer:
    columns: Sequence[ColumnWeights[Any]]
    """One for each column of the schema."""
    bias: Floats
    inverse_temperature: float = 1.0
    """What multiplies the scores before they become probabilities."""

    def score(self, values: Sequence[Values]) -> Scores:
        columns, total = self.columns, None
        # The columns are added in their order, so that a row's scores do not depend on the other rows.
        leading: Floats | float = 0.0  # What the empty columns add that come before any other.
        for index, own in enumerate(values):
            missing = columns.weigh_if_missing(index, own) if type(columns) is LazyWeights else None
            if missing is None:
                added = columns[index].score(own)
                total = _add_to_rows(added, leading) if total is None else _add_scores(total, added)
            elif total is None:
                leading = leading + missing
            else:
                _add_to_rows(total, missing)
        if total is None:
            n_rows = len(values[0])
            total = Scores(np.full((n_rows, len(self.bias)), leading), np.zeros((n_rows, 2)))
        return _add_to_rows(total, self.bias)


def _add_scores(total: Scores, added: Scores) -> Scores:
    by_class, known_and_total = total
    by_class += added.by_class
    known_and_total += added.known_and_total
    return total


def _add_to_rows(total: Scores, weights: Floats | float) -> Scores:
    """Add the same weights to every row, in place. A plain number is always 0."""
    if not isinstance(weights, float):
        np.add(total.by_class, weights, out=total.by_class)
    return total


def cache_bytes_per_column(schema: Schema) -> int:
    """Return the most that one column may cache. Only text has features enough to fill it."""
    texts = len(schema.text_indices)
    others = len(schema.columns) - texts
    return CACHE_BYTES // (texts + -(-others // _COLUMNS_PER_TEXT) if texts else others)
