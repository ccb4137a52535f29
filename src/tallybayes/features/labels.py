"""A column of labels, or of lists of them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain, count
from typing import Any

import numpy as np

from tallybayes._util import limits
from tallybayes._util.typing import Flags, Ints
from tallybayes.errors import TallyError, quoted
from tallybayes.features.rows import Labels
from tallybayes.features.schema import Label, Schema
from tallybayes.io import convert
from tallybayes.io.batch import Batch, Cells

_LISTS = (list, tuple, set, frozenset, np.ndarray)
_WHOLE = re.compile("0|-?[1-9][0-9]{0,18}")


def read(batch: Batch, schema: Schema) -> tuple[Labels, Flags]:
    """The batch's labels, and which rows are labelled. With several labels a row, an empty list counts."""
    items, lengths = flattened(batch.columns.get(schema.label, [None] * batch.rows))
    rows = np.arange(batch.rows) if lengths is None else np.repeat(np.arange(batch.rows), lengths.clip(0))
    values, codes = _coded(items, batch, rows)
    if batch.from_file:
        values = [_as_in_a_file(value) for value in values]
    elif "" in values:
        values = [None if value == "" else value for value in values]
    if schema.label_separator and lengths is None:
        values, rows, codes = _split(values, codes, schema.label_separator)
    _check(values, batch, rows, codes)
    classes = sorted({value for value in values if value is not None})
    index = {label: code for code, label in enumerate(classes)}
    codes = np.array([index.get(value, -1) for value in values], np.int64)[codes]
    if None in values:
        rows, codes = rows[codes >= 0], codes[codes >= 0]
    if lengths is not None or schema.label_separator:
        rows, codes = np.divmod(np.unique(rows * len(classes) + codes), max(len(classes), 1))
        if not schema.multilabel and (repeats := rows[1:] == rows[:-1]).any():
            raise TallyError(
                f"{batch.where(int(rows[repeats.argmax()]))} has several labels, but the model takes one "
                "a row; train with --multilabel"
            )
    labelled = lengths >= 0 if lengths is not None and schema.multilabel else np.zeros(batch.rows, bool)
    labelled[rows] = True
    if not batch.from_file and not labelled.all():
        raise TallyError(f"{batch.where(int(labelled.argmin()))} has no label; label it or leave it out")
    return Labels(tuple(classes), rows, codes, batch.from_file), labelled


def flattened(column: Cells) -> tuple[Cells, Ints | None]:
    """The labels end to end and, if the cells are lists, the length of each: −1 where there is none."""
    if isinstance(column, np.ndarray):
        if column.dtype.kind in "biuf":
            return column, None
        column = column.tolist()
    if isinstance(column, list):
        if not any(issubclass(kind, _LISTS) for kind in set(map(type, column))):
            return column, None
        lists = [
            c if isinstance(c, _LISTS) else None if convert.to_builtin(c) is None else [c] for c in column
        ]
        lengths = np.array([-1 if cell is None else len(cell) for cell in lists], np.int64)
        return list(chain.from_iterable(cell for cell in lists if cell is not None)), lengths
    if not hasattr(column, "value_lengths"):
        return column, None
    found = convert.to_floats(column.value_lengths())
    assert found is not None
    return column.flatten(), np.nan_to_num(found, nan=-1).astype(np.int64)


def matched(labels: Labels, classes: Sequence[Label], origin: str | None, lenient: bool) -> Labels:
    """The labels in the type of `classes`. Those of a file match by spelling, since files lose types.

    With `lenient`, a file's label that cannot have that type is kept as text.
    """
    if not classes or not labels.classes or type(classes[0]) is type(labels.classes[0]):
        return labels
    if not labels.from_file:
        raise TallyError(
            f"the label {labels.classes[0]!r} is not of the same type as the model's {classes[0]!r}"
        )
    renamed: list[Label] = []
    for label in labels.classes:
        try:
            renamed.append(like(label if isinstance(label, int) else without_point(label), classes[0]))
        except TallyError as error:
            if not lenient:
                raise TallyError(f"{origin}: {error}; correct it, or make all the labels text") from error
            renamed.append(str(label))
    ordered = in_order(set(renamed))
    codes = np.array([ordered.index(label) for label in renamed], np.int64)[labels.codes]
    return Labels(tuple(ordered), labels.rows, codes, True)


def in_order(labels: Iterable[Label]) -> list[Label]:
    """Sorted, with any text after the numbers."""
    return sorted(labels, key=lambda label: (isinstance(label, str), label))


def without_point(label: str) -> str:
    """`1` for `1.0`, which is how pandas writes a whole number in a column that has gaps."""
    whole, _, zeros = label.partition(".")
    return whole if zeros and not zeros.strip("0") and _WHOLE.fullmatch(whole) else label


def run_together(found: Iterable[Label], classes: Sequence[Label]) -> str | None:
    """A message about the first new label that is several known ones with a separator between them."""
    known = set(map(str, classes))
    for label in (label for label in map(str, found) if label not in known):
        for separator in "|,;":
            if separator in label and all(part.strip() in known for part in label.split(separator)):
                return (
                    f"the label {quoted(label)} looks like several of the model's labels; "
                    f"to split it, give --label-separator '{separator}'"
                )
    return None


def like(label: Any, example: Label) -> Label:
    """The label with this spelling that has the type of `example`."""
    spelling = convert.to_text(label)
    if isinstance(example, str):
        return spelling
    if isinstance(example, bool):
        if spelling.lower() in ("true", "false"):
            return spelling.lower() == "true"
    elif _WHOLE.fullmatch(spelling) and -(2**63) <= int(spelling) < 2**63:
        return int(spelling)
    kind = "true and false" if isinstance(example, bool) else "whole numbers"
    raise TallyError(f"the label {quoted(spelling)} cannot stand beside labels that are {kind}")


def _coded(items: Cells, batch: Batch, rows: Ints) -> tuple[list[Any], Ints]:
    """The distinct values, as built-in ones, and each item's index among them."""
    if not isinstance(items, list | np.ndarray):
        if hasattr(items, "dictionary_decode"):
            from tallybayes.io import format_column

            items = format_column.decode_dictionary(items)
        found = convert.arrow_to_numpy(items)
        if found is None and "string" in str(items.type) and not items.type.num_fields:
            spellings, codes = convert.factorise(convert.to_strings(items))
            return [*spellings, *[None][: items.null_count]], np.where(
                convert.is_present(items), codes, len(spellings)
            )
        items = found[0] if found is not None and found[1] is None else items.to_pylist()
    if isinstance(items, np.ndarray):
        values, codes = np.unique(items, return_inverse=True)
        return [convert.to_builtin(value) for value in values], codes
    if set(map(type, items)) not in ({str}, {int}):
        items = [convert.to_builtin(item) for item in items]
        for row, item in zip(rows.tolist(), items, strict=True):
            if not isinstance(item, str | int | float | None):
                raise _not_a_label(item, batch.where(row))
        if len({type(item) for item in items} & {bool, int}) == 2:  # True and 1 would share a key.
            return items, np.arange(len(items))
    index: defaultdict[Any, int] = defaultdict(count().__next__)
    codes = np.fromiter(map(index.__getitem__, items), np.int64, len(items))
    return list(index), codes


def _as_in_a_file(value: Any) -> Any:
    return convert.to_text(value).strip() or None if isinstance(value, str | bool) else value


def _split(values: list[Any], codes: Ints, separator: str) -> tuple[list[Any], Ints, Ints]:
    """The parts of the distinct cells, and the row and index of each part of each cell."""
    parts = [[part.strip() or None for part in convert.to_text(value).split(separator)] for value in values]
    sizes = np.array([len(cell) for cell in parts], np.int64)
    lengths = sizes[codes]
    shifts = np.cumsum(sizes)[codes] - np.cumsum(lengths)
    rows = np.repeat(np.arange(len(codes)), lengths)
    return list(chain.from_iterable(parts)), rows, np.arange(len(rows)) + shifts[rows]


def _check(values: list[Any], batch: Batch, rows: Ints, codes: Ints) -> None:
    def where(code: int) -> str:
        return batch.where(int(rows[(codes == code).argmax()]))

    first = next((code for code, value in enumerate(values) if value is not None), 0)
    for code, value in enumerate(values):
        if isinstance(value, float) or (isinstance(value, int) and not -(2**63) <= value < 2**63):
            raise _not_a_label(value, where(code))
        if value is not None and type(value) is not type(values[first]):
            raise TallyError(
                f"{where(code)} has the label {value!r}, but {where(first)} has {values[first]!r}; "
                "labels must be all text or all whole numbers"
            )
    if len(values) > limits.CLASSES and len(set(values)) > limits.CLASSES:
        raise too_many_classes()


def checked_separator(separator: Any) -> str | None:
    if separator is not None and not (isinstance(separator, str) and separator):
        raise TallyError(f"the label separator must be some text, such as '|', not {separator!r}")
    return separator


def too_many_classes() -> TallyError:
    return TallyError(f"there are more than the limit of {limits.CLASSES:,} classes; is --label right?")


def _not_a_label(value: Any, where: str) -> TallyError:
    return TallyError(f"{where}: {value!r:.60} cannot be a label, which is text or a whole number")
