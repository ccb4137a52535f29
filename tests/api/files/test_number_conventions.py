"""A model remembers how a column wrote its numbers."""

import struct
from decimal import Decimal
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest

from tallybayes import Classifier, TallyError, load

GERMAN, ENGLISH = ["1.100", "1.200", "1.150,5", "2,5"], ["1,100", "1,200", "1,150.5", "2.5"]
VALUES, LABELS = [1100, 1200, 1150.5, 2.5], ["high", "high", "low", "low"]


def fit(cells, labels=LABELS, **arguments):
    return Classifier(rule="multinomial", **arguments).fit({"x": cells}, labels)


def read(model, cells):
    return model.predict_log_proba({"x": cells}).tolist()


def digest(model):
    return model.info()["tally_digest"]


@pytest.mark.parametrize("arguments", [{}, {"number": "x"}])
@pytest.mark.parametrize("cells", [GERMAN, ENGLISH])
def test_a_lone_cell_is_read_as_in_training(tmp_path, cells, arguments):
    fit(cells, **arguments).save(tmp_path / "m.tally")
    model = load(tmp_path / "m.tally")
    assert [read(model, [cell])[0] for cell in cells] == read(model, cells) == read(model, VALUES)
    assert digest(model.forget({"x": cells[1:2]}, ["high"])) != digest(fit(VALUES))
    assert digest(model.learn({"x": cells[1:2]}, ["high"])) == digest(fit(VALUES))


def test_the_command_remembers_it_too(command):
    Path("t.csv").write_text("x;label\n" + "".join(f"{x};{y}\n" for x, y in zip(GERMAN, LABELS, strict=True)))
    Path("one.csv").write_text("x,label\n1.200,high\n")
    command("train", "t.csv", "--rule=multinomial", "-o", "m.tally")
    command("forget", "m.tally", "one.csv")
    assert digest(load("m.tally")) == digest(fit([1100, 1150.5, 2.5], LABELS[1:]))


def test_cells_that_settle_another_convention_win(caplog):
    model = fit(GERMAN)
    assert read(model, ["1.200", "2.5"]) == read(model, [1.2, 2.5])
    assert "unlike in training" in caplog.text


def test_numbers_that_are_not_text_are_never_regrouped(tmp_path):
    model = fit(GERMAN)
    expected = read(model, [1.234])
    assert read(model, [Decimal("1.234")]) == read(model, pa.array([Decimal("1.234")])) == expected
    assert read(model, [1.234, "1.200"]) == read(model, [1.234, 1200])
    pd.DataFrame({"x": [1.234]}).to_excel(tmp_path / "t.xlsx", index=False)
    assert model.predict_log_proba(tmp_path / "t.xlsx").tolist() == expected


def test_a_point_is_refused_where_training_showed_only_decimal_commas():
    model = fit(["1,5", "2,5", "3", "4"])
    assert read(model, ["1,234"]) == read(model, [1.234])
    with pytest.raises(TallyError, match="decimal mark or a thousands mark"):
        read(model, ["1.234"])


@pytest.mark.parametrize("settled_at", [0, 19_000])
def test_batches_change_nothing(caplog, settled_at):
    cells, values = ["1.100", "1.200"] * 10_000, [1100.0, 1200.0] * 10_000
    cells[settled_at], values[settled_at] = "1.150,5", 1150.5
    table = pa.table({"x": cells, "label": ["a", "b"] * 10_000})
    expected = digest(fit(values, ["a", "b"] * 10_000))
    for X in (table, table.to_reader(1000), table.to_reader(10_000)):
        model = Classifier(rule="multinomial").fit(X)
        assert digest(model) == expected
        assert read(model, ["1.200"]) == read(model, [1200])


def test_a_convention_that_shows_too_late_gets_a_notice(caplog):
    table = pa.table({"x": ["900"] * 20_000 + ["1.150,5"], "label": ["a"] * 20_000 + ["b"]})
    Classifier(rule="multinomial").fit(table.to_reader(10_000))
    assert "groups thousands with points" in caplog.text


def test_only_a_convention_needs_version_2_and_it_blocks_no_merge(tmp_path):
    for cells, version in ((VALUES, 1), (["1.100", "2.5", "3", "4"], 1), (GERMAN, 2)):
        fit(cells).save(tmp_path / "m.tally")
        assert struct.unpack_from("<I", (tmp_path / "m.tally").read_bytes(), 8) == (version,)
    assert digest(fit(GERMAN).merge(fit(ENGLISH), fit(VALUES))) == digest(fit(VALUES * 3, LABELS * 3))
