"""Finding the rows that repeat a table's header, as they do where files have been joined."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from tallybayes.io import arrow

_PADDING = (
    '\ufeff" \t'  # A later file's byte-order mark also keeps its first name's quotes from being parsed.
)
_MOST_PADDING_BYTES = 6


def is_header(row: Sequence[str], names: Sequence[str]) -> bool:
    """Tell whether a row has these names, whatever their case and the padding round them."""
    return len(row) == len(names) and all(
        cell.strip(_PADDING).lower() == name.strip(_PADDING).lower()
        for cell, name in zip(row, names, strict=True)
    )


def find_headers(columns: Sequence[pa.Array], names: Sequence[str]) -> list[int]:
    """Return the rows of some string columns that are the header. Lengths and last bytes clear nearly all."""
    rows = None
    for column, name in zip(columns, names, strict=True):
        data, offsets = arrow.to_spans(column)
        expected = name.strip(_PADDING).encode()
        spare = (np.diff(offsets) if rows is None else offsets[rows + 1] - offsets[rows]) - len(expected)
        fits = (spare >= 0) & (spare <= (_MOST_PADDING_BYTES if expected else 0))
        rows = np.flatnonzero(fits) if rows is None else rows[fits]
        if expected and len(rows):
            last = data[offsets[rows + 1] - 1] | 0x20  # This bit makes a letter lower case.
            rows = rows[(last == expected[-1] | 0x20) | (last <= ord('"'))]
        if not len(rows):
            return []
    assert rows is not None
    return [row for row in rows.tolist() if is_header([column[row].as_py() for column in columns], names)]
