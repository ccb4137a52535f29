"""What runs an exported file. Each runtime gets the cells as the data holds them, and reads them itself."""

import json
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from importlib.util import find_spec
from itertools import groupby
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from tallybayes.answers import Answers
from tallybayes.errors import TallyError
from tallybayes.export import reread, sql
from tallybayes.features.rows import Values
from tallybayes.features.schema import Label
from tallybayes.io import convert
from tallybayes.io.batch import Batch
from tallybayes.io.writers.output_columns import to_python
from tallybayes.model import Model, Shrunk

_DRIVER = """
import { createInterface } from "node:readline";
import { predict } from "./model.mjs";

function answer(row) {
  try {
    const { predicted, probability, sure } = predict(row);
    return [[predicted].flat().map(String), [probability].flat(), sure];
  } catch (error) {
    if (error instanceof RangeError) return null;
    throw error;
  }
}

for await (const line of createInterface({ input: process.stdin })) {
  process.stdout.write(JSON.stringify(JSON.parse(line).map(answer)) + "\\n");
}
"""


@dataclass(frozen=True, slots=True)
class Answer:
    """One row's labels, as the model's class indices, with their probabilities. A stranger's index is −1."""

    labels: list[int]
    probabilities: list[float]
    sure: bool


Run: TypeAlias = Callable[[Batch, list[Values]], list[Answer | None]]
"""The answers for a batch, whose cells the model read as the values. None where a row is refused."""


def find_node() -> str:
    if (program := shutil.which("node")) is None:
        raise TallyError(
            "--verify runs the module in Node, but node is not on the PATH; install Node 18 or later"
        )
    return program


@contextmanager
def opened(model: Model, target: str, path: str, table: str) -> Iterator[dict[str, Run]]:
    """The runtimes for the file, by name."""
    if target == "js":
        with _node(model, path) as run:
            yield {"Node": run}
    elif target == "sql":
        query = Path(path).read_bytes().decode().replace(sql.source(table), sql.source(sql.TABLE), 1)
        engines = {"SQLite": _sqlite, **({"DuckDB": _duckdb} if find_spec("duckdb") else {})}
        yield {name: _database(model, query, engine) for name, engine in engines.items()}
    else:
        yield {"the table read back": _table(model, path)}


def _columns(model: Model, batch: Batch, values: list[Values]) -> list[list[Any]]:
    """Each column as built-in values: numbers where the data has typed them, or else text as written."""
    columns: list[list[Any]] = []
    for column, read in zip(model.schema.columns, values, strict=True):
        written = batch.columns.get(column.name) if batch.named else None
        if column.kind == "number" and (written is None or convert.to_floats(written) is not None):
            columns.append([None if np.isnan(x) else x for x in read.tolist()])
        elif column.kind == "text":  # A byte that is not UTF-8 separates words, and so does its escape.
            columns.append([cell.decode(errors="surrogateescape") for cell in read.to_bytes()])
        else:
            columns.append(convert.decode(read if written is None else convert.to_strings(written)))
    return columns


@contextmanager
def _node(model: Model, path: str) -> Iterator[Run]:
    names, program = model.schema.names, find_node()
    index = {str(c).lower() if isinstance(c, bool) else str(c): at for at, c in enumerate(model.classes)}
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as errors:
        shutil.copyfile(path, Path(folder, "model.mjs"))  # Only this extension is a module to every Node.
        (driver := Path(folder, "driver.mjs")).write_text(_DRIVER)
        node = subprocess.Popen(
            [program, driver], stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors
        )

        def run(batch: Batch, values: list[Values]) -> list[Answer | None]:
            assert node.stdin and node.stdout
            rows = zip(*_columns(model, batch, values), strict=True)
            with suppress(BrokenPipeError):
                node.stdin.write(
                    json.dumps([dict(zip(names, row, strict=True)) for row in rows]).encode() + b"\n"
                )
                node.stdin.flush()
            if not (line := node.stdout.readline()):
                errors.seek(0)
                raise TallyError(
                    f"Node could not run {path}: {errors.read()[-600:].decode(errors='replace')}"
                )
            return [
                found and Answer([index.get(label, -1) for label in found[0]], found[1], found[2])
                for found in json.loads(line)
            ]

        try:
            yield run
        finally:
            node.kill()
            node.communicate()


_Engine: TypeAlias = Callable[[str, dict[str, list[Any]]], list[Any]]


def _database(model: Model, query: str, engine: _Engine) -> Run:
    index: dict[Label, int] = {label: at for at, label in enumerate(model.classes)}

    def run(batch: Batch, values: list[Values]) -> list[Answer | None]:
        table = dict(zip(model.schema.names, _columns(model, batch, values), strict=True))
        answers: list[Answer | None] = []
        for _, rows in groupby(engine(query, table), lambda row: row[-4]):
            found = [row[-3:] for row in rows]
            given = [
                (index.get(label, -1), probability) for label, probability, _ in found if label is not None
            ]
            answer = Answer([at for at, _ in given], [p for _, p in given], bool(found[0][2]))
            answers.append(None if found[0][2] is None else answer)
        return answers

    return run


def _sqlite(query: str, table: dict[str, list[Any]]) -> list[Any]:
    import sqlite3

    with closing(sqlite3.connect(":memory:")) as database:
        try:
            database.execute(f"CREATE TABLE {sql.TABLE} ({', '.join(map(sql.identifier, table))})")
            insert = f"INSERT INTO {sql.TABLE} VALUES ({', '.join('?' * len(table))})"
            database.executemany(insert, zip(*table.values(), strict=True))
            return database.execute(query).fetchall()
        except sqlite3.Error as error:
            raise TallyError(
                f"SQLite {sqlite3.sqlite_version} could not run the query: {error}. "
                "It needs 3.35 or later, built with the math functions"
            ) from error


def _duckdb(query: str, table: dict[str, list[Any]]) -> list[Any]:
    import duckdb
    import pyarrow as pa

    with duckdb.connect(":memory:") as database:
        try:
            database.register(sql.TABLE, pa.table(table))
            return database.execute(query).fetchall()
        except duckdb.Error as error:
            raise TallyError(f"DuckDB could not run the query: {error}") from error


def _table(model: Model, path: str) -> Run:
    body = Shrunk(model.schema, model.classes, model.body.rows, reread.scoring(model, path))
    copy = replace(model, body=body, recipe=None, refinement=None)
    return lambda batch, values: list(answers_of(copy, values))


def answers_of(model: Model, values: list[Values], threads: int = 1) -> list[Answer]:
    columns = Answers.of(model, values, threads).columns(range(len(model.classes)))
    rows = zip(*map(to_python, columns.values()), strict=True)
    if model.schema.multilabel:
        return [Answer(*row) for row in rows]
    return [Answer([label], [probability], sure) for label, probability, sure in rows]
