"""`--refine` on two cores against one: the wall time, and whether the models are the same."""

import time
from functools import partial
from pathlib import Path

from benchmarks.measure import in_turns, load, show
from tallybayes import Classifier

SETS = ("20newsgroups", "imdb", "r52")
ROUNDS = 3


def run(data: Path, scratch: Path) -> None:
    show(
        "Refining on one core and on two: seconds to fit",
        ["Set", "Classes", "One thread", "Two", "Gain", "Model files"],
        [_measure(data, name, scratch) for name in SETS],
    )


def _measure(data: Path, name: str, scratch: Path) -> list[object]:
    texts, labels = load(data, name, "train")
    models = [Classifier(refine=True, threads=threads) for threads in (1, 2)]
    one, two = in_turns([partial(model.fit, texts, labels) for model in models], ROUNDS, time.perf_counter)
    files = set()
    for model in models:
        model.save(path := scratch / "model.tally")
        files.add(path.read_bytes())
    sameness = "the same" if len(files) == 1 else "DIFFERENT"
    return [name, len(set(labels)), f"{one:.2f}", f"{two:.2f}", f"{one / two:.2f}", sameness]
