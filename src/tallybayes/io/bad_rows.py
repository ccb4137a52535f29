"""Marking the rows that cannot be read, for a caller that skips them and goes on.

A bad row stays in its batch with empty cells, so that the later rows keep their numbers. `Batch.faults` says
what was wrong with it.
"""

import codecs
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from typing import TypeVar

import numpy as np

from tallybayes.errors import TallyError
from tallybayes.io.batch import Batch, Cells

Result = TypeVar("Result")

_BAD_BYTES = "\ufdd0\ufdef"  # Unicode keeps these two out of texts, for a program's own use.
MARK_BAD_BYTES = "tallybayes.mark"
"""The name of the error handler that decodes bad bytes as a mark, for `mark_undecodable_rows` to find."""

codecs.register_error(MARK_BAD_BYTES, lambda error: (_BAD_BYTES, getattr(error, "end", 0)))

_ROW_AND_CELL = re.compile(r"""row \d+|: (['"]).*?\1 """)  # The rest of a message is its cause.
_MOST_CAUSES = 8  # Each takes another reading of the batch.


class UnskippableError(TallyError):
    """It names one row, but shows that others would be misread. Skipping that row would only hide it."""


def find_faults(check: Callable[[slice], object], n_rows: int) -> dict[int, str]:
    """Return the message of each row that makes `check` raise `TallyError`, by halving the rows that do."""

    def search(start: int, stop: int) -> Iterator[tuple[int, str]]:
        try:
            check(slice(start, stop))
        except TallyError as error:
            if stop - start == 1:
                yield start, str(error)
            elif stop > start:
                yield from search(start, (start + stop) // 2)
                yield from search((start + stop) // 2, stop)

    return dict(search(0, n_rows))


def read_good_cells(batch: Batch, read: Callable[[Batch], Result]) -> Result:
    """Return `read` of the batch. The rows for which it raises are added to the faults, and read as empty.

    An error that names no row, such as that of a missing column, is raised all the same.
    """

    def read_some(rows: slice) -> Result:
        columns = {name: cells[rows] for name, cells in batch.columns.items()}
        first_row = batch.first_row + rows.start
        return read(replace(batch, columns=columns, rows=rows.stop - rows.start, first_row=first_row))

    def read_without(rows: Collection[int]) -> Result:
        columns = {name: _blank_cells(cells, list(rows)) for name, cells in batch.columns.items()}
        return read(replace(batch, columns=columns))

    try:
        return read(batch)
    except TallyError as error:
        if isinstance(error, UnskippableError) or not str(error).startswith(f"{batch.origin}, row "):
            raise
    faults = _confirm_faults(find_faults(read_some, batch.rows), read_without)
    batch.faults = faults | batch.faults
    return read_without(faults)


def _confirm_faults(
    faults: dict[int, str], read_without: Callable[[Collection[int]], object]
) -> dict[int, str]:
    """Return the faults that remain when their rows are read among the good ones.

    A cell such as `1,200` cannot be read alone, but the rest of its column may settle it.
    """
    rows_by_cause = defaultdict(set)
    for row, message in faults.items():
        rows_by_cause[_ROW_AND_CELL.sub("", message)].add(row)
    for rows in sorted(rows_by_cause.values(), key=len, reverse=True)[:_MOST_CAUSES]:
        if not (others := {row: message for row, message in faults.items() if row not in rows}):
            break  # That is the whole batch, which has failed already.
        try:
            read_without(others)
            faults = others
        except UnskippableError:
            raise
        except TallyError:
            continue
    return faults


def mark_undecodable_rows(batch: Batch, encoding: str) -> None:
    """Add to the faults the rows of a text format in which `MARK_BAD_BYTES` has left its mark."""
    if (raw := batch.raw_rows) is None:
        return
    if raw.objects is not None:
        texts = [row.decode() for row in raw.objects.split()]
    else:
        columns = (cells if isinstance(cells, list) else cells.to_pylist() for _, cells in raw.all_fields())
        texts = raw.lines or ["".join(map(str, row)) for row in zip(*columns, strict=True)]
    for row, text in enumerate(texts):
        if _BAD_BYTES in text:
            batch.faults[row] = f"{batch.where(row)}: this is not {encoding.upper()} text"


def _blank_cells(cells: Cells, rows: list[int]) -> Cells:
    is_blank = np.zeros(len(cells), bool)
    is_blank[rows] = True
    if isinstance(cells, list | np.ndarray):
        return [None if blank else cell for cell, blank in zip(cells, is_blank.tolist(), strict=True)]
    import pyarrow as pa

    return cells.take(pa.array(np.arange(len(cells)), mask=is_blank))
