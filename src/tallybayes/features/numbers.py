"""Numbers as people write them in files."""

import re
from dataclasses import dataclass

import numpy as np

from tallybayes import limits
from tallybayes.arrays import Flags, Floats
from tallybayes.errors import TallyError, quoted
from tallybayes.features import cells
from tallybayes.sources.batch import Batch, Cells

MISSING = frozenset({"", "?", "-", "--", ".", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "\\n"})

# How a cell is written, as `Texts.numbers` reports it. A doubtful mark could also group thousands: 1,234.
_POINT, _DOUBTFUL_POINT, _COMMA, _DOUBTFUL_COMMA, _OTHERWISE = range(2, 7)
_GROUPED = re.compile(r"([+-]?[1-9]\d{0,2}([,. '\u00a0\u202f\u2019])\d{3}(?:\2\d{3})*)(?:(?!\2)[.,](\d*))?")


@dataclass(frozen=True, slots=True)
class Parsed:
    values: Floats
    """NaN where a cell is missing or unreadable."""
    unreadable: Flags
    ambiguous: Flags


def parse(column: Cells, decimal_comma: bool) -> Parsed:
    """Read every cell that can be read. The column's other cells may settle what `1,234` means."""
    nothing = np.zeros(len(column), bool)
    if (values := cells.floats(column)) is not None:
        return Parsed(values, nothing, nothing)
    texts = cells.texts(column)
    values, forms = texts.numbers()
    seen = np.bincount(forms, minlength=_OTHERWISE + 1) > 0
    unreadable, ambiguous = nothing.copy(), nothing
    if seen[_OTHERWISE]:
        rows = np.flatnonzero(forms == _OTHERWISE)
        spellings, codes = cells.distinct(texts[rows])
        read = [_unusual(spelling) for spelling in spellings]
        values[rows] = np.array(read, np.float64)[codes]
        unreadable[rows] = np.array([value is None for value in read])[codes]
    commas = decimal_comma or seen[_COMMA]
    if seen[_DOUBTFUL_POINT] and commas and not seen[_POINT]:
        ambiguous = forms == _DOUBTFUL_POINT
    elif seen[_DOUBTFUL_COMMA] and not seen[_COMMA] and (seen[_POINT] or not commas):
        ambiguous = forms == _DOUBTFUL_COMMA
    return Parsed(values, unreadable, ambiguous)


def read(batch: Batch, name: str, advice: str = "") -> Floats:
    """A number column, refusing any cell that is neither a clear number nor missing."""
    column = batch.columns[name]
    parsed = parse(column, batch.decimal_comma)
    for faulty, fault in (
        (parsed.unreadable, f"is not a number; correct or empty the cell{advice}"),
        (
            parsed.ambiguous,
            "could hold a decimal mark or a thousands mark; save the numbers without grouping",
        ),
        (abs(parsed.values) > limits.NUMBER, f"is beyond the limit of ±{limits.NUMBER:g}; empty the cell"),
    ):
        if faulty.any():
            row = int(faulty.argmax())
            [cell] = cells.decoded(cells.texts(column[row : row + 1]))
            raise TallyError(f"{batch.where(row)}, column {name!r}: {quoted(cell)} {fault}")
    return parsed.values


def _unusual(spelling: str) -> float | None:
    text = spelling.strip().lower().replace("\u2212", "-")
    if text in MISSING:
        return np.nan
    if grouped := _GROUPED.fullmatch(text):
        text = f"{grouped[1].replace(grouped[2], '')}.{grouped[3] or 0}"
    elif re.fullmatch(r"-\d+,(\d{1,2}|\d{4,})", text):
        text = text.replace(",", ".")
    try:
        return None if "_" in text else float(text)
    except ValueError:
        return None
