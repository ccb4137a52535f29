"""Keeping a recipe that was tuned on a few rows from holding back a model that has since learned many.

A few rows cannot show that any column says something, so their recipe ignores the columns. The recipe as it
was tuned is always kept, so that forgetting the new rows brings it back.
"""

from dataclasses import replace

from tallybayes.model.model import Model
from tallybayes.model.weights import Recipe
from tallybayes.tally import Tally
from tallybayes.training.labelled_source import LabelledSource
from tallybayes.training.recount import count_for
from tallybayes.tuning.blend import fit_recipe
from tallybayes.tuning.prior import make_default_recipe

_ENOUGH_ROWS = 1000  # A recipe that was tuned on so many rows suits any more.
_TABLE_ROWS = 200  # A table's recipe is better than the default one from so many rows on.
_GROWTH = 2  # A recipe holds until the model has so many times the rows that it was tuned at.
_MIN_REFIT_ROWS, _REFIT_GROWTH = 500, 10


def adapt_recipe(model: Model, tally: Tally) -> Recipe | None:
    """Return the model's recipe for other counts. As those outgrow it, it moves toward the default one."""
    if (recipe := model.recipe) is None:
        return None
    tuned, schema = recipe.as_tuned or recipe, tally.schema
    if recipe.is_refitted and _measure_trust(model, tally, _ENOUGH_ROWS) < 1:
        return recipe
    trust = _measure_trust(
        model, tally, _ENOUGH_ROWS if schema.has_text or schema.has_vectors else _TABLE_ROWS
    )
    if trust >= 1:
        return tuned
    default = make_default_recipe(schema)

    def mix(ours: tuple[float, ...], theirs: tuple[float, ...]) -> tuple[float, ...]:
        return tuple(trust * a + (1 - trust) * b for a, b in zip(ours, theirs, strict=True))

    return Recipe(
        tuple(map(mix, tuned.columns, default.columns)),
        mix(tuned.bias, default.bias),
        {label: trust * offset for label, offset in tuned.offsets.items()},
        as_tuned=tuned,
    )


def refit_if_outgrown(model: Model, rows: LabelledSource, added: Tally) -> Model:
    """Fit a new recipe on rows that the model has just learned, if they are nearly all that it has."""
    recipe, tally = model.recipe, model.require_tally("learn")
    if recipe is None or _measure_trust(model, tally, _ENOUGH_ROWS) >= 1:
        return model
    is_most = added.totals.all_rows >= max(_MIN_REFIT_ROWS, (1 - 1 / _REFIT_GROWTH) * model.n_rows)
    if not (is_most and rows.source.rereadable):
        return model
    sample = count_for(model, rows, keep_sample=True).sample
    assert sample is not None
    refitted, _ = fit_recipe(tally, model.settings, sample.to_holdout(tally.schema, tally.classes))
    return replace(model, recipe=replace(refitted, as_tuned=recipe.as_tuned or recipe, is_refitted=True))


def _measure_trust(model: Model, tally: Tally, enough_rows: int) -> float:
    """Return the share that the tuned recipe deserves. It is 1 or more until the recipe is outgrown."""
    if (estimate := model.estimate) is None:
        return 1.0
    # An estimate may rest on only some of the rows that the recipe was fitted on.
    is_from_some = estimate.basis or tally.schema.has_crosses
    fitted_rows = estimate.model_rows if is_from_some else estimate.sample_rows
    return max(fitted_rows / enough_rows, _GROWTH * estimate.model_rows / max(tally.totals.all_rows, 1e-300))
