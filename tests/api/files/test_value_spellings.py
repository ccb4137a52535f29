"""A category's value is the same in every container."""

import csv
import enum
import io
from decimal import Decimal
from itertools import product
from uuid import UUID

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from support.versions import IS_OLD_PYARROW

from tallybayes import Classifier, load

LABELS = ["a", "b"]


class Colour(enum.Enum):
    RED, BLUE = "red", "blue"


DAYS = pd.to_datetime(["2024-01-02", "2024-02-02"])
COLUMNS = {
    "cut": pd.cut([1.5, 7], [0, 2.5, 10]),
    "cut at whole numbers": pd.cut([1, 7], [0, 5, 10], right=False),
    "cut dates": pd.cut(DAYS, pd.to_datetime(["2024-01-01", "2024-02-01", "2024-03-01"])),
    "intervals": pd.interval_range(0, 2),
    "months": pd.period_range("2024-01", periods=2, freq="M"),
    "years": pd.period_range("2024", periods=2, freq="Y"),
    "quarters": pd.Categorical(pd.period_range("2024-01", periods=2, freq="Q")),
    "float32": pd.Series([0.1, 0.7], dtype="float32"),
    "small floats": [1e-5, 2e-5],
    "large floats": pd.Categorical([1e12, 2e12]),
    "booleans": pd.Series([True, False], dtype="boolean"),
    "durations": pd.to_timedelta(["1 day 2h", "-1h"]),
    "whole days": pd.Categorical(pd.to_timedelta(["1 day", "2 days"])),
    "zoned times": DAYS.tz_localize("Europe/Oslo"),
    "days": pd.Categorical(DAYS),
    "uuids": [UUID(int=5), UUID(int=6)],
    "bytes": [b"ab", b"cd"],
    "lists": [["a", "b"], ["c"]],
}


def list_cases(names):
    skip = pytest.mark.skipif(IS_OLD_PYARROW, reason="PyArrow 18 cannot convert such a column of a frame")
    return [pytest.param(name, marks=skip) if name in ("quarters", "uuids") else name for name in names]


def list_containers(cells):
    frame = pd.DataFrame({"c": cells})
    written = list(csv.DictReader(io.StringIO(frame.to_csv(index=False))))
    return [frame, frame.to_dict("records"), written, pa.Table.from_pandas(frame)]


def fit(X):
    return Classifier(rule="multinomial", category="c").fit(X, LABELS)


@pytest.mark.parametrize("name", list_cases(COLUMNS))
def test_any_container_can_be_asked_after_training_on_any(name):
    containers = list_containers(COLUMNS[name])
    for model, asked in product(map(fit, containers), containers):
        assert model.predict(asked).tolist() == LABELS, asked


def test_the_command_reads_a_cut_column_from_csv_and_parquet(command):
    frame = pd.DataFrame({"c": pd.cut([1, 7] * 10, [0, 5, 10]), "label": LABELS * 10})
    frame.to_csv("t.csv", index=False)
    model = Classifier().fit(frame)
    assert model.info()["tally_digest"] == Classifier().fit("t.csv").info()["tally_digest"]
    model.save("m.tally")
    assert "100" in command("test", "m.tally", "t.csv").out
    assert load("m.tally").shrink("20kB").score([{"c": {"left": 0, "right": 5}}], ["a"]) == 1


@pytest.mark.parametrize(
    ("stored", "name"),
    [
        (['{"left": 0.0, "right": 2.5}', '{"left": 2.5, "right": 10.0}'], "cut"),
        (["648", "649"], "months"),
        (["54", "55"], "years"),
        (["86400000000", "172800000000"], "whole days"),
    ],
)
def test_a_model_that_holds_arrows_own_spelling_still_reads_the_frame(stored, name):
    model, frame = fit({"c": stored}), pd.DataFrame({"c": COLUMNS[name]})
    assert model.predict(frame).tolist() == LABELS
    assert model.forget(frame[:1], ["a"]).classes_.tolist() == ["b"]


@pytest.mark.parametrize(
    ("trained", "asked"),
    [
        ([Decimal("1.50"), Decimal("2")], pa.array([Decimal("1.500"), Decimal("2.000")])),
        (["1.50", "2.00"], [1.5, 2]),
        (["red", "blue"], list(Colour)),
        ([UUID(int=5), UUID(int=6)], [UUID(int=5).bytes, UUID(int=6).bytes]),
        ([UUID(int=5), UUID(int=6)], pl.Series([UUID(int=5), UUID(int=6)], dtype=pl.Object)),
        (["x", "1"], pd.Categorical(["x", 1])),
        (["x|y", "z"], pl.Series([["x", "y"], ["z"]], dtype=pl.List(pl.Categorical))),
        ([(1, 0, 0), (0, 2, 0)], pa.array([(1, 0, 0), (0, 2, 0)], pa.month_day_nano_interval())),
    ],
)
def test_typed_cells_match_by_value(trained, asked):
    X = pl.DataFrame({"c": asked}) if isinstance(asked, pl.Series) else {"c": asked}
    assert fit({"c": trained}).predict(X).tolist() == LABELS


@pytest.mark.parametrize("name", list_cases(["cut", "months", "quarters"]))
def test_intervals_and_periods_are_labels_as_pandas_writes_them(name):
    y = pd.Series(COLUMNS[name])
    for labels in (y, y.tolist()):
        assert Classifier(rule="multinomial").fit(["x", "y"], labels).classes_.tolist() == list(map(str, y))


def test_written_versions_stay_apart():
    assert fit({"c": ["1.1", "1.2"]}).predict_proba({"c": ["1.10"]}).tolist() == [[0.5, 0.5]]


def test_a_column_of_durations_is_read_back_from_csv():
    frame, _, written, _ = list_containers(pd.to_timedelta(["1 day 2h", "0.5s"]))
    for X in (frame, written):
        model = Classifier(rule="multinomial").fit(X, LABELS)
        assert model.info()["columns"] == {"c": "number"}
        assert model.predict(written).tolist() == model.predict(frame).tolist() == LABELS
