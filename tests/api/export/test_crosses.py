"""Exports of models that have crosses."""

import json
import math
import re
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.export_checks import assert_answers_as_model
from support.javascript import running

from tallybayes import load

every_model = pytest.mark.parametrize("name", ["full", "shrunk", "tags"])


def _add_edges(rows):
    """Add rows on and beside every number that could be the edge of a bin."""
    edges = [math.nextafter(x / 20, to) for x in range(1, 40) for to in (0, x / 20, 2)]
    return rows + [{**rows[at % 50], "seats": x} for at, x in enumerate(edges)]


@every_model
def test_a_query_answers_as_the_model(ask, crossed, name):
    path, rows = crossed(name)
    rows = _add_edges(rows) if name == "full" else rows
    assert_answers_as_model(ask(path, rows), path, rows)


@every_model
def test_a_module_answers_as_the_model(node, crossed, name, tmp_path):
    path, rows = crossed(name)
    with running(node, path, tmp_path) as call:
        assert_answers_as_model(call("predict", _add_edges(rows)), path, _add_edges(rows))


@pytest.mark.parametrize("type_", [pa.float32(), pa.decimal128(6, 3)], ids=str)
def test_typed_numbers_fall_in_the_models_bins(command, crossed, database, type_):
    if database.name == "SQLite":
        pytest.skip("the case of DuckDB runs SQLite too")
    path, rows = crossed("shrunk")
    seats = pa.array([Decimal(x) / 20 for x in range(40)]).cast(pa.string()).cast(type_)
    pq.write_table(pa.Table.from_pylist(rows[:40]).set_column(2, "seats", seats), "rows.parquet")
    flags = "--to", "sql", "-o", "q.sql", "--verify", "rows.parquet", *database.flags
    gaps = re.findall(r"40 of 40 rows agree .* at most (\S+)", command("export", path, *flags).out)
    assert gaps and max(map(float, gaps)) < 1e-5


@pytest.mark.parametrize(("name", "file"), [("full", "w.csv"), ("shrunk", "w.xlsx"), ("tags", "w.parquet")])
def test_a_table_of_weights_is_verified(command, crossed, tmp_path, name, file):
    path, rows = crossed(name)
    (tmp_path / "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    printed = command("export", path, "--to", "weights", "-o", file, "--verify", "rows.jsonl").out
    [gap] = re.findall(rf"{len(rows)} of {len(rows)} rows agree .* at most (\S+)", printed)
    assert float(gap) < 1e-5 and "cross: 1 if" in printed


def test_a_table_names_cells_in_full(crossed, tmp_path):
    load(crossed("full")[0]).export("weights", tmp_path / "w.parquet")
    table = pq.read_table(tmp_path / "w.parquet").to_pydict()
    names = set(np.array(table["feature"])[np.array(table["kind"]) == "cross"])
    assert any("plan" in name and "seats ≥" in name for name in names)
    assert all(" and " in name and "another value" not in name for name in names)


@pytest.mark.parametrize(
    ("target", "words"), [("sql", "tb_date|tb_bins|tb_conv"), ("js", "asDate|binFinder")]
)
def test_a_plain_model_gets_no_code_for_dates_or_crosses(made, tmp_path, target, words):
    load(made("table")[0]).export(target, tmp_path / "out")
    assert not re.search(words, (tmp_path / "out").read_text())
