"""The records of the SVM solver in a temporary file, so that there may be any number of them."""

from collections.abc import Callable, Iterable
from contextlib import closing
from functools import partial
from io import BufferedRandom
from threading import Lock
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from tallybayes._util.threads import ordered_map
from tallybayes._util.typing import Ints, Keys
from tallybayes.training.spool import explain_write_errors

Records: TypeAlias = np.ndarray[Any, np.dtype[np.uint32]]
"""Rows as the native SVM solver encodes them, end to end. Each also holds the solver's state for its row."""

# These set the order in which rows are visited, and so affect the refined weights.
_STRIPE_WORDS = 2**13
_STRIPES_PER_BLOCK = 512


class _Block(NamedTuple):
    """Some stripes in memory, with their records' starts and rows in the order of the visit."""

    records: Records
    starts: Ints
    rows: Ints
    file_starts: Ints
    """Where each stripe starts in the file, in words."""
    file_ends: Ints


class ShuffledFile:
    """Records that are visited in a shuffled order, and changed in place.

    The file is cut into stripes. A block of stripes from all over it is visited at a time, and its records
    are shuffled, so rows that came sorted by label are well mixed.
    """

    def __init__(self, file: BufferedRandom, parts: Iterable[tuple[Records, Ints]]) -> None:
        """Write the parts, each of which is some records and their sizes."""
        self._file, self._lock = file, Lock()
        all_sizes = [np.zeros(1, np.int64)]
        for records, sizes in parts:
            with explain_write_errors():
                file.write(records.data)
            all_sizes.append(sizes)
        self._starts = np.cumsum(np.concatenate(all_sizes))  # Of each record, and then the end of the last.
        cuts = np.searchsorted(self._starts, np.arange(0, self._starts[-1], _STRIPE_WORDS))
        self._stripes = np.unique(np.append(cuts, len(self._starts) - 1))  # The first row of each, likewise.

    def visit(self, update: Callable[[Records, Ints, Ints], None], seed: int, threads: int) -> None:
        """Call `update(records, starts, rows)` on each block. The record of `rows[i]` is at `starts[i]`.

        The calls are made in turn on this thread. Any others read ahead of it and write behind it.
        """

        def visit_block(block: _Block) -> _Block:
            update(block.records, block.starts, block.rows)
            return block

        stripes, threads = np.argsort(_scramble(np.arange(len(self._stripes) - 1), seed)), min(threads, 2)
        by_block = np.array_split(stripes, -(-len(stripes) // _STRIPES_PER_BLOCK))
        with closing(ordered_map(lambda own: self._read(np.sort(own), seed), by_block, threads)) as blocks:
            list(ordered_map(partial(self._transfer, self._file.write), map(visit_block, blocks), threads))

    def _read(self, stripes: Ints, seed: int) -> _Block:
        firsts, lasts = self._stripes[stripes], self._stripes[stripes + 1]
        rows = np.concatenate([np.arange(*ends) for ends in zip(firsts, lasts, strict=True)])
        sizes, order = self._starts[rows + 1] - self._starts[rows], np.argsort(_scramble(rows, seed))
        records, starts = np.empty(sizes.sum(), np.uint32), np.cumsum(sizes) - sizes
        block = _Block(records, starts[order], rows[order], self._starts[firsts], self._starts[lasts])
        self._transfer(self._file.readinto, block)
        return block

    def _transfer(self, read_or_write: Callable[[memoryview], int], block: _Block) -> None:
        rest = block.records.data
        with self._lock, explain_write_errors():
            for start, end in zip(block.file_starts.tolist(), block.file_ends.tolist(), strict=True):
                self._file.seek(start * rest.itemsize)
                read_or_write(rest[: end - start])
                rest = rest[end - start :]


def _scramble(numbers: Ints, seed: int) -> Keys:
    """Give each number a different key. NumPy's generators would not do: their streams may change."""
    keys = numbers.astype(np.uint64) + np.uint64(seed << 40)
    for _ in range(3):
        keys *= np.uint64(0xD6E8FEB86659FD93)
        keys ^= keys >> np.uint64(32)
    return keys
