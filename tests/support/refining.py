"""Rows that refining helps with, and how to tell that it did."""

import numpy as np
from support import documented
from support.public import saved_bytes


def votes(rows, seed=0):
    """A word votes for the class, and one for a decoy. A third, useless alone, names the decoy."""
    rng = np.random.default_rng(seed)
    labels, decoys = rng.integers(0, 3, (2, rows))
    texts = []
    for label, decoy in zip(labels, decoys, strict=True):
        words = [f"v{label}y{rng.integers(4)}", f"v{decoy}y{rng.integers(4)}", f"not{decoy}"]
        texts.append(" ".join(rng.permutation([*words, *(f"n{word}" for word in rng.integers(0, 300, 4))])))
    return texts, np.array(["a", "b", "c"])[np.where(rng.random(rows) < 0.1, decoys, labels)]


def table(rows, seed=0, missing=0.05):
    """The class is whether a thing is large for its kind. Alone, the kind says nothing."""
    rng = np.random.default_rng(seed)
    excess, kind = rng.normal(size=rows), rng.integers(0, 4, rows)
    size = np.where(rng.random(rows) < missing, np.nan, excess + kind)
    return {"size": size, "kind": [f"k{k}" for k in kind]}, excess + 0.3 * rng.normal(size=rows) > 0


def several(rows, seed=0):
    texts, labels = votes(rows, seed)
    return texts, [[str(label), *["odd"] * ("y1" in text)] for text, label in zip(texts, labels, strict=True)]


def helped(model):
    fields, arrays = documented.opened(saved_bytes(model))
    return bool(documented.array(arrays, fields["refinement"]["bias"], "<f4").any())


def log_loss(model, X, y):
    p = model.predict_proba(X)
    if isinstance(y, list):
        truth = np.array([[label in labels for label in model.classes_] for labels in y])
        return -np.log(np.where(truth, p, 1 - p) + 1e-9).sum(axis=1).mean()
    return -np.log(p[model.classes_ == y[:, None]] + 1e-9).mean()
