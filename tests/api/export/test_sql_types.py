"""A category gives the same answers whatever type the database holds it as."""

from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest
from support.export_checks import assert_answers_as_model
from support.postgresql import find_programs

from tallybayes import Classifier

_UUID = "A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A1"
# For each type: the values as a CSV file spells them, and as SQL does. The model never learns the last.
_EVERYWHERE = [
    ("TIMESTAMP", "2024-01-02|2024-02-29T03:04:05.120|1969-12-31 23:59|2024-01-02 00:00:01",
     "'2024-01-02 00:00:00'|'2024-02-29 03:04:05.12'|'1969-12-31 23:59:00'|'2024-01-02 00:00:01'"),
    ("TIMESTAMPTZ", "2024-01-02T00:00:00Z|2024-07-01 01:00:00.500000+0530|2024-01-02T00:00:00.5Z",
     "'2024-01-01 19:00:00-05:00'|'2024-06-30 19:30:00.5+00'|'2024-01-02 00:00:00.5+00'"),
    ("DATE", "2024-01-02 00:00:00|2024/3/1|2100-03-01|2024-01-03",
     "'2024-01-02'|'2024-03-01'|'2100-03-01'|'2024-01-03'"),
    ("TIME", "9:30|23:59:59.250|00:00:00", "'09:30:00'|'23:59:59.25'|'00:00:00'"),
    ("DECIMAL(10,2)", "1.5|3|-0.25|100.00|10", "1.50|3.00|-0.25|100.00|10.00"),
    ("DECIMAL(2,2)", "0.50|0|0.05", "0.5|0|0.05"),
    ("BOOLEAN", "1|0|", "TRUE|FALSE|NULL"),
    ("BOOLEAN", "yes|no|", "TRUE|FALSE|NULL"),
    ("BOOLEAN", "True|False|", "TRUE|FALSE|NULL"),
    ("DOUBLE PRECISION",
     "0.3|0.00001|1e-7|1e+16|1000000000000000|1.23456789015e+10|0|inf|0.30000000000000004",
     "3e-1|1e-5|1e-7|1e16|1e15|123456789015e-1|-0e0|$infinity|30000000000000004e-17"),
    ("REAL", "0.1|2|0.2", "0.1|2|0.2"),
    ("BIGINT", "007|9007199254740992|-1|9007199254740993", "7|9007199254740992|-1|9007199254740993"),
    ("TEXT", "1.5|true|-3|.0|1.50", "'1.5'|'TRUE'|'-3.0'|'.0'|'1.50'"),
    ("CHAR(5)", "a|b c|d", "'a'|'b c'|'d'"),
    ("TEXT COLLATE nocase", "red|Red|true|RED", "'red'|'Red'|'True'|'RED'"),
    ("TEXT COLLATE nocase", "true|false|tRUE", "'true'|'false'|'tRUE'"),
    ("mood", "sad|Glad|1.50", "'sad'|'Glad'|'1.50'"),
]  # fmt: skip
_NOT_IN_SQLITE = [
    ("UUID", f"{_UUID}1|{_UUID.lower()}2|{_UUID}3", f"'{_UUID}1'|'{_UUID}2'|'{_UUID}3'"),
    (
        "INTERVAL",
        "5400.1|172800|93600|-60|1",
        "'01:30:00.1'|'2 days'|'1 day 02:00:00'|'-1 minute'|'1 second'",
    ),
    ("DOUBLE PRECISION", "1|-inf||2", "1|'-Infinity'|'NaN'|2"),
    ("DATE", "2024-01-02|infinity|other", "'2024-01-02'|'infinity'|'0044-03-15 (BC)'"),
]
_ONLY_IN_POSTGRESQL = [
    ("citext", "red|Red|RED", "'red'|'Red'|'RED'"),
    ("price", "1.5|2||3", "1.5|2|'NaN'|3"),
    ("MONEY", "1.5|1200|3", "1.5|1200|3"),
    ("BYTEA", "ab|c|d", "'ab'|'c'|'d'"),
]
_ENUM = "CREATE TYPE mood AS ENUM ('sad', 'Glad', '1.50');"
_SETUP = {
    "SQLite": "",
    "DuckDB": f"{_ENUM} SET TimeZone = 'Asia/Kathmandu';",
    "PostgreSQL": f"""{_ENUM} SET TimeZone = 'Asia/Kathmandu'; SET DateStyle = 'German';
        CREATE EXTENSION citext; CREATE DOMAIN price AS NUMERIC(10, 2);
        CREATE COLLATION nocase (provider = icu, locale = 'und-u-ks-level2', deterministic = false);""",
}


def _fit(columns, path):
    """Saves a model in which each value of each column has weights of its own."""
    random = np.random.default_rng(0)
    picks = {name: random.integers(len(values), size=90) for name, values in columns.items()}
    if isinstance(next(iter(columns.values())), pa.Array):
        data = pa.table({name: values.take(picks[name]) for name, values in columns.items()})
    else:
        data = {name: [values[at] for at in picks[name]] for name, values in columns.items()}
    Classifier(rule="multinomial", category=list(columns)).fit(data, random.integers(3, size=90)).save(path)


def test_a_typed_column_answers_as_the_text_that_it_was_loaded_from(ask, database, tmp_path):
    cases = _EVERYWHERE + _NOT_IN_SQLITE * (database.name != "SQLite")
    cases += _ONLY_IN_POSTGRESQL * (database.name == "PostgreSQL")
    texts = {f"c{at}": case[1].split("|") for at, case in enumerate(cases)}
    _fit({name: values[:-1] for name, values in texts.items()}, path := tmp_path / "m.tally")
    # Each row has one cell, so that a wrong cell is plain to see.
    rows, tuples = [], []
    for name, (_, _, literals) in zip(texts, cases, strict=True):
        for text, literal in zip(texts[name], literals.split("|"), strict=True):
            rows.append(dict.fromkeys(texts, "") | {name: text})
            tuples.append(f"INSERT INTO data ({name}) VALUES ({literal})")
    columns = ", ".join(f"{name} {case[0]}" for name, case in zip(texts, cases, strict=True))
    setup = f"{_SETUP[database.name]} CREATE TABLE data ({columns}); {'; '.join(tuples)}"
    setup = setup.replace("$infinity", "9e999" if database.name == "SQLite" else "'Infinity'")
    setup = setup.replace(" (BC)", " (BC)" if database.name == "DuckDB" else " BC")
    assert_answers_as_model(ask(path, setup=setup), path, rows)


def test_a_typed_number_is_read_by_its_value(ask, database, made):
    path = made("numbers")[0]
    setup = "CREATE TABLE data (count DECIMAL(10,3), size BOOLEAN);"
    setup += "INSERT INTO data VALUES (1.234, TRUE), (3, FALSE)"
    assert_answers_as_model(
        ask(path, setup=setup), path, [{"count": 1.234, "size": 1}, {"count": 3, "size": 0}]
    )


_MOMENTS = [datetime(2024, 1, 2), datetime(2024, 7, 1, 3, 4, 5, 120000), None]
_ARRAYS = {
    "timestamp": pa.array(_MOMENTS, pa.timestamp("ms")),
    "zoned": pa.array(
        [each and each.replace(tzinfo=UTC) for each in _MOMENTS], pa.timestamp("ns", "Europe/Paris")
    ),
    "date": pa.array([date(2024, 1, 2), date(1999, 12, 31), None]),
    "time": pa.array([time(9, 30), time(0, 0, 1, 500), None]),
    "duration": pa.array([timedelta(hours=26), timedelta(seconds=-1.5), None]),
    "decimal": pa.array([Decimal("1.50"), Decimal("3.00"), None]),
    "boolean": pa.array([True, False, None]),
    "double": pa.array([1e-5, 0.1 + 0.2, float("nan")]),
    "float": pa.array([0.1, 2.0, None], pa.float32()),
    "enum": pa.array(["a\\b", "\\.", "tab\there"]).dictionary_encode(),
}


@pytest.mark.parametrize("dialect", [None, "postgresql"])
def test_verify_agrees_on_the_types_of_a_parquet_file(command, dialect, tmp_path):
    if dialect:
        find_programs()
    _fit(_ARRAYS, "m.tally")
    pyarrow.parquet.write_table(pa.table(_ARRAYS), "rows.parquet")
    flags = ["--dialect", dialect] if dialect else []
    printed = command(
        "export", "m.tally", "--to", "sql", "-o", "q.sql", "--verify", "rows.parquet", *flags
    ).out
    results = printed.splitlines()[1:]
    assert results and all(
        line.startswith("3 of 3 rows") and float(line.split()[-1]) < 1e-6 for line in results
    )
    assert ("PostgreSQL" in printed) == bool(dialect) != ("SQLite" in printed)


def test_verify_agrees_on_the_types_of_a_frame(tmp_path):
    frame = pa.table(_ARRAYS).to_pandas()
    for name in frame:
        model = Classifier(rule="multinomial", category=name).fit(frame[[name]], [0, 1, 2])
        model.export("sql", tmp_path / "q.sql", verify=frame)


def test_verify_fails_on_a_type_that_the_query_cannot_read(command):
    pytest.importorskip("duckdb")
    table = pa.table({"tags": [["a", "b"], ["c"]]})
    Classifier(rule="multinomial", category="tags").fit({"tags": ["a|b", "c"]}, [0, 1]).save("m.tally")
    pyarrow.parquet.write_table(table, "rows.parquet")
    printed = command("export", "m.tally", "--to", "sql", "-o", "q.sql", "--verify", "rows.parquet", status=1)
    assert "DuckDB gives" in printed.err
