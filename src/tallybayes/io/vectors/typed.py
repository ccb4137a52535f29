"""Reading vectors from Arrow's lists, without a copy where they lie end to end."""

from __future__ import annotations

import numpy as np
import pyarrow as pa

from tallybayes.io import arrow
from tallybayes.io.vectors.ragged import NESTED, NULL_ITEM, BadCell, Ragged, describe_bad_item, find_row


def unwrap(cells: pa.Array) -> pa.Array:
    """Return the same cells without an extension type, a dictionary or string views."""
    cells = arrow.to_storage(cells)
    if pa.types.is_dictionary(cells.type):
        from tallybayes.io import format_column

        cells = format_column.decode_dictionary(cells)
    return cells.cast(pa.large_string()) if pa.types.is_string_view(cells.type) else cells


def parse(lists: pa.Array) -> Ragged:
    """Return the numbers in an array of any of Arrow's list types."""
    items, lengths = arrow.flatten_lists(lists)
    if not len(items):
        return Ragged(np.zeros(0, np.float32), lengths)
    if items.null_count:
        raise BadCell(find_row(lengths, int(arrow.is_valid(items).argmin())), NULL_ITEM)
    if pa.types.is_decimal(items.type):  # Arrow's direct cast does not always give the nearest float.
        items = items.cast(pa.large_string()).cast(pa.float64())
    if not arrow.is_number(items.type):
        nested = arrow.is_list(arrow.storage_type(items.type))
        raise BadCell(find_row(lengths, 0), NESTED if nested else describe_bad_item(items[0].as_py()))
    values = arrow.to_numpy(items)
    assert values is not None
    return Ragged(values, lengths)
