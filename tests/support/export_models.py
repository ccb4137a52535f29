"""Models of every kind, each with rows that it has not learned."""

import csv
import shutil
from datetime import datetime, timedelta
from functools import cache

import numpy as np
import pytest

from tallybayes import Classifier, cli, load

_TICKETS = ["--label", "queue"]
_TEXT = [*_TICKETS, "--text", "subject,body"]
_TABLE = ["--category", "colour,flag", "--number", "count,size"]
_TAGS = ["--label", "tags", "--label-separator", "|"]

TEXT_MODELS = {
    "auto": [*_TICKETS, "--text", "subject,body", "--category", "plan", "--number", "seats"],
    "multinomial": [*_TEXT, "--rule", "multinomial", "--features", "words,pairs,subwords"],
    "ova": [*_TICKETS, "--rule", "ova"],
    "complement": [*_TEXT, "--rule", "complement", "--features", "pairs"],
    "bernoulli": [*_TEXT, "--rule", "bernoulli", "--features", "words,pairs"],
    "buckets": [*_TEXT, "--buckets", "97", "--precision", "0.8"],
    "tags": [*_TAGS, "--text", "subject,body"],
    "refined": [*_TICKETS, "--refine"],
    "shrunk": _TICKETS,
}
TABLE_MODELS = {
    "table": [*_TABLE, "--precision", "0.8"],
    "long": _TABLE,  # It has more sizes than a histogram holds, so they are coarsened.
    "table ova": [*_TABLE, "--rule", "ova", "--prior", "a=0,b=0.5,c=0.5"],
    "table tags": [*_TABLE, *_TAGS, "--precision", "0.6"],
    "table refined": [*_TABLE, "--refine"],
    "table shrunk": _TABLE,
    "categories": ["--category", "colour,flag"],
    "numbers": ["--number", "count,size", "--rule", "multinomial"],
}


def _tickets(examples):
    with open(examples / "tickets.csv", encoding="utf-8", newline="") as file:
        rows = [{**row, "tags": f"{row['queue']}|{row['plan'] or 'none'}"} for row in csv.DictReader(file)]
    odd = ["", "?!", "zzzqqq", "Café İstanbul 退款 한국어 🙂 refund refund refund", "refund my card " * 300]
    later = rows[::6] + [{**rows[0], "subject": "", "body": body, "plan": "", "seats": ""} for body in odd]
    return [row for at, row in enumerate(rows) if at % 6 in (1, 2)], later


def _table(length):
    """Padded and missing cells, and single values that matter."""
    random = np.random.default_rng(0)
    rows = []
    for at in random.integers(3, size=length).tolist():
        size = random.choice([0.0, -7.25, 12.3][at : at + 2]) if random.random() < 0.2 else random.normal(at)
        count = at + 3 * random.integers(6) if random.random() < 0.6 else random.integers(20)
        rows.append(
            {
                "colour": random.choice([" red", "green ", "3.0", "3", "", "?"][at : at + 4]),
                "flag": random.choice(["TRUE", "true", "False", ""][at // 2 :]),
                "count": f" {count}" if random.random() > 0.1 * at else random.choice(["?", "NA", ""]),
                "size": repr(float(size)),
                "label": "abc"[at],
                "tags": "abc"[at] + "|big" * int(size > 1),
            }
        )
    odd = [("mauve", "", "", ""), ("", "", "1e6", "-0"), ("red", "maybe", "2.5", "1e-320")]
    columns = "colour", "flag", "count", "size"
    return rows[150:], rows[:150] + [{**rows[0], **dict(zip(columns, row, strict=True))} for row in odd]


@pytest.fixture(scope="session")
def made(tmp_path_factory, examples):
    """From a model's name to its file, the file of its later rows, and those rows."""
    folder = tmp_path_factory.mktemp("models")
    later = {}
    for data, parts in (("tickets", _tickets(examples)), ("table", _table(450)), ("long", _table(5600))):
        later[data] = parts[1]
        for suffix, rows in zip(("", "-later"), parts, strict=True):
            with open(folder / f"{data}{suffix}.csv", "w", encoding="utf-8", newline="") as file:
                writer = csv.DictWriter(file, list(rows[0]))
                writer.writeheader()
                writer.writerows(rows)

    @cache
    def make(name):
        data = "tickets" if name in TEXT_MODELS else name if name == "long" else "table"
        path = str(folder / f"{name}.tally")
        flags = {**TEXT_MODELS, **TABLE_MODELS}[name]
        ignored = [] if {"--text", "--category", "--number"} & set(flags) else ["--ignore", "tags"]
        assert cli.run(["train", str(folder / f"{data}.csv"), "-o", path, *flags, *ignored]) == 0
        if name.endswith("shrunk"):
            size = "8kB" if data == "tickets" else "3kB"
            assert cli.run(["shrink", path, "-o", path + ".small", "--size", size]) == 0
            path += ".small"
        return path, folder / f"{data}-later.csv", later[data]

    return make


def make_bookings(length, seed):
    """Return rows and their labels, which no column tells much about alone."""
    random = np.random.default_rng(seed)
    rows, labels = [], []
    for _ in range(length):
        booked = datetime(2023, 1, 1) + timedelta(hours=int(random.integers(20_000)))
        plan = str(random.choice(["team", "it's $free", "3", "</script>", "solo", ""]))
        seats = int(random.integers(20)) / 10 if random.random() < 0.9 else None
        is_large, is_team = seats is None or seats >= 0.7, plan in ("team", "3", "")
        rows.append({"booked": f"{booked:%Y-%m-%d %H:%M}", "plan": plan, "seats": seats})
        labels.append("ab"[is_large ^ is_team] + "xy"[(booked.weekday() >= 4) ^ is_large])
    return rows, labels


@pytest.fixture(scope="session")
def crossed(tmp_path_factory):
    """From `full`, `shrunk` or `tags` to a model's file and its later rows."""
    folder = tmp_path_factory.mktemp("crossed")
    rows, labels = make_bookings(1200, 0)
    later = make_bookings(60, 1)[0]
    later += [{"booked": "", "plan": "unseen", "seats": seats} for seats in (None, -1e30, 1e30, -0.0)]

    @cache
    def make(name):
        path = folder / f"{name}.tally"
        if name == "shrunk":
            full = make("full")[0]
            load(full).shrink(full.stat().st_size // 2).save(path)
        else:
            model = Classifier(interactions=True, category="plan", number="seats", date="booked")
            model.fit(rows, list(map(list, labels)) if name == "tags" else labels).save(path)
        return path, later

    return make


@pytest.fixture(params=[*TEXT_MODELS, *TABLE_MODELS])
def any_model(request, made):
    return made(request.param)


@pytest.fixture(params=TABLE_MODELS)
def table_model(request, made):
    return made(request.param)


@pytest.fixture(scope="session")
def node():
    return shutil.which("node") or pytest.skip("Node is not installed")
