"""What the recipe is expected to be before any rows are seen, and how firmly."""

from collections.abc import Callable

import numpy as np

from tallybayes import _native
from tallybayes._util.typing import Floats
from tallybayes.features.schema import Schema
from tallybayes.kinds.column import AnyColumn
from tallybayes.kinds.crosses import CrossesColumn, can_be_crossed
from tallybayes.kinds.interfaces import FAMILIES
from tallybayes.kinds.text.default_coefficients import ONE_LABEL_BIAS, SEVERAL_LABELS_BIAS
from tallybayes.kinds.vector import VectorColumn
from tallybayes.model.weights import Recipe
from tallybayes.tuning.choice_sets import ChoiceSets, weigh_for_fit
from tallybayes.tuning.loo.auto import DesignMatrix
from tallybayes.tuning.loo.rows import HoldoutRows
from tallybayes.tuning.regression import GaussianPrior

# A ridge is the precision with which a coefficient is drawn toward its default.
_TABLE_RIDGE = 4.0
_BIAS_RIDGE = 4.0
_TEXT_RIDGE = 1.0  # For terms that have been scaled to a spread of 1.
_FEW_ROWS = 2000  # At this many rows the ridge of text is doubled, and with fewer it grows further.
_SMALL_CLASS_RIDGE = 10.0
_SCALE_RIDGE = 1.0  # For a factor that is common to all of a text column's coefficients.
_TEXT_BESIDE_VECTORS = 0.4  # Words and vectors tell much the same, so the words then count for less.
_BESIDE_CROSSES = 0.2  # Crosses tell much of what their columns do, which then count for less.
_CROSS_RIDGE_PER_ROW = 0.02
_VECTOR_RIDGE = 100.0  # For terms that have been scaled to a spread of 1, and divided by the number of rows.
_FEW_VECTORS = 16  # At this many rows, the expected coefficients of a vector are halved.
_UNTESTED_ROWS = 8  # Vectors get the trust of this many rows, even if no row can be left out.
_RIGID = 1e4
_MIN_SCALE = 0.02
_SIGNIFICANT = 3.0  # In standard errors.


def make_default_recipe(schema: Schema) -> Recipe:
    columns = tuple(column.default_coefficients(schema.multilabel) for column in schema.columns)
    if any(column.sources for column in schema.columns):
        columns = tuple(
            tuple(_BESIDE_CROSSES * value for value in values) if can_be_crossed(column) else values
            for column, values in zip(schema.columns, columns, strict=True)
        )
    if not schema.has_text:
        return Recipe(columns, (1.0, 0.0))
    if schema.has_vectors:
        columns = tuple(
            tuple(_TEXT_BESIDE_VECTORS * value for value in values) if column.is_text else values
            for column, values in zip(schema.columns, columns, strict=True)
        )
    return Recipe(columns, SEVERAL_LABELS_BIAS if schema.multilabel else ONE_LABEL_BIAS)


def make_prior(design: DesignMatrix, sets: ChoiceSets, rows: HoldoutRows) -> GaussianPrior:
    """Draw the coefficients toward the default recipe, and keep them from reading the labels.

    A left-out row's own class is always one count short, and a negative coefficient could detect that. So a
    column's coefficients stay at or above zero. Only those of text may take any sign, and only once the
    default recipe has shown that the text says something. Until then they can only shrink together.
    """
    tally, bias = design.tally, design.bias_block
    mean = design.to_vector(make_default_recipe(tally.schema))
    precision, lower_bounds = np.diag(np.full(design.width, _TABLE_RIDGE)), np.zeros(design.width)

    # A row that leaves a class of a few rows distorts it, and more such rows only repeat the distortion.
    share_leaving = len(tally.classes) * rows.removed_weight.mean() / tally.totals.all_rows
    distortion = _SMALL_CLASS_RIDGE * len(rows) * min(share_leaving, 1) ** 2
    precision[bias, bias] *= (_BIAS_RIDGE + distortion) / _TABLE_RIDGE
    lower_bounds[bias] = -np.inf

    for block in _find_blocks(design, lambda column: isinstance(column, CrossesColumn)):
        # The search chose the crosses to suit these very rows, so more rows do not free their coefficients.
        precision[block, block] += _CROSS_RIDGE_PER_ROW * len(rows) * np.eye(block.stop - block.start)

    text_blocks = _find_blocks(design, lambda column: column.is_text)
    spreads = sets.measure_spreads() if text_blocks or tally.schema.has_vectors else np.zeros(0)
    for block in _find_blocks(design, lambda column: isinstance(column, VectorColumn)):
        # A vector has so many coordinates that a few rows can always be told apart, and prove little.
        n_rows = np.count_nonzero(weigh_for_fit(rows, tally.totals)) + _UNTESTED_ROWS
        mean[block] *= n_rows / (n_rows + _FEW_VECTORS)
        precision[block, block] += np.diag(_VECTOR_RIDGE / n_rows * spreads[block] ** 2)
    for block in text_blocks:
        scales, expected = _scale_text_terms(spreads[block], tally.schema.multilabel), mean[block]
        ridge = (_TEXT_RIDGE + _FEW_ROWS / len(rows) + distortion) * scales**2
        lower_bounds[block] = -np.inf
        if not _beats_chance(sets, block, expected):
            ridge *= _RIGID
            largest = int((ridge * expected * abs(expected)).argmax())
            lower_bounds[block.start + largest] = _MIN_SCALE * expected[largest]
        # The rank-one part leaves the block nearly free to grow or shrink as a whole.
        pull = ridge * expected
        common_scale = np.outer(pull, pull) / ((pull * expected).sum() + _SCALE_RIDGE + distortion)
        precision[block, block] = np.diag(ridge) - common_scale
    return GaussianPrior(mean, precision, lower_bounds)


def _find_blocks(design: DesignMatrix, is_wanted: Callable[[AnyColumn], bool]) -> list[slice]:
    """Return where the terms of some columns are. Tied columns share a block, which is listed once."""
    blocks = zip(design.tally.schema.columns, design.blocks, strict=True)
    return list({block.start: block for column, block in blocks if is_wanted(column)}.values())


def _scale_text_terms(spreads: Floats, multilabel: bool) -> Floats:
    """Return the typical size of each of a text column's terms."""
    by_family = spreads.reshape(len(FAMILIES), -1).clip(0.1)
    if not multilabel:  # The spread of a term of class size says only how even the classes happen to be.
        by_family[:, _native.ENTRY_TERMS :] = by_family[:, : _native.ENTRY_TERMS].mean(axis=1, keepdims=True)
    return by_family.ravel()


def _beats_chance(sets: ChoiceSets, block: slice, coefficients: Floats) -> bool:
    """Tell whether this block of terms favours the right candidates by more than chance would."""
    scores = np.einsum("nmt,t->nm", sets.terms[:, :, block], coefficients.astype(np.float32))
    weights = sets.weights
    if not weights.sum():
        return False
    if scores.shape[1] == 1:
        centred = scores[:, 0] - np.average(scores[:, 0], weights=weights)
        leads = centred * (np.average(sets.targets, weights=weights) - sets.targets)
    else:
        leads = scores[np.arange(len(scores)), sets.targets] - scores.mean(axis=1)
    return bool((weights * leads).sum() > _SIGNIFICANT * np.sqrt(((weights * leads) ** 2).sum()))
