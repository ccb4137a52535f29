"""Parsing numbers as people write them in files, such as `1,234.50`, `1,5`, `$12`, `(3)` and `7%`."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from tallybayes._native import StringColumn
from tallybayes._util import limits
from tallybayes._util.typing import Flags, Floats, Ints
from tallybayes.errors import TallyError, notice, quote
from tallybayes.io import convert
from tallybayes.io.batch import Batch, Cells

MISSING = frozenset(
    {"", "?", "-", "--", "–", "—", ".", "na", "n/a", "<na>", "nan", "null", "none", "\\n"}
    | {"#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
)
"""The texts that mean a missing number, in lower case."""

# These are the forms of a cell that `parse_numbers` reports. A point or a comma is ambiguous if it
# could be either a decimal mark or a thousands separator, as in 1,234.
_NO_MARK, _POINT, _AMBIGUOUS_POINT, _COMMA, _AMBIGUOUS_COMMA, _UNUSUAL = range(1, 7)
_GROUPED = re.compile(r"([1-9]\d{0,2}([,. '’])\d{3}(?:\2\d{3})*)((?!\2)[.,]\d*)?")
_UNIT = r"[$£€¥₹%]"
_WITH_UNITS = re.compile(
    rf"([-+(]?) *({_UNIT}?) *([-+(]?)([\d.,][\d.,'’ ]*?|[\d.]+e[-+]?\d+) *({_UNIT}?)([-)]?)"
)
_SIGNS = {"": "", "+": "", "-": "-", "()": "-"}


_OTHER_MARK = {".": ",", ",": "."}


class Convention(NamedTuple):
    """How a column writes its numbers, as far as its cells have shown."""

    decimal_mark: str
    is_grouped: bool
    """Whether the other mark has been seen to separate thousands."""


@dataclass(frozen=True, slots=True)
class Parsed:
    """A column of numbers, and the cells that could not be read with certainty."""

    values: Floats
    """The numbers, with NaN where a cell is missing or unreadable."""
    unreadable: Flags
    """Which cells are neither a number nor missing."""
    ambiguous: Flags
    """Which cells, such as `1,234`, have a mark whose meaning the rest of the column does not settle."""
    convention: Convention | None = None
    """The convention that the cells themselves show, unless they show none, or both."""
    needs_convention: bool = False
    """Whether some cell, such as `1.234`, would not show its own meaning if it stood alone."""


def parse(column: Cells, decimal_comma: bool, known: Convention | None = None) -> Parsed:
    """Parse every cell that can be parsed.

    The column's other cells may settle what `1,234` means. The `known` convention does so unless they
    contradict it.
    """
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
    if known is not None or grouping or decimal_comma:
        forms = _unmark_typed(column, forms)
    seen = np.bincount(forms, minlength=_UNUSUAL + 1) > 0
    # If any cell shows that one mark separates thousands, then the other is the decimal mark.
    points, commas = seen[_POINT] or "," in grouping, seen[_COMMA] or "." in grouping
    own = None
    if points != commas:
        own = Convention(".", "," in grouping) if points else Convention(",", "." in grouping)
    if known is not None and not (commas if known.decimal_mark == "." else points):
        points, commas = known.decimal_mark == ".", known.decimal_mark == ","
        grouping = grouping | {_OTHER_MARK[known.decimal_mark]} if known.is_grouped else grouping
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
    needs_convention = bool(seen[_AMBIGUOUS_POINT] or seen[_AMBIGUOUS_COMMA])
    return Parsed(values, forms == _UNUSUAL, ambiguous, own, needs_convention)


def find_convention(
    parts: Iterable[tuple[Batch, Cells]], later: Iterable[tuple[Batch, Cells]] = ()
) -> Convention | None:
    """Return the convention of a column's cells, if a later cell could be misread without it.

    The `later` parts are taken only while a cell such as `1.200` waits for another to settle its meaning.
    """
    found: list[Convention] = []
    has_semicolons = needs_convention = False

    def take_parts() -> Iterator[tuple[Batch, Cells]]:
        yield from parts
        further = iter(later)
        while needs_convention and not found and (part := next(further, None)):
            yield part

    for batch, cells in take_parts():
        parsed = parse(cells, batch.decimal_comma)
        found += [parsed.convention] if parsed.convention else []
        has_semicolons |= batch.decimal_comma
        needs_convention |= parsed.needs_convention
    marks = {each.decimal_mark for each in found}
    if not marks and has_semicolons and needs_convention:
        return Convention(",", False)
    if len(marks) != 1:
        return None
    convention = Convention(marks.pop(), any(each.is_grouped for each in found))
    is_usual = not needs_convention if has_semicolons else convention.decimal_mark == "."
    return None if is_usual and not convention.is_grouped else convention


def read(batch: Batch, name: str, advice: str = "", known: Convention | None = None) -> Floats:
    """Parse one column of a batch, and raise at a cell that is neither a clear number nor missing.

    `advice` is appended to the message about a cell that is not a number.
    """
    column = batch.columns[name]
    if known is not None and batch.format == "xlsx" and not _has_written_numbers(column):
        known = None
    parsed = parse(column, batch.decimal_comma, known)
    if parsed.convention not in (None, known):
        _report_change(batch, name, parsed, known)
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


def _report_change(batch: Batch, name: str, parsed: Parsed, known: Convention | None) -> None:
    """Give notice if `1.200` means one thing in this batch, and may mean another in the rest of the data."""
    assert parsed.convention is not None
    mark = parsed.convention.decimal_mark
    if known is None:
        if parsed.convention == (",", True) and batch.first_row and not batch.decimal_comma:
            notice(
                f"column {name!r} groups thousands with points in part of {batch.origin}, but 1.200 is read "
                "as 1.2 where no cell nearby shows that; train with such a row first, or save the numbers "
                "without grouping"
            )
    elif known.is_grouped and mark != known.decimal_mark and batch.rows > 1:
        notice(
            f"column {name!r} has {mark!r} as its decimal mark in {batch.origin}, unlike in training; where "
            f"no cell nearby shows that, 1{mark}200 is still read as 1200"
        )


def _unmark_typed(column: Cells, forms: Ints) -> Ints:
    """Return the forms without the points of cells that are numbers already, such as a `Decimal`."""
    if not isinstance(column, list | np.ndarray):
        return forms if "string" in str(column.type) else np.where(forms == _UNUSUAL, forms, _NO_MARK)
    rows = np.flatnonzero((forms == _POINT) | (forms == _AMBIGUOUS_POINT)).tolist()
    forms[[row for row in rows if not isinstance(column[row], str | bytes)]] = _NO_MARK
    return forms


def _has_written_numbers(column: Cells) -> bool:
    """Tell a sheet's text cells from its numbers, which come as text with no comma and no last zero."""
    return any(
        "," in text or ("." in text and text.endswith("0"))
        for text in convert.decode(convert.to_strings(column))
    )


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
    from tallybayes.io.durations import parse_duration

    text = unicodedata.normalize("NFKC", cell).strip().lower().replace("−", "-")
    if text in MISSING:
        return "", "", ""
    if (seconds := parse_duration(cell.strip())) is not None:
        # It is written with no point, which would settle the column's decimal mark.
        return f"{round(Decimal(repr(seconds)) * 10**9)}e-9", "", ""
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
