"""Numbers as people write them in files."""

import re
import unicodedata
from dataclasses import dataclass
from decimal import Decimal

import numpy as np

from tallybayes._native import StringColumn
from tallybayes._util import limits
from tallybayes._util.typing import Flags, Floats, Ints
from tallybayes.errors import TallyError, quoted
from tallybayes.io import convert
from tallybayes.io.batch import Batch, Cells

MISSING = frozenset(
    {"", "?", "-", "--", "–", "—", ".", "na", "n/a", "<na>", "nan", "null", "none", "\\n"}
    | {"#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
)

# How a cell is written, as `parse_numbers` reports it. A doubtful mark could also group thousands: 1,234.
_POINT, _DOUBTFUL_POINT, _COMMA, _DOUBTFUL_COMMA, _OTHERWISE = range(2, 7)
_GROUPED = re.compile(r"([1-9]\d{0,2}([,. '’])\d{3}(?:\2\d{3})*)((?!\2)[.,]\d*)?")
_UNIT = r"[$£€¥₹%]"
_DRESSED = re.compile(
    rf"([-+(]?) *({_UNIT}?) *([-+(]?)([\d.,][\d.,'’ ]*?|[\d.]+e[-+]?\d+) *({_UNIT}?)([-)]?)"
)
_SIGNS = {"": "", "+": "", "-": "-", "()": "-"}


@dataclass(frozen=True, slots=True)
class Parsed:
    values: Floats
    """NaN where a cell is missing or unreadable."""
    unreadable: Flags
    ambiguous: Flags


def parse(column: Cells, decimal_comma: bool) -> Parsed:
    """Read every cell that can be read. The column's other cells may settle what `1,234` means."""
    nothing = np.zeros(len(column), bool)
    if (values := convert.to_floats(column)) is not None:
        return Parsed(values, nothing, nothing)
    texts = convert.to_strings(column)
    values, forms = texts.parse_numbers()
    grouping: set[str] = set()
    percents = nothing
    if len(rows := np.flatnonzero(forms == _OTHERWISE)):
        percents = nothing.copy()
        values[rows], forms[rows], percents[rows], grouping = _unusual(texts[rows])
    seen = np.bincount(forms, minlength=_OTHERWISE + 1) > 0
    points, commas = seen[_POINT] or "," in grouping, seen[_COMMA] or "." in grouping
    ambiguous = nothing
    for form, mark, is_decimal, is_doubted in (
        (_DOUBTFUL_POINT, ".", points, commas or decimal_comma),
        (_DOUBTFUL_COMMA, ",", commas, points or not decimal_comma),
    ):
        if seen[form] and mark in grouping and not is_decimal:
            values = np.where(forms == form, np.round(values * 1000), values)
        elif seen[form] and (mark in grouping or (is_doubted and not is_decimal)):
            ambiguous = ambiguous | (forms == form)
    if percents is not nothing:  # By their digits, so that 1.1% is the float that a spreadsheet holds.
        values[percents] = [float(Decimal(repr(value)) / 100) for value in values[percents].tolist()]
    return Parsed(values, forms == _OTHERWISE, ambiguous)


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
            [cell] = convert.decode(convert.to_strings(column[row : row + 1]))
            raise TallyError(f"{batch.where(row)}, column {name!r}: {quoted(cell)} {fault}")
    return parsed.values


def _unusual(texts: StringColumn) -> tuple[Floats, Ints, Flags, set[str]]:
    """Each cell's value and form, which are percentages, and the marks that plainly group thousands."""
    spellings, codes = convert.factorise(texts)
    bare, units, marks = zip(*map(_undressed, spellings), strict=True)
    values, forms = StringColumn.from_strings(bare).parse_numbers()
    unit = np.array(units)[codes]
    usual = unit[(unit != "").argmax()]
    readable = (unit == "") | (unit == usual)  # Dollars cannot stand beside euros.
    values = np.where(readable, values[codes], np.nan)
    return values, np.where(readable, forms[codes], _OTHERWISE), unit == "%", set(marks)


def _undressed(spelling: str) -> tuple[str, str, str]:
    """A cell as a plain number, or empty if it is missing; its unit; and the mark that grouped it."""
    text = unicodedata.normalize("NFKC", spelling).strip().lower().replace("−", "-")
    if text in MISSING:
        return "", "", ""
    if text.lstrip("+-") in ("inf", "infinity"):
        return text.partition("i")[0] + "1e999", "", ""
    # Normalising would also make digits of the likes of 10² and ①.
    if len(text) > 64 or any(unicodedata.category(character) == "No" for character in spelling):
        return "?", "", ""
    found = _DRESSED.fullmatch(text)
    if not found or (sign := _SIGNS.get(found[1] + found[3] + found[6])) is None or (found[2] and found[5]):
        return "?", "", ""
    digits, mark = re.sub(r"\d", lambda digit: str(int(digit[0])), found[4]), ""
    if grouped := _GROUPED.fullmatch(digits):
        whole, between, fraction = grouped.groups("")
        if between in " '’" or fraction or whole.count(between) > 1 or found[2] + between in ("$,", "£,"):
            digits, mark = whole.replace(between, "") + fraction, between
    return sign + digits, found[2] + found[5], mark
