"""Reading a column of dates, typed or written, as the wall-clock times that a person would see.

What a cell gives depends only on the cell and on the order of day and month, and never on its neighbours.
So a row reads the same in any batch, and in an export.
"""

import re
from collections.abc import Sequence
from datetime import date

import numpy as np

from tallybayes._native import StringColumn
from tallybayes.io import convert
from tallybayes.io.batch import Cells
from tallybayes.io.dates.parsed import Order, ParsedDates
from tallybayes.io.dates.text import MISSING, match_date, parse_texts
from tallybayes.io.dates.typed import is_typed, read_typed

_GLANCED_CELLS = 16
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DAY = r"\d\d?(?:st|nd|rd|th|\.)?"
_WITH_MONTH_NAME = (
    rf"(?:[a-z]{{3,9}},? )?(?:{_DAY}[-/ ]?{_MONTH}|{_MONTH}[- ]{_DAY}),?[-/ ]?\d\d(?:\d\d)?"
    r"(?:[ ,:]+\d\d?:\d\d.{0,20})?"
)
_WITH_OTHER_TIME = r"(?:\d{4}([-/.])\d\d?\1\d\d?|\d\d?([-/.])\d\d?\2\d{4})[ ,T]+\d\d?[:.]\d\d.{0,20}"
_WITH_POINTS = r"(?:19|20)\d\d\.(?:0[1-9]|1[0-2])\.[0-3]\d"
_UNREAD_FORMS = "|".join((_WITH_MONTH_NAME, _WITH_OTHER_TIME, _WITH_POINTS))


def parse(cells: Cells, order: Order | None) -> ParsedDates:
    """Parse every cell that can be parsed. With no `order`, a cell such as 03/04/2024 cannot."""
    cells = _decode_dictionary(cells)
    if is_typed(cells):
        return ParsedDates(read_typed(cells), np.zeros(len(cells), np.int8))
    return parse_texts(_to_texts(cells), order)


def may_hold_dates(parts: Sequence[Cells]) -> bool:
    """Tell, from a glance at its first filled cells, whether a column is worth parsing."""
    for cells in map(_decode_dictionary, (parts[0][:_GLANCED_CELLS], *parts)):
        if is_typed(cells):
            return True
        if (floats := convert.to_floats(cells)) is not None:
            if not np.isnan(floats).all():
                return False
        elif filled := _list_first_filled(_to_texts(cells)):
            return any(match_date(text) or resembles_date(text) for text in filled)
    return False


def resembles_date(text: str) -> bool:
    """Tell whether a text is a date that may not be read, such as `5 Mar 2024` or `3/5/2024, 2:30 EST`."""
    return bool(re.fullmatch(_UNREAD_FORMS, text, re.IGNORECASE))


def _list_first_filled(texts: StringColumn) -> list[str]:
    texts = texts[np.flatnonzero(texts.sizes())]
    for start in range(0, len(texts), _GLANCED_CELLS):
        some = convert.decode(texts[start : start + _GLANCED_CELLS])
        if filled := [text for text in dict.fromkeys(some) if text.lower() not in MISSING]:
            return filled
    return []


def _to_texts(cells: Cells) -> StringColumn:
    """Return each cell as trimmed text."""
    if isinstance(cells, list) or (isinstance(cells, np.ndarray) and cells.dtype == object):
        cells = [str(cell) if isinstance(cell, date) else cell for cell in cells]  # Quicker than `to_text`.
    return convert.to_strings(cells).to_categories()


def _decode_dictionary(cells: Cells) -> Cells:
    """Decode an Arrow dictionary of typed dates. Any other column is returned as it is."""
    if isinstance(cells, list | np.ndarray) or not hasattr(cells, "dictionary"):
        return cells
    return cells.dictionary.take(cells.indices) if is_typed(cells.dictionary) else cells
