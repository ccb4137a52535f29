"""Labels that are given as flags: a column of 0 and 1 for each label, or one object such as spaCy's `cats`.

Several label columns go by one name, which is theirs with commas between them. Each batch gets a column of
that name that holds lists of labels, so nothing after this module needs to know.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tallybayes.errors import TallyError, notice, quote, quote_all
from tallybayes.io import convert, field_paths
from tallybayes.io.batch import Batch, Cells
from tallybayes.io.source import Source

_BLANK, _OTHER = -1, -2
_FLAGS = {
    **dict.fromkeys(("1", "1.0", "1,0", "true", "t", "yes", "y", "x"), 1),
    **dict.fromkeys(("0", "0.0", "0,0", "false", "f", "no", "n"), 0),
    **dict.fromkeys(("", "na", "nan", "null", "?"), _BLANK),
}
_MOST_PIECES = 3  # The name of one label column among several may itself hold two commas.


def list_candidates(label: str) -> list[str]:
    """Return the names of the columns that a label name with commas may stand for."""
    pieces = label.split(",")
    runs = (pieces[at : at + size] for size in range(1, _MOST_PIECES + 1) for at in range(len(pieces)))
    return [name for name in dict.fromkeys(",".join(run).strip() for run in runs) if name not in ("", label)]


def read_labelled(
    source: Source, wanted: Sequence[str], label: str, evidence: Collection[str], only: bool = False
) -> Iterator[Batch]:
    """Yield the source's batches, with any flags turned into lists of labels in the column `label`.

    `evidence` is the columns that the model reads, none of which may hold the labels.
    """
    candidates = list_candidates(label) if "," in label else []
    has_reported = False
    for batch in source.batches([*wanted, *candidates], only=only):
        if label in batch.columns:
            if field_paths.holds_objects(batch.columns[label]):
                batch = _add_labels(batch, label, _read_objects(batch, label), ())
        elif any(name in batch.columns for name in candidates):
            names = _choose_columns(batch, label)
            flags = np.column_stack([_read_flags(batch, name) for name in names])
            is_labelled = (flags != _BLANK).any(axis=1)
            if not has_reported and (gaps := (flags[is_labelled] == _BLANK).any(axis=0)).any():
                has_reported = True
                gapped = [name for name, has_gap in zip(names, gaps, strict=True) if has_gap]
                notice(f"{batch.origin}: cells of {quote_all(gapped)} that are empty or absent are read as 0")
            batch = _add_labels(batch, label, _to_lists(flags == 1, is_labelled, names), tuple(names))
        if batch.derived and (leaks := [name for name in batch.trace(label) if name in evidence]):
            raise TallyError(
                f"column {quote_all(leaks)} holds the labels, so it cannot be evidence too; "
                "train on other columns, or on single fields of it"
            )
        yield batch


def _add_labels(batch: Batch, label: str, cells: Cells, sources: tuple[str, ...]) -> Batch:
    derived = {**batch.derived, label: sources or batch.derived.get(label, ())}
    return replace(batch, columns={**batch.columns, label: cells}, derived=derived)


def _choose_columns(batch: Batch, label: str) -> list[str]:
    """Split the name at its commas, except where they belong to the name of a column."""
    pieces, names = label.split(","), []
    while pieces:
        sizes = range(min(len(pieces), _MOST_PIECES), 1, -1)
        size = next((size for size in sizes if ",".join(pieces[:size]).strip() in batch.columns), 1)
        names.append(",".join(pieces[:size]).strip())
        del pieces[:size]
    names = list(dict.fromkeys(filter(None, names)))
    if not batch.open_ended and (absent := [name for name in names if name not in batch.columns]):
        raise TallyError(
            f"{batch.origin} has no column {quote_all(absent)}, which should hold one of the labels "
            f"(it has {quote_all(batch.names)})"
        )
    return names


def _read_flags(batch: Batch, name: str) -> np.ndarray[Any, Any]:
    distinct, codes = convert.factorise(convert.to_strings(batch.columns.get(name, [""] * batch.rows)))
    flags = np.array([_parse_flag(text) for text in distinct], np.int8)[codes]
    if (flags == _OTHER).any():
        row = int((flags == _OTHER).argmax())
        raise TallyError(
            f"{batch.where(row)}: {name!r} is {quote(distinct[codes[row]])}, but each of several label "
            "columns holds 0 or 1; correct the cell, or name one column that holds the labels themselves"
        )
    return flags


def _parse_flag(text: str) -> int:
    return _FLAGS.get(text.strip().lower(), _OTHER)


def _to_lists(is_set: np.ndarray[Any, Any], is_labelled: np.ndarray[Any, Any], names: list[str]) -> Cells:
    from tallybayes.io import arrow

    items = arrow.from_strings([names[column] for column in np.nonzero(is_set)[1].tolist()])
    return arrow.from_lists(np.append(0, np.cumsum(is_set.sum(axis=1))), items, is_labelled)


def _read_objects(batch: Batch, label: str) -> list[list[str] | None]:
    """Return the keys that are set in each object. A row with no flags at all has no label."""
    labels: list[list[str] | None] = []
    for row, cell in enumerate(field_paths.to_objects(batch.columns[label])):
        if convert.is_missing(cell):
            labels.append(None)
            continue
        pairs = cell.items() if isinstance(cell, Mapping) else None
        flags = {str(key): _parse_flag(convert.to_text(value)) for key, value in pairs or ()}
        if pairs is None or _OTHER in flags.values():
            paths = field_paths.list_paths(label, batch.columns[label])
            raise TallyError(
                f"{batch.where(row)}: {label!r} holds neither a label nor an object of 0/1 flags; name the "
                f"field that has the labels with --label (label= in Python): one of {quote_all(paths)}"
            )
        is_labelled = any(flag != _BLANK for flag in flags.values())
        labels.append([key for key, flag in flags.items() if flag == 1] if is_labelled else None)
    return labels
