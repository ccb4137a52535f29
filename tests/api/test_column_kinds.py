import naive
import numpy as np
import pandas as pd
import pytest

from tallybayes import Classifier, TallyError, load

PREFIX_ROWS = 10_000  # The rows from which kinds are inferred.
ROWS = range(60)


def kinds(model):
    return model.info()["columns"]


def trained(table, **options):
    rows = len(next(iter(table.values())))
    return Classifier(rule="multinomial", **options).fit(table, ["AB"[row % 2] for row in range(rows)])


COLUMNS = {
    "text": ([row % 3 for row in ROWS], "text"),
    "note": ([f"please call me back {row % 4}" for row in ROWS], "text"),
    "title": ([f"我喜欢猫和狗{chr(0x4E00 + row)}" for row in ROWS], "text"),
    "email": ([f"user{row}@example.org" for row in ROWS], "text"),
    "city": ([["New York", "Oslo", "Cape Town"][row % 3] for row in ROWS], "category"),
    "paid": ([row % 3 == 0 for row in ROWS], "category"),
    "postcode": ([f"{row % 11 * 997:05}" for row in ROWS], "category"),
    "store_id": ([row % 7 for row in ROWS], "category"),
    "blank": ([None for _ in ROWS], "category"),
    "age": ([None if row % 9 == 0 else 20 + row % 30 for row in ROWS], "number"),
    "gaps": (["?" if row % 3 else str(row / 8) for row in ROWS], "number"),
    "price": ([f"${row * 77.31:,.2f}" for row in ROWS], "number"),
    "time": ([1_700_000_000 + row * 61 for row in ROWS], "number"),
    "id": ([row * 3 for row in ROWS], None),
    "PassengerId": ([max(row, 1) for row in ROWS], None),
    "n": ([row * 7 % 60 + 1 for row in ROWS], None),
    "ticket": ([f"TK-{row * 7919:x}0" for row in ROWS], None),
    "opened": ([f"2024-01-10 10:{row:02}:00" for row in ROWS], "date"),
}


@pytest.mark.parametrize("as_file", [False, True])
def test_each_column_gets_its_kind_and_ids_are_set_aside(tmp_path, caplog, as_file):
    table = {name: cells for name, (cells, _) in COLUMNS.items()}
    path = naive.write_csv(tmp_path / "t.csv", {**table, "label": list("AB" * 30)})
    model = Classifier(rule="multinomial").fit(path) if as_file else trained(table)
    assert kinds(model) == {name: kind for name, (_, kind) in COLUMNS.items() if kind}
    [said] = caplog.messages
    assert said.startswith("set aside 'id', 'PassengerId', 'n', 'ticket':")


def test_named_columns_are_the_only_ones_and_ignored_ones_are_left_out():
    table = {"id": [1, 2, 3], "size": [4, 5, 4], "plan": ["p", "q", "p"]}
    assert kinds(trained(table, number="id", category=["size"])) == {"id": "number", "size": "category"}
    assert kinds(trained(table, ignore="id,plan")) == {"size": "number"}
    with pytest.raises(TallyError, match=r"no column 'sise'.*'size'"):
        trained(table, number="sise")
    with pytest.raises(TallyError, match="two purposes"):
        trained(table, number="size", ignore="size")


def test_a_frames_categorical_numbers_are_categories():
    assert kinds(trained({"size": pd.Series([1, 2, 1], dtype="category")})) == {"size": "category"}


def test_a_slip_among_numbers_is_named_even_after_the_prefix():
    for rows in (50, PREFIX_ROWS):
        with pytest.raises(TallyError, match=f"row {rows}, column 'x': 'l2' is not a number.*--category"):
            trained({"x": [str(row % 9) for row in range(rows)] + ["l2"]})


def test_many_words_among_numbers_get_a_notice(caplog):
    assert kinds(trained({"age": [str(row % 9) if row % 5 else "unknown" for row in ROWS]})) == {
        "age": "category"
    }
    assert "'age' is mostly numbers" in caplog.text and "'unknown'" in caplog.text


@pytest.mark.parametrize("other", ["Café", "cafe\u0301", "café.", "ｃａｆé", "café\u00a0"])
def test_categories_that_look_alike_get_a_notice(caplog, other):
    trained({"kind": ["café", "bar"] * 10 + [other]})
    assert "look alike" in caplog.text


def test_an_indicator_matrix_is_not_taken_for_lists_of_labels():
    for y in ([[1, 0, 0], [0, 1, 1]], np.eye(2)):
        with pytest.raises(TallyError, match="list"):
            Classifier().fit(["aa", "bb"], y)


def test_real_tables_get_the_kinds_that_their_makers_describe(command, real_data):
    command(
        "train", real_data / "tables/titanic/train.csv", "--label=Survived", "--rule=ova", "-o", "m.tally"
    )
    found = kinds(load("m.tally"))
    assert "PassengerId" not in found
    assert [found[name] for name in ("Name", "Sex", "Age", "Fare")] == [
        "text",
        "category",
        "number",
        "number",
    ]
