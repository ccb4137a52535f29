"""Running a query in SQLite and in DuckDB, which live inside this process."""

from contextlib import closing
from typing import Any

import pyarrow as pa

from tallybayes.errors import TallyError
from tallybayes.export.databases.tables import Table, name_type, to_cells
from tallybayes.export.sql import DEFAULT_TABLE
from tallybayes.export.sql.dialects import quote_identifier


def run_sqlite(query: str, table: Table) -> list[Any]:
    import sqlite3

    columns = ", ".join(f"{quote_identifier(name)} {name_type(cells.type)}" for name, cells in table.items())
    with closing(sqlite3.connect(":memory:")) as database:
        try:
            database.execute(f"CREATE TABLE {DEFAULT_TABLE} ({columns})")
            insert = f"INSERT INTO {DEFAULT_TABLE} VALUES ({', '.join('?' * len(table))})"
            database.executemany(insert, zip(*map(to_cells, table.values()), strict=True))
            return database.execute(query).fetchall()
        except sqlite3.Error as error:
            raise TallyError(
                f"SQLite {sqlite3.sqlite_version} could not run the query: {error}. "
                "It needs 3.35 or later, built with the math functions"
            ) from error


def run_duckdb(query: str, table: Table) -> list[Any]:
    import duckdb

    # Only the added columns are fetched, since Python may lack a library for the type of another.
    added = ", ".join(f"#{len(table) + position}" for position in range(1, 5))
    with duckdb.connect(":memory:", config={"autoinstall_known_extensions": False}) as database:
        try:
            if any(getattr(cells.type, "tz", None) for cells in table.values()):
                database.execute("SET TimeZone = 'UTC'")
            database.register(DEFAULT_TABLE, pa.table(table))
            return database.execute(f"SELECT {added} FROM ({query})").fetchall()
        except duckdb.Error as error:
            raise TallyError(f"DuckDB could not run the query: {error}") from error
