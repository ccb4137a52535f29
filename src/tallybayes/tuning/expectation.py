"""What a recipe is expected to be before any rows are seen, and how firmly."""

import numpy as np

from tallybayes import _native
from tallybayes.arrays import Floats
from tallybayes.features.schema import FAMILIES, Schema
from tallybayes.tuning import defaults
from tallybayes.tuning.regression import Contests, Prior
from tallybayes.tuning.terms import Terms
from tallybayes.tuning.trial import Trial
from tallybayes.weights.blend import Recipe

TEXT_RIDGE = 1.0  # On terms of unit spread.
TABLE_RIDGE = 4.0
BIAS_RIDGE = 4.0
SCALE_RIDGE = 1.0  # On a factor common to all the coefficients of text.
FREE_ROWS = 1000  # With fewer texts, a negative coefficient more likely finds the held-out row's trace.
_TABLE = {"category": (0.6,), "number": (0.3, 0.1, 0.5, 0.2, 0.15)}


def default_recipe(schema: Schema) -> Recipe:
    text, bias = defaults.SEVERAL if schema.multilabel else defaults.ONE
    text = tuple(value * (family in schema.families) for family in FAMILIES for value in text[family])
    columns = tuple(text if column.kind == "text" else _TABLE[column.kind] for column in schema.columns)
    return Recipe(columns, bias if schema.has_text else (1.0, 0.0))


def prior_for(terms: Terms, contests: Contests, trial: Trial) -> Prior:
    schema = terms.tally.schema
    mean = terms.vector(default_recipe(schema))
    ridge, lowest = np.full(terms.width, TABLE_RIDGE), np.zeros(terms.width)
    ridge[terms.bias], lowest[terms.bias] = BIAS_RIDGE, -np.inf
    spreads = _spreads(contests) if schema.has_text else ridge
    texts = {(p.start, p.stop) for c, p in zip(schema.columns, terms.places, strict=True) if c.kind == "text"}
    for start, stop in texts:
        families = spreads[start:stop].reshape(len(FAMILIES), -1).clip(0.1)
        # The spread of a term of size says only how balanced the classes are today.
        families[:, _native.CELL_TERMS :] = families[:, : _native.CELL_TERMS].mean(axis=1, keepdims=True)
        ridge[start:stop] = TEXT_RIDGE * families.ravel() ** 2
        lowest[start:stop] = -np.inf
    precision = np.diag(ridge)
    for start, stop in texts:  # Let a column's coefficients grow or shrink together, nearly freely.
        pull = (ridge * mean)[start:stop]
        precision[start:stop, start:stop] -= np.outer(pull, pull) / (
            (pull * mean[start:stop]).sum() + SCALE_RIDGE
        )
    return Prior(mean, precision, lowest)


def _spreads(contests: Contests) -> Floats:
    """How far each term differs between the candidates of a contest, as a root mean square."""
    some = contests.terms[:: max(len(contests.terms) // 500, 1)].astype(np.float64)
    some = some - some.mean(axis=1 if some.shape[1] > 1 else 0, keepdims=True)
    spreads: Floats = np.sqrt((some**2).mean(axis=(0, 1)))
    return spreads
