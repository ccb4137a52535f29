"""The columns that rows get from where their file lies: its label, its partition and its path."""

from dataclasses import replace

import numpy as np

from tallybayes.errors import notice
from tallybayes.io import header, sizes
from tallybayes.io.batch import Batch, FileCells
from tallybayes.io.readers.request import FilePart, escape_name


def add_label(batch: Batch, column: str, label: str, wanted: tuple[str, ...]) -> None:
    """Give every row this label. The file's own label column is dropped, or it would be evidence."""
    key = header.fold_name(column)
    own = [name for name in batch.names if name not in wanted and header.fold_name(name) == key]
    if own and batch.rows and not batch.first_row:
        notice(f"{batch.origin}: every row is labelled {label!r}, whatever {own[0]!r} holds")
    labels = _repeat(label, batch.rows)
    kept = {name: cells for name, cells in batch.columns.items() if name not in own}
    batch.columns = {**kept, column: labels}
    batch.unread = tuple(name for name in batch.unread if name not in own)
    if batch.raw_rows and batch.raw_rows.fields is not None and not own:
        batch.raw_rows.fields.append((column, labels))


def label_texts(batch: Batch, column: str, folder: str) -> str:
    """Return the label that a folder gives its texts: its name or, if that is `COLUMN=VALUE`, the value."""
    name, _, value = folder.partition("=")
    if value and header.fold_name(name) == header.fold_name(column):
        from urllib.parse import unquote

        return unquote(value)
    if value and name.isidentifier() and not batch.first_row:
        notice(
            f"{batch.origin}: {folder!r} is a label as it stands; with --label {name}, it would be {value!r}"
        )
    return folder


def add_folder_columns(batch: Batch, part: FilePart, wanted: tuple[str, ...], only: bool) -> None:
    """Add the columns of a table's partition and, for a `Writer` alone, its `path`. The table's own win."""
    own = set(map(header.fold_name, batch.names))
    partition = {name: value for name, value in part.partition if header.fold_name(name) not in own}
    if part.partition:
        added = {name: _repeat(value, batch.rows) for name, value in partition.items()}
        batch.columns = header.rename_wanted({**batch.columns, **added}, wanted, part.name)
        batch.named = True
    raw = batch.raw_rows
    if raw is None or only:
        return
    has_path = "path" in own.union(map(header.fold_name, partition))
    path: dict[str, str | None] = {} if has_path else {"path": escape_name(part.name)}
    if raw.fields is not None:
        first, last = ([(name, _repeat(v, batch.rows)) for name, v in d.items()] for d in (path, partition))
        raw.fields = [*first, *raw.fields, *last]
    if raw.objects is not None and (path or partition):
        import json

        start, end = (json.dumps(pairs, ensure_ascii=False)[1:-1].encode() for pairs in (path, partition))
        rows = [
            b"{%b}\n" % b", ".join(filter(None, (start, row[1:-1].strip(), end)))
            for row in raw.objects.split()
        ]
        bounds = np.cumsum([0, *map(len, rows)])
        raw.objects = replace(raw.objects, data=b"".join(rows), starts=bounds[:-1], ends=bounds[1:] - 1)


def _repeat(value: str | None, rows: int) -> FileCells:
    if value is None or rows <= sizes.SHORT_LABEL_ROWS:
        return [value] * rows
    from tallybayes.io import arrow

    return arrow.repeat_string(value, rows)
