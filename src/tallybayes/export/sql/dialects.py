"""All that differs between databases, apart from the templates that `Dialect.cells_template` names."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from tallybayes._util.typing import Label
from tallybayes.errors import TallyError, quote, quote_all

TRY_JS = 'export --to js ("js" in Python)'
BLANKS = " \t\r\n\v\f"
"""What is trimmed from a cell."""

_MAX_BRANCHES = 24  # Of one CASE. SQLite's parser allows little nesting, and a flat CASE would be slow.
_MAX_UNION = 400  # SQLite allows 500 terms in one compound SELECT.
_SHORT_LIST = 100
_MAX_VALUES = 10_000  # Of one VALUES list. SQLite 3.40 keeps its length in 16 bits when it plans.
_POSTGRESQL_NAME_BYTES = 63
_POSTGRESQL_COLUMNS = 1600


@dataclass(frozen=True)
class Dialect:
    """The SQL that SQLite and DuckDB share. Another database overrides what it does differently."""

    engines: tuple[str, ...]
    """The databases that `--verify` runs the query in."""

    title = "SQLite 3.35 or later and for DuckDB"
    cells_template = "cells_sqlite_duckdb.sql"

    def read_cell(self, cell: str) -> str:
        """Write the expressions for a cell's type, its text, and its value where the text loses digits."""
        typed = f"CASE WHEN typeof({cell}) IN ('real', 'FLOAT') THEN CAST({cell} AS DOUBLE) END"
        return f'typeof({cell}), CAST({cell} AS TEXT) COLLATE "binary", {typed}'

    def fold_name(self, name: str) -> bytes:
        """Return as much of a column's name as the database uses to tell it from another."""
        return name.encode(errors="replace").lower()

    def check_names(self, inputs: Sequence[str], added: Sequence[str]) -> None:
        """Refuse the names of a model's columns, or of those that the query adds, if they cannot be used."""
        by_folded_name: dict[bytes, str] = {}
        for name in inputs:
            if (other := by_folded_name.setdefault(self.fold_name(name), name)) != name:
                raise TallyError(f"SQL cannot tell the columns {quote_all([other, name])} apart; {TRY_JS}")

    def write_string(self, text: str) -> str:
        return "'" + text.replace("'", "''") + "'"

    def write_literal(self, value: Label | float) -> str:
        if isinstance(value, str):
            return self.write_string(value)
        if isinstance(value, ExactFloat):
            return write_exact_float(value)
        return write_float(value) if isinstance(value, float) else str(value).upper()

    def write_values(self, rows: Iterable[Sequence[Label | float]]) -> str:
        """Write the rows of a VALUES list. The first casts its floats, or PostgreSQL would keep decimals."""
        lines: list[str] = []
        for row in rows:
            cells = [
                f"CAST({text} AS DOUBLE PRECISION)" if not lines and isinstance(value, float) else text
                for value, text in zip(row, map(self.write_literal, row), strict=True)
            ]
            lines.append(f"({', '.join(cells)})")
        return self._join_values(lines)

    def _join_values(self, lines: list[str]) -> str:
        """SQLite can misjudge the length of a long list, and then joins it in quadratic time.

        So such a list is cut into parts, and a LIMIT gives its true length.
        """
        if len(lines) <= _SHORT_LIST:
            return ",\n  ".join(lines)
        parts = (",\n  ".join(lines[at : at + _MAX_VALUES]) for at in range(1, len(lines), _MAX_VALUES))
        rest = write_union([f"SELECT * FROM (VALUES {part}) AS part" for part in parts])
        return f"{lines[0]}\n  UNION ALL {rest}\n  LIMIT {len(lines)}"

    def write_search(self, x: str, cuts: list[float], results: list[int]) -> str:
        """Write an expression that is `results[i]` where the expression x is in [cuts[i − 1], cuts[i])."""
        return _write_nested_cases(x, cuts, results, " " * 8)


class _PostgreSQL(Dialect):
    title = "PostgreSQL 12 or later"
    cells_template = "cells_postgresql.sql"

    def read_cell(self, cell: str) -> str:
        # COALESCE turns a domain into its base type. JSON spells a date in ISO form whatever DateStyle is.
        type_ = f"pg_typeof(COALESCE({cell}, NULL))"
        text = (
            f"CASE WHEN {type_} IN ('date', 'timestamp', 'timestamptz') "
            f"THEN to_json({cell}) #>> '{{}}' ELSE CAST({cell} AS TEXT) END"
        )
        return f'{type_}, {text} COLLATE "C", NULL'

    def fold_name(self, name: str) -> bytes:
        return name.encode(errors="replace")[:_POSTGRESQL_NAME_BYTES].decode(errors="ignore").encode()

    def check_names(self, inputs: Sequence[str], added: Sequence[str]) -> None:
        limit = f"PostgreSQL keeps only the first {_POSTGRESQL_NAME_BYTES} bytes of a name"
        try:
            super().check_names(inputs, added)
        except TallyError as error:
            raise TallyError(f"{limit}, so {error}") from None
        for name in added:
            if len(name.encode(errors="replace")) > _POSTGRESQL_NAME_BYTES:
                raise TallyError(
                    f"{limit}, and {quote(name)} is longer; shorten --prefix (prefix= in Python)"
                )
        if "" in inputs:
            raise TallyError(f"PostgreSQL cannot read a column whose name is empty; {TRY_JS}")
        if len(inputs) > _POSTGRESQL_COLUMNS:
            raise TallyError(
                f"a table in PostgreSQL has at most {_POSTGRESQL_COLUMNS:,} columns, "
                f"and the model reads {len(inputs):,}; {TRY_JS}"
            )

    def write_string(self, text: str) -> str:
        """Only in an E'' string does a backslash mean the same whatever `standard_conforming_strings` is."""
        escaped = text.translate({ord("\\"): "\\\\", **{code: f"\\x{code:02x}" for code in range(1, 32)}})
        return ("" if escaped == text else "E") + super().write_string(escaped)

    def _join_values(self, lines: list[str]) -> str:
        return ",\n  ".join(lines)

    def write_search(self, x: str, cuts: list[float], results: list[int]) -> str:
        """PostgreSQL can take minutes to compile a CASE with hundreds of branches, so search an array."""
        bucket = f"width_bucket({x}, CAST('{{{','.join(map(repr, cuts))}}}' AS DOUBLE PRECISION[]))"
        return f"(CAST('{{{','.join(map(str, results))}}}' AS INTEGER[]))[1 + {bucket}]"


DEFAULT_DIALECT = Dialect(("SQLite", "DuckDB"))
DIALECTS = {
    "sqlite": Dialect(("SQLite",)),
    "duckdb": Dialect(("DuckDB",)),
    "postgresql": _PostgreSQL(("PostgreSQL",)),
}


def find_dialect(name: str | None) -> Dialect:
    if name is not None and name not in tuple(DIALECTS):
        raise TallyError(f"there is no SQL dialect {quote(name)}: choose from {', '.join(DIALECTS)}")
    return DEFAULT_DIALECT if name is None else DIALECTS[name]


class ExactFloat(float):
    """A float that is compared with the data's, so that its literal must be right to the last bit."""


def write_float(value: float) -> str:
    text = repr(float(min(max(value, -1e308), 1e308)))
    return text if "e" in text else text.removesuffix(".0") + "e0"  # DuckDB would read 1.5 as a decimal.


def write_exact_float(value: float) -> str:
    """SQLite can misread the shortest digits of a float by one bit, so write more unless they are few."""
    return write_float(value) if abs(value) < 1e9 and value == round(value, 3) else f"{value:.18e}"


def _write_nested_cases(x: str, cuts: list[float], results: list[int], indent: str) -> str:
    if not cuts:
        return str(results[0])
    step = -(-len(results) // _MAX_BRANCHES)
    gap = " " if step == 1 else "\n" + indent
    text = "CASE"
    for start in range(0, len(results), step):
        end = start + step
        inner = _write_nested_cases(x, cuts[start : end - 1], results[start:end], indent + "  ")
        branch = f"WHEN {_write_less_than(x, cuts[end - 1])} THEN" if end < len(results) else "ELSE"
        text += f"{gap}{branch} {inner}"
    return text + " END"


def _write_less_than(x: str, cut: float) -> str:
    """Write `x < cut`, or `x <=` the float before it if that is shorter."""
    before = math.nextafter(cut, -math.inf)
    if len(repr(before)) < len(repr(cut)):
        return f"{x} <= {write_exact_float(before)}"
    return f"{x} < {write_exact_float(cut)}"


def write_union(selects: Sequence[str]) -> str:
    if len(selects) > _MAX_UNION:
        groups = [selects[start : start + _MAX_UNION] for start in range(0, len(selects), _MAX_UNION)]
        selects = [f"SELECT * FROM ({write_union(group)}) AS part" for group in groups]
    return "\n  UNION ALL ".join(selects)


def quote_identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
