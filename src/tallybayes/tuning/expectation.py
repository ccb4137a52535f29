"""What a recipe is expected to be before any rows are seen, and how firmly."""

import numpy as np

from tallybayes import _native
from tallybayes._util.typing import Floats
from tallybayes.features.schema import FAMILIES, Schema
from tallybayes.tuning import defaults
from tallybayes.tuning.regression import Contests, Prior
from tallybayes.tuning.terms import Terms
from tallybayes.tuning.trial import Trial
from tallybayes.weights.blend import Recipe

TEXT_RIDGE = 1.0  # On terms of unit spread.
FEW_ROWS = 2000  # At this many rows the ridge of text is doubled, and with fewer it grows further.
DISTORTION_RIDGE = 10.0
TABLE_RIDGE = 4.0
BIAS_RIDGE = 4.0
SCALE_RIDGE = 1.0  # On a factor common to all of a text column's coefficients.
_RIGID = 1e4
_LEAST_SCALE = 0.02
_EVIDENT = 3.0  # Standard errors.
_TABLE = {"category": (0.6,), "number": (0.3, 0.1, 0.5, 0.2, 0.15)}


def default_recipe(schema: Schema) -> Recipe:
    every, bias = (
        (defaults.SEVERAL_LABELS, defaults.SEVERAL_LABELS_BIAS)
        if schema.multilabel
        else (defaults.ONE_LABEL, defaults.ONE_LABEL_BIAS)
    )
    text = tuple(value * (FAMILIES[at // _native.TERMS] in schema.families) for at, value in enumerate(every))
    columns = tuple(text if column.kind == "text" else _TABLE[column.kind] for column in schema.columns)
    return Recipe(columns, bias if schema.has_text else (1.0, 0.0))


def prior_for(terms: Terms, contests: Contests, trial: Trial) -> Prior:
    """A held-out row's own class is always one count short, and a negative coefficient could read that.

    So a table's coefficients stay at or above zero. Those of text may take any sign, but only once the
    default recipe has shown that the text says something; until then they can only shrink together.
    """
    schema = terms.tally.schema
    mean = terms.vector(default_recipe(schema))
    precision, lowest = np.diag(np.full(terms.width, TABLE_RIDGE)), np.zeros(terms.width)
    # A row that leaves a class of a few rows distorts it, and more such rows only repeat the distortion.
    rows, leaving = len(trial), len(terms.tally.classes) * trial.taken.mean() / terms.tally.total
    distortion = DISTORTION_RIDGE * rows * min(leaving, 1) ** 2
    precision[terms.bias, terms.bias] *= (BIAS_RIDGE + distortion) / TABLE_RIDGE
    lowest[terms.bias] = -np.inf
    texts = {
        at.start: at for column, at in zip(schema.columns, terms.places, strict=True) if column.kind == "text"
    }
    spreads = contests.spreads() if texts else None
    for place in texts.values():
        assert spreads is not None
        families = spreads[place].reshape(len(FAMILIES), -1).clip(0.1)
        if not schema.multilabel:  # The spread of a term of size says only how even the classes are today.
            families[:, _native.ENTRY_TERMS :] = families[:, : _native.ENTRY_TERMS].mean(
                axis=1, keepdims=True
            )
        ridge, expected = (TEXT_RIDGE + FEW_ROWS / rows + distortion) * families.ravel() ** 2, mean[place]
        lowest[place] = -np.inf
        if not _is_evident(contests, place, expected):
            ridge *= _RIGID
            largest = int((ridge * expected * abs(expected)).argmax())
            lowest[place.start + largest] = _LEAST_SCALE * expected[largest]
        pull = ridge * expected
        precision[place, place] = np.diag(ridge) - np.outer(pull, pull) / (
            (pull * expected).sum() + SCALE_RIDGE + distortion
        )
    return Prior(mean, precision, lowest)


def _is_evident(contests: Contests, place: slice, coefficients: Floats) -> bool:
    """Whether these terms favour the winners by more than chance would."""
    scores = np.einsum("nmt,t->nm", contests.terms[:, :, place], coefficients.astype(np.float32))
    masses = contests.masses
    if not masses.sum():
        return False
    if scores.shape[1] == 1:
        centred = scores[:, 0] - np.average(scores[:, 0], weights=masses)
        leads = centred * (np.average(contests.winners, weights=masses) - contests.winners)
    else:
        leads = scores[np.arange(len(scores)), contests.winners] - scores.mean(axis=1)
    return bool((masses * leads).sum() > _EVIDENT * np.sqrt(((masses * leads) ** 2).sum()))
