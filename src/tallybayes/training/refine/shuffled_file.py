"""The records of the SVM solver in a temporary file, so that there may be any number of them."""

from collections.abc import Callable, Iterable
from io import BufferedRandom
from typing import Any, TypeAlias

import numpy as np

from tallybayes._util.typing import Ints, Keys
from tallybayes.training.spool import explain_write_errors

Records: TypeAlias = np.ndarray[Any, np.dtype[np.uint32]]
"""Rows as the native SVM solver encodes them, end to end. Each also holds the solver's state for its row."""

# These set the order in which rows are visited, and so affect the refined weights.
_STRIPE_WORDS = 2**13
_STRIPES_PER_BLOCK = 512


class ShuffledFile:
    """Records that are visited in a shuffled order, and changed in place.

    The file is cut into stripes. A block of stripes from all over it is in memory at a time, and its records
    are shuffled, so rows that came sorted by label are well mixed.
    """

    def __init__(self, file: BufferedRandom, parts: Iterable[tuple[Records, Ints]]) -> None:
        """Write the parts, each of which is some records and their sizes."""
        self._file = file
        all_sizes = [np.zeros(1, np.int64)]
        for records, sizes in parts:
            with explain_write_errors():
                file.write(records.data)
            all_sizes.append(sizes)
        self._starts = np.cumsum(np.concatenate(all_sizes))  # Of each record, and then the end of the last.
        cuts = np.searchsorted(self._starts, np.arange(0, self._starts[-1], _STRIPE_WORDS))
        self._stripes = np.unique(np.append(cuts, len(self._starts) - 1))  # The first row of each, likewise.

    def visit(self, update: Callable[[Records, Ints, Ints], None], seed: int) -> None:
        """Call `update(records, starts, rows)` on each block. The record of `rows[i]` is at `starts[i]`."""
        stripes = np.argsort(_scramble(np.arange(len(self._stripes) - 1), seed))
        for block in np.array_split(stripes, -(-len(stripes) // _STRIPES_PER_BLOCK)):
            firsts, lasts = self._stripes[np.sort(block)], self._stripes[np.sort(block) + 1]
            rows = np.concatenate([np.arange(*ends) for ends in zip(firsts, lasts, strict=True)])
            sizes = self._starts[rows + 1] - self._starts[rows]
            records, offsets = np.empty(sizes.sum(), np.uint32), self._starts[firsts]
            pieces = np.split(records, np.cumsum(self._starts[lasts] - offsets)[:-1])
            self._transfer(self._file.readinto, offsets, pieces)
            order = np.argsort(_scramble(rows, seed))
            update(records, (np.cumsum(sizes) - sizes)[order], rows[order])
            self._transfer(self._file.write, offsets, pieces)

    def _transfer(
        self, read_or_write: Callable[[memoryview], int], offsets: Ints, pieces: list[Records]
    ) -> None:
        with explain_write_errors():
            for offset, piece in zip(offsets.tolist(), pieces, strict=True):
                self._file.seek(offset * piece.itemsize)
                read_or_write(piece.data)


def _scramble(numbers: Ints, seed: int) -> Keys:
    """Give each number a different key. NumPy's generators would not do: their streams may change."""
    keys = numbers.astype(np.uint64) + np.uint64(seed << 40)
    for _ in range(3):
        keys *= np.uint64(0xD6E8FEB86659FD93)
        keys ^= keys >> np.uint64(32)
    return keys
