"""What runs an exported file. Each runtime gets the cells as the data holds them, and reads them itself."""

import json
import math
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from tallybayes._native import StringColumn
from tallybayes._util.typing import Label
from tallybayes.errors import TallyError
from tallybayes.export import databases, sql
from tallybayes.export.databases.tables import make_table, to_array
from tallybayes.export.table.read import read_table
from tallybayes.io import convert
from tallybayes.io.batch import Batch, Cells
from tallybayes.io.dates.typed import is_typed, read_typed
from tallybayes.io.writers.output_columns import to_python
from tallybayes.kinds.date import DateColumn
from tallybayes.kinds.values import Values
from tallybayes.model.model import Model
from tallybayes.model.predictions import predict_rows

_NODE_DRIVER = """
import { createInterface } from "node:readline";
import { predict } from "./model.mjs";

function answer(row) {
  for (const [name, value] of Object.entries(row)) if (Array.isArray(value)) row[name] = new Date(value[0]);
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
    """One row's labels, as indices of the model's classes, with their probabilities. An unknown one is −1."""

    classes: list[int]
    probabilities: list[float]
    sure: bool


Runtime: TypeAlias = Callable[[Batch, list[Values]], list[Answer | None]]
"""Answers the rows of a batch, whose cells the model read as the values. A refused row gets None."""

_Table: TypeAlias = dict[str, list[Any]]


def find_node() -> str:
    if (program := shutil.which("node")) is None:
        raise TallyError(
            "--verify runs the module in Node, but node is not on the PATH; install Node 18 or later"
        )
    return program


@contextmanager
def open_runtimes(
    model: Model, target: str, path: str, options: sql.QueryOptions
) -> Iterator[dict[str, Runtime]]:
    """Yield the runtimes that can run the file, by name."""
    if target == "js":
        with _start_node(model, path) as node:
            yield {"Node": node}
    elif target == "sql":
        query = Path(path).read_bytes().decode()
        query = query.replace(sql.make_from_clause(options.table), sql.make_from_clause(sql.DEFAULT_TABLE), 1)
        with ExitStack() as stack:
            yield {
                name: _make_database_runtime(model, query, stack.enter_context(databases.open_engine(name)))
                for name in databases.list_engines(options.dialect)
            }
    else:
        copy = read_table(model, path)
        yield {"the table read back": lambda batch, values: list(answer_with_model(copy, values))}


def answer_with_model(model: Model, values: list[Values], threads: int = 1) -> list[Answer]:
    columns = predict_rows(model, values, threads).to_columns(range(len(model.classes)))
    rows = zip(*map(to_python, columns.values()), strict=True)
    if model.schema.multilabel:
        return [Answer(*row) for row in rows]
    return [Answer([index], [probability], sure) for index, probability, sure in rows]


def _to_table(model: Model, batch: Batch, values: list[Values]) -> _Table:
    """Return each column as JSON values: numbers if the data has typed them, or else its text."""
    table: _Table = {}
    for column, read in zip(model.schema.columns, values, strict=True):
        written = batch.columns.get(column.name) if batch.named else None
        if not column.inputs:
            continue
        if isinstance(column, DateColumn):
            if column.source not in table:
                table[column.source] = _to_dates(batch.columns.get(column.source, [None] * batch.rows))
        elif isinstance(read, StringColumn) and column.is_text:
            # A byte that is not UTF-8 separates words, and so does its escape.
            table[column.name] = [cell.decode(errors="surrogateescape") for cell in read.to_bytes()]
        elif isinstance(read, StringColumn):
            table[column.name] = convert.decode(read if written is None else convert.to_strings(written))
        elif written is None or convert.to_floats(written) is not None:
            table[column.name] = [None if math.isnan(x) else x for x in read.tolist()]
        else:
            table[column.name] = convert.decode(convert.to_strings(written))
    return table


def _to_dates(cells: Cells) -> list[Any]:
    """Return dates as their text or, if they are typed, each as [milliseconds], which becomes a `Date`."""
    if not is_typed(array := to_array(cells)):
        return convert.decode(convert.to_strings(cells))
    times = read_typed(array).astype("M8[ms]")
    return [
        None if is_missing else [ms]
        for ms, is_missing in zip(times.view(np.int64).tolist(), np.isnat(times), strict=True)
    ]


@contextmanager
def _start_node(model: Model, path: str) -> Iterator[Runtime]:
    program = find_node()
    index = {str(c).lower() if isinstance(c, bool) else str(c): at for at, c in enumerate(model.classes)}
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as errors:
        shutil.copyfile(path, Path(folder, "model.mjs"))  # Only this extension is a module to every Node.
        driver = Path(folder, "driver.mjs")
        driver.write_text(_NODE_DRIVER)
        node = subprocess.Popen(
            [program, driver], stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors
        )

        def run(batch: Batch, values: list[Values]) -> list[Answer | None]:
            assert node.stdin and node.stdout
            table = _to_table(model, batch, values)
            rows = [dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)]
            with suppress(BrokenPipeError):
                node.stdin.write(json.dumps(rows).encode() + b"\n")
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


def _make_database_runtime(model: Model, query: str, engine: databases.Engine) -> Runtime:
    index: dict[Label, int] = {label: position for position, label in enumerate(model.classes)}

    def run(batch: Batch, values: list[Values]) -> list[Answer | None]:
        # There is a result for each label of each row. It ends with the row, label, probability and `sure`.
        answers: list[Answer | None] = []
        for _, results in groupby(engine(query, make_table(model, batch, values)), lambda result: result[-4]):
            found = [result[-3:] for result in results]
            given = [
                (index.get(label, -1), probability) for label, probability, _ in found if label is not None
            ]
            sure = found[0][2]
            answers.append(
                None if sure is None else Answer([c for c, _ in given], [p for _, p in given], bool(sure))
            )
        return answers

    return run
