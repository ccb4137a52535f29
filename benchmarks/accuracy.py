"""Accuracy, calibration and CPU time on ten text sets, with default settings."""

from functools import partial
from pathlib import Path
from statistics import fmean, geometric_mean

import tallybayes
from benchmarks import peers
from benchmarks.measure import accuracy, calibration_error, cpu, load, show
from tallybayes import Classifier

SETS = (
    "20newsgroups",
    "banking77",
    "imdb",
    "langid",
    "mr",
    "r52",
    "sms_spam",
    "subj",
    "thucnews_titles",
    "trec",
)
NAMES = ("MultinomialNB", "fastText, tuned", "LinearSVC, word + char", "auto", "refined")
PREDICT_TURNS = 7


def run(data: Path, scratch: Path) -> None:
    right, errors, fits, predicts = zip(*(_measure_set(data, name, scratch) for name in SETS), strict=True)
    figures = [[*a, *b] for a, b in zip(right, errors, strict=True)]
    show(
        "Test accuracy (%) and calibration error",
        ["Set", *NAMES, "Error, MultinomialNB", "Error, auto", "Error, refined"],
        (
            [name, *(f"{x:.1f}" for x in row[:5]), *(f"{x:.3f}" for x in row[5:])]
            for name, row in [
                *zip(SETS, figures, strict=True),
                ("**mean**", list(map(fmean, zip(*figures, strict=True)))),
            ]
        ),
    )
    means = [geometric_mean(column) for column in zip(*fits, strict=True)]
    show(
        "CPU seconds to fit",
        ["Set", *NAMES],
        [
            *(
                [name, *(f"{x:.2f}" for x in row)]
                for name, row in [*zip(SETS, fits, strict=True), ("**geometric mean**", means)]
            ),
            *([f"**times {NAMES[ours]}**", *(f"{x / means[ours]:.1f}" for x in means)] for ours in (3, 4)),
        ],
    )
    rows = [[theirs, first, theirs / first, again, loading] for theirs, first, again, loading in predicts]
    show(
        "CPU milliseconds to predict the test rows",
        ["Set", "fastText, tuned", "auto, first call", "Times faster", "auto, second call", "`load`"],
        (
            [name, *(f"{x:.1f}" for x in row)]
            for name, row in [
                *zip(SETS, rows, strict=True),
                ("**geometric mean**", list(map(geometric_mean, zip(*rows, strict=True)))),
            ]
        ),
    )


def _measure_set(data: Path, name: str, scratch: Path) -> tuple[list[float], ...]:
    (texts, labels), (tests, truth) = load(data, name, "train"), load(data, name, "test")
    fast, prepared = peers.FastText(name, texts, labels, scratch), peers.spaced(tests, name)
    trainers = (
        lambda: peers.naive_bayes().fit(texts, labels),
        fast.fit,
        lambda: peers.svm(name).fit(texts, labels),
        lambda: Classifier().fit(texts, labels),
        lambda: Classifier(refine=True).fit(texts, labels),
    )
    # Each gets the better of two runs, unless one takes so long that warming up cannot matter.
    runs = [cpu(train) for train in trainers]
    fits = [
        first if first > 5 else min(first, cpu(train)[0])
        for (first, _), train in zip(runs, trainers, strict=True)
    ]
    bayes, _, svm, auto, refined = (model for _, model in runs)
    auto.save(path := scratch / "model.tally")
    turns = [_time_predictions(fast, prepared, path, tests) for _ in range(PREDICT_TURNS)]
    predicts = [1000 * min(column) for column in zip(*turns, strict=True)]
    guessed = fast.predict(prepared)
    answers = bayes.predict(tests), fast.labels(guessed), *(m.predict(tests) for m in (svm, auto, refined))
    errors = [calibration_error(m.predict_proba(tests), m.classes_, truth) for m in (bayes, auto, refined)]
    return [accuracy(answer, truth) for answer in answers], errors, fits, predicts


def _time_predictions(fast: peers.FastText, prepared: list[str], path: Path, tests: list[str]) -> list[float]:
    """Return the seconds of fastText's call, of the first two of a loaded model, and of loading."""
    theirs, _ = cpu(partial(fast.predict, prepared))
    loading, model = cpu(partial(tallybayes.load, path))
    first, second = (cpu(partial(model.predict, tests))[0] for _ in range(2))
    return [theirs, first, second, loading]
