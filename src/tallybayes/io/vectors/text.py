"""Parsing vectors that are written as text, a whole column at a time, with Arrow's kernels.

A cell has one kind of separator: `|`, or else commas, or else white space. Whatever lies between two
separators must be a number, so that a cell such as `0,1 0,2` is refused and not read as four numbers.
"""

from __future__ import annotations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tallybayes._util.typing import Flags, Ints
from tallybayes.errors import quote
from tallybayes.io import arrow, numbers
from tallybayes.io.vectors import notation
from tallybayes.io.vectors.ragged import (
    NESTED,
    NULL_ITEM,
    BadCell,
    Ragged,
    describe_bad_cell,
    describe_bad_item,
    find_row,
)

_CUT_SHORT = (
    "the vector is cut short with '...', as NumPy prints a long array, so the file has lost numbers; "
    "save the vectors again as Parquet, or convert each with tolist() first"
)
_DECIMAL_COMMAS = "may have commas inside its numbers; write them with decimal points and no grouping"
_LONGEST_MISSING = max(len(mark.encode()) for mark in numbers.MISSING)


def parse(cells: pa.Array, decimal_comma: bool) -> Ragged:
    """Return the numbers in an array of strings. `decimal_comma` says that `1,5` may be one number."""
    cells = pc.utf8_trim_whitespace(cells)
    rows = _find_present(cells)
    texts = _strip_brackets(_strip_wrappers(_take(cells, rows)))
    filled = np.flatnonzero(np.diff(arrow.to_spans(texts)[1]))
    rows, texts = rows[filled], _take(texts, filled)
    lengths = np.zeros(len(cells), np.int64)
    if not len(rows):
        return Ragged(np.zeros(0, np.float32), lengths)

    if (doubtful := _find_decimal_commas(texts, decimal_comma)).any():
        row = int(rows[doubtful.argmax()])
        raise BadCell(row, f"{quote(cells[row].as_py())} {_DECIMAL_COMMAS}")
    items, lengths[rows] = _split(texts)
    try:
        values = arrow.to_numpy(items.cast(pa.float64()))
    except pa.ArrowInvalid:
        item = _find_unreadable(items)
        row = find_row(lengths, item)
        raise BadCell(row, _describe(cells[row].as_py(), items[item].as_py())) from None
    assert values is not None
    return Ragged(values, lengths)


def _take(texts: pa.Array, rows: Ints) -> pa.Array:
    """Select some rows, which are in ascending order."""
    return texts if len(rows) == len(texts) else texts.take(arrow.from_numpy(rows))


def _to_flags(booleans: pa.Array) -> Flags:
    return np.asarray(arrow.to_numpy(booleans), bool)


def _join_bytes(texts: pa.Array) -> bytes:
    data, offsets = arrow.to_spans(texts)
    return data[offsets[0] : offsets[-1]].tobytes()


def _find_present(cells: pa.Array) -> Ints:
    """Return the rows that are neither null nor a mark for a missing value."""
    sizes = np.diff(arrow.to_spans(cells)[1])
    present = arrow.is_valid(cells) & (sizes > 0)
    short = np.flatnonzero(present & (sizes <= _LONGEST_MISSING))
    present[short] = [cell.lower() not in numbers.MISSING for cell in _take(cells, short).to_pylist()]
    return np.flatnonzero(present)


def _strip_wrappers(texts: pa.Array) -> pa.Array:
    data = _join_bytes(texts)
    if b"(" in data:
        for sign, pattern in notation.WRAPPERS:
            if sign.encode() in data:
                texts = pc.replace_substring_regex(texts, pattern, r"\1")
    return texts


def _strip_brackets(texts: pa.Array) -> pa.Array:
    """Remove the one pair of brackets around each text that has one, and the white space inside them."""
    data, offsets = arrow.to_spans(texts)
    if not len(data):
        return texts
    starts, ends = offsets[:-1].astype(np.int64), offsets[1:].astype(np.int64)
    first, last = data.take(starts, mode="clip"), data.take(ends - 1, mode="clip")
    enclosed = np.zeros(len(texts), bool)
    for opening, closing in map(str.encode, notation.BRACKETS):
        enclosed |= (first == opening) & (last == closing) & (ends - starts > 1)
    # Python writes a tuple of one item as `(0.1,)`.
    has_comma = enclosed & (first == ord("(")) & (data.take(ends - 2, mode="clip") == ord(","))
    has_comma &= ends - starts > 3
    return pc.ascii_trim_whitespace(
        arrow.slice_strings(texts, starts + enclosed, ends - enclosed - has_comma)
    )


def _find_decimal_commas(texts: pa.Array, decimal_comma: bool) -> Flags:
    """Return which texts have a comma that seems to be part of a number."""

    def match(pattern: str) -> Flags:
        return _to_flags(pc.match_substring_regex(texts, pattern))

    doubtful = match(r"(?:^|[\s,|])[-+]?\d+,\d")  # A whole number runs into a comma and a digit.
    if not doubtful.any():
        return doubtful
    # That is usual in `1,2,3`. It is not if other items are set apart in another way, if the digits after
    # a comma start with a zero, or if the file writes a single number like that.
    return doubtful & match(r"[\s|;]|,0\d" + (r"|^[-+]?\d+,\d+(?:[eE][-+]?\d+)?$" if decimal_comma else ""))


def _split(texts: pa.Array) -> tuple[pa.Array, Ints]:
    """Return all the items end to end, and how many each text has."""
    data = _join_bytes(texts)
    separators = [mark for mark in "|," if mark.encode() in data]
    if not separators:
        return arrow.flatten_lists(pc.ascii_split_whitespace(texts))
    separator = separators[0]
    others = ~_to_flags(pc.match_substring_regex(texts, f"[{separator}]"))
    if others.any():  # These texts have another separator, so they are rewritten with this one.
        spaced = pc.replace_substring_regex(texts, r"\s+", separator)
        if len(separators) > 1:
            has_commas = pc.match_substring(texts, ",")
            spaced = pc.if_else(has_commas, pc.replace_substring(texts, ",", separator), spaced)
        texts = pc.if_else(arrow.from_numpy(others), spaced, texts)
    items, lengths = arrow.flatten_lists(pc.split_pattern(texts, separator))
    return pc.ascii_trim_whitespace(items), lengths


def _find_unreadable(items: pa.Array) -> int:
    """Return the first item that is not a number. Arrow does not say which it is, so this bisects."""
    start, end = 0, len(items)
    while end - start > 1:
        middle = (start + end) // 2
        try:
            items[start:middle].cast(pa.float64())
            start = middle
        except pa.ArrowInvalid:
            end = middle
    return start


def _describe(cell: str, item: str) -> str:
    """Give the cause for a cell in which this item is not a number."""
    if item in notation.ELLIPSES and any(map(str.isdigit, cell)):
        return _CUT_SHORT
    if item.startswith(("[", "{", "(", "array(")) and cell[-1] in "]})" and not cell.startswith(item):
        return NESTED
    if item.lower() in ("", "null", "none", "<na>") and cell.strip(",| "):
        return NULL_ITEM
    if cell[0] + cell[-1] in notation.BRACKETS or not cell.startswith(item):
        return describe_bad_item(item)
    return describe_bad_cell(quote(cell))
