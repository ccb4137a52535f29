"""`RowSample`: a few rows drawn evenly from a stream of any length, whatever its order."""

from collections.abc import Sequence

import numpy as np

from tallybayes._util.typing import Keys
from tallybayes.kinds.values import Values, concat_values, copy_values, measure_rows, take_rows

FEWEST_ROWS = 200
"""A sample is never cut below this many rows, however large they are."""

_MOST_ROWS, _MOST_BYTES = 2000, 2**20
_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)  # Times 2^64. Its multiples spread evenly over any stretch.


class RowSample:
    """Each row's position gives it a key, and the rows with the smallest keys are kept.

    Samples of several streams can be merged, if each has its own `seed`.
    """

    def __init__(self, seed: int = 0) -> None:
        self._position = seed
        self._cutoff = np.uint64(2**64 - 1)
        self._parts: list[tuple[Keys, list[Values]]] = []
        self._n_rows = self._n_bytes = 0

    def __len__(self) -> int:
        return self._n_rows

    def add(self, values: Sequence[Values]) -> None:
        keys = (np.arange(len(values[0]), dtype=np.uint64) + np.uint64(self._position)) * _GOLDEN_RATIO
        self._position += len(keys)
        self._offer(keys, values)
        self._compact_if_large()

    def merge(self, other: "RowSample") -> None:
        self._cutoff = min(self._cutoff, other._cutoff)
        for keys, values in other._parts:
            self._offer(keys, values)
        self._compact_if_large()

    def to_values(self) -> list[Values]:
        """Return the sampled rows, by column. There must be some."""
        self._compact()
        return self._parts[0][1]

    def _offer(self, keys: Keys, values: Sequence[Values]) -> None:
        """Copy the rows that may belong in the sample, so that their batch can be freed."""
        rows = np.flatnonzero(keys <= self._cutoff)
        if not len(rows):
            return
        rows = rows[np.argsort(keys[rows])[: _MOST_ROWS + 1]]
        ends = np.cumsum(measure_rows(take_rows(values, rows)))
        n_kept = min(max(int(np.searchsorted(ends, _MOST_BYTES)), FEWEST_ROWS), _MOST_ROWS, len(rows))
        if n_kept < len(rows):
            self._cutoff = keys[rows[n_kept - 1]]
        self._parts.append((keys[rows[:n_kept]], list(map(copy_values, take_rows(values, rows[:n_kept])))))
        self._n_rows += n_kept
        self._n_bytes += int(ends[n_kept - 1])

    def _compact_if_large(self) -> None:
        is_large = self._n_bytes > 2 * _MOST_BYTES and self._n_rows > 2 * FEWEST_ROWS
        if is_large or self._n_rows > 2 * _MOST_ROWS:
            self._compact()

    def _compact(self) -> None:
        keys, values = zip(*self._parts, strict=True)
        self._parts, self._n_rows, self._n_bytes = [], 0, 0
        self._offer(np.concatenate(keys), [concat_values(parts) for parts in zip(*values, strict=True)])
