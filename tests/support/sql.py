"""Running an exported query in SQLite, DuckDB and PostgreSQL."""

import sqlite3
from collections.abc import Callable
from contextlib import closing
from functools import partial
from itertools import groupby
from typing import NamedTuple

import pyarrow as pa
import pytest
from support.postgresql import start_server
from support.public import run

from tallybayes import load

_POSTGRESQL_TYPES = {bool: "BOOLEAN", int: "BIGINT", float: "DOUBLE PRECISION"}


def quote_name(name):
    return '"' + name.replace('"', '""') + '"'


def in_sqlite(query, rows, setup=None):
    with closing(sqlite3.connect(":memory:")) as database:
        if setup:
            database.executescript(setup)
        else:
            database.execute(f"CREATE TABLE data ({', '.join(map(quote_name, rows[0]))})")
            insert = f"INSERT INTO data VALUES ({', '.join('?' * len(rows[0]))})"
            database.executemany(insert, [list(row.values()) for row in rows])
        return database.execute(query).fetchall()


def in_duckdb(query, rows, setup=None):
    with pytest.importorskip("duckdb").connect(":memory:") as database:
        if setup:
            database.execute(setup)  # Python has no value for some of this table's, so they are left out.
            query = f"SELECT tb_row, predicted, probability, sure FROM ({query})"
        else:
            database.register("data", pa.Table.from_pylist(rows))
        return database.execute(query).fetchall()


def in_postgresql(server, query, rows, setup=None):
    if not setup:
        types = {
            name: next((type(row[name]) for row in rows if row[name] is not None), str) for name in rows[0]
        }
        columns = ", ".join(
            f"{quote_name(name)} {_POSTGRESQL_TYPES.get(type_, 'TEXT')}" for name, type_ in types.items()
        )
        cells = (["NULL" if cell is None else f"$cell${cell}$cell$" for cell in row.values()] for row in rows)
        values = ", ".join(f"({', '.join(row)})" for row in cells)
        setup = f"CREATE TABLE data ({columns}); INSERT INTO data VALUES {values}"
    # The query must not depend on how a backslash in a string is read.
    script = (
        f"BEGIN; {setup}; ANALYZE data; SET standard_conforming_strings = off;\n"
        f"SELECT to_json(result) FROM ({query}) AS result; ROLLBACK;"
    )
    return [tuple(row.values()) for row in server(script)]


@pytest.fixture(scope="session")
def postgresql():
    with start_server() as server:
        yield server


class Database(NamedTuple):
    name: str
    flags: list[str]
    """What `export` needs to write a query for it."""
    run: Callable
    """From a query and some rows, or the statements that make the table in place of rows, to the result."""


@pytest.fixture(params=["SQLite", "DuckDB", "PostgreSQL"])
def database(request):
    if request.param == "PostgreSQL":
        engine = partial(in_postgresql, request.getfixturevalue("postgresql"))
        return Database(request.param, ["--dialect", "postgresql"], engine)
    return Database(request.param, [], in_sqlite if request.param == "SQLite" else in_duckdb)


@pytest.fixture
def ask(database, tmp_path):
    """From a model's file and some rows, or the statements that make the table, to its query's answers."""

    def answers(path, rows=None, setup=None):
        run("export", path, "--to", "sql", "-o", query := tmp_path / "asked.sql", *database.flags)
        multilabel = load(path).multilabel
        found = []
        for number, group in groupby(
            database.run(query.read_bytes().decode(), rows, setup), lambda row: row[-4]
        ):
            results = list(group)
            assert setup or results[0][:-4] == tuple(rows[number - 1].values())
            answer = dict(zip(["predicted", "probability", "sure"], results[0][-3:], strict=True))
            if multilabel:
                given = [row for row in results if row[-3] is not None]
                answer.update(predicted=[row[-3] for row in given], probability=[row[-2] for row in given])
            found.append(answer)
        return found

    return answers
