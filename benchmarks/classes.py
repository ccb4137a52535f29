"""How time and memory grow with the number of classes. The rows are generated."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.measure import COMMAND, in_turns, process, show
from benchmarks.scale import generate
from tallybayes import Classifier

RULES = ("auto", "multinomial", "ova", "complement", "bernoulli")
COMPARED = RULES[:2]
ROUNDS = 3
TABLE_ROWS = 2000


def run(data: Path, scratch: Path) -> None:
    _compare_rules(scratch)
    _measure_growth(scratch)


def _compare_rules(scratch: Path) -> None:
    model, train, test = scratch / "model.tally", scratch / "train.csv", scratch / "test.csv"
    generate(train, classes=5000, words=50_000, rows=100_000, length=30)
    generate(test, classes=5000, words=50_000, rows=2_000, length=30, seed=1)
    runs: dict[str, list[list[tuple[float, float]]]] = {rule: [] for rule in RULES}
    for rule in (*RULES, *COMPARED * (ROUNDS - 1)):
        trained = process(*COMMAND, "train", train, "--rule", rule, "-o", model)
        runs[rule].append([trained, process(*COMMAND, "predict", model, test, "-o", scratch / "out.csv")])
    best = {rule: [min(command) for command in zip(*runs[rule], strict=True)] for rule in RULES}
    ratios = (ours / theirs for (ours, _), (theirs, _) in zip(*map(best.__getitem__, COMPARED), strict=True))
    show(
        "5,000 classes and 50,000 words: peak memory",
        ["Rule", "`train`, 100,000 rows", "`predict`, 2,000 rows"],
        [
            *([rule, *(f"{peak:.0f} MB, {seconds:.1f} s" for seconds, peak in best[rule])] for rule in RULES),
            ["**auto's time over multinomial's**", *(f"{ratio:.1f}" for ratio in ratios)],
        ],
    )


def _measure_growth(scratch: Path) -> None:
    cases = {
        f"A table of {TABLE_ROWS:,} rows": (make_table, 100),
        "Texts in classes of one row": (partial(make_texts, scratch), 500),
    }
    rows = []
    for name, (make, few) in cases.items():
        fits = [partial(Classifier().fit, *make(classes)) for classes in (few, 10 * few)]
        before, after = in_turns(fits, ROUNDS)
        figures = f"{before:.2f}", f"{after:.2f}", f"{after / before:.1f}"
        rows.append([name, f"{few:,} and {10 * few:,}", *figures])
    headings = ["Data", "Classes", "With fewer", "With more", "Times as long"]
    show("Ten times the classes: CPU seconds to fit `auto`", headings, rows)


def make_table(classes: int) -> tuple[dict[str, Any], list[int]]:
    """Five numbers and five categories, each of which depends on the class. The classes are of one size."""
    random = np.random.default_rng(0)
    labels = np.arange(TABLE_ROWS) % classes
    columns: dict[str, Any] = {}
    for index in range(5):
        columns[f"number{index}"] = random.normal(size=classes)[labels] + random.normal(size=TABLE_ROWS) / 2
        usual, stray = random.integers(20, size=classes)[labels], random.integers(20, size=TABLE_ROWS)
        values = np.where(random.random(TABLE_ROWS) < 0.7, usual, stray)
        columns[f"category{index}"] = [f"v{value}" for value in values]
    return columns, labels.tolist()


def make_texts(scratch: Path, classes: int) -> tuple[list[str], list[int]]:
    """One text of 30 words for each class."""
    generate(scratch / "texts.csv", classes=classes, words=50_000, rows=classes, length=30)
    lines = (scratch / "texts.csv").read_text(encoding="ascii").splitlines()[1:]
    return [line.partition(",")[0] for line in lines], list(range(classes))
