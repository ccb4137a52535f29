"""Parsing numbers as people write them in files, such as `1,234.50`, `1,5`, `$12`, `(3)` and `7%`."""

import re
import unicodedata
from dataclasses import dataclass
from decimal import Decimal

import numpy as np

from tallybayes._native import StringColumn
from tallybayes._util import limits
from tallybayes._util.typing import Flags, Floats, Ints
from tallybayes.errors import TallyError, quote
from tallybayes.io import convert
from tallybayes.io.batch import Batch, Cells

MISSING = frozenset(
    {"", "?", "-", "--", "–", "—", ".", "na", "n/a", "<na>", "nan", "null", "none", "\\n"}
    | {"#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
)
"""The texts that mean a missing number, in lower case."""

# These are the forms of a cell that `parse_numbers` reports. A point or a comma is ambiguous if it
# could be either a decimal mark or a thousands separator, as in 1,234.
_POINT, _AMBIGUOUS_POINT, _COMMA, _AMBIGUOUS_COMMA, _UNUSUAL = range(2, 7)
_GROUPED = re.compile(r"([1-9]\d{0,2}([,. '’])\d{3}(?:\2\d{3})*)((?!\2)[.,]\d*)?")
_UNIT = r"[$£€¥₹%]"
_WITH_UNITS = re.compile(
    rf"([-+(]?) *({_UNIT}?) *([-+(]?)([\d.,][\d.,'’ ]*?|[\d.]+e[-+]?\d+) *({_UNIT}?)([-)]?)"
)
_SIGNS = {"": "", "+": "", "-": "-", "()": "-"}


@dataclass(frozen=True, slots=True)
class Parsed:
    """A column of numbers, and the cells that could not be read with certainty."""

    values: Floats
    """The numbers, with NaN where a cell is missing or unreadable."""
    unreadable: Flags
    """Which cells are neither a number nor missing."""
    ambiguous: Flags
    """Which cells, such as `1,234`, have a mark whose meaning the rest of the column does not settle."""


def parse(column: Cells, decimal_comma: bool) -> Parsed:
    """Parse every cell that can be parsed. The column's other cells may settle what `1,234` means."""
    no_rows = np.zeros(len(column), bool)
    if (values := convert.to_floats(column)) is not None:
        return Parsed(values, no_rows, no_rows)
    texts = convert.to_strings(column)
    values, forms = texts.parse_numbers()
    grouping: set[str] = set()
    percents = no_rows
    if len(rows := np.flatnonzero(forms == _UNUSUAL)):
        percents = no_rows.copy()
        values[rows], forms[rows], percents[rows], grouping = _parse_unusual(texts[rows])
    seen = np.bincount(forms, minlength=_UNUSUAL + 1) > 0
    # If any cell shows that one mark separates thousands, then the other is the decimal mark.
    points, commas = seen[_POINT] or "," in grouping, seen[_COMMA] or "." in grouping
    ambiguous = no_rows
    for form, mark, is_decimal, is_disputed in (
        (_AMBIGUOUS_POINT, ".", points, commas or decimal_comma),
        (_AMBIGUOUS_COMMA, ",", commas, points or not decimal_comma),
    ):
        if seen[form] and mark in grouping and not is_decimal:
            values = np.where(forms == form, np.round(values * 1000), values)
        elif seen[form] and (mark in grouping or (is_disputed and not is_decimal)):
            ambiguous = ambiguous | (forms == form)
    if percents is not no_rows:  # Dividing in decimal makes 1.1% the same float as 0.011.
        values[percents] = [float(Decimal(repr(value)) / 100) for value in values[percents].tolist()]
    return Parsed(values, forms == _UNUSUAL, ambiguous)


def read(batch: Batch, name: str, advice: str = "") -> Floats:
    """Parse one column of a batch, and raise at a cell that is neither a clear number nor missing.

    `advice` is appended to the message about a cell that is not a number.
    """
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
            [cell] = convert.decode(convert.to_strings(column[row : row + 1]))
            raise TallyError(f"{batch.where(row)}, column {name!r}: {quote(cell)} {fault}")
    return parsed.values


def _parse_unusual(texts: StringColumn) -> tuple[Floats, Ints, Flags, set[str]]:
    """Parse the cells that the native parser passed over, such as those with units or grouped digits.

    Return each cell's value, its form, whether it is a percentage, and the set of marks that clearly
    separate thousands in any of them.
    """
    distinct, codes = convert.factorise(texts)
    bare, units, marks = zip(*map(_strip_units, distinct), strict=True)
    values, forms = StringColumn.from_strings(bare).parse_numbers()
    unit = np.array(units)[codes]
    usual = unit[(unit != "").argmax()]
    readable = (unit == "") | (unit == usual)  # A column cannot mix units, such as dollars and euros.
    values = np.where(readable, values[codes], np.nan)
    return values, np.where(readable, forms[codes], _UNUSUAL), unit == "%", set(marks)


def _strip_units(cell: str) -> tuple[str, str, str]:
    """Split a cell into a bare number, its unit, and the mark that separated its thousands.

    The bare number is empty for a missing cell, and `?` for an unreadable one.
    """
    text = unicodedata.normalize("NFKC", cell).strip().lower().replace("−", "-")
    if text in MISSING:
        return "", "", ""
    if text.lstrip("+-") in ("inf", "infinity"):
        return text.partition("i")[0] + "1e999", "", ""
    # Normalising also turns characters such as ² and ① into digits, so a cell with those is unreadable.
    if len(text) > 64 or any(unicodedata.category(character) == "No" for character in cell):
        return "?", "", ""
    found = _WITH_UNITS.fullmatch(text)
    if not found or (sign := _SIGNS.get(found[1] + found[3] + found[6])) is None or (found[2] and found[5]):
        return "?", "", ""
    digits, mark = re.sub(r"\d", lambda digit: str(int(digit[0])), found[4]), ""
    if grouped := _GROUPED.fullmatch(digits):
        whole, separator, fraction = grouped.groups("")
        if (
            separator in " '’"
            or fraction
            or whole.count(separator) > 1
            or found[2] + separator in ("$,", "£,")
        ):
            digits, mark = whole.replace(separator, "") + fraction, separator
    return sign + digits, found[2] + found[5], mark
