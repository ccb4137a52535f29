"""A row's context: its group, its time, and whether it was drawn at random.

None of that is evidence. It only decides which rows a model is tuned and judged on.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from tallybayes._util.typing import Flags, Floats, Keys
from tallybayes.errors import TallyError, notice, quote
from tallybayes.features.schema import Schema
from tallybayes.io import convert, dates, numbers
from tallybayes.io.batch import Batch, Cells
from tallybayes.io.dates.faults import describe_fault, read_cell
from tallybayes.io.dates.parsed import Fault, Order
from tallybayes.io.memory import put_back
from tallybayes.io.source import Source

Contexts: TypeAlias = np.ndarray[Any, np.dtype[np.void]]
"""A record for each row. A row with no group has `NO_GROUP`, and one with no time has NaN."""

RANDOM_COLUMN = "tallybayes_random"
"""The column in which the labelling page marks the rows that it drew at random."""
NO_GROUP = 0

_RECORD = np.dtype([("group", np.uint64), ("time", np.float64), ("is_random", bool)])
_MARKS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False, "": False}


def list_context_columns(schema: Schema) -> list[str]:
    """Return the columns of groups and times that the user has named."""
    return [name for name in (schema.group, schema.time) if name is not None]


def read_with_marks(source: Source, read: Callable[[list[str]], Iterator[Batch]]) -> Iterator[Batch]:
    """Return a source's batches, with `RANDOM_COLUMN` if it has that. `read` takes more columns to read."""
    batches = read([])
    first = [next(batches)]
    if RANDOM_COLUMN in first[0].unread:
        if source.rereadable:
            return read([RANDOM_COLUMN])
        notice(
            f"column {RANDOM_COLUMN!r} of a pipe is not read when columns are named; save the rows to a file"
        )
    return put_back(first, batches)


@dataclass
class ContextReader:
    """Reads one stream of batches. The first that has times settles how the others are read."""

    group: str | None
    time: str | None
    _are_dates: bool | None = None
    _order: Order | None = None

    def read(self, batch: Batch) -> Contexts:
        contexts = np.zeros(batch.rows, _RECORD)
        contexts["time"] = np.nan
        if self.group is not None and self.group in batch.columns:
            contexts["group"] = _read_groups(batch.columns[self.group])
        if self.time is not None and self.time in batch.columns:
            contexts["time"] = self._read_times(batch, self.time)
        if RANDOM_COLUMN in batch.columns:
            contexts["is_random"] = _read_marks(batch)
        return contexts

    def _read_times(self, batch: Batch, name: str) -> Floats:
        """Return numbers as they are, and dates as seconds."""
        cells = batch.columns[name]
        if not (self._are_dates or (self._are_dates is None and dates.may_hold_dates([cells]))):
            times = numbers.read(batch, name, "; a time is a number, or a date such as 2024-03-25 14:30")
            self._are_dates = self._are_dates if np.isnan(times).all() else False
            return times
        self._are_dates, parsed = True, dates.parse(cells, self._order)
        if self._order is None and parsed.usual_order is not None:
            self._order, parsed = parsed.usual_order, dates.parse(cells, parsed.usual_order)
        if parsed.faults.any():
            row = int((parsed.faults != Fault.NONE).argmax())
            cause = describe_fault(read_cell(cells, row), Fault(parsed.faults[row]), self._order)
            raise TallyError(
                f"{batch.where(row)}, column {name!r}: {cause}; write the times as 2024-03-25 14:30"
            )
        return np.where(parsed.is_present, parsed.times.view(np.int64), np.nan)


def _read_groups(cells: Cells) -> Keys:
    names = convert.to_strings(cells).to_categories()
    return np.where(names.sizes() > 0, names.keys(), np.uint64(NO_GROUP))


def _read_marks(batch: Batch) -> Flags:
    texts, codes = convert.factorise(convert.to_strings(batch.columns[RANDOM_COLUMN]).to_categories())
    if strays := [text for text in texts if text.lower() not in _MARKS]:
        notice(f"column {RANDOM_COLUMN!r} has {quote(strays[0])}, which is taken to mean false")
    return np.array([_MARKS.get(text.lower(), False) for text in texts], bool)[codes]
