"""One row at a time."""

import os
import random
import statistics
import sys
import time
from pathlib import Path
from typing import Any

from benchmarks import peers
from benchmarks.measure import COMMAND, load, process, show, timed
from tallybayes import Classifier

STARTS = 15
ROUNDS = 3000
RIVER_ROUNDS = 500


def run(data: Path, scratch: Path) -> None:
    _new_process(data, scratch)
    rows = list(zip(*load(data, "banking77", "train"), strict=True))
    random.Random(0).shuffle(rows)
    known, arriving = rows[:-ROUNDS], rows[-ROUNDS:]
    texts, labels = map(list, zip(*known, strict=True))
    tests = load(data, "banking77", "test")[0]
    river, pipeline = peers.river(), peers.naive_bayes().fit(texts, labels)
    for text, label in known:
        river.learn_one(text, label)
    results = []
    for rule in ("auto", "multinomial"):
        model = Classifier(rule=rule).fit(texts, labels)
        calls = [_median_call(lambda text, model=model: model.predict([text]), tests) for _ in range(2)]
        rounds = _rounds(
            lambda x, model=model: model.predict([x]),
            lambda x, y, model=model: model.learn([x], [y]),
            arriving,
        )
        results.append([f"**tallybayes, {rule}**", *calls, rounds])
    calls = [_median_call(river.predict_one, tests[:RIVER_ROUNDS]) for _ in range(2)]
    results.append(["River", *calls, _rounds(river.predict_one, river.learn_one, arriving[:RIVER_ROUNDS])])
    calls = [_median_call(lambda text: pipeline.predict([text]), tests) for _ in range(2)]
    results.append(["scikit-learn", *calls, ""])
    headings = [
        "Classifier",
        "µs to predict a new text",
        "µs to predict it again",
        "Predict-and-learn rounds a second",
    ]
    show("banking77, a row at a time (medians; rounds are a mean)", headings, results)


def _median_call(predict: Any, texts: list[str]) -> str:
    times = []
    for text in texts:
        start = time.perf_counter()
        predict(text)
        times.append(time.perf_counter() - start)
    return f"{1e6 * statistics.median(times):,.0f}"


def _rounds(predict: Any, learn: Any, rows: list[tuple[str, Any]]) -> str:
    seconds, _ = timed(lambda: [(predict(text), learn(text, label)) for text, label in rows])
    return f"{len(rows) / seconds:,.0f}"


def _new_process(data: Path, scratch: Path) -> None:
    os.environ.pop("OPENBLAS_NUM_THREADS", None)  # Both start as they would for a user.
    Classifier().fit(data / "20newsgroups" / "train.parquet").save(scratch / "news.tally")
    post = load(data, "20newsgroups", "test")[0][0]
    (scratch / "post.txt").write_text(" ".join(post.split()) + "\n", encoding="utf-8")
    commands = (
        (sys.executable, "-c", "import numpy"),
        (*COMMAND, "predict", scratch / "news.tally", scratch / "post.txt"),
    )
    runs = [[process(*command)[0] for command in commands] for _ in range(STARTS)]
    floor, ours = map(statistics.median, zip(*runs, strict=True))
    size = (scratch / "news.tally").stat().st_size / 1e6
    show(
        f"One message in a new process, with the {size:.0f} MB 20newsgroups `auto` model (medians)",
        ["`predict`, ms", '`python -c "import numpy"`, ms', "Ratio"],
        [[f"{1e3 * ours:.0f}", f"{1e3 * floor:.0f}", f"{ours / floor:.2f}"]],
    )
