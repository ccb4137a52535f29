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

_ENOUGH_TEXTS, _ENOUGH_TABLE_ROWS = 1000, 200  # A recipe that was tuned on so many rows suits any more.
_GROWTH = 2  # A recipe holds until the model has so many times the rows that it was tuned at.
_MIN_REFIT_ROWS, _REFIT_GROWTH = 500, 10


def adapt_recipe(model: Model, tally: Tally) -> Recipe | None:
    """Return the model's recipe for other counts. As those outgrow it, it moves toward the default one."""
    if (recipe := model.recipe) is None:
        return None
    tuned, trust = recipe.as_tuned or recipe, _measure_trust(model, tally)
    if trust >= 1:
        return tuned
    if recipe.is_refitted:
        return recipe
    default = make_default_recipe(tally.schema)

    def mix(ours: tuple[float, ...], theirs: tuple[float, ...]) -> tuple[float, ...]:
        return tuple(trust * a + (1 - trust) * b for a, b in zip(ours, theirs, strict=True))

    return Recipe(
        tuple(map(mix, tuned.columns, default.columns)),
        mix(tuned.bias, default.bias),
        {label: trust * offset for label, offset in tuned.offsets.items()},
        as_tuned=tuned,
    )


def refit_if_outgrown(model: Model, rows: LabelledSource, n_rows: float) -> Model:
    """Fit a new recipe on rows that the model has just learned, if they are nearly all that it has."""
    recipe, tally = model.recipe, model.state
    is_most = n_rows >= max(_MIN_REFIT_ROWS, (1 - 1 / _REFIT_GROWTH) * model.n_rows)
    if recipe is None or recipe.as_tuned is None or not is_most or not rows.source.rereadable:
        return model
    sample = count_for(model, rows, keep_sample=True).sample
    assert sample is not None and isinstance(tally, Tally)
    refitted, _ = fit_recipe(tally, model.settings, sample.to_holdout(tally.schema, tally.classes))
    return replace(model, recipe=replace(refitted, as_tuned=recipe.as_tuned, is_refitted=True))


def _measure_trust(model: Model, tally: Tally) -> float:
    """Return the share that the tuned recipe deserves. It is 1 or more until the recipe is outgrown."""
    if (estimate := model.estimate) is None:
        return 1.0
    schema = tally.schema
    # An estimate may rest on only some of the rows that the recipe was fitted on.
    is_from_some = estimate.basis or any(column.sources for column in schema.columns)
    fitted_rows = estimate.model_rows if is_from_some else estimate.sample_rows
    enough = _ENOUGH_TEXTS if schema.has_text or schema.has_vectors else _ENOUGH_TABLE_ROWS
    return max(fitted_rows / enough, _GROWTH * estimate.model_rows / max(tally.totals.all_rows, 1e-300))
