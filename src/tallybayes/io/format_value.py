"""How one value is spelled in CSV, TSV and JSON. `vectors` does the same to whole Arrow columns."""

import json
import math
import re
from typing import Any

import numpy as np

_NUMBER = re.compile(r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?", re.ASCII)
_CONTROLS = re.compile("[\0-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
TIMESTAMP_TRIMS = ((r"(\.\d*[1-9])0+$", r"\1"), (r"\.0+$", ""), (" 00:00:00$", ""))
"""Substitutions that spell a date or a time one way, whatever the unit that it was held in."""


def escape_controls(text: str) -> str:
    """Text that cannot steer a terminal: each control character is shown as its JSON escape."""
    return _CONTROLS.sub(lambda match: json.dumps(match[0])[1:-1].replace("\x7f", r"\u007f"), text)


def spreadsheet_safe(text: str) -> str:
    """Text that a spreadsheet shows as it is, and does not run as a formula: `=1+1` becomes `'=1+1`."""
    if text.startswith(("=", "+", "-", "@", "\t", "\r")) and not _NUMBER.fullmatch(text):
        return "'" + text
    return text


def round_for_display(value: float) -> float:
    """Round to three decimals, but never to a 0 or a 1, which would read as certainty.

    So 0.9996 becomes 0.999, and a value below 0.001 keeps two significant digits.
    """
    size = abs(value)
    if size < 0.001:
        return float(f"{value:.2g}")
    if round(size, 3) == 1 and size != 1:
        return math.copysign(0.999 if size < 1 else 1.001, value)
    return round(value, 3)


def number(value: float) -> str:
    """The shortest digits that read back exactly, laid out as Arrow lays them out."""
    if not math.isfinite(value):
        return "" if math.isnan(value) else repr(value)
    if value == 0 or 1e-6 <= abs(value) < 1e10:
        return np.format_float_positional(value, trim="-")
    return np.format_float_scientific(value, trim="-", exp_digits=1)


def as_text(value: Any) -> str:
    """A value as a table shows it. A list of plain values is joined with `|`; what is nested is JSON."""
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    if isinstance(value, float):
        return number(value)
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, list) and not any(isinstance(item, list | tuple | dict) for item in value):
        return "|".join(map(as_text, value))
    return as_json(value) if isinstance(value, bool | list | tuple | dict) else str(value)


def as_cell(value: Any, separator: str, ours: bool = False, terminal: bool = False) -> str:
    """A cell of delimited text. `ours` marks text that the input did not hold."""
    text = as_text(value)
    if ours and not isinstance(value, float):
        text = spreadsheet_safe(text)
    if terminal:
        text = escape_controls(text)
    if separator in text or '"' in text or "\n" in text or "\r" in text:
        return '"' + text.replace('"', '""') + '"'
    return text


def as_json(value: Any) -> str:
    """A value as JSON, in which a number that is not finite is null."""
    if isinstance(value, float):
        text = number(value) if math.isfinite(value) else "null"
        return text + ".0" if text.lstrip("-").isdigit() else text
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(as_json, value)) + "]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{as_json(str(key))}: {as_json(item)}" for key, item in value.items()) + "}"
    return json.dumps(
        value if value is None or isinstance(value, int) else as_text(value), ensure_ascii=False
    )
