"""Finding a category by the value of a typed cell, since a typed column forgets how it was spelled.

A model that learned `1.5`, `yes` or `2024-01-02T00:00Z` may be asked about a DECIMAL `1.50`, a BOOLEAN or a
TIMESTAMP. `tb_typed`, in `inputs.sql`, works out the `TypedValue` of such a cell. This module works out the
same for each of the model's spellings.
"""

import math
import re
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

import numpy as np

from tallybayes.io import convert

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.ASCII | re.IGNORECASE)
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_TIME = re.compile(
    r"(?:(\d{4})[-/](\d\d?)[-/](\d\d?)(?:[ T](?=\d)|$))?"
    r"(?:(\d\d?):(\d\d)(?::(\d\d)(?:\.(\d+))?)? ?(?:Z|UTC|([+-])(\d\d):?(\d\d)?)?)?",
    re.ASCII,
)
_BOOLEANS = {"true": 1.0, "yes": 1.0, "t": 1.0, "y": 1.0, "false": 0.0, "no": 0.0, "f": 0.0, "n": 0.0}
_WHOLE_BELOW = 1e15  # The query spells a whole number below this by itself, so it needs no alias.


class TypedValue(NamedTuple):
    """What a typed cell holds, whatever its spelling."""

    form: str
    """`number`, which includes booleans; `time` and the digits of a fraction of a second; or a UUID."""
    x: float
    """The number, or the whole seconds since 1970. A time with no zone is taken as UTC."""


def find_aliases(spellings: Sequence[str]) -> tuple[dict[TypedValue, str], list[str]]:
    """Return the spelling that each typed value stands for, and the other spellings of those values.

    A cell whose text is one of those others keeps it.
    """
    values = {spelling: value for spelling in spellings if (value := _parse(spelling)) is not None}
    # Beside numbers such as 2, a 0 does not mean "no".
    has_numbers = any(value.form == "number" and value.x not in (0, 1) for value in values.values())
    chosen: dict[TypedValue, str] = {}
    for spelling in sorted(values, key=lambda spelling: _rank(spelling, values[spelling])):
        if not (has_numbers and spelling.lower() in _BOOLEANS):
            chosen.setdefault(values[spelling], spelling)
    others = [spelling for spelling, value in values.items() if chosen.get(value) != spelling]
    for value, spelling in list(chosen.items()):
        if value.form != "number":
            continue
        if not value.x.is_integer():
            chosen.setdefault(TypedValue("number", _widen_float32(value.x)), spelling)
        elif abs(value.x) < _WHOLE_BELOW and spelling == str(int(value.x)):
            del chosen[value]
    return chosen, others


def _rank(spelling: str, value: TypedValue) -> tuple[bool, bool, int, str]:
    """Order the spellings of one value, starting with the one that the model gives to a typed cell."""
    is_own = value.form == "number" and spelling == convert.to_text(value.x)
    return not is_own, spelling not in ("true", "false"), len(spelling), spelling


def _widen_float32(x: float) -> float:
    """Return what a database of doubles holds for the 32-bit float that is spelled as x, if there is one."""
    return float(np.float32(x)) if abs(x) < 1e38 and float(str(np.float32(x))) == x else x


def _parse(spelling: str) -> TypedValue | None:
    if spelling.lower() in _BOOLEANS:
        return TypedValue("number", _BOOLEANS[spelling.lower()])
    if _NUMBER.fullmatch(spelling):
        return TypedValue("number", x) if math.isfinite(x := float(spelling)) else None
    if _UUID.fullmatch(spelling):
        return TypedValue(spelling.lower(), 0.0)
    return _parse_time(found) if spelling and (found := _TIME.fullmatch(spelling)) else None


def _parse_time(found: re.Match[str]) -> TypedValue | None:
    """A time of day alone is put on the first day of year 1, as the query puts it."""
    year, month, day = (int(part or 1) for part in found.group(1, 2, 3))
    hour, minute, second, zone_hours, zone_minutes = (int(part or 0) for part in found.group(4, 5, 6, 9, 10))
    try:
        elapsed = datetime(year, month, day, hour, minute, second) - datetime(1970, 1, 1)
    except ValueError:
        return None
    offset = timedelta(hours=zone_hours, minutes=zone_minutes) * (-1 if found[8] == "-" else 1)
    return TypedValue("time" + (found[7] or "").rstrip("0"), (elapsed - offset).total_seconds())
