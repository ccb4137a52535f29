"""Tuning the model of the labels so far, and estimating its accuracy.

Rows that were chosen for being hard say little of the accuracy on others. So the estimate comes only from the
rows that were drawn at random, each scored with its own counts left out. Tuning uses only the other rows,
or it would flatter the estimate.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tallybayes.features.examples import Examples, Labels
from tallybayes.features.schema import Schema
from tallybayes.kinds.values import Values, take_rows
from tallybayes.labelling.label_file import Entry
from tallybayes.model.model import Model
from tallybayes.model.settings import Settings
from tallybayes.model.weights import Recipe
from tallybayes.tally import Tally
from tallybayes.tuning.loo import make_leave_one_out
from tallybayes.tuning.loo.rows import HoldoutRows
from tallybayes.tuning.sample import Sample
from tallybayes.tuning.thresholds import wilson_bound
from tallybayes.tuning.tune import tune

MIN_RANDOM_ROWS = 5

_CURVE_POINTS = 10
_INTERVAL_Z = 1.96  # For a 95% interval.


class Estimate(NamedTuple):
    n_labels: int
    """How many labels the model had."""
    n_random: int
    """How many random rows it was tried on."""
    accuracy: float
    low: float
    """With `high`, a 95% interval for the accuracy."""
    high: float


class Review(NamedTuple):
    recipe: Recipe | None
    curve: list[Estimate]
    """For the first tenth of the labels, the first two tenths and so on, all from the same random rows."""


def review_labels(
    schema: Schema, settings: Settings, values: Sequence[Values], entries: Sequence[Entry]
) -> Review:
    if len({entry.label for entry in entries}) < 2:
        return Review(None, [])
    examples = to_examples(values, entries)
    chosen = to_examples(values, [entry for entry in entries if not entry.is_random] or entries)
    tally = Tally.from_examples(examples, schema)
    model = tune(tally, settings, Sample.from_examples(chosen, schema).to_holdout(schema, tally.classes))
    positions = np.flatnonzero([entry.is_random for entry in entries])
    if len(positions) < MIN_RANDOM_ROWS:
        return Review(model.recipe, [])
    random_rows, curve = to_examples(values, [entry for entry in entries if entry.is_random]), []
    for point in range(1, _CURVE_POINTS + 1):
        if not (n_labels := len(entries) * point // _CURVE_POINTS):
            continue
        earlier = replace(model, state=Tally.from_examples(examples[0:n_labels], schema))
        # A row's weight is what leaves the counts with it, and a later row was never in them.
        accuracy = _measure_accuracy(earlier, replace(random_rows, weights=1.0 * (positions < n_labels)))
        low, high = (float(wilson_bound(accuracy, len(positions), z)) for z in (-_INTERVAL_Z, _INTERVAL_Z))
        curve.append(Estimate(n_labels, len(positions), accuracy, low, high))
    return Review(model.recipe, curve)


def to_examples(values: Sequence[Values], entries: Sequence[Entry]) -> Examples:
    classes = tuple(sorted({entry.label for entry in entries}))
    index = {label: code for code, label in enumerate(classes)}
    codes = np.array([index[entry.label] for entry in entries], np.int64)
    rows = take_rows(values, np.array([entry.row for entry in entries], np.int64))
    return Examples(rows, Labels(classes, np.arange(len(entries)), codes), np.ones(len(entries)))


def _measure_accuracy(model: Model, examples: Examples) -> float:
    tally = model.require_tally("estimate")
    rows = HoldoutRows.from_examples(examples, tally)
    scores = make_leave_one_out(tally, model.settings, model.recipe).score(rows)
    has_others = tally.rows[rows.classes] > examples.weights  # A class of one row is gone without it.
    return float(np.mean((model.decide_from(scores).best() == rows.classes) & has_others))
