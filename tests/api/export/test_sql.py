import sqlite3
from contextlib import closing
from itertools import product

import numpy as np
import pytest
from support.export_checks import AWKWARD, assert_answers_as_model, awkward_model
from support.sql import in_sqlite

from tallybayes import Classifier, TallyError, load


@pytest.mark.parametrize("n_values", [3000, 40_000])
def test_sqlite_does_not_scan_the_model_for_each_row(tmp_path, n_values):
    values = [f"v{at}" for at in range(n_values)]
    model = Classifier(rule="multinomial", category="a").fit({"a": values}, [0, 1] * (n_values // 2))
    model.export("sql", tmp_path / "q.sql")
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute("CREATE TABLE data (a)")
        database.executemany("INSERT INTO data VALUES (?)", zip(values[:1000]))
        database.set_progress_handler(lambda: True, 1000 * n_values * 2)  # It ends a query that runs so long.
        assert len(database.execute((tmp_path / "q.sql").read_text()).fetchall()) == 1000


def test_every_kind_of_table_model_answers_alike_from_text_columns(ask, table_model):
    path, _, rows = table_model
    assert_answers_as_model(ask(path, rows), path, rows)


def test_typed_columns_answer_alike(ask, made):
    path, _, rows = made("table")
    typed = [
        {
            "colour": 3.0 if "3" in row["colour"] else None,
            "flag": {"true": True, "false": False}.get(row["flag"].lower()),
            "count": int(row["count"]) if row["count"].strip().isdigit() else None,
            "size": float(row["size"]) if row["size"] else None,
        }
        for row in rows
    ]
    assert_answers_as_model(ask(path, typed), path, typed)


def test_single_values_are_told_apart_to_the_last_bit(ask, tmp_path):
    values = [0.3, 0.1 + 0.2, *np.random.default_rng(0).random(60).round(9).tolist(), 0.0, -1.5, 1e-300]
    rows = [{"x": value} for value in values]
    labels = ["ab"[at % 2] for at in range(len(rows))]
    Classifier(number="x").fit(rows * 8, labels * 8).save(path := tmp_path / "m.tally")
    for cells in (rows, [{"x": repr(value)} for value in values[:-1]]):
        assert_answers_as_model(ask(path, cells), path, cells)


def is_refused(model, row):
    try:
        model.predict([row])
    except TallyError:
        return True
    return False


def test_a_number_is_read_as_the_model_reads_it_or_gets_no_answer(ask, made):
    path = made("numbers")[0]
    short = ["".join(marks) for length in range(5) for marks in product("1.,-+e", repeat=length)]
    texts = [*short, "1,234", "0,234", "1234,567", "1.234", "1E2", "many", "1e200", "inf", "$5", " N/A\t"]
    rows = [{"count": text, "size": "1"} for text in texts]
    found = ask(path, rows)
    answered = [at for at, answer in enumerate(found) if answer["sure"] is not None]
    assert_answers_as_model([found[at] for at in answered], path, [rows[at] for at in answered])
    assert {" N/A\t", "", "1,1", "-.1", "1.e1", "1e-1", "+1", "0,234"} <= {texts[at] for at in answered}
    model = load(path)
    for row, answer in zip(rows, found, strict=True):
        if is_refused(model, row) or row["count"] in ("1,234", "1e200", "inf"):
            assert answer == {"predicted": None, "probability": None, "sure": None}


@pytest.mark.parametrize("name", ["numbers", "table tags"])
def test_far_numbers_overflow_nothing(ask, made, name):
    path = made(name)[0]
    rows = [{"colour": "red", "flag": "", "count": far, "size": 0.5} for far in (1e100, -1e100, 1e7, -1e7)]
    assert_answers_as_model(ask(path, rows), path, rows)


@pytest.mark.parametrize("labels", [["a", "b"], [10, 9], [False, True], ["only", "only"]])
def test_labels_keep_their_type_and_a_tie_goes_to_the_last(ask, labels, tmp_path):
    model = Classifier(rule="multinomial", category="way").fit({"way": ["up", "down"]}, labels)
    model.save(path := tmp_path / "m.tally")
    rows = [{"way": way} for way in ("up", "down", "neither", None)]
    found = ask(path, rows)
    assert_answers_as_model(found, path, rows)
    assert found[2]["predicted"] == max(labels)


def test_awkward_text_stays_text(ask, tmp_path):
    rows = awkward_model(path := tmp_path / "m.tally", "category")
    assert [answer["predicted"] for answer in ask(path, rows)] == AWKWARD


def test_the_query_reads_the_named_table_and_can_be_a_view(command, made, tmp_path):
    path = made("categories")[0]
    assert (
        'main.my "rows"'
        in command("export", path, "--to", "sql", "-o", "q.sql", "--table", 'main.my "rows"').out
    )
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute('''CREATE TABLE "my ""rows""" AS SELECT 7 AS id, 'red' AS colour, 1 AS flag''')
        database.execute(f"CREATE VIEW answers AS {(tmp_path / 'q.sql').read_text()}")
        [label] = load(path).predict([{"colour": "red", "flag": True}])
        assert database.execute("SELECT id, predicted FROM answers").fetchall() == [(7, label)]
    command("export", path, "--to", "sql", "-o", "data.sql")
    with pytest.raises(sqlite3.OperationalError, match="flag"):
        in_sqlite((tmp_path / "data.sql").read_text(), [{"colour": "red"}])


@pytest.mark.parametrize("columns", [{"a": ["x", "y"], "A": ["x", "y"]}, {"a": ["x\0y", "y"]}])
def test_what_sql_cannot_say_is_refused(columns, command, tmp_path):
    Classifier(rule="multinomial", category=list(columns)).fit(columns, ["a", "b"]).save(tmp_path / "m.tally")
    assert "--to js" in command("export", "m.tally", "--to", "sql", "-o", "q.sql", status=2).err
    assert not (tmp_path / "q.sql").exists()


def test_a_prefix_keeps_the_added_columns_apart_from_the_tables(command, database, made, tmp_path):
    path = made("categories")[0]
    command("export", path, "--to", "sql", "-o", "q.sql", "--prefix", 'My "', *database.flags)
    query = (tmp_path / "q.sql").read_text()
    rows = [{"colour": "red", "flag": "true", "probability": 7.0, "tb_row": 9}]
    added = '"My ""tb_row", "My ""probability"'
    [found] = database.run(f"SELECT probability, tb_row, {added} FROM ({query}) AS scored", rows)
    assert found == pytest.approx((7, 9, 1, load(path).predict_proba(rows).max()))
    assert "--prefix" in query.partition("WITH")[0]


def test_verify_points_out_a_column_that_the_query_adds_too(command, made, tmp_path):
    (tmp_path / "rows.csv").write_text("colour,flag,Probability\nred,true,7\n")
    flags = made("categories")[0], "--to", "sql", "-o", "q.sql", "--verify", "rows.csv", "--dialect", "sqlite"
    printed = command("export", *flags)
    assert "'Probability'" in printed.err and "--prefix" in printed.err and "DuckDB" not in printed.out
    assert "--prefix" not in command("export", *flags, "--prefix", "new_").err


def test_python_takes_the_dialect_and_the_prefix_of_the_command(command, made, tmp_path):
    model = load(path := made("categories")[0])
    command("export", path, "--to", "sql", "-o", "q.sql", "--dialect", "postgresql", "--prefix", "new_")
    model.export("sql", tmp_path / "python.sql", dialect="postgresql", prefix="new_")
    assert (tmp_path / "python.sql").read_bytes() == (tmp_path / "q.sql").read_bytes()
    with pytest.raises(TallyError, match="choose from sqlite, duckdb, postgresql"):
        model.export("sql", tmp_path / "python.sql", dialect="oracle")
