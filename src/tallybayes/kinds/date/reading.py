"""Reading a batch's dates once for all their parts, and dealing with the cells that give none."""

import threading

from tallybayes.errors import TallyError, notice
from tallybayes.io import dates
from tallybayes.io.bad_rows import UnskippableError
from tallybayes.io.batch import Batch
from tallybayes.io.dates.faults import describe_fault, read_cell, suggest_fix, suggest_other_order
from tallybayes.io.dates.parsed import Fault, Order, ParsedDates


class _Kept(threading.local):
    """The dates that this thread has parsed for one part, and that another part is about to ask for."""

    def __init__(self) -> None:
        self.dates: dict[tuple[str, Order | None, bool], tuple[Batch, ParsedDates]] = {}


_kept = _Kept()


def read_dates(batch: Batch, name: str, order: Order | None, is_strict: bool, keep: bool) -> ParsedDates:
    """Return the dates of one of a batch's columns. With `keep`, the next call need not parse them again."""
    key = name, order, is_strict
    kept_batch, parsed = _kept.dates.pop(key, (None, None))
    if parsed is None or kept_batch is not batch:
        parsed = dates.parse(batch.columns[name] if name in batch.columns else [None] * batch.rows, order)
        if parsed.faults.any():
            _report_fault(batch, name, parsed, order, is_strict)
    if keep:
        _kept.dates[key] = batch, parsed
    return parsed


def _report_fault(batch: Batch, name: str, parsed: ParsedDates, order: Order | None, is_strict: bool) -> None:
    """Raise at the first faulty cell, or only give notice of it if the column is not strict.

    Rows that mostly have the other order are always refused. Those of them that fit both orders would
    otherwise be read with the day and the month swapped.
    """
    fitting, swapped = parsed.day_first, parsed.month_first
    if order == "mdy":
        fitting, swapped = swapped, fitting
    has_other_order = order is not None and swapped > fitting
    row = int(
        (parsed.faults == Fault.OTHER_ORDER if has_other_order else parsed.faults != Fault.NONE).argmax()
    )
    fault = Fault(parsed.faults[row])
    cause = describe_fault(read_cell(batch.columns[name], row), fault, order)
    fix = suggest_other_order(name, order) if has_other_order else suggest_fix(name, fault)
    if is_strict or has_other_order:
        swaps_others = has_other_order and parsed.is_present.sum() > fitting
        raise (UnskippableError if swaps_others else TallyError)(
            f"{batch.where(row)}, column {name!r}: {cause}; {fix}"
        )
    notice(f"{batch.where(row)}, column {name!r}: {cause}, so it and any like it are taken as missing; {fix}")
