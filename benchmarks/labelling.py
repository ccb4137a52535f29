"""Choosing rows to label, and the page of `label`. The labels are those that come with banking77."""

import csv
import statistics
import sys
import time
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.measure import accuracy, load, show
from benchmarks.servers import ask, connect, start_server
from tallybayes import Classifier, TallyError, picking
from tallybayes.encoder.locate import find_encoder
from tallybayes.io.files import FileSource
from tallybayes.io.memory import MemorySource
from tallybayes.labelling.session import Session
from tallybayes.training.options import TrainOptions

ENCODER = "Xenova/all-MiniLM-L6-v2"
FIRST, STEP, SHOWN = 150, 50, (150, 500, 1000)
RANDOM_RUNS = 3
WAITING_ROWS = 100_000
TIMED_LABELS = 1000


def run(data: Path, scratch: Path) -> None:
    rows, test = load(data, "banking77", "train"), load(data, "banking77", "test")
    encoders = {"words": None, "encoder": ENCODER}
    try:
        find_encoder(ENCODER)
    except TallyError as error:
        print(f"\nSkipped the encoder in the section `labelling`: {error}", file=sys.stderr)
        del encoders["encoder"]
    results, estimates = [], []
    for name, encoder in encoders.items():
        drawn = [_draw_rows(rows, test, encoder, seed) for seed in range(RANDOM_RUNS)]
        paged, estimate = _use_page(rows, test, encoder, scratch / name)
        for method, figures in (
            (f"at random (mean of {RANDOM_RUNS})", np.mean(drawn, axis=0)),
            ("**`pick`**", _pick_rows(rows, test, encoder)),
            ("`label`", paged),
        ):
            results.append([name, method, *(f"{figure:.1f}" for figure in figures)])
        low, high = 100 * estimate.low, 100 * estimate.high
        figures = f"{100 * estimate.accuracy:.1f}", f"{low:.1f} to {high:.1f}", f"{paged[-1]:.1f}"
        estimates.append([name, *figures, "yes" if low <= paged[-1] <= high else "**no**"])
    headings = ["Model", "Rows chosen", *(f"{count:,} labels" for count in SHOWN)]
    show("banking77 from no labels: test accuracy (%)", headings, results)
    headings = ["Model", "Estimate", "95% interval", "Test accuracy", "Inside"]
    show(f"The estimate of the labelling page at {SHOWN[-1]:,} labels (%)", headings, estimates)
    _time_page(rows, scratch)


def _fit(rows: Any, chosen: Any, encoder: str | None) -> Classifier:
    return Classifier(encoder=encoder).fit(*([column[row] for row in chosen] for column in rows))


def _draw_rows(rows: Any, test: Any, encoder: str | None, seed: int) -> list[float]:
    order = np.random.default_rng(seed).permutation(len(rows[0]))
    return [accuracy(_fit(rows, order[:count], encoder).predict(test[0]), test[1]) for count in SHOWN]


def _pick_rows(rows: Any, test: Any, encoder: str | None) -> list[float]:
    texts, figures = rows[0], []
    spec = TrainOptions.from_arguments(encoder=encoder).columns
    chosen = picking.pick_rows(MemorySource(texts), spec, FIRST, 2)
    while True:
        model = _fit(rows, chosen, encoder)
        if len(chosen) in SHOWN:
            figures.append(accuracy(model.predict(test[0]), test[1]))
        if len(chosen) >= SHOWN[-1]:
            return figures
        rest = np.setdiff1d(np.arange(len(texts)), chosen)
        waiting = MemorySource([texts[row] for row in rest])
        chosen = np.append(chosen, rest[picking.pick_rows(waiting, model._model, STEP, 2)])


def _write_texts(path: Path, texts: list[str]) -> None:
    with open(path, "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([["text"], *zip(texts, strict=True)])


def _use_page(rows: Any, test: Any, encoder: str | None, folder: Path) -> tuple[list[float], Any]:
    """Return the test accuracies of models trained on the page's file, and the page's last estimate."""
    folder.mkdir()
    _write_texts(folder / "texts.csv", rows[0])
    path, figures = folder / "labels.csv", []
    session = Session(
        FileSource([folder / "texts.csv"]), str(path), TrainOptions.from_arguments(encoder=encoder)
    )
    for count in range(1, SHOWN[-1] + 1):
        session.label(rows[1][session.current.row])
        if count % STEP == 0:  # The page reviews more often, whenever the last review has finished.
            session.review = session.start_review()()
        if count in SHOWN:
            figures.append(
                accuracy(Classifier(text="text", encoder=encoder).fit(path).predict(test[0]), test[1])
            )
    return figures, session.review.curve[-1]


def _time_page(rows: Any, scratch: Path) -> None:
    """Each text gets a number, so that no row is a copy. A label is sent as soon as its row arrives."""
    texts, labels = rows
    numbered = [f"{texts[row % len(texts)]} #{row}" for row in range(WAITING_ROWS + TIMED_LABELS)]
    _write_texts(scratch / "many.csv", numbered)
    start, times = time.perf_counter(), []
    with (
        start_server("label", scratch / "many.csv", "-o", scratch / "timed.csv") as port,
        closing(connect(port)) as connection,
    ):
        state = ask(connection, "/state")
        ready = time.perf_counter() - start
        for _ in range(TIMED_LABELS):
            row = int(state["row"]["fields"][0]["text"].rpartition("#")[2])
            start = time.perf_counter()
            state = ask(connection, "/label", {"turn": state["turn"], "label": labels[row % len(texts)]})
            times.append(1e3 * (time.perf_counter() - start))
    figures = statistics.median(times), np.percentile(times, 99), max(times)
    show(
        f"From a label to the next row, with {WAITING_ROWS:,} rows waiting (words, {TIMED_LABELS:,} labels)",
        ["Seconds to start", "Median, ms", "99th percentile, ms", "Slowest, ms"],
        [[f"{ready:.1f}", *(f"{figure:.0f}" for figure in figures)]],
    )
