"""Texts that quote each other, through the quote finder, the tuning of `auto` and the SVM of `--refine`.

An input is one byte of options, and then pairs of bytes. Each pair starts a row, or adds to it a word, a run
of new words, or a passage of an earlier row.
"""

from contextlib import suppress
from itertools import count

import harness
import numpy as np

from tallybayes import Classifier, TallyError

WEIGHTS = (1, 1, 1, 2, 0.5, 0, 1e-6, 1e9)


def make_rows(data: bytes) -> tuple[list[str], list[int]]:
    """Return the texts, and for each a number from which its labels and weight come."""
    rows: list[list[str]] = [[]]
    numbers, new = [0], count()
    for action, number in zip(data[::2], data[1::2], strict=False):
        if action % 4 == 0:
            rows.append([])
            numbers.append(number)
        elif action % 4 == 1:
            rows[-1].append(f"w{number}")
        elif action % 4 == 2:
            rows[-1] += (f"new{next(new)}" for _ in range(number % 32))
        else:
            rows[-1] += rows[-1 - action // 4 % len(rows)][number % 8 :][: number // 4]
    return [" ".join(words) for words in rows], numbers


def one_input(data: bytes) -> None:
    is_multilabel, is_weighted, refines, has_buckets, has_many = (
        sum(data[:1]) >> bit & 1 for bit in range(5)
    )
    texts, numbers = make_rows(data[1:])
    classes = [f"c{number % (40 if has_many else 2)}" for number in numbers]
    labels = [[name, "other"][: at % 3] for name, at in zip(classes, numbers, strict=True)]
    weights = [WEIGHTS[number >> 5] for number in numbers] if is_weighted else None
    model = Classifier(refine=bool(refines), buckets=64 if has_buckets else None, threads=1)
    with suppress(TallyError):
        probabilities = model.fit(texts, labels if is_multilabel else classes, weights).predict_proba(texts)
        assert np.all((probabilities >= 0) & (probabilities <= 1)), probabilities


THREAD = b"".join(bytes([0, label, 2, 24, 0, label, 7, 200, 2, 5]) for label in range(0, 250, 21))
"""Twelve messages, each with a reply that quotes it."""

harness.fuzz(one_input, (bytes([options]) + THREAD for options in range(32)))
