"""Running an exported query in SQLite and in DuckDB."""

import sqlite3
from contextlib import closing
from itertools import groupby

import pyarrow as pa
import pytest
from support.public import run

from tallybayes import load


def in_sqlite(query, rows):
    with closing(sqlite3.connect(":memory:")) as database:
        names = ", ".join('"' + name.replace('"', '""') + '"' for name in rows[0])
        database.execute(f"CREATE TABLE data ({names})")
        insert = f"INSERT INTO data VALUES ({', '.join('?' * len(rows[0]))})"
        database.executemany(insert, [list(row.values()) for row in rows])
        return database.execute(query).fetchall()


def in_duckdb(query, rows):
    with pytest.importorskip("duckdb").connect(":memory:") as database:
        database.register("data", pa.Table.from_pylist(rows))
        return database.execute(query).fetchall()


@pytest.fixture(params=[in_sqlite, in_duckdb], ids=["SQLite", "DuckDB"])
def ask(request, tmp_path):
    """From a model's file and some rows to the answers of its query."""

    def answers(path, rows):
        run("export", path, "--to", "sql", "-o", query := tmp_path / "asked.sql")
        multilabel = load(path).multilabel
        found = []
        for number, group in groupby(request.param(query.read_bytes().decode(), rows), lambda row: row[-4]):
            results = list(group)
            assert results[0][:-4] == tuple(rows[number - 1].values())
            answer = dict(zip(["predicted", "probability", "sure"], results[0][-3:], strict=True))
            if multilabel:
                given = [row for row in results if row[-3] is not None]
                answer.update(predicted=[row[-3] for row in given], probability=[row[-2] for row in given])
            found.append(answer)
        return found

    return answers
