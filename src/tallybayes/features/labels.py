"""Reading a column of labels, or of lists of labels."""

from collections import defaultdict
from itertools import chain, count, repeat
from typing import Any

import numpy as np

from tallybayes._util import limits
from tallybayes._util.typing import Floats, Ints
from tallybayes.errors import TallyError
from tallybayes.features.examples import Labels
from tallybayes.features.label_types import check_class_count, fits_int64
from tallybayes.features.schema import Schema
from tallybayes.io import convert, spelling
from tallybayes.io.batch import Batch, Cells

_LIST_TYPES = (list, tuple, set, frozenset, np.ndarray)


def read_labels(batch: Batch, schema: Schema) -> tuple[Labels, Floats, int]:
    """Return the batch's labels, a weight of 1 for each labelled row and else 0, and how many rows have 0.

    With several labels a row, an empty list is a label too: it says that none applies. A file's row may have
    no label, and is then skipped. In Python data that is an error.
    """
    cells = batch.columns.get(schema.label)
    items, lengths = flatten_lists([None] * batch.rows if cells is None else cells)
    rows = np.arange(batch.rows) if lengths is None else np.repeat(np.arange(batch.rows), lengths.clip(0))
    distinct, codes = _factorise(items, batch, rows)
    if batch.from_file:
        distinct = [_tidy_file_label(value) for value in distinct]
    elif "" in distinct:
        distinct = [None if value == "" else value for value in distinct]
    is_split = lengths is None and bool(schema.multilabel or schema.label_separator)
    has_list = None if lengths is None else lengths >= 0
    if is_split:
        parts = _split_cells(distinct, schema.label_separator)
        has_list = np.array([not cell for cell in parts], bool)[codes]
        distinct, rows, codes = _flatten_parts(parts, codes)
    _check_labels(distinct, batch, rows, codes)

    classes = sorted(set(distinct) - {None})
    if classes != distinct:
        index = {label: code for code, label in enumerate(classes)}
        codes = np.array([index.get(value, -1) for value in distinct], np.int64)[codes]
    if None in distinct:
        rows, codes = rows[codes >= 0], codes[codes >= 0]
    if lengths is not None or is_split:  # Sort each row's labels, and drop any repeats.
        rows, codes = np.divmod(np.unique(rows * len(classes) + codes), max(len(classes), 1))
        if not schema.multilabel and (repeats := rows[1:] == rows[:-1]).any():
            raise TallyError(
                f"{batch.where(int(rows[repeats.argmax()]))} has several labels, but the model takes one "
                "a row; train with --multilabel (multilabel=True in Python)"
            )

    weights = np.zeros(batch.rows)
    weights[rows] = 1
    n_labelled = len(rows)
    if schema.multilabel:
        assert has_list is not None
        weights[has_list] = 1
        n_labelled = int(np.count_nonzero(weights))
    if not batch.from_file and n_labelled < batch.rows:
        raise TallyError(f"{batch.where(int(weights.argmin()))} has no label; label it or leave it out")
    return Labels(tuple(classes), rows, codes), weights, batch.rows - n_labelled


def flatten_lists(cells: Cells) -> tuple[Cells, Ints | None]:
    """Return the labels end to end and, if the cells are lists, the length of each: −1 for a missing one."""
    if isinstance(cells, np.ndarray):
        if cells.dtype.kind in "biuf":
            return cells, None
        cells = cells.tolist()
    if isinstance(cells, list):
        if not any(map(issubclass, set(map(type, cells)), repeat(_LIST_TYPES))):
            return cells, None
        lists = [_to_list(cell) for cell in cells]
        lengths = np.array([-1 if cell is None else len(cell) for cell in lists], np.int64)
        return list(chain.from_iterable(cell for cell in lists if cell is not None)), lengths
    if not hasattr(cells, "value_lengths"):
        return cells, None
    arrow_lengths = convert.to_floats(cells.value_lengths())
    assert arrow_lengths is not None
    return cells.flatten(), np.nan_to_num(arrow_lengths, nan=-1).astype(np.int64)


def check_separator(separator: object) -> str | None:
    if separator is not None and not (isinstance(separator, str) and separator):
        raise TallyError(f"the label separator must be some text, such as '|', not {separator!r}")
    return separator


def _to_list(cell: Any) -> Any:
    if isinstance(cell, _LIST_TYPES):
        return cell
    return None if convert.to_builtin(cell) is None else [cell]


def _factorise(items: Cells, batch: Batch, rows: Ints) -> tuple[list[Any], Ints]:
    """Return the distinct items as built-in values, and each item's index among them."""
    if not isinstance(items, list) and spelling.holds_ranges(items):
        items = convert.decode(spelling.to_categories(items))
    if not isinstance(items, list | np.ndarray):
        if hasattr(items, "dictionary_decode"):
            from tallybayes.io import format_column

            items = format_column.decode_dictionary(items)
        numeric = convert.arrow_to_numpy(items)
        if numeric is None and "string" in str(items.type) and not items.type.num_fields:
            strings, codes = convert.factorise(convert.to_strings(items))
            missing = [None] if items.null_count else []
            return [*strings, *missing], np.where(convert.is_present(items), codes, len(strings))
        items = numeric[0] if numeric is not None and numeric[1] is None else items.to_pylist()
    if isinstance(items, np.ndarray):
        distinct, codes = np.unique(items, return_inverse=True)
        return [convert.to_builtin(value) for value in distinct], codes
    if set(map(type, items)) not in ({str}, {int}):
        items = [convert.to_builtin(item) for item in items]
        if ranges := {kind for kind in set(map(type, items)) if kind.__name__ in ("Interval", "Period")}:
            items = [str(item) if type(item) in ranges else item for item in items]
        for row, item in zip(rows.tolist(), items, strict=True):
            if not isinstance(item, str | int | float | None):
                raise _not_a_label(item, batch.where(row))
        if {bool, int} <= set(map(type, items)):  # True and 1 would be one key of a dict, and hide the mix.
            return items, np.arange(len(items))
    index: defaultdict[Any, int] = defaultdict(count().__next__)
    codes = np.fromiter(map(index.__getitem__, items), np.int64, len(items))
    return list(index), codes


def _tidy_file_label(value: Any) -> Any:
    """Strip the spaces from a file's label, and write a boolean as text, as a CSV file would hold it."""
    return convert.to_text(value).strip() or None if isinstance(value, str | bool) else value


def _split_cells(cells: list[Any], separator: str | None) -> list[list[Any]]:
    """Return the labels in each cell. Only a list that is written as empty, such as `[]`, gives no items."""
    from tallybayes.io.written_lists import has_quotes, parse_list

    lists = {cell: parse_list(cell) for cell in cells if isinstance(cell, str)}
    # Without quotes, brackets may be part of a label, as in `[bug],[ui]`.
    are_lists = not separator or (separator == "," and None not in lists.values())

    def split(cell: Any) -> list[Any]:
        if (items := lists.get(cell)) is not None and (are_lists or has_quotes(cell) or not items):
            return items
        return (
            [part.strip() or None for part in convert.to_text(cell).split(separator)] if separator else [cell]
        )

    return list(map(split, cells))


def _flatten_parts(parts: list[list[Any]], codes: Ints) -> tuple[list[Any], Ints, Ints]:
    """Return the labels of the distinct cells end to end, and the row and the index of each row's labels."""
    sizes = np.array([len(cell) for cell in parts], np.int64)
    lengths = sizes[codes]
    shifts = np.cumsum(sizes)[codes] - np.cumsum(lengths)
    rows = np.repeat(np.arange(len(codes)), lengths)
    return list(chain.from_iterable(parts)), rows, np.arange(len(rows)) + shifts[rows]


def _check_labels(distinct: list[Any], batch: Batch, rows: Ints, codes: Ints) -> None:
    def where(code: int) -> str:
        return batch.where(int(rows[(codes == code).argmax()]))

    first = 0  # The first that is not missing.
    for code, value in enumerate(distinct):
        if distinct[first] is None:
            first = code
        if isinstance(value, float) or (isinstance(value, int) and not fits_int64(value)):
            raise _not_a_label(value, where(code))
        if value is not None and type(value) is not type(distinct[first]):
            raise TallyError(
                f"{where(code)} has the label {value!r}, but {where(first)} has {distinct[first]!r}; "
                "labels must be all text or all whole numbers"
            )
    if len(distinct) > limits.CLASSES:
        check_class_count(len(set(distinct) - {None}))


def _not_a_label(value: object, where: str) -> TallyError:
    advice = "decode it" if isinstance(value, bytes) else "convert the labels to one of those"
    return TallyError(f"{where}: {value!r:.60} cannot be a label, which is text or a whole number; {advice}")
