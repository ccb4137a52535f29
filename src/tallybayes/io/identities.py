"""Telling when two spellings, from different containers, stand for one value."""

import re
from datetime import UTC, datetime
from decimal import Decimal
from enum import Enum
from typing import Any

import numpy as np

from tallybayes.io import convert
from tallybayes.io.batch import Cells
from tallybayes.io.durations import parse_duration
from tallybayes.io.foreign import is_instance
from tallybayes.io.spelling import is_stored_indirectly
from tallybayes.io.written_lists import has_quotes, parse_list

_BOUNDS = re.compile(r'[(\[]([^,\'"]+), ([^,\'"]+)[)\]]|\{"left": "?([^,"]+)"?, "right": "?([^,"]+)"?\}')
_NUMBER = re.compile(r"-?\d{1,40}(?:\.(\d{1,40}))?(e[-+]\d{1,3})?", re.ASCII | re.IGNORECASE)
_SHORT_NUMBER = re.compile(r"-?\d+(?:\.\d{1,9})?")
_PERIOD = re.compile(r"(\d{4})(?:-(0[1-9]|1[0-2])|Q([1-4]))")
_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\d[ T]\d\d:.*")
_WIDENED_DIGITS = 10  # A float32 has fewer digits than this, until it is widened to a float64.


def list_identities(text: str, cell: Cells) -> list[str]:
    """Return what the one cell in `cell`, which is spelled `text`, may be known by in another container."""
    value: Any = None
    if isinstance(cell, list | np.ndarray):
        value = cell[0]
    elif "binary" in str(cell.type):
        value = cell[0].as_py()
    others: list[object] = []
    if is_stored_indirectly(cell):
        others = [*convert.decode(convert.to_strings(cell))]
    elif isinstance(value, Enum):
        others = [value.value, value.name]
    elif isinstance(value, bytes) and len(value) == 16:
        from uuid import UUID

        others = [UUID(bytes=value)]
    elif is_instance(value, "uuid", "UUID"):
        others = [value.bytes]
    elif is_instance(value, "pandas", "Period"):
        others = [value.ordinal]
    return [identify(each) for each in (text, *map(convert.to_text, others))]


def are_different_codes(text: str, cell: Cells, other: bytes) -> bool:
    """Tell whether a text cell and another value are short numbers. `1.10` is not the version `1.1`."""
    is_text = isinstance(cell[0], str) if isinstance(cell, list | np.ndarray) else "string" in str(cell.type)
    return is_text and all(map(_SHORT_NUMBER.fullmatch, (text, other.decode(errors="replace"))))


def identify(text: str) -> str:
    """Return a text that is equal for the spellings of one value.

    >>> identify("(0.0, 5.0]") == identify('{"left": 0, "right": 5}'), identify("1 days") == identify("86400")
    (True, True)
    """
    if number := _NUMBER.fullmatch(text):
        return _identify_number(text, is_long=len(number[1] or "") >= _WIDENED_DIGITS)
    if bounds := _BOUNDS.fullmatch(text):
        return "|".join(identify(bound) for bound in bounds.groups() if bound)
    if period := _PERIOD.fullmatch(text):  # Arrow and Parquet count the months or quarters since 1970.
        return str((int(period[1]) - 1970) * (12 if period[2] else 4) + int(period[2] or period[3]) - 1)
    if (seconds := parse_duration(text)) is not None:
        return _identify_number(repr(seconds), is_long=False)
    if _TIMESTAMP.fullmatch(text):
        return _identify_time(text)
    items = parse_list(f"[{text}]" if text.startswith(("b'", 'b"')) else text)
    return "|".join(items) if items and (has_quotes(text) or len(items) > 1) else text


def _identify_number(text: str, is_long: bool) -> str:
    if is_long and abs(value := float(text)) < np.finfo(np.float32).max:
        types: list[Any] = [np.float16, np.float32] if abs(value) < 2**15 else [np.float32]
        text = next((str(narrow(value)) for narrow in types if float(narrow(value)) == value), text)
    digits = f"{Decimal(text):f}"
    return digits.rstrip("0").rstrip(".") if "." in digits else digits


def _identify_time(text: str) -> str:
    try:
        moment = datetime.fromisoformat(text)
        return (moment.astimezone(UTC) if moment.tzinfo else moment).isoformat().removesuffix("T00:00:00")
    except (ValueError, OverflowError):
        return text
