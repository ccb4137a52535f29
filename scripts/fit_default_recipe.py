"""Fit the default recipe of `auto` across training sets, and write `kinds/text/default_coefficients.py`.

Usage: python scripts/fit_default_recipe.py DATA_FOLDER [OUTPUT]

For each of `DATA_SETS`, `DATA_FOLDER/<name>/train.parquet` is used, whole and in two small samples; no test
set is read. Each has the same say, and a scale of its own, so that the recipe is the shape that they share.
Give OUTPUT to write there instead, and compare.
"""

import sys
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from tallybayes import _native
from tallybayes.io.memory import MemorySource
from tallybayes.kinds.interfaces import FAMILIES
from tallybayes.training.first_pass import count_for_training
from tallybayes.training.options import TrainOptions
from tallybayes.tuning.choice_sets import make_choice_sets, weigh_for_fit
from tallybayes.tuning.loo.auto import DesignMatrix

TARGET = Path(__file__).resolve().parents[1] / "src/tallybayes/kinds/text/default_coefficients.py"
# Changing these changes every new model. A set that is not listed stays a fair test of the recipe.
DATA_SETS = (
    "20newsgroups",
    "banking77",
    "imdb",
    "langid",
    "mr",
    "r52",
    "reuters_multilabel",
    "sms_spam",
    "subj",
    "thucnews_titles",
    "trec",
)
SIZES = (200, 1500, None)
MOST_TERMS = 2**23
RIDGE = 0.002  # On terms of unit spread, against a loss that is a mean over rows and sets.


def make_problems(path, multilabel):
    """Yield the design matrix and the leave-one-out choice sets of one data set, at each size."""
    table = pq.read_table(path)
    labels = table.drop_columns("text").column(0).to_pylist()
    texts, order = table["text"].to_pylist(), np.random.default_rng(0).permutation(len(labels))
    if isinstance(labels[0], list) and not multilabel:
        return
    for size in SIZES:
        source = MemorySource([texts[i] for i in order[:size]], {"label": [labels[i] for i in order[:size]]})
        with count_for_training(
            source, TrainOptions.from_arguments(multilabel=multilabel), keep_sample=True
        ) as counts:
            counted = counts.plain
        tally, design = counted.tally, DesignMatrix(counted.tally)
        rows = counted.sample.to_holdout(tally.schema, tally.classes)
        rows = rows.head(min(len(rows), MOST_TERMS // (len(tally.classes) * design.width)))
        terms = design.make_all_terms(rows)
        weights = weigh_for_fit(rows, tally.totals) / len(rows)
        yield design, make_choice_sets(terms, rows.truth(len(tally.classes)), weights, rows.folds, multilabel)


def fit_pooled(sets):
    """Newton's method on the shared coefficients, in turn with a step on each set's scale."""
    design = sets[0][0]
    text = np.arange(design.width) < design.bias_block.start
    spreads = np.median([found.measure_spreads() for _, found in sets], axis=0).clip(0.1)
    ridge = RIDGE * np.where(text, spreads, 1) ** 2
    shared, scales = np.zeros(design.width), np.ones(len(sets))
    for _ in range(40):
        gradient, hessian = ridge * shared, np.diag(ridge)
        for at, (_, found) in enumerate(sets):
            factors = np.where(text, scales[at], 1)
            single = (factors * shared).astype(np.float32)
            _, slope, curve = _native.loss_grad_hessian(found.terms, found.targets, found.weights, single)
            gradient += factors * slope / len(sets)
            hessian += np.outer(factors, factors) * curve / len(sets)
            along = factors * shared * text
            scales[at] *= np.exp(np.clip(-(slope @ along) / (along @ curve @ along + 0.05) / 2, -0.2, 0.2))
        scales /= np.exp(np.log(scales).mean())
        shared -= np.linalg.solve(hessian, gradient) / 2
    return design.to_recipe(shared)


def format_recipe(name, recipe):
    """The recipe as Python, with the terms of each family in rows of four."""
    lines = [f"{name} = ("]
    for family, values in zip(FAMILIES, np.reshape(recipe.columns[0], (len(FAMILIES), -1, 4)), strict=True):
        lines += [f"    # {family}", *("    " + " ".join(f"{x:.4f}," for x in row) for row in values)]
    return [*lines, ")", f"{name}_BIAS = ({recipe.bias[0]:.4f}, {recipe.bias[1]:.4f})", ""]


def main(folder, output=TARGET):
    paths = [Path(folder, name, "train.parquet") for name in DATA_SETS]
    lines = [
        '"""The coefficients that tuning starts from for text, written by scripts/fit_default_recipe.py."""',
        "",
        "# fmt: off",
    ]
    for name, multilabel in (("ONE_LABEL", False), ("SEVERAL_LABELS", True)):
        problems = [problem for path in paths for problem in make_problems(path, multilabel)]
        lines += format_recipe(name, fit_pooled(problems))
    Path(output).write_text("\n".join(lines))


if __name__ == "__main__":
    main(*sys.argv[1:])
