"""The kind `date`, with Python's datetime as the oracle."""

import calendar
import csv
import json
import random
import re
import shlex
from contextlib import suppress
from datetime import date, datetime, timedelta, timezone
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from tallybayes import Classifier, TallyError, load

_random = random.Random(0)
MOMENTS = [datetime(1969, 1, 1) + timedelta(seconds=_random.randrange(2 * 10**9)) for _ in range(200)]
DAYS = [moment.replace(hour=0, minute=0, second=0) for moment in MOMENTS]
EARLY = [day.replace(day=day.day % 12 + 1) for day in DAYS]  # No day is above 12.
LABELS = ["rest" if moment.weekday() >= 5 else "work" for moment in MOMENTS]


def write(moments, form):
    return [moment.strftime(form) for moment in moments]


def fit(cells, labels=LABELS, **options):
    return Classifier(**{"rule": "multinomial", "threads": 1, **options}).fit({"at": cells}, labels)


def counted(cells, **options):
    """A digest of the counts. Each row is a class of its own, so every row's parts must be right."""
    return fit(cells, list(range(len(cells))), **options)._model.state.digest


def read_parts(model, cells):
    """What explanations call each cell's parts."""
    return [{each.feature for each in model.explain({"at": cell}).features} for cell in cells]


def expect_parts(moment):
    if moment is None:
        return {f"{part} of at is missing" for part in ("weekday", "month", "hour")}
    return {
        f"weekday of at = {calendar.day_name[moment.weekday()]}",
        f"month of at = {calendar.month_name[moment.month]}",
        f"hour of at = {moment.hour}",
    }


def write_csv(path, cells, labels=LABELS):
    with open(path, "w", newline="") as file:
        csv.writer(file).writerows([("at", "label"), *zip(cells, labels, strict=False)])
    return path


@pytest.fixture(scope="module")
def model():
    return fit([*MOMENTS, None], [*LABELS, "rest"], rule="auto", date="at:dmy")


def test_parts_are_those_of_datetime(model):
    moments = [*MOMENTS[:40], datetime(1, 1, 1), datetime(2000, 2, 29, 12), datetime(9999, 12, 31, 23), None]
    assert read_parts(model, moments) == [expect_parts(moment) for moment in moments]


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%dT%H:%M:%SZ",
        "%Y-%m-%d %H:%M",
        "%Y-%m-%d %H:%M:%S.%f-08:00",
        "%Y-%m-%d %H:%M:%S +0530",
        " %Y/%m/%d %H:%M:%S UTC ",
        "%Y/%-m/%-d %-H:%M",
        "%d/%m/%Y %H:%M",
        "%-d.%-m.%Y %H:%M:%S",
        "%m-%d-%Y %I:%M%P",
        "%-m/%-d/%Y %-I:%M:%S %p",
    ],
)
def test_written_dates_are_inferred_and_equal_typed_ones(form):
    assert counted(write(MOMENTS, form)) == counted(MOMENTS)


TYPED = {
    "pandas": pd.Series,
    "pandas objects": lambda cells: pd.Series(cells).astype(object),
    "pandas categories": lambda cells: pd.Series(cells).astype("category"),
    "polars": pl.Series,
    "numpy": lambda cells: np.array(cells, "M8[ns]"),
    "numpy scalars": lambda cells: list(np.array(cells, "M8[s]")),
    "arrow slice": lambda cells: pa.array([None, *cells], pa.timestamp("ms"))[1:],
    "arrow dictionary": lambda cells: pa.array(cells, pa.timestamp("s")).dictionary_encode(),
    "text dictionary": lambda cells: pl.Series([cell and str(cell) for cell in cells], dtype=pl.Categorical),
    "marks": lambda cells: [
        str(cell) if cell else ("NA", "NaT", " ")[at % 3] for at, cell in enumerate(cells)
    ],
}


@pytest.mark.parametrize("make", TYPED.values(), ids=TYPED)
def test_every_type_of_column_reads_alike(make):
    cells = [*[None] * 20, *MOMENTS, None]
    assert counted(make(cells)) == counted(cells)


def test_a_day_equals_its_midnight_and_has_no_hour():
    days = [day.date() for day in DAYS]
    for cells in (
        days,
        pa.array(days),
        pa.array(days, pa.date64()),
        np.array(days, "M8[D]"),
        write(days, "%F"),
    ):
        assert counted(cells) == counted(DAYS)
    assert not any("hour" in name for name in read_parts(fit(days), MOMENTS[:1])[0])


@pytest.mark.parametrize(
    "zone", [ZoneInfo("America/New_York"), timezone(-timedelta(minutes=210)), ZoneInfo("UTC")]
)
def test_a_zoned_time_is_its_wall_clock_time(zone):
    clocks_change = [datetime(2024, 3, 10, 6, 59, 59), datetime(2024, 3, 10, 7), datetime(2045, 7, 1, 12)]
    zoned = [each.replace(tzinfo=ZoneInfo("UTC")).astimezone(zone) for each in [*MOMENTS, *clocks_change]]
    expected = counted([moment.replace(tzinfo=None) for moment in zoned])
    series = pd.Series(zoned)
    for cells in (zoned, series, series.to_csv(index=False, header=False).splitlines()):
        assert counted(cells) == expected


def test_every_format_of_file_reads_alike(command):
    frame = pd.DataFrame({"at": [*MOMENTS[2:], DAYS[0], None], "label": LABELS})
    frame.to_csv("a.csv", index=False)
    frame.to_parquet("a.parquet")
    frame.to_excel("a.xlsx", index=False)
    with open("a.jsonl", "w") as file:
        for at, label in frame.itertuples(index=False):
            print(json.dumps({"at": None if pd.isna(at) else f"{at:%FT%T}+09:00", "label": label}), file=file)
    for name in ("a.csv", "a.parquet", "a.xlsx", "a.jsonl"):
        command("train", name, "--rule", "multinomial", "-o", f"{name}.tally")
        assert load(f"{name}.tally")._model.state.digest == fit(frame["at"])._model.state.digest
        assert load(f"{name}.tally").info()["columns"] == {"at": "date"}


@pytest.mark.parametrize(
    "cells",
    [
        [int(text) for text in write(DAYS, "%Y%m%d")],
        [f"{at % 3 + 1}.{at % 7 + 1}.{at % 15 + 10}" for at in range(200)],
        [f"{4000 + at}-{at % 12 + 1:02}-{at % 28 + 1:02}" for at in range(200)],
        [f"{at % 60 + 20}-{at % 70 + 10}-{at % 80 + 10}" for at in range(200)],
        write(MOMENTS, "%H:%M"),
        write(DAYS, "paid on %F by card"),
    ],
)
def test_other_things_are_not_taken_for_dates(cells, caplog):
    assert fit(cells).info()["columns"] != {"at": "date"}
    assert "dates" not in caplog.text


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (write(EARLY, "%d/%m/%Y"), "could have the day or the month first"),
        (write(DAYS, "%d/%m/%y"), "could have the day, the month or the year first"),
        (write(DAYS, "%d %b %Y"), "is not a date in a form that is read"),
        (write(DAYS, "%B %-d, %Y"), "is not a date in a form that is read"),
        ([*write(DAYS[1:], "%F"), "2023-02-29"], "'2023-02-29' is not a possible date"),
        ([*write(DAYS[1:], "%m/%d/%Y"), "13/02/2024"], "'13/02/2024' has the day first"),
    ],
)
def test_doubtful_dates_get_a_notice_or_when_named_an_error(cells, cause, caplog):
    assert fit(cells).info()["columns"] != {"at": "date"}
    assert cause in caplog.text
    with pytest.raises(TallyError, match=rf"row \d+, column 'at': .*{cause}"):
        fit(cells, date="at")


@pytest.mark.parametrize(
    "cell",
    [
        *("1900-02-29", "2024-04-31", "2024-13-01", "2024-01-00", "0000-01-01", "2024-01-01 24:00"),
        *(
            "2024-01-01 10:60",
            "1/1/2024 13:00 PM",
            "1/1/2024 0:30 AM",
            "2024-01/01",
            "2024-01-01 10",
            "20240101",
        ),
        *("٢٠٢٤-01-01", "2024-01-01\0", 45000, True),
    ],
)
def test_a_cell_that_is_no_date_is_refused(model, cell):
    with pytest.raises(TallyError, match="row 1, column 'at'"):
        model.predict({"at": ["2024-01-01", cell]})


@pytest.mark.parametrize(("order", "form"), [("dmy", "%d/%m/%Y"), ("mdy", "%m/%d/%Y"), ("dmy", "%d.%m.%y")])
def test_the_order_can_be_given(command, order, form):
    path = write_csv("a.csv", write(EARLY, form))
    assert f"--date 'at:{order}'" in command("train", path, "--date", "at", "-o", "m.tally", status=2).err
    command("train", path, "--date", f"at:{order}", "--rule", "multinomial", "-o", "m.tally")
    assert load("m.tally")._model.state.digest == fit(EARLY)._model.state.digest


def test_the_order_is_remembered_and_never_swapped(tmp_path):
    fit(write(DAYS, "%m/%d/%Y")).save(tmp_path / "m.tally")
    model = load(tmp_path / "m.tally")
    assert read_parts(model, ["03/04/2024"]) == read_parts(model, [date(2024, 3, 4)])
    with pytest.raises(TallyError, match="row 1, column 'at': '13/02/2024' has the day first"):
        model.predict({"at": ["03/04/2024", "13/02/2024"]})


def test_a_model_with_no_order_reads_only_what_needs_none(caplog):
    model = fit([*MOMENTS, None], [*LABELS, "rest"], rule="auto")
    expected = [datetime(2024, 3, 25), datetime(2024, 3, 25), datetime(2024, 3, 3), None]
    found = read_parts(model, ["25/03/2024", "03/25/2024", "03/03/2024", "03/04/2024"])
    assert found == [expect_parts(moment) for moment in expected]
    assert "'03/04/2024' could have the day or the month first" in caplog.text


@pytest.mark.parametrize("slip", ["soon", "02/30/2024", "13/02/2024"])
def test_a_slip_after_the_first_rows_is_missing_in_an_inferred_column(slip, caplog):
    cells, labels = write(DAYS, "%m/%d/%Y") * 50, [*LABELS * 50, "rest"]
    assert fit([*cells, slip], labels)._model.state.digest == fit([*cells, None], labels)._model.state.digest
    assert caplog.text.count(f"row 10000, column 'at': '{slip}'") == 1


def test_parts_that_were_written_differently_merge_and_forget():
    merged = fit(write(MOMENTS[:90], "%d/%m/%Y %H:%M"), LABELS[:90], date="at")
    merged.merge(fit(MOMENTS[90:], LABELS[90:]))
    assert merged._model.state.digest == fit(MOMENTS)._model.state.digest
    merged.forget({"at": write(MOMENTS[:90], "%F %T")}, LABELS[:90])
    assert merged._model.state.digest == fit(MOMENTS[90:], LABELS[90:])._model.state.digest


def test_a_list_that_has_changed_is_read_again(model):
    table = {"at": ["2024-03-23"]}
    assert list(model.predict(table)) == ["rest"]
    table["at"][0] = "2024-03-25"
    assert list(model.predict(table)) == ["work"]


@pytest.mark.parametrize("options", [[], ["--refine"], ["--rule", "complement"]])
def test_the_commands_take_dates(command, options):
    path = write_csv("a.csv", write(MOMENTS, "%d/%m/%Y %H:%M"))
    command("train", path, *options, "-o", "m.tally")
    command("audit", path)
    command("shrink", "m.tally", "--size", "10kB", "-o", "small.tally")
    for name in ("m.tally", "small.tally"):
        assert "weekday of at = Sunday" in command("info", name, "--top", 3).out
        assert list(load(name).predict({"at": ["06/04/2024 10:00", "04/06/2024 10:00"]})) == ["rest", "work"]


def test_a_named_column_stays_strict_when_it_is_loaded(model, tmp_path):
    model.save(tmp_path / "m.tally")
    with pytest.raises(TallyError, match="'soon' is not a date"):
        load(tmp_path / "m.tally").predict({"at": ["soon"]})


def test_two_columns_of_dates_are_kept_apart():
    table = {"born": write(DAYS, "%d/%m/%Y"), "seen": write(MOMENTS[::-1], "%m/%d/%Y %H:%M")}
    explained = Classifier().fit(table, LABELS).explain({"born": "03/04/2024", "seen": "03/04/2024 7:00"})
    assert {each.feature for each in explained.features} == {
        *("weekday of born = Wednesday", "month of born = April"),
        *("weekday of seen = Monday", "month of seen = March", "hour of seen = 7"),
    }


def test_a_date_can_be_kept_as_a_category():
    assert read_parts(fit(write(DAYS, "%F"), category="at"), DAYS[:1]) == [{f"at = {DAYS[0]:%F}"}]


@pytest.mark.parametrize("order", ["dmy", "mdy"])
def test_any_three_numbers_are_read_as_strptime_reads_them(order):
    numbers, years = ["0", "1", "02", "12", "13", "29", "30", "31", "32"], ["68", "69", "00", "1900", "2024"]
    texts = [f"{left}/{right}/{year}" for left in numbers for right in numbers for year in years]
    day_and_month = "%d/%m/" if order == "dmy" else "%m/%d/"
    readable = {}
    for text in texts:
        with suppress(ValueError):
            readable[text] = datetime.strptime(text, day_and_month + ("%y" if text[-3] == "/" else "%Y"))
    assert counted(list(readable), date=f"at:{order}") == counted(list(readable.values()))
    model = fit(DAYS, date=f"at:{order}")
    for text in sorted(set(texts) - set(readable)):
        with pytest.raises(TallyError, match=text):
            model.predict({"at": [text]})


def test_the_flags_in_the_notice_about_the_order_keep_every_column(command):
    lines = [
        f"0{1 + at % 9}/11/2024,{13 + at % 9}/01/2024,{'ab'[at % 2]},{at % 7},{at % 3}" for at in range(30)
    ]
    Path("in.csv").write_text("\n".join(["booked on,paid,owner's plan,seats,label", *lines]))
    said = command("train", "in.csv", "-o", "m.tally").err
    flags = shlex.split(re.search(r"keep every column, add (.*) \(with mdy", said)[1])
    done = command("train", "in.csv", *flags, "-o", "m.tally")
    assert "owner's plan\nRead as number: seats\nRead as date: booked on, paid\n" in done.out
    assert "keep every column" not in done.err


@pytest.mark.parametrize(
    "form", ["%Y.%m.%d", "%m/%d/%Y, %I:%M:%S %p", "%Y-%m-%d %H:%M EST", "%Y-%m-%d %H:%M:%S,123"]
)
def test_dates_in_a_form_that_is_not_read_get_a_notice(form, caplog):
    Classifier().fit({"at": [moment.strftime(form) for moment in MOMENTS[:20]]}, [0, 1] * 10)
    assert "column 'at' looks like dates, but is not read as such" in caplog.text
