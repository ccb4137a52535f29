"""The databases that `--verify` runs a query in. Each is empty and temporary, and holds the rows at hand."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any, TypeAlias

from tallybayes.errors import TallyError
from tallybayes.export.databases import embedded, postgresql
from tallybayes.export.databases.tables import Table
from tallybayes.export.sql.dialects import Dialect

Engine: TypeAlias = Callable[[str, Table], list[Any]]
"""Runs a query on a table. Each row of the result ends with the four columns that the query adds."""


def list_engines(dialect: Dialect) -> list[str]:
    """Return the names of the dialect's databases that are installed, and raise if none is."""
    if "PostgreSQL" in dialect.engines:
        postgresql.find_programs()
    if names := [name for name in dialect.engines if name != "DuckDB" or find_spec("duckdb")]:
        return names
    raise TallyError("--verify runs the query in DuckDB, which is not installed; pip install duckdb")


@contextmanager
def open_engine(name: str) -> Iterator[Engine]:
    if name == "PostgreSQL":
        with postgresql.start_server() as server:
            yield server.run_query
    else:
        yield {"SQLite": embedded.run_sqlite, "DuckDB": embedded.run_duckdb}[name]
