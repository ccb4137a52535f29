"""Deciding from the first rows whether a row may have several labels."""

import numpy as np

from tallybayes.errors import TallyError, notice, quote
from tallybayes.features.labels import flatten_lists
from tallybayes.features.schema import Schema
from tallybayes.io import convert
from tallybayes.io.batch import Batch, Cells
from tallybayes.io.written_lists import are_plainly_lists, parse_list


def infer_multilabel(template: Schema, preview: list[tuple[Batch, int]]) -> bool:
    """Tell whether the user has asked for several labels a row, or the labels are lists.

    `preview` has the first batches, each with how many of its rows to look at.
    """
    label = template.label
    parts = [(batch, batch.columns[label][:rows]) for batch, rows in preview if label in batch.columns]
    if not template.multilabel and any(_has_lists(batch, cells) for batch, cells in parts):
        return True
    written = _find_written_lists([cells for _, cells in parts])
    lists = [items for cell in written if (items := parse_list(cell)) is not None]
    is_regular = len(lists) > 1 and len(set(map(len, lists))) == 1 and len(lists[0]) > 1
    if is_regular and {item.rstrip("0").rstrip(".") for items in lists for item in items} <= {"", "0", "1"}:
        if template.multilabel:
            raise _indicator_error()
        return False
    if template.multilabel or not are_plainly_lists(written):
        return template.multilabel
    notice(f"labels such as {quote(max(written, key=len))} are read as lists, so a row may have several")
    return True


def _has_lists(batch: Batch, cells: Cells) -> bool:
    items, lengths = flatten_lists(cells)
    if lengths is None:
        return False
    if len(cells) > 1 and lengths.min() == lengths.max() > 1 and _are_zeros_and_ones(items):
        raise _indicator_error()
    return batch.format != "fasttext" or bool((lengths > 1).any())  # That format always gives lists.


def _find_written_lists(parts: list[Cells]) -> list[str]:
    """Return the distinct cells that are not empty, unless the first few show that they are not lists."""
    for rows in (slice(1), slice(None)):
        if any(flatten_lists(cells[rows])[1] is not None for cells in parts):
            return []
        texts = {
            text.strip() for cells in parts for text in convert.factorise(convert.to_strings(cells[rows]))[0]
        }
        if any(text and parse_list(text) is None for text in texts):
            return []
    return sorted(texts - {""})


def _are_zeros_and_ones(items: Cells) -> bool:
    values = convert.to_floats(items)
    return values is not None and bool(np.isin(values, (0, 1)).all())


def _indicator_error() -> TallyError:
    return TallyError(
        "the labels are rows of 0 and 1, like an indicator matrix; give each row a list of the labels "
        "that it has"
    )
