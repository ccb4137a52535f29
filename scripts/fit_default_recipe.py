"""Fit the default recipe of `auto` across training sets, and write `tuning/defaults.py`.

Usage: python scripts/fit_default_recipe.py DATA_FOLDER

Every `DATA_FOLDER/*/train.parquet` is used, whole and in two small samples; no test set is read. Each has
the same say, and a scale of its own, so that the recipe is the shape that they share.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from tallybayes import _native, training
from tallybayes.features.schema import FAMILIES
from tallybayes.io.memory import MemorySource
from tallybayes.plan import Plan
from tallybayes.tuning import contests
from tallybayes.tuning.terms import Terms

TARGET = Path(__file__).resolve().parents[1] / "src/tallybayes/tuning/defaults.py"
SIZES = (200, 1500, None)
MOST_TERMS = 2**23
RIDGE = 0.002  # On terms of unit spread, against a loss that is a mean over rows and sets.


def problems(path, multilabel):
    """The leave-one-out contests of one set at each size, over all its classes."""
    table = pq.read_table(path)
    labels = table.drop_columns("text").column(0).to_pylist()
    texts, order = table["text"].to_pylist(), np.random.default_rng(0).permutation(len(labels))
    if isinstance(labels[0], list) and not multilabel:
        return
    for size in SIZES:
        rows = MemorySource([texts[i] for i in order[:size]], {"label": [labels[i] for i in order[:size]]})
        counted = training.count(rows, Plan.of(multilabel=multilabel), sampled=True)
        tally, terms = counted.tally, Terms(counted.tally)
        trial = counted.sample.trial(tally.schema, tally.classes)
        trial = trial.head(min(len(trial), MOST_TERMS // (len(tally.classes) * terms.width)))
        found = contests.among_all(terms, trial)
        yield terms, replace(found, masses=found.masses / len(trial))


def pooled(sets):
    """Newton's method on the shared coefficients, in turn with a step on each set's scale."""
    terms = sets[0][0]
    text = np.arange(terms.width) < terms.bias.start
    spreads = np.median([found.spreads() for _, found in sets], axis=0).clip(0.1)
    ridge = RIDGE * np.where(text, spreads, 1) ** 2
    shared, scales = np.zeros(terms.width), np.ones(len(sets))
    for _ in range(40):
        gradient, hessian = ridge * shared, np.diag(ridge)
        for at, (_, found) in enumerate(sets):
            factors = np.where(text, scales[at], 1)
            single = (factors * shared).astype(np.float32)
            _, slope, curve = _native.loss_grad_hessian(found.terms, found.winners, found.masses, single)
            gradient += factors * slope / len(sets)
            hessian += np.outer(factors, factors) * curve / len(sets)
            along = factors * shared * text
            scales[at] *= np.exp(np.clip(-(slope @ along) / (along @ curve @ along + 0.05) / 2, -0.2, 0.2))
        scales /= np.exp(np.log(scales).mean())
        shared -= np.linalg.solve(hessian, gradient) / 2
    return terms.recipe(shared)


def spelled(name, recipe):
    """The recipe as Python, with the terms of each family in rows of four."""
    lines = [f"{name} = ("]
    for family, values in zip(FAMILIES, np.reshape(recipe.columns[0], (len(FAMILIES), -1, 4)), strict=True):
        lines += [f"    # {family}", *("    " + " ".join(f"{x:.4f}," for x in row) for row in values)]
    return [*lines, ")", f"{name}_BIAS = ({recipe.bias[0]:.4f}, {recipe.bias[1]:.4f})", ""]


def main(folder):
    paths = sorted(Path(folder).glob("*/train.parquet"))
    lines = [
        '"""The default recipes for text, written by scripts/fit_default_recipe.py."""',
        "",
        "# fmt: off",
    ]
    for name, multilabel in (("ONE_LABEL", False), ("SEVERAL_LABELS", True)):
        lines += spelled(name, pooled([problem for path in paths for problem in problems(path, multilabel)]))
    TARGET.write_text("\n".join(lines))


if __name__ == "__main__":
    main(sys.argv[1])
