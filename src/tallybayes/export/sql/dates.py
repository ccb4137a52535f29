"""The part of a query that reads dates. It ends in `tb_date_parts(id, col, cell)`."""

from collections.abc import Mapping

from tallybayes.export.sql.dialects import BLANKS, Dialect, quote_identifier, write_union
from tallybayes.export.sql.templates import fill_templates
from tallybayes.kinds.date import PART_VALUES, DateColumn

KEY_SELECT = "SELECT id, col, cell FROM tb_date_parts"


def write_date_tables(dialect: Dialect, row_number: str, parts: Mapping[int, DateColumn]) -> str:
    """Write the tables that work out these parts of dates, which are given by their `col`."""
    if not parts:
        return ""
    orders = {part.source: part.order or "" for part in parts.values()}
    numbers = {source: number for number, source in enumerate(orders)}
    selects = [
        f"SELECT t.{row_number}, {numbers[source]}, {dialect.write_string(order)}, "
        f"{dialect.read_cell('t.' + quote_identifier(source))} FROM tb_rows AS t"
        for source, order in orders.items()
    ]
    fields = {
        "cells": write_union(selects),
        "blanks": dialect.write_string(BLANKS),
        "digits": "'0123456789'",
        "parts": dialect.write_values(
            (numbers[each.source], col, each.part or "") for col, each in parts.items()
        ),
        "weekdays": _write_branches(PART_VALUES["weekday"]),
        "months": _write_branches(PART_VALUES["month"]),
    }
    return fill_templates("dates.sql", fields=fields) + "\n"


def _write_branches(names: tuple[str, ...]) -> str:
    return " ".join(f"WHEN {number} THEN '{name}'" for number, name in enumerate(names, 1))
