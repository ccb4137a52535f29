"""Finding the numbers, booleans and dates among cells that were read as text, as those of a sheet are.

A column gets a type only if nothing is lost by it. So `007`, `1.10` and a 19-digit id keep theirs as text.
"""

import re
from collections.abc import Sequence
from datetime import date, datetime, time
from typing import Any

from tallybayes.io.batch import Batch
from tallybayes.io.numbers import MISSING

SHEET_DIGITS = 15
"""A spreadsheet keeps this many digits of a number."""

_NUMBER = re.compile(r"-?(?:0|[1-9]\d*)(?:\.(?:0|\d*[1-9]))?", re.ASCII)
_DATE, _TIME = r"\d{4}-\d\d-\d\d", r"\d\d:\d\d:\d\d(?:\.\d{1,6})?"
_SHEET_TYPES = (
    (re.compile("true|false"), "true".__eq__),
    (re.compile(r"-?\d(?:\.\d+)?e[-+]\d+", re.ASCII), float),
    (re.compile(_DATE, re.ASCII), date.fromisoformat),
    (re.compile(f"{_DATE} {_TIME}", re.ASCII), datetime.fromisoformat),
    (re.compile(_TIME, re.ASCII), time.fromisoformat),
)


class CellTypes:
    """Parses the columns of one output. The first batch that fills a column decides whether it is text."""

    def __init__(self) -> None:
        self.is_typed: dict[int, bool] = {}

    def parse(self, position: int, cells: list[Any], sources: Sequence[Batch]) -> list[Any]:
        """Return the values that a column's cells stand for. `sources` are the batches that held them."""
        formats = {source.format for source in sources}
        marks = {"," if source.decimal_comma else "." for source in sources}
        if not formats <= {"csv", "tsv", "xlsx"} or len(marks) > 1 or not self.is_typed.get(position, True):
            return cells
        mark, from_sheet = marks.pop(), formats == {"xlsx"}
        values = [_parse_cell(cell, mark, from_sheet) if isinstance(cell, str) else cell for cell in cells]
        if position not in self.is_typed and any(cells):
            texts = (value.strip().lower() for value in values if isinstance(value, str))
            self.is_typed[position] = all(text in MISSING for text in texts)
        return values if self.is_typed.get(position) else cells


def _parse_cell(cell: str, decimal_mark: str, from_sheet: bool) -> object:
    if decimal_mark == "," and "." in cell:
        return cell
    if _NUMBER.fullmatch(number := cell.replace(decimal_mark, ".")):
        if "." not in number:
            return int(number) if len(number.lstrip("-")) <= SHEET_DIGITS else cell
        is_exact = len(number) <= SHEET_DIGITS + 1 or repr(float(number)) == number
        return float(number) if is_exact else cell
    for pattern, parse in _SHEET_TYPES if from_sheet else ():
        if pattern.fullmatch(cell):
            try:
                return parse(cell)
            except ValueError:  # It only looks like a date, as 2024-13-45 does.
                break
    return cell
