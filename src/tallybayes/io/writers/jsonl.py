"""Writing JSON Lines."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from tallybayes import _native
from tallybayes._util.typing import Flags
from tallybayes.io import format_value, header
from tallybayes.io.batch import Batch
from tallybayes.io.writers.fields import encode_lines, input_fields, is_short, is_text, to_list
from tallybayes.io.writers.output_columns import AddedColumns, to_arrow, to_python

if TYPE_CHECKING:
    import pyarrow as pa

    from tallybayes.io.readers.jsonl import JsonRows


class JsonLinesEncoder:
    """Encodes JSON Lines. A row that was read as JSON keeps its text, with the new keys at its end."""

    def __init__(self, terminal: bool) -> None:
        self.terminal = terminal

    def encode(self, batch: Batch, added: AddedColumns, keep: Flags | None) -> Iterator[bytes | memoryview]:
        objects = batch.raw_rows.objects if batch.raw_rows else None
        if objects is not None and _may_have_keys(objects.data, list(added)):
            input_fields(batch, added)  # This parses the rows, and raises if a key really is taken.
        fields = [] if objects is not None else input_fields(batch, added)
        names = header.deduplicate([*(name for name, _ in fields), *added])
        keys = [f"{format_value.format_json(name)}: " for name in names]
        if self.terminal or is_short(batch, fields) or not keys:
            values = [*(to_list(column) for _, column in fields), *map(to_python, added.values())]
            yield encode_lines(self._format_rows(batch.rows, objects, keys, values), keep)
            return
        from tallybayes.io import arrow, format_column

        cells = []
        for column in [*(column for _, column in fields), *map(to_arrow, added.values())]:
            if isinstance(column, list) and not is_text(column):
                cells.append(arrow.from_strings(list(map(format_value.format_json, column))))
            else:
                cells.append(
                    format_column.format_json(
                        arrow.from_strings(column) if isinstance(column, list) else column
                    )
                )
        pieces: list[str | pa.Array] = ["{"]
        if objects is not None:
            commas = arrow.from_strings([", ", ""]).take(arrow.from_numpy(objects.is_empty().astype(np.int8)))
            pieces = [format_column.slice_bytes(objects.data, objects.starts, objects.ends - 1), commas]
        for index, (key, column) in enumerate(zip(keys, cells, strict=True)):
            pieces += [f", {key}" if index else key, column]
        yield format_column.to_bytes(format_column.concatenate([*pieces, "}\n"]), keep)

    def _format_rows(
        self, rows: int, objects: JsonRows | None, keys: list[str], values: list[list[Any]]
    ) -> Iterable[str]:
        for row in range(rows):
            start = (
                "{" if objects is None else objects.data[objects.starts[row] : objects.ends[row] - 1].decode()
            )
            pairs = ", ".join(
                key + format_value.format_json(cells[row]) for key, cells in zip(keys, values, strict=True)
            )
            line = start + (", " if pairs and start.rstrip() != "{" else "") + pairs + "}"
            yield format_value.escape_controls(re.sub("[\t\r]", " ", line)) if self.terminal else line


def _may_have_keys(data: bytes, names: list[str]) -> bool:
    """Whether any of these names might be a key. This only checks whether it occurs in quotes."""
    if not all(map(str.isascii, names)):
        return True
    text = np.frombuffer(data, np.uint8)
    quotes = _native.positions(data, '"')
    for name in names:
        places = quotes
        for offset, byte in enumerate(format_value.format_json(name).encode()):
            places = places[text.take(places + offset, mode="clip") == byte]
        if len(places):
            return True
    return False
