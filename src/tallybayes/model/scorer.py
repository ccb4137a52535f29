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
        weigh_missing: Callable[[int], Floats | None] | None = None,
    ) -> None:
        """Both functions take a column's index. Without the second, a missing cell adds nothing."""
        self._columns, self._make, self._weigh_missing = schema.columns, make, weigh_missing
        self._made: list[ColumnWeights[Any] | None] = [None] * len(schema.columns)
        self._missing: dict[int, Floats | None] = {}
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self._made)

    def __getitem__(self, index: int) -> ColumnWeights[Any]:  # type: ignore[override]
        with self._lock:
            if (weights := self._made[index]) is None:
                weights = self._made[index] = self._make(index)
        return weights

    def score(self, index: int, values: Values) -> Scores | Floats | None:
        """Return a column's scores or, if all its cells are missing, what each adds by class, if anything."""
        if not self._columns[index].are_missing(values):
            return self[index].score(values)
        if self._weigh_missing is not None and index not in self._missing:
            self._missing[index] = self._weigh_missing(index)
        return self._missing.get(index)


@dataclass(frozen=True, eq=False)
class LinearScorer:
    columns: Sequence[ColumnWeights[Any]]
    """One for each column of the schema."""
    bias: Floats
    inverse_temperature: float = 1.0
    """What multiplies the scores before they become probabilities."""

    def score(self, values: Sequence[Values]) -> Scores:
        columns, total = self.columns, None
        for index, own in enumerate(values):
            added = columns.score(index, own) if type(columns) is LazyWeights else columns[index].score(own)
            if total is None and isinstance(added, Scores):
                total = added
            elif added is not None:
                total = total or self._make_zeros(len(own))
                by_class, known_and_total = total
                if isinstance(added, Scores):
                    by_class += added.by_class
                    known_and_total += added.known_and_total
                else:
                    by_class += added
        total = total or self._make_zeros(len(values[0]))
        np.add(total.by_class, self.bias, out=total.by_class)
        return total

    def _make_zeros(self, n_rows: int) -> Scores:
        return Scores(np.zeros((n_rows, len(self.bias))), np.zeros((n_rows, 2)))


def cache_bytes_per_column(schema: Schema) -> int:
    """Return the most that one column may cache. Only text has features enough to fill it."""
    texts = len(schema.text_indices)
    others = len(schema.columns) - texts
    return CACHE_BYTES // (texts + -(-others // _COLUMNS_PER_TEXT) if texts else others)
