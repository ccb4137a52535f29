"""The first half of a query: from the table's cells to cleaned values.

It ends in two tables, each with a row for each cell: `tb_categories(id, col, cell)`, which has the model's
spelling or '' if the cell is missing, and `tb_numbers(id, col, absent, x)`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from tallybayes._util import limits
from tallybayes.export.sql.aliases import find_aliases
from tallybayes.export.sql.dialects import (
    BLANKS,
    Dialect,
    ExactFloat,
    quote_identifier,
    write_float,
    write_union,
)
from tallybayes.export.sql.templates import fill_templates
from tallybayes.io.numbers import MISSING, Convention


@dataclass
class Inputs:
    """The columns that a query reads. The caller gives each a number, which is its `col`."""

    dialect: Dialect
    row_number: str
    """The quoted name of the column that numbers the rows."""
    _selects: list[str] = field(default_factory=list)
    _aliases: list[tuple[int, str, float, str]] = field(default_factory=list)
    _kept_spellings: list[tuple[int, str]] = field(default_factory=list)
    _conventions: list[tuple[int, str, str, bool]] = field(default_factory=list)

    def add_category(self, col: int, name: str, spellings: Sequence[str]) -> None:
        """Read a column into `tb_categories`. A typed cell gets the one of `spellings` that has its value."""
        self._add_select(col, name, is_number=False)
        aliases, others = find_aliases(spellings)
        self._aliases += [(col, form, ExactFloat(x), spelling) for (form, x), spelling in aliases.items()]
        self._kept_spellings += [(col, spelling) for spelling in others]

    def add_number(self, col: int, name: str, convention: Convention | None) -> None:
        """Read a column into `tb_numbers`. A cell that is present but unreadable has NULL as its x."""
        self._add_select(col, name, is_number=True)
        if convention is not None:
            mark, is_grouped = convention
            self._conventions.append((col, mark, "," if mark == "." else ".", is_grouped))

    def write_fields(self) -> dict[str, str]:
        """Return the fields of the dialect's template and of `inputs.sql`."""
        dialect = self.dialect
        no_cell = dialect.read_cell("CAST(NULL AS TEXT)")
        return {
            "cells": write_union(self._selects or [f"SELECT 0, 0, FALSE, {no_cell} WHERE FALSE"]),
            "conventions": self._write_conventions(),
            "trimmed": "tb_respelled" if self._conventions else "tb_trimmed",
            "blanks": dialect.write_string(BLANKS),
            "missing": ", ".join(map(dialect.write_string, sorted(MISSING))),
            "largest": write_float(limits.NUMBER),
            "aliases": dialect.write_values(self._aliases or [(-1, "", 0.0, "")]),
            "kept_spellings": dialect.write_values(self._kept_spellings or [(-1, "")]),
        }

    def _write_conventions(self) -> str:
        if not self._conventions:
            return ""
        fields = {"conventions": self.dialect.write_values(self._conventions)}
        return "\n\n" + fill_templates("conventions.sql", fields=fields).rstrip()

    def _add_select(self, col: int, name: str, is_number: bool) -> None:
        cell = self.dialect.read_cell(f"t.{quote_identifier(name)}")
        flag = self.dialect.write_literal(is_number)
        self._selects.append(f"SELECT t.{self.row_number}, {col}, {flag}, {cell} FROM tb_rows AS t")
