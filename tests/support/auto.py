"""Texts and tables for the tests of `auto`."""

import numpy as np


def corpus(rows, classes, seed=0, signal=0.3, words=300):
    random = np.random.default_rng(seed)
    vocabulary = np.array(["".join(random.choice(list("abcdefgh"), 5)) for _ in range(words)])
    labels = np.arange(rows) % classes
    drawn = random.zipf(1.4, (rows, 9)) % words
    drawn = np.where(random.random(drawn.shape) < signal, (drawn + 17 * (labels[:, None] + 1)) % words, drawn)
    return [" ".join(row[: random.integers(3, 10)]) for row in vocabulary[drawn]], labels.tolist()


def table(rows, seed=0):
    random = np.random.default_rng(seed)
    labels = np.arange(rows) % 3
    kinds = np.where(random.random(rows) < 0.5, labels, random.integers(5, size=rows))
    numbers = np.where(random.random(rows) < 0.1, np.nan, np.round(labels + random.normal(size=rows), 1))
    return {"kind": [["a", "b", "c", "d", ""][kind] for kind in kinds], "size": numbers}, labels
