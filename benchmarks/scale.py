"""A stream larger than memory needs to be. The rows are generated."""

import os
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.measure import COMMAND, cpu, load, megabytes, process, show
from benchmarks.speed import fitted

BLOCK_ROWS = 20_000
RULES = {"auto": (), "multinomial, words and pairs": ("--rule", "multinomial", "--features", "words,pairs")}


def run(data: Path, scratch: Path) -> None:
    model, train, rows = scratch / "model.tally", scratch / "train.csv", []
    texts, labels = load(data, "20newsgroups", "train")
    time_fit = partial(cpu, partial(fitted, texts, labels, features="words,pairs"), 5)
    for count in (340_000, 3_400_000):
        generate(train, classes=20, words=1_000_000, rows=count, length=100)
        for rule, flags in RULES.items():
            fit_before, _ = time_fit()
            seconds, cpu_seconds, peak = _train_on_stream(train, model, flags)
            in_memory = megabytes(texts) / min(fit_before, time_fit()[0])
            size, model_size = (file.stat().st_size / 1e6 for file in (train, model))
            rate = size / cpu_seconds
            speeds = f"{rate:.1f}", f"{in_memory:.1f}", f"{rate / in_memory:.2f}"
            rows.append([rule, f"{size:,.0f}", f"{model_size:.0f}", f"{seconds:.1f}", f"{peak:.0f}", *speeds])
    show(
        "A stream of 20 classes and a million words, with `--buckets 1048576`",
        ["Rule", "Data, MB", "Model, MB", "Seconds", "Peak MB", "MB a CPU second", "In memory", "Ratio"],
        sorted(rows, key=lambda row: row[0]),
    )


def _train_on_stream(train: Path, model: Path, flags: tuple[str, ...]) -> tuple[float, float, float]:
    """The seconds, the CPU seconds and the peak megabytes of training on standard input."""
    arguments = "train", "-", "--format", "csv", "--buckets", 2**20, *flags, "-o", model
    with open(train, "rb") as stream:
        before = os.times()
        seconds, peak = process(*COMMAND, *arguments, stdin=stream)
        after = os.times()
    user, system = after.children_user - before.children_user, after.children_system - before.children_system
    return seconds, user + system, peak


def generate(path: Path, classes: int, words: int, rows: int, length: int, seed: int = 0) -> None:
    """Words of five letters with Zipf frequencies. A fifth of a row's words are shifted by its class."""
    random = np.random.default_rng(seed)
    codes = np.random.default_rng(0).choice(26**5, words, replace=False)
    spellings = np.full((words, 6), ord(" "), np.uint8)
    spellings[:, :5] = ord("a") + codes[:, None] // 26 ** np.arange(5) % 26
    shares = np.cumsum(1 / np.arange(1, words + 1))
    with open(path, "wb") as file:
        file.write(b"text,label\n")
        for start in range(0, rows, BLOCK_ROWS):
            labels = random.integers(classes, size=min(BLOCK_ROWS, rows - start))
            drawn = np.searchsorted(shares, random.random((len(labels), length)) * shares[-1])
            drawn[:, ::5] = (drawn[:, ::5] + labels[:, None] * (words // classes)) % words
            ends = np.array([f",c{label:04}\n" for label in labels], "S7").view(np.uint8).reshape(-1, 7)
            file.write(np.hstack([spellings[drawn].reshape(len(labels), -1), ends]).tobytes())
