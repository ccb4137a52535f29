"""Deciding from its first rows whether a column holds dates."""

import re

import numpy as np

from tallybayes.errors import notice
from tallybayes.io import dates
from tallybayes.io.dates.faults import describe_fault, read_cell, suggest_fix
from tallybayes.io.dates.parsed import NEED_ORDER, Fault, Order, ParsedDates
from tallybayes.kinds.preview import ColumnPreview

_USUAL_YEARS = np.datetime64("1700"), np.datetime64("2200")  # Codes such as 4711-01-02 lie outside them.
_EXAMINED_VALUES = 100
_VERSION = re.compile(r"\d\d?\.\d\.\d\d?")


def parse_preview(preview: ColumnPreview, order: Order | None) -> ParsedDates:
    """Parse a column's first rows in the given order, or else in the one that they show."""
    parsed = ParsedDates.concat([dates.parse(cells, order) for _, cells in preview.parts])
    return parsed if order or not parsed.usual_order else parse_preview(preview, parsed.usual_order)


def find_dates(preview: ColumnPreview) -> ParsedDates | None:
    """Return the first rows' dates if every filled cell is certainly one. Give notice of a near miss."""
    parsed = _parse_if_mostly_dates(preview)
    if parsed is not None and parsed.faults.any():
        _report_first_fault(preview, parsed)
        return None
    return parsed


def lacks_order(preview: ColumnPreview) -> bool:
    """Tell whether `find_dates` would ask for the order of day and month."""
    parsed = None if preview.is_always_text else _parse_if_mostly_dates(preview)
    return parsed is not None and parsed.faults[(parsed.faults != Fault.NONE).argmax()] in NEED_ORDER


def _parse_if_mostly_dates(preview: ColumnPreview) -> ParsedDates | None:
    if not dates.may_hold_dates([cells for _, cells in preview.parts]):
        return None
    parsed = parse_preview(preview, None)
    times = parsed.times[parsed.is_present]
    is_usual = (times >= _USUAL_YEARS[0]) & (times < _USUAL_YEARS[1])
    if len(times) and not is_usual.any():
        return None
    if parsed.faults.any():
        return parsed if _is_mostly_dates(preview, parsed) else None
    return parsed if len(times) else None


def _is_mostly_dates(preview: ColumnPreview, parsed: ParsedDates) -> bool:
    examined = preview.strings[:_EXAMINED_VALUES]
    faults = parsed.faults[parsed.is_present | (parsed.faults != Fault.NONE)]
    if any(map(_VERSION.fullmatch, examined)):
        return False
    if np.isin(faults, (Fault.UNKNOWN_FORM, Fault.IMPOSSIBLE)).mean() < 0.5:
        return True
    return sum(map(dates.resembles_date, examined)) > len(examined) / 2


def _report_first_fault(preview: ColumnPreview, parsed: ParsedDates) -> None:
    row = int((parsed.faults != Fault.NONE).argmax())
    fault = Fault(parsed.faults[row])
    for batch, cells in preview.parts:
        if row < len(cells):
            cause = describe_fault(read_cell(cells, row), fault, parsed.usual_order)
            notice(
                f"column {preview.name!r} looks like dates, but is not read as such: {cause} "
                f"({batch.where(row)}). To use its weekday and month, {suggest_fix(preview.name, fault)}"
            )
            return
        row -= len(cells)
