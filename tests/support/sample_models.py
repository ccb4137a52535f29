"""Made-up rows, and the ways to train a small model on them."""

import numpy as np

from tallybayes import Classifier

_TOPICS = [
    ["refund", "invoice", "charged", "café", "$"],
    ["crash", "error", "crashed", "猫", "!"],
    ["parcel", "courier", "late", "किताब", "👍"],
]
_SHARED = ["the", "my", "again", "please", "is", "x" * 300]
_TEXT = {"text": "text"}
_TABLE = {"category": "plan", "number": "seats"}


def rows(count=60, seed=0):
    """Columns by name, with labels of each type."""
    random = np.random.default_rng(seed)
    topics = [at % 3 for at in range(count)]

    def text(topic):
        pool = 2 * _TOPICS[topic] + _SHARED + _TOPICS[(topic + 1) % 3][:2]
        return " ".join(pool[at] for at in random.integers(len(pool), size=random.integers(7)))

    return {
        "text": [text(topic) for topic in topics],
        "plan": [["free", "team", "a\0b", None][(topic + random.integers(2)) % 4] for topic in topics],
        "seats": [None if random.random() < 0.1 else 2.5 * (topic + random.integers(3)) for topic in topics],
        "name": [["bill", "bug", "réclamation 投诉"][topic] for topic in topics],
        "integer": [[-1, 10, 2**62][topic] for topic in topics],
        "boolean": [topic == 0 for topic in topics],
        "one": ["only"] * count,
        "several": [["a"] * (topic < 2) + ["b"] * (topic > 0) for topic in topics],
        "share": [0.25 + topic for topic in topics],
    }


COUNTED = {
    "text": {**_TEXT, "precision": 0.8},
    "table": {**_TABLE, "label": "integer"},
    "mixed": {**_TEXT, **_TABLE, "weight": "share", "prior": "uniform"},
    "buckets": {**_TEXT, "buckets": 50, "label": "boolean"},
    "subwords": {**_TEXT, "features": "subwords"},
    "pairs": {**_TEXT, "features": "pairs", "rule": "complement"},
    "multilabel": {**_TEXT, **_TABLE, "label": "several"},
    "one class": {**_TEXT, **_TABLE, "label": "one"},
    "multinomial": {
        **_TEXT,
        **_TABLE,
        "rule": "multinomial",
        "label": "boolean",
        "prior": {False: 0.9, True: 0.1},
    },
    "ova": {**_TEXT, **_TABLE, "rule": "ova", "variance": "shared", "features": "words,pairs,subwords"},
    "bernoulli": {**_TEXT, "rule": "bernoulli", "label": "several", "alpha": 0.5},
}


def trained(kind):
    return Classifier(**{"label": "name", "threads": 1, **COUNTED[kind]}).fit(rows())
