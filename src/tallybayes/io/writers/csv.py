"""Writing CSV and TSV."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from tallybayes import _native
from tallybayes._util.typing import Flags
from tallybayes.io import convert, format_value
from tallybayes.io.batch import Batch
from tallybayes.io.writers import csv_cells
from tallybayes.io.writers.fields import TableColumns, encode_lines, is_short, is_text, to_list
from tallybayes.io.writers.output_columns import AddedColumns, has_floats, to_arrow, to_python


class CsvEncoder:
    """Encodes CSV or TSV, with quotes only where a cell needs them.

    The separator `;` is for European spreadsheets, so with it numbers get a decimal comma.
    """

    def __init__(self, separator: str, terminal: bool, sources: Sequence[Batch]) -> None:
        self.separator = separator
        self.decimal_comma = separator == ";"
        self.terminal = terminal
        self.columns = TableColumns()
        self.own_cells = csv_cells.OwnCells(self.decimal_comma, sources)

    def encode(self, batch: Batch, added: AddedColumns, keep: Flags | None) -> Iterator[bytes | memoryview]:
        first = self.columns.names is None
        fields = self.own_cells.convert(batch, self.columns.align(batch, added))
        if first:
            names = [*self._format([name for name, _ in fields]), *self._format(list(added), added=True)]
            yield encode_lines([self.separator.join(names)], None)
        by_value = self.terminal or is_short(batch, fields) or len(fields) + len(added) < 2
        columns = [(cells, False) for _, cells in fields]
        for column in added.values():
            if self.decimal_comma and has_floats(column):
                columns.append((csv_cells.use_decimal_comma(to_arrow(column)), False))
            else:
                columns.append((to_python(column) if by_value else to_arrow(column), True))
        if by_value:
            texts = [self._format(to_list(cells), is_added) for cells, is_added in columns]
            yield encode_lines((self.separator.join(row) or '""' for row in zip(*texts, strict=True)), keep)
            return
        from tallybayes.io import arrow, format_column

        strings = []
        for cells, is_added in columns:
            if isinstance(cells, list):
                cells = arrow.from_strings(
                    cells if is_text(cells) else list(map(format_value.format_text, cells))
                )
            text = format_column.format_added(cells) if is_added else format_column.format_text(cells)
            strings.append(convert.to_strings(text))
        if keep is not None:
            strings = [cells[np.flatnonzero(keep)] for cells in strings]
        yield _native.join_csv(strings, self.separator).data

    def _format(self, values: list[Any], added: bool = False) -> list[str]:
        return [format_value.format_csv(value, self.separator, added, self.terminal) for value in values]
