"""Exports of models that have crosses."""

import json
import math
import re

import numpy as np
import pyarrow.parquet as pq
import pytest
from support.export_checks import assert_answers_as_model
from support.javascript import running

from tallybayes import load

every_model = pytest.mark.parametrize("name", ["full", "shrunk", "tags"])


def _add_edges(rows):
    """Add rows on and beside every number that could be the edge of a bin."""
    edges = [math.nextafter(x / 20, to) for x in range(2, 40, 2) for to in (0, x / 20, 2)]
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


@pytest.mark.parametrize("database", ["DuckDB", "PostgreSQL"], indirect=True)
@pytest.mark.parametrize("type_", ["REAL", "DECIMAL(6, 3)"])
def test_typed_numbers_fall_in_the_models_bins(ask, crossed, type_):
    path, seats = crossed("shrunk")[0], [x / 20 for x in range(40)]
    values = ", ".join(f"('2024-03-05', 'team', {x})" for x in seats)
    setup = f"CREATE TABLE data (booked DATE, plan TEXT, seats {type_}); INSERT INTO data VALUES {values}"
    stored = np.float32(seats).tolist() if type_ == "REAL" else seats
    rows = [{"booked": "2024-03-05", "plan": "team", "seats": x} for x in stored]
    assert_answers_as_model(ask(path, setup=setup), path, rows)


@pytest.mark.parametrize(("name", "file"), [("shrunk", "w.csv"), ("tags", "w.parquet")])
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
