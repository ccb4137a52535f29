"""Keeping a recipe that was tuned on a few rows from holding back a model that has since learned many."""

from tallybayes.model.weights import Recipe
from tallybayes.tally import Tally
from tallybayes.tuning.prior import make_default_recipe

_ENOUGH_ROWS = 1000  # A recipe that was tuned on this many rows suits any more of them.
_GROWTH = 2  # A recipe holds until the model has so many times the rows that it was tuned at.


def adapt_recipe(recipe: Recipe, tally: Tally, tuned_rows: float, sample_rows: int) -> Recipe:
    """Return the recipe for a tally that had `tuned_rows` rows when it was tuned on `sample_rows` of them.

    A few rows cannot show that any column says something, so their recipe ignores the columns. As the model
    outgrows those rows, the recipe moves toward the default one. Forgetting moves it back.
    """
    tuned = recipe.as_tuned or recipe
    trust = max(sample_rows / _ENOUGH_ROWS, _GROWTH * tuned_rows / max(tally.totals.all_rows, 1e-300))
    if trust >= 1:
        return tuned
    default = make_default_recipe(tally.schema)

    def mix(ours: tuple[float, ...], theirs: tuple[float, ...]) -> tuple[float, ...]:
        return tuple(trust * a + (1 - trust) * b for a, b in zip(ours, theirs, strict=True))

    return Recipe(
        tuple(map(mix, tuned.columns, default.columns)),
        mix(tuned.bias, default.bias),
        {label: trust * offset for label, offset in tuned.offsets.items()},
        as_tuned=tuned,
    )
