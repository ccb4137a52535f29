"""Throughput of `multinomial`: in memory, on threads, from file to file, and beyond ASCII."""

import json
import math
import time
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.csv
import pyarrow.json

from benchmarks import peers
from benchmarks.measure import COMMAND, accuracy, cpu, in_turns, load, megabytes, process, show
from tallybayes import Classifier

LONG = ("20newsgroups", "imdb")
RIVER_ROWS = 1000


def run(data: Path, scratch: Path) -> None:
    for name in LONG:
        _in_memory(name, *load(data, name, "train"), *load(data, name, "test"), scratch)
    _scripts(data)
    texts, labels = ([*a, *b] for a, b in zip(*(load(data, name, "train") for name in LONG), strict=True))
    copies = math.ceil(200 / megabytes(texts))
    table = pa.table({"text": texts * copies, "label": labels * copies})
    _large(table, scratch)


def fitted(texts: list[str], labels: list[Any], threads: int = 1, features: str = "words") -> Classifier:
    """A model that has answered once, so that nothing is left to prepare."""
    model = Classifier(rule="multinomial", features=features, threads=threads).fit(texts, labels)
    model.predict([""])
    return model


def _in_memory(
    name: str, texts: list[str], labels: list[Any], tests: list[str], truth: list[Any], scratch: Path
) -> None:
    rows = []

    def note(who: str, fit: float, predict: float, predicted: Any = None) -> None:
        right = "" if predicted is None else f"{accuracy(predicted, truth):.1f}"
        rows.append(
            [who, f"{fit:.3f}", f"{fit / ours[0]:.1f}", f"{predict:.3f}", f"{predict / ours[1]:.1f}", right]
        )

    for features in ("words,pairs", "words"):
        train, pipeline = partial(fitted, texts, labels, 1, features), peers.naive_bayes(features != "words")
        fit, their_fit = in_turns([train, partial(pipeline.fit, texts, labels)], 4)
        model = train()
        cold, predicted = cpu(partial(model.predict, tests))
        warm, theirs = in_turns([partial(model.predict, tests), partial(pipeline.predict, tests)], 4)
        ours = fit, warm
        note(f"**tallybayes, {features}**", fit, warm, predicted)
        note("the same, first `predict`", fit, cold)
        note(f"scikit-learn, {features}", their_fit, theirs, pipeline.predict(tests))
    fast = peers.FastText(name, texts, labels, scratch, tuned=False)
    fit, _ = cpu(fast.fit)
    predict, predicted = cpu(partial(fast.predict, peers.spaced(tests)), 3)
    note("fastText, defaults (words)", fit, predict, fast.labels(predicted))
    wabbit = peers.VowpalWabbit(texts, labels, tests, scratch)
    note("Vowpal Wabbit, words", cpu(wabbit.fit, 3)[0], *cpu(wabbit.predict, 3))
    river, some = peers.river(), tests[:: len(tests) // RIVER_ROWS]
    fit, _ = cpu(lambda: [river.learn_one(text, label) for text, label in zip(texts, labels, strict=True)])
    predict, _ = cpu(lambda: [river.predict_one(text) for text in some])
    note(
        f"River, words (`predict` scaled from {len(some):,} rows)",
        fit,
        predict * megabytes(tests) / megabytes(some),
    )
    title = (
        f"{name}: CPU seconds for {megabytes(texts):.0f} MB to fit and {megabytes(tests):.0f} MB to predict"
    )
    show(title, ["Classifier", "`fit`", "Times ours", "`predict`", "Times ours", "Accuracy"], rows)


def _scripts(data: Path) -> None:
    names, works, rows = (*LONG, "banking77", "langid", "thucnews_titles"), [], []
    for name in names:
        texts, labels = load(data, name, "train")
        copies = math.ceil(15 / megabytes(texts))
        texts, labels = texts * copies, labels * copies
        works += [partial(fitted, texts, labels), partial(fitted(texts, labels).predict, texts)]
        rows.append((name, megabytes(texts), len(texts), len(set(labels))))
    times = in_turns(works, 6)
    show(
        "Scripts: MB a second on one thread, with each set repeated to 15 MB or more",
        ["Set", "Bytes a row", "Classes", "`fit`", "`predict`"],
        (
            [name, f"{1e6 * size / count:.0f}", classes, f"{size / fit:.0f}", f"{size / predict:.0f}"]
            for (name, size, count, classes), fit, predict in zip(rows, times[::2], times[1::2], strict=True)
        ),
    )


def _large(table: Any, scratch: Path) -> None:
    texts, labels = table["text"].to_pylist(), table["label"].to_pylist()
    works = [partial(fitted, texts, labels, threads) for threads in (1, 2)]
    works += [partial(train().predict, texts) for train in works]
    times = in_turns(works, 6, time.perf_counter)
    show(
        f"Threads: seconds for {megabytes(texts):.0f} MB ({' and '.join(LONG)}, repeated)",
        ["", "One thread", "Two", "Gain"],
        (
            [name, f"{one:.2f}", f"{two:.2f}", f"{one / two:.2f}"]
            for name, one, two in zip(("`fit`", "`predict`"), times[::2], times[1::2], strict=True)
        ),
    )
    pyarrow.csv.write_csv(table, scratch / "big.csv")
    with open(scratch / "big.jsonl", "w", encoding="utf-8") as file:
        file.writelines(json.dumps(row, ensure_ascii=False) + "\n" for row in table.to_pylist())
    readers = {
        "csv": partial(
            pyarrow.csv.read_csv,
            read_options=pyarrow.csv.ReadOptions(use_threads=False),
            parse_options=pyarrow.csv.ParseOptions(newlines_in_values=True),
        ),
        "jsonl": partial(pyarrow.json.read_json, read_options=pyarrow.json.ReadOptions(use_threads=False)),
    }
    rows = []
    for kind, reader in readers.items():
        path, saved = scratch / f"big.{kind}", scratch / "big.tally"
        commands = {
            "train": ("train", path, "--rule", "multinomial", "-o", saved),
            "predict": ("predict", saved, path, "-o", scratch / f"out.{kind}"),
        }
        for (name, arguments), in_memory in zip(commands.items(), works[::2], strict=True):
            runs = [partial(process, *COMMAND, *arguments, "--threads", threads) for threads in (1, 2)]
            one, two, memory, floor = in_turns(
                [*runs, in_memory, partial(reader, path)], 3, time.perf_counter
            )
            budget = 2 * memory + floor
            figures = one, two, memory, floor, budget, one / budget
            rows.append([f"`{name}`, {kind}", *(f"{figure:.2f}" for figure in figures)])
    headings = [
        "Command",
        "One thread",
        "Two",
        "In memory, one thread",
        "PyArrow reading",
        "Twice in memory + reading",
        "One thread against that",
    ]
    show("The command on that corpus: seconds from start to exit", headings, rows)
