"""`interactions=True` beside gradient boosting: accuracy, estimates, CPU time, growth and memory."""

import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from statistics import fmean, geometric_mean
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from threadpoolctl import threadpool_limits

from benchmarks.measure import COMMAND, accuracy, calibration_error, cpu, process, show
from benchmarks.tables import LABELS, PARTS
from tallybayes import Classifier

INTERACTING = ("car", "kr_vs_kp", "letter", "phoneme")
SPLIT_AT_RANDOM = (*INTERACTING, *LABELS)
SPLIT_BY_TIME = ("hotel_bookings", "bird_strikes")
SIZES = ((10_000, 30), (100_000, 30), (1_000_000, 30), (10_000, 300))
"""The rows and columns of the generated tables."""

_MOST_CATEGORIES = 255  # Boosting refuses a category with more values than this.
_READ_FRAME = "import sys, pandas; frame = pandas.read_parquet(sys.argv[1]); labels = frame.pop('label')"


class Boosting:
    """`HistGradientBoostingClassifier` with its defaults, behind the encoding that it needs."""

    def fit(self, frame: pd.DataFrame, labels: Any) -> Self:
        others = frame.select_dtypes(exclude="number").drop(columns="date", errors="ignore")
        self._values = {name: pd.Index(others[name].dropna().unique()).sort_values() for name in others}
        self._model = HistGradientBoostingClassifier(random_state=0).fit(self._encode(frame), labels)
        self.classes_ = self._model.classes_
        return self

    def predict(self, frame: pd.DataFrame) -> Any:
        return self._model.predict(self._encode(frame))

    def predict_proba(self, frame: pd.DataFrame) -> Any:
        return self._model.predict_proba(self._encode(frame))

    def _encode(self, frame: pd.DataFrame) -> pd.DataFrame:
        columns = dict(frame.items())
        for name, values in self._values.items():
            codes = values.get_indexer(frame[name])
            if len(values) <= _MOST_CATEGORIES:
                columns[name] = pd.Categorical.from_codes(codes, range(len(values)))
            else:
                columns[name] = np.where(codes < 0, np.nan, codes)
        if "date" in columns:
            dates = pd.to_datetime(columns.pop("date")).dt
            columns.update(weekday=dates.day_of_week, month=dates.month)
        return pd.DataFrame(columns, copy=False)


class Table(NamedTuple):
    train: pd.DataFrame
    labels: Any
    test: pd.DataFrame
    truth: Any


class Result(NamedTuple):
    model: Any
    accuracy: float
    calibration_error: float
    fit_seconds: float
    predict_seconds: float


make_ours = partial(Classifier, interactions=True, threads=1)


def run(data: Path, scratch: Path) -> None:
    tables = {name: _load(data, name) for name in (*SPLIT_AT_RANDOM, *SPLIT_BY_TIME)}
    with threadpool_limits(1):  # Idle OpenMP threads spin, and would count as boosting's CPU time.
        theirs, plain, ours = (
            {name: _measure(make, table) for name, table in tables.items()}
            for make in (Boosting, partial(Classifier, threads=1), make_ours)
        )
        _show_accuracy(theirs, plain, ours)
        _show_estimates(theirs, ours)
        _show_shuffled({name: tables[name] for name in SPLIT_AT_RANDOM})
        _show_times(theirs, ours)
        _show_growth()
    _show_memory(scratch)


def _load(data: Path, name: str) -> Table:
    files = [next((data / "tables" / name).glob(f"{part}.*")) for part in PARTS]
    train, test = (
        pd.read_parquet(file) if file.suffix == ".parquet" else pd.read_csv(file, skipinitialspace=True)
        for file in files
    )
    labels, truth = (frame.pop(LABELS.get(name, "label")).to_numpy() for frame in (train, test))
    return Table(train, labels, test, truth)


def _measure(make: Callable[[], Any], table: Table) -> Result:
    """Take the less of two times. Each fit makes a new model, so each `predict` is a first call."""
    fits, predicts = [], []
    for _ in range(2):
        fit_seconds, model = cpu(lambda: make().fit(table.train, table.labels))
        predict_seconds, predicted = cpu(partial(model.predict, table.test))
        fits.append(fit_seconds)
        predicts.append(predict_seconds)
    error = calibration_error(model.predict_proba(table.test), model.classes_, table.truth)
    return Result(model, accuracy(predicted, table.truth), error, min(fits), min(predicts))


def _summarise(
    rows: Mapping[str, Sequence[float]],
    formats: Sequence[str],
    title: str = "mean",
    average: Callable[[Iterable[float]], float] = fmean,
) -> list[list[str]]:
    """Format each table's figures, and add a row of their averages."""
    averages = [average(column) for column in zip(*rows.values(), strict=True)]
    return [[name, *map(format, row, formats)] for name, row in [*rows.items(), (f"**{title}**", averages)]]


def _show_accuracy(
    theirs: Mapping[str, Result], plain: Mapping[str, Result], ours: Mapping[str, Result]
) -> None:
    rows = []
    for names in (INTERACTING, LABELS, SPLIT_BY_TIME):
        figures = {
            name: [
                *(each[name].accuracy for each in (theirs, plain, ours)),
                len(ours[name].model.info()["crosses"]),
            ]
            for name in names
        }
        rows += _summarise(figures, [".2f", ".2f", ".2f", ".0f"], f"mean of these {len(names)}")
    show(
        "Interactions: test accuracy (%)",
        ["Table", "Gradient boosting", "auto", "interactions", "Crosses"],
        rows,
    )


def _show_estimates(theirs: Mapping[str, Result], ours: Mapping[str, Result]) -> None:
    rows = {}
    for name in SPLIT_AT_RANDOM:
        estimate, tested = 100 * ours[name].model.info()["estimated_accuracy"], ours[name].accuracy
        errors = ours[name].calibration_error, theirs[name].calibration_error
        rows[name] = [estimate, tested, abs(estimate - tested), *errors]
    show(
        "Interactions: estimated accuracy (%) and calibration error",
        ["Table", "Estimate", "Test", "Gap", "Error, interactions", "Error, gradient boosting"],
        _summarise(rows, [".1f", ".1f", ".1f", ".3f", ".3f"]),
    )


def _show_shuffled(tables: Mapping[str, Table]) -> None:
    random, rows = np.random.default_rng(0), {}
    for name, table in tables.items():
        labels, truth = random.permutation(table.labels), random.permutation(table.truth)
        model = make_ours().fit(table.train, labels)
        info = model.info()
        rows[name] = [
            accuracy(pd.Series(labels).mode()[0], truth),
            accuracy(model.predict(table.test), truth),
            100 * info["estimated_accuracy"],
            len(info["crosses"]),
        ]
    show(
        "Interactions: accuracy (%) with shuffled labels",
        ["Table", "Always the commonest class", "Test", "Estimate", "Crosses"],
        _summarise(rows, [".1f", ".1f", ".1f", ".2g"]),
    )


def _show_times(theirs: Mapping[str, Result], ours: Mapping[str, Result]) -> None:
    rows = {}
    for name, own in ours.items():
        peer = theirs[name]
        rows[name] = [
            *(peer.fit_seconds, own.fit_seconds, own.fit_seconds / peer.fit_seconds),
            *(peer.predict_seconds, own.predict_seconds, own.predict_seconds / peer.predict_seconds),
        ]
    show(
        "Interactions: CPU seconds to fit, and to predict the test rows",
        [
            "Table",
            "`fit`, boosting",
            "`fit`, ours",
            "Ratio",
            "`predict`, boosting",
            "`predict`, ours",
            "Ratio",
        ],
        _summarise(rows, [".2f", ".2f", ".2f", ".4f", ".4f", ".2f"], "geometric mean", geometric_mean),
    )


def _show_growth() -> None:
    seconds, rows = {}, []
    for n_rows, n_columns in SIZES:
        frame = _generate(n_rows, n_columns)
        labels = frame.pop("label")
        theirs, _ = cpu(partial(Boosting().fit, frame, labels))
        ours, model = cpu(partial(make_ours().fit, frame, labels))
        seconds[n_rows, n_columns] = ours
        smaller = seconds.get((n_rows // 10, n_columns)) or seconds.get((n_rows, n_columns // 10))
        growth, n_crosses = f"{ours / smaller:.1f}" if smaller else "", len(model.info()["crosses"])
        rows.append([f"{n_rows:,}", n_columns, f"{theirs:.2f}", f"{ours:.2f}", growth, n_crosses])
    show(
        "Interactions: CPU seconds to fit ten times the rows or the columns",
        ["Rows", "Columns", "Gradient boosting", "interactions", "Times a tenth of the table", "Crosses"],
        rows,
    )


def _show_memory(scratch: Path) -> None:
    frame, parquet, csv = _generate(1_000_000, 30), scratch / "rows.parquet", scratch / "rows.csv"
    frame.to_parquet(parquet)
    frame.to_csv(csv, index=False)
    del frame
    train = *COMMAND, "train", "--interactions", "-o", scratch / "model.tally"
    ours = "import tallybayes; tallybayes.Classifier(interactions=True).fit(frame, labels)"
    root = str(Path(__file__).resolve().parents[1])
    theirs = f"sys.path.append({root!r}); from {__name__} import Boosting; Boosting().fit(frame, labels)"
    commands = {
        "`train --interactions`, CSV": (*train, csv),
        "`train --interactions`, Parquet": (*train, parquet),
        "Reading the pandas frame alone": (sys.executable, "-c", _READ_FRAME, parquet),
        "The frame and `interactions=True`": (sys.executable, "-c", f"{_READ_FRAME}; {ours}", parquet),
        "The frame and gradient boosting": (sys.executable, "-c", f"{_READ_FRAME}; {theirs}", parquet),
    }
    measured = ((name, *process(*command)) for name, command in commands.items())
    show(
        "Interactions: a million rows of 30 columns, in a new process",
        ["Work", "Seconds", "Peak MB"],
        ([name, f"{seconds:.1f}", f"{peak:.0f}"] for name, seconds, peak in measured),
    )


def _generate(n_rows: int, n_columns: int) -> pd.DataFrame:
    """Every third column is a category. The label depends on three pairs of columns, and on noise."""
    random = np.random.default_rng(0)
    numbers = random.normal(size=(n_columns, n_rows)).round(3)
    score = sum((numbers[i] + 0.5) * (numbers[i + 1] + 0.5) for i in (0, 2, 4)) + random.normal(size=n_rows)
    names, edges = np.array(["north", "east", "south", "west", "centre"], object), [-0.8, -0.3, 0.3, 0.8]
    columns = {f"c{i}": x if i % 3 else names[np.searchsorted(edges, x)] for i, x in enumerate(numbers)}
    return pd.DataFrame({**columns, "label": np.where(score > 0.5, "yes", "no")})
