"""A column's values, in the form in which they are counted and scored, and what can be done to any of them.

Whatever its kind, a column holds strings or an array of numbers. Both can be sliced and indexed by row.
"""

import copyreg
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, TypeAlias, cast

import numpy as np

from tallybayes._native import StringColumn
from tallybayes._util.chunks import chunk_size
from tallybayes._util.typing import Floats, Ints

Values: TypeAlias = StringColumn | np.ndarray[Any, Any]
"""One column of some rows. A missing string is empty, a missing float NaN, and a missing vector zeros."""

_CELL_BYTES = 16  # What any cell takes, besides its text or its vector.


def take_rows(columns: Sequence[Values], rows: slice | Ints) -> list[Values]:
    """Select the same rows from each column. Strings still share the memory of the whole column."""
    return [values[rows] for values in columns]


def copy_values(values: Values) -> Values:
    """Copy a few rows, so that they do not keep the whole batch that they came from in memory."""
    return StringColumn.from_bytes(values.to_bytes()) if isinstance(values, StringColumn) else values.copy()


def concat_values(parts: Sequence[Values]) -> Values:
    """Join the parts of one column."""
    if isinstance(parts[0], StringColumn):
        return StringColumn.concat(cast(Sequence[StringColumn], parts))
    return np.concatenate(cast(Sequence[Floats], parts))


def values_to_bytes(values: Values) -> bytes:
    """Return the bytes of all the values, end to end."""
    return b"".join(values.to_bytes()) if isinstance(values, StringColumn) else values.tobytes()


def measure_rows(columns: Sequence[Values]) -> Ints:
    """Estimate how many bytes of memory each row takes."""
    sizes = np.full(len(columns[0]), _CELL_BYTES * len(columns))
    for values in columns:
        if isinstance(values, StringColumn):
            sizes += values.sizes()
        elif values.ndim == 2:
            sizes += values.shape[1] * values.itemsize
    return sizes


def measure_all_rows(columns: Sequence[Values]) -> int:
    """Estimate how many bytes of memory the rows take together."""
    return sum([values.nbytes for values in columns]) + _CELL_BYTES * len(columns) * len(columns[0])


def split_evenly(columns: Sequence[Values], most_bytes: int, threads: int = 1) -> list[slice]:
    """Cut the rows into parts of about equal size, and into a multiple of `threads` unless they are few."""
    ends = np.cumsum(measure_rows(columns))
    total = int(ends[-1]) if len(ends) else 0
    parts = max(-(-total // most_bytes), 1)
    if parts > 1 or total > most_bytes // 8:
        parts = -(-parts // threads) * threads
    cuts = sorted({0, len(ends), *np.searchsorted(ends, np.arange(1, parts) * total // parts).tolist()})
    return [slice(start, stop) for start, stop in pairwise(cuts)]


def split_for_scoring(
    columns: Sequence[Values], n_classes: int, most_bytes: int, threads: int = 1
) -> Iterator[slice]:
    """Cut the rows as `split_evenly` does, and further where a score for each class would be too many."""
    step = chunk_size(n_classes)
    for part in split_evenly(columns, most_bytes, threads):
        for start in range(part.start, part.stop, step):
            yield slice(start, min(start + step, part.stop))


def _unpickle_strings(sizes: Ints, data: bytes) -> StringColumn:
    ends = np.cumsum(sizes)
    return StringColumn.from_spans(ends - sizes, ends, np.frombuffer(data, np.uint8))


# Rows are pickled on their way to a Dask worker, or to a temporary file.
copyreg.pickle(StringColumn, lambda strings: (_unpickle_strings, (strings.sizes(), values_to_bytes(strings))))
