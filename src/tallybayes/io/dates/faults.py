"""Saying what is wrong with a cell that gave no date, and what the user can do about it."""

from tallybayes.errors import quote
from tallybayes.io import convert
from tallybayes.io.batch import Cells
from tallybayes.io.dates.parsed import NEED_ORDER, Fault, Order

_REWRITE = "write the dates like 2024-03-25"


def read_cell(cells: Cells, row: int) -> str:
    """Return one cell as text, for a message."""
    [text] = convert.decode(convert.to_strings(cells[row : row + 1]))
    return text.strip()


def describe_fault(text: str, fault: Fault, order: Order | None) -> str:
    """Say what is wrong with a cell, in a clause that starts with the cell."""
    usual, other = ("day", "month") if order == "dmy" else ("month", "day")
    causes = {
        Fault.UNKNOWN_FORM: "is not a date in a form that is read",
        Fault.IMPOSSIBLE: "is not a possible date or time",
        Fault.AMBIGUOUS: "could have the day or the month first",
        Fault.SHORT_YEAR: "could have the day, the month or the year first",
        Fault.OTHER_ORDER: f"has the {other} first, where the column's dates have the {usual} first",
    }
    return f"{quote(text)} {causes[fault]}"


def suggest_other_order(column: str, order: Order | None) -> str:
    """Say how to get past rows that mostly contradict the order."""
    other = f"{column}:{'mdy' if order == 'dmy' else 'dmy'}"
    return f"{_REWRITE} or, if these are the training rows, give --date {other!r} (date= in Python)"


def suggest_fix(column: str, fault: Fault) -> str:
    """Say how to get past a fault."""
    if fault in NEED_ORDER:
        day_first, month_first = f"{column}:dmy", f"{column}:mdy"
        return (
            f"{_REWRITE}, or train with --date {day_first!r} or --date {month_first!r} (date= in Python). "
            "Only named columns are then used, unless --like gives them"
        )
    if fault == Fault.IMPOSSIBLE:
        return "correct or empty the cell"
    return _REWRITE if fault == Fault.OTHER_ORDER else f"{_REWRITE} or 2024-03-25 14:30, or empty the cell"
