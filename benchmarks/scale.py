"""A stream larger than memory needs to be. The rows are generated."""

from pathlib import Path

import numpy as np

from benchmarks.measure import COMMAND, process, show

BLOCK_ROWS = 20_000


def run(data: Path, scratch: Path) -> None:
    model, train, rows = scratch / "model.tally", scratch / "train.csv", []
    for count in (340_000, 3_400_000):
        generate(train, classes=20, words=1_000_000, rows=count, length=100)
        for flags in ((), ("--rule", "multinomial", "--features", "words,pairs")):
            with open(train, "rb") as stream:
                arguments = "train", "-", "--format", "csv", "--buckets", 2**20, *flags, "-o", model
                seconds, peak = process(*COMMAND, *arguments, stdin=stream)
            sizes = (f"{file.stat().st_size / 1e6:,.0f}" for file in (train, model))
            rows.append(
                ["multinomial, words and pairs" if flags else "auto", *sizes, f"{seconds:.1f}", f"{peak:.0f}"]
            )
    title = "A stream of 20 classes and a million words, with `--buckets 1048576`"
    show(title, ["Rule", "Data, MB", "Model, MB", "Seconds", "Peak MB"], sorted(rows, key=lambda row: row[0]))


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
