"""Formatting one value for CSV, TSV, JSON or a terminal. `format_column` does whole Arrow columns."""

import json
import math
import re

import numpy as np

_NUMBER = re.compile(r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?", re.ASCII)
_CONTROLS = re.compile("[\0-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
TIMESTAMP_TRIMS = ((r"(\.\d*[1-9])0+$", r"\1"), (r"\.0+$", ""), (" 00:00:00$", ""))
"""Substitutions that drop trailing zeros, so that a time has the same text whatever unit it was stored in."""


def escape_controls(text: str) -> str:
    """Replace each control character with its JSON escape, so that the text cannot steer a terminal."""
    return _CONTROLS.sub(lambda match: json.dumps(match[0])[1:-1].replace("\x7f", r"\u007f"), text)


def spreadsheet_safe(text: str) -> str:
    """Keep a spreadsheet from running the text as a formula: `=1+1` becomes `'=1+1`."""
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


def format_number(value: float) -> str:
    """Return the shortest digits that read back exactly, in the notation that Arrow would choose."""
    if not math.isfinite(value):
        return "" if math.isnan(value) else repr(value)
    if value == 0 or 1e-6 <= abs(value) < 1e10:
        return np.format_float_positional(value, trim="-")
    return np.format_float_scientific(value, trim="-", exp_digits=1)


def format_text(value: object) -> str:
    """Format a value as a table shows it. A flat list is joined with `|`, and anything nested is JSON."""
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    if isinstance(value, float):
        return format_number(value)
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, list) and not any(isinstance(item, list | tuple | dict) for item in value):
        return "|".join(map(format_text, value))
    return format_json(value) if isinstance(value, bool | list | tuple | dict) else str(value)


def format_csv(value: object, separator: str, added: bool = False, terminal: bool = False) -> str:
    """Format a value as a CSV or TSV cell, with quotes if it needs them.

    `added` marks a value that did not come from the input. Only those are made safe for a spreadsheet,
    because the user's own cells are copied unchanged.
    """
    text = format_text(value)
    if added and not isinstance(value, float):
        text = spreadsheet_safe(text)
    if terminal:
        text = escape_controls(text)
    if separator in text or '"' in text or "\n" in text or "\r" in text:
        return '"' + text.replace('"', '""') + '"'
    return text


def format_json(value: object) -> str:
    """Format a value as JSON. NaN and the infinities become null."""
    if isinstance(value, float):
        text = format_number(value) if math.isfinite(value) else "null"
        return text + ".0" if text.lstrip("-").isdigit() else text
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(format_json, value)) + "]"
    if isinstance(value, dict):
        return (
            "{"
            + ", ".join(f"{format_json(str(key))}: {format_json(item)}" for key, item in value.items())
            + "}"
        )
    return json.dumps(
        value if value is None or isinstance(value, int) else format_text(value), ensure_ascii=False
    )
