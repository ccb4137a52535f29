"""Adapting the input's own cells to a CSV that a spreadsheet may open.

CSV has no types, so a spreadsheet runs any text that starts like a formula, and reads numbers by its own
language. Yet programs rely on getting their cells back as they were. So the input's format decides.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from tallybayes.errors import notice, quote
from tallybayes.io import format_value
from tallybayes.io.batch import Batch, Fields, FileCells
from tallybayes.io.writers.fields import to_list

_CSV_FORMATS = {"csv", "tsv"}
_DOCUMENT_FORMATS = {"mbox", "eml", "folder", "xlsx"}
"""The formats that people write, and not programs. Their texts are always kept from being formulas."""

_HARMLESS = re.compile(r"[-+]+|[-+]\d[\d.,]*(?:%|e[-+]?\d+)?", re.ASCII)
_FORMULA = r"^(?:=|[-+@][\w.]+[(|])"
_DECIMAL_POINT = r"^[-+]?\d+\.\d+$"
_SEARCHED_ROWS = 200


class OwnCells:
    """Converts the fields of each batch of one output, and gives each notice once."""

    def __init__(self, decimal_comma: bool, sources: Sequence[Batch]) -> None:
        self.decimal_comma = decimal_comma
        self.sources = sources
        self.has_noticed = False
        if decimal_comma:
            from tallybayes.io.writers.cell_types import CellTypes

            self.types = CellTypes()

    def convert(self, batch: Batch, fields: Fields) -> Fields:
        """Return the names and the cells to write."""
        sources = self.sources or [batch]
        formats = {source.format for source in sources}
        if formats <= _CSV_FORMATS:
            if self.decimal_comma and not all(source.decimal_comma for source in sources):
                samples = [(name, cells[:_SEARCHED_ROWS]) for name, cells in fields]
                self._notice(batch, samples, _DECIMAL_POINT, "may not take for a number")
            return fields
        if not self.decimal_comma and not formats & _DOCUMENT_FORMATS:
            if None not in formats:
                self._notice(batch, fields, _FORMULA, "would run as a formula")
            return fields
        converted: Fields = []
        for position, (name, cells) in enumerate(fields):
            if self.decimal_comma and formats == {"xlsx"}:
                texts = to_list(cells)
                pairs = zip(texts, self.types.parse(position, texts, sources), strict=True)
                cells = [value if isinstance(value, float) else text for text, value in pairs]
            cells = use_decimal_comma(cells) if self.decimal_comma else cells
            converted.append((_escape_formula(name), list(map(_escape_formula, _format_texts(cells)))))
        return converted

    def _notice(self, batch: Batch, fields: Fields, pattern: str, risk: str) -> None:
        for name, cells in fields:
            if not self.has_noticed and (cell := _find_text(cells, pattern)) is not None:
                self.has_noticed = True
                notice(
                    f"{batch.origin}, column {name!r}: cells are copied as they are, such as {quote(cell)}, "
                    f"which a spreadsheet {risk}; for a spreadsheet, write -o NAME.xlsx"
                )


def use_decimal_comma(cells: FileCells) -> FileCells:
    """Turn a column's fractions, and its lists of them, into texts such as `0,93`."""
    if isinstance(cells, list):
        return [format_value.format_text(c).replace(".", ",") if _is_fraction(c) else c for c in cells]
    import pyarrow as pa
    import pyarrow.compute as pc

    from tallybayes.io import format_column

    item_type = getattr(cells.type, "value_type", cells.type)
    if pa.types.is_floating(item_type) or pa.types.is_decimal(item_type):
        return pc.replace_substring(format_column.format_text(cells), ".", ",")
    return cells


def _is_fraction(cell: Any) -> bool:
    if isinstance(cell, list):
        return all(isinstance(item, int | float) for item in cell)
    return isinstance(cell, float)


def _format_texts(cells: FileCells) -> list[str]:
    if isinstance(cells, list):
        return list(map(format_value.format_text, cells))
    from tallybayes.io import format_column

    return list(format_column.format_text(cells).to_pylist())


def _escape_formula(text: str) -> str:
    """Put a `'` before a formula, but not before a negative number or the dash of a missing one."""
    safe = format_value.spreadsheet_safe(text)
    return text if safe is text or _HARMLESS.fullmatch(text) else safe


def _find_text(cells: FileCells, pattern: str) -> str | None:
    """Return the first cell that is text and matches the pattern, or None."""
    if not isinstance(cells, list) and "string" not in str(cells.type).partition("<")[0]:
        return None
    if isinstance(cells, list) or len(cells) <= _SEARCHED_ROWS:
        match = re.compile(pattern, re.ASCII).match
        return next((cell for cell in to_list(cells) if isinstance(cell, str) and match(cell)), None)
    import pyarrow.compute as pc

    from tallybayes.io import format_column

    texts = format_column.format_text(cells)
    found = texts.filter(pc.match_substring_regex(texts, pattern))
    return str(found[0].as_py()) if len(found) else None
