"""Cells of text that are to be dates, vectors, numbers or labels. Any refusal must be a TallyError.

An input is one byte that chooses what is done, and then the cells, with a line break after each.
"""

from contextlib import suppress
from functools import partial

import harness
import numpy as np

from tallybayes import Classifier, TallyError

EXAMPLES = {
    "date": ["2024-03-05", "25.03.2024 2:30 PM", "3/25/24T9:05:00.250+05:30", "20240305", "5 Mar 2024 1:00Z"],
    "vector": ["[1, 2e3, -0.5]", "[1. 2.\t3.]", "{1,2,3}", "array([1, 2, 3], dtype=float32)", "1;2;nan"],
    "number": ["1,234.5", "(1.234,5 €)", "12 %", "-$3e5", "1 000", "NA", "٣", "1:30:00", "5 kg"],
    "labels": ["['a', \"b\"]", "{a,b}", 'c("a")', "[1 2]", "b'a'", "tensor(1)", "a|b", "[]"],
    "flags": ["1", "no", "TRUE", "?", "0.0", "x"],
}

MODELS = {
    kind: Classifier(**{kind: "x"}, threads=1).fit({"x": cells * 3}, ["a", "b"] * 3)
    for kind, cells in {
        "date": ["2024-03-05 10:00", "2024-04-06 11:00"],
        "vector": ["[1, 2, 3]", "[2, 1, 0]"],
        "number": ["1.5", "20"],
    }.items()
}


def predict(kind: str, cells: list[str]) -> None:
    probabilities = MODELS[kind].predict_proba({"x": cells})
    assert np.allclose(probabilities.sum(axis=1), 1), probabilities
    MODELS[kind].explain({"x": cells[0]})


def train(options: dict[str, str], cells: list[str]) -> None:
    rows = {"x": cells * 2, "label": (["a", "b"] * len(cells))}
    assert np.isfinite(Classifier(**options, threads=1).fit(rows).predict_proba(rows)).all()


def train_on_labels(options: dict[str, object], cells: list[str]) -> None:
    rows = {"text": ["good day"] * len(cells), "label": cells, "other": cells[::-1]}
    Classifier(**options, text="text", rule="multinomial", threads=1).fit(rows).evaluate(rows)


ACTIONS = [
    *((kind, partial(predict, kind)) for kind in MODELS),
    *((kind, partial(train, options)) for kind in MODELS for options in ({kind: "x"}, {})),
    ("date", partial(train, {"date": "x:dmy"})),
    ("labels", partial(train_on_labels, {})),
    ("labels", partial(train_on_labels, {"multilabel": True})),
    ("labels", partial(train_on_labels, {"label_separator": "|"})),
    ("flags", partial(train_on_labels, {"label": ["label", "other"]})),
    ("number", partial(train_on_labels, {"weight": "other"})),
    ("date", partial(train_on_labels, {"time": "other", "precision": 0.5})),
]


def one_input(data: bytes) -> None:
    _, action = ACTIONS[sum(data[:1]) % len(ACTIONS)]
    with suppress(TallyError):
        action(data[1:].decode(errors="surrogateescape").split("\n"))


harness.fuzz(
    one_input,
    (
        bytes([index]) + cells.encode()
        for index, (kind, _) in enumerate(ACTIONS)
        for cells in (*EXAMPLES[kind], "\n".join(EXAMPLES[kind][:3]))
    ),
)
