"""Dates in exports, written and typed."""

import re
from datetime import UTC, datetime, timedelta
from functools import cache
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.export_checks import assert_answers_as_model
from support.javascript import running

from tallybayes import Classifier, TallyError, load

_MOMENTS = [datetime(2023, 1, 1) + timedelta(hours=at * 37) for at in range(500)]
_DAYS = [
    *["2024-03-05", "2024/3/5", "2024.03.05", "2024-03/05", "2024-02-29", "2023-02-29", "1900-02-29"],
    *["2000-02-29", "0001-01-01", "0000-01-01", "9999-12-31", "2024-04-31", "2024-13-01", "2024-00-10"],
    *["2024-1-0", "2024-001-01", "25.03.2024", "3/25/2024", "03/04/2024", "3-3-2024", "25/03/24", "1/2/68"],
    *["1/2/69", "12/13/00", "31/4/2024", "13/13/2024", "0/0/2024", "1/2/345", "20240305", "2024-03", "NaT"],
    *["?", "٢٠٢٤-03-05", "99999999999-1-1", "--", "5/Mar/2024"],
]
_TIMES = [
    *["T14:30", "t9:05", " 23:59:60", " 0:00:61", " 24:00", " 1:60", " 9:05:00.250", " 9:05:00.", " 9:05.5"],
    *[" 9:5", " 009:05", " 9", "T", "  9:05", " 12:00 AM", " 12:00pm", " 2:30 PM", " 0:30 AM", " 13:00 PM"],
    *[" 2:30  PM", " 2:30 P", "T14:30Z", "T14:30 utc", "T14:30+0530", " 2:30 am -08:00", " 2:30PMZ"],
    *["T14:30+5", "T14:30+05x", "T14:30+0:30", "T14:30 Z PM", "T14:30 AM  Z", "Z", "_14:30", "T::::"],
    *["T14:30:00.1.2", "\t"],
]
_TEXTS = [
    *_DAYS,
    *(f"{day}{time}" for day in (" 2024-03-05", "\n25/12/1999") for time in _TIMES),
    *(f"{moment:%Y-%m-%dT%H:%M}" for moment in _MOMENTS[::9]),
    *(f"{year:04}-{month}-28" for month, year in enumerate(range(1, 9999, 900), 1)),
    "",
]


@pytest.fixture(scope="module")
def dated(tmp_path_factory):
    """From an order to a model of one date, whose every weekday, month and hour has weights of its own."""
    folder = tmp_path_factory.mktemp("dated")

    @cache
    def make(order=""):
        labels = np.random.default_rng(0).integers(3, size=len(_MOMENTS))
        model = Classifier(rule="multinomial", date=f"when:{order}" if order else "when")
        model.fit({"when": _MOMENTS}, labels).save(folder / f"{order}.tally")
        return folder / f"{order}.tally"

    return make


def _empty_if_refused(path, texts):
    """Return rows for the model, in which each cell that it would refuse is missing."""
    model, rows = load(path), []
    for text in texts:
        try:
            model.predict([{"when": text}])
            rows.append({"when": text})
        except TallyError:
            rows.append({"when": ""})
    return rows


@pytest.mark.parametrize("order", ["", "dmy", "mdy"])
def test_a_query_reads_text_as_the_model_does(ask, dated, order):
    found = ask(dated(order), [{"when": text} for text in _TEXTS])
    assert_answers_as_model(found, dated(order), _empty_if_refused(dated(order), _TEXTS))


@pytest.mark.parametrize("order", ["", "dmy", "mdy"])
def test_a_module_reads_text_as_the_model_does(node, dated, order, tmp_path, monkeypatch):
    monkeypatch.setenv("TZ", "America/Los_Angeles")
    with running(node, dated(order), tmp_path) as call:
        found = call("predict", [{"when": text} for text in _TEXTS])
    assert_answers_as_model(found, dated(order), _empty_if_refused(dated(order), _TEXTS))


def test_a_module_reads_a_date_object_in_utc(node, dated, tmp_path, monkeypatch):
    monkeypatch.setenv("TZ", "Asia/Kolkata")
    texts = [f"{moment.isoformat()}Z" for moment in _MOMENTS[:30]] + [""]
    with running(node, dated(), tmp_path) as call:
        found = call("(text) => predict({ when: new Date(text) })", texts)
    assert_answers_as_model(found, dated(), [{"when": text} for text in texts])


@pytest.mark.parametrize("database", ["DuckDB", "PostgreSQL"], indirect=True)
@pytest.mark.parametrize("type_", ["DATE", "TIMESTAMP", "TIMESTAMPTZ"])
def test_a_query_reads_typed_dates_in_the_sessions_zone(ask, database, dated, type_):
    moments = _MOMENTS[::20]
    cells = [f"'{moment}{'+00' * (type_ == 'TIMESTAMPTZ')}'" for moment in moments] + ["NULL", "'infinity'"]
    style = "SET DateStyle = 'German';" * (database.name == "PostgreSQL")
    setup = f"""{style} SET TimeZone = 'America/St_Johns'; CREATE TABLE data ("when" {type_});
        INSERT INTO data VALUES ({"), (".join(cells)})"""
    if type_ == "TIMESTAMPTZ":
        moments = [moment.replace(tzinfo=UTC).astimezone(ZoneInfo("America/St_Johns")) for moment in moments]
    rows = [{"when": moment.date() if type_ == "DATE" else moment} for moment in moments]
    assert_answers_as_model(ask(dated(), setup=setup), dated(), rows + [{"when": None}] * 2)


@pytest.mark.parametrize("flags", [["js"], ["sql"], ["sql", "--dialect", "postgresql"]], ids=" ".join)
def test_verify_runs_on_typed_dates_whatever_the_machines_zone(command, node, request, monkeypatch, flags):
    if "postgresql" in flags:
        request.getfixturevalue("postgresql")
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    times = pa.array([*_MOMENTS[:99], None])
    zoned = times.cast(pa.timestamp("ns", "America/New_York"))
    table = pa.table({"day": times.cast(pa.date32(), safe=False), "time": times, "zoned": zoned})
    Classifier(rule="multinomial").fit(table, np.random.default_rng(0).integers(3, size=100)).save("m.tally")
    pq.write_table(table, "rows.parquet")
    printed = command("export", "m.tally", "-o", "out", "--verify", "rows.parquet", "--to", *flags)
    gaps = re.findall(r"100 of 100 rows agree .* at most (\S+)", printed.out)
    assert gaps and max(map(float, gaps)) < 1e-5 and "America/New_York" in printed.err


@pytest.mark.parametrize("target", ["js", "sql"])
def test_verify_takes_a_bare_list_of_dates(node, dated, tmp_path, target):
    load(dated()).export(target, tmp_path / "out", verify=[str(moment) for moment in _MOMENTS[:30]])
