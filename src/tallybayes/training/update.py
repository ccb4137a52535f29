"""Learning, forgetting, merging, relabelling and tuning again. Each returns a new model."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from tallybayes._util.typing import Label
from tallybayes.errors import TallyError, notice, quote_all
from tallybayes.features.label_types import cast_label, fits_int64
from tallybayes.io.convert import to_builtin
from tallybayes.model.model import Model
from tallybayes.model.targets import Targets, move_labels, split_precision
from tallybayes.tally import Tally
from tallybayes.training.growth import adapt_recipe, refit_if_outgrown
from tallybayes.training.labelled_source import LabelledSource
from tallybayes.training.notices import report_lookalikes
from tallybayes.training.recount import count_for, read_tuning_rows, subtract_learned
from tallybayes.tuning.tune import tune


def learn(model: Model, rows: LabelledSource) -> Model:
    tally = model.require_tally("learn").plus(added := count_for(model, rows).tally)
    _report_new_classes(model, tally)
    return refit_if_outgrown(_with_tally(model, tally), rows, added)


def forget(model: Model, rows: LabelledSource) -> Model:
    tally = model.require_tally("forget")
    return _with_tally(
        model, subtract_learned(tally, count_for(model, rows).tally, "forget", "Nothing has changed")
    )


def merge(models: Sequence[Model]) -> Model:
    """Add up the models' counts. The result has the settings and the recipe of the one with most rows."""
    tallies = [model.require_tally("merge") for model in models]
    for tally in tallies[1:]:
        if difference := tallies[0].schema.find_difference(tally.schema):
            raise TallyError(f"cannot merge models with different schemas: {difference}")
    most_rows = max(model.n_rows for model in models)
    largest = [index for index, model in enumerate(models) if model.n_rows == most_rows]
    # The digest breaks a tie, so that the order of the models does not matter.
    leader = min(largest, key=lambda index: tallies[index].digest) if len(largest) > 1 else largest[0]
    merged = tallies.pop(leader)
    for tally in tallies:
        merged = merged.plus(tally)
    by_column = zip(merged.schema.columns, *(tally.schema.columns for tally in tallies), strict=True)
    columns = tuple(column.merge(others) for column, *others in by_column)
    merged = replace(merged, schema=replace(merged.schema, columns=columns))
    if len({model.settings.rule for model in models}) > 1:
        notice(f"the models have different rules; the merged one has {models[leader].settings.rule!r}")
    _report_new_classes(models[leader], merged)
    return _with_tally(models[leader], merged)


def relabel(model: Model, names: Mapping[Any, Any], as_text: bool = False) -> Model:
    """Rename classes, all at once. With `as_text`, the names may stand for labels of any type."""
    tally = model.require_tally("relabel")
    renames = _check_renames(tally.classes, names, as_text)
    renamed = {label: renames.get(label, label) for label in tally.classes}
    if len({type(label) for label in renamed.values()}) > 1:
        raise TallyError(
            "labels must stay all text or all whole numbers; rename every class, or none, to text"
        )
    if tally.schema.multilabel and len(set(renamed.values())) < len(renamed):
        raise TallyError(
            "cannot join classes where a row may have several labels: one that has both would count twice. "
            "Join them in the data, and train again"
        )
    smallest_first = [label for _, label in sorted(zip(tally.rows.tolist(), tally.classes, strict=False))]
    return _move_classes(model, tally.relabel(renames), {label: renamed[label] for label in smallest_first})


def retune(
    model: Model,
    rows: LabelledSource,
    precision: object = None,
    holdout: bool = False,
    *,
    recall: object = None,
    cost: object = None,
    reject: object = None,
) -> Model:
    """Tune again, on rows that the model has learned or, with `holdout`, on rows that it has not.

    The targets that are given are added to the model's own, or take their place.
    """
    tally, settings = model.require_tally("tune"), model.settings
    plain, by_class = split_precision(precision)
    asked = Targets.from_arguments(by_class, recall, cost, reject).match(
        tally.classes, tally.schema.multilabel
    )
    settings = replace(
        settings, precision=plain or settings.precision, targets=settings.targets.update(asked)
    )
    return tune(tally, settings, read_tuning_rows(model, tally, rows, holdout), rows.threads)


def _with_tally(model: Model, tally: Tally) -> Model:
    """Return the model with other counts. A class that has gone leaves no trace."""
    recipe = adapt_recipe(model, tally)
    if len(tally.classes) < len(model.classes):
        return _move_classes(replace(model, recipe=recipe), tally, {label: label for label in tally.classes})
    return model.with_counts(tally, recipe)


def _move_classes(model: Model, tally: Tally, new_names: Mapping[Label, Label]) -> Model:
    """Return a model of `tally`, in which what was set for each class in `new_names` has its new name.

    Classes that come to share a name add up their priors, and keep what was tuned for the last of them.
    """
    settings = replace(model.settings, targets=model.settings.targets.relabel(new_names))
    recipe, estimate = model.recipe, model.estimate
    if not isinstance(settings.prior, str):
        prior: dict[Label, float] = {}
        for old, share in settings.prior.items():
            if old in new_names:
                prior[new_names[old]] = prior.get(new_names[old], 0.0) + share
        settings = replace(settings, prior=prior)
    if recipe is not None:
        if (as_tuned := recipe.as_tuned) is not None:
            as_tuned = replace(as_tuned, offsets=move_labels(as_tuned.offsets, new_names))
        recipe = replace(recipe, offsets=move_labels(recipe.offsets, new_names), as_tuned=as_tuned)
    if estimate is not None:
        outcomes = move_labels(estimate.outcomes, new_names)
        plain_accuracy = estimate.plain_accuracy if outcomes else None
        estimate = replace(estimate, outcomes=outcomes, plain_accuracy=plain_accuracy)
    return Model(tally, settings, recipe, model.thresholds.relabel(new_names), estimate)


def _report_new_classes(model: Model, tally: Tally) -> None:
    if len(tally.classes) == len(model.classes):
        return
    if not isinstance(model.settings.prior, str):
        new = sorted(set(tally.classes) - set(model.classes))
        notice(f"the prior does not name {quote_all(new)}, which will have its share of the rows")
    report_lookalikes(tally.classes)


def _check_renames(classes: tuple[Label, ...], names: Mapping[Any, Any], as_text: bool) -> dict[Label, Label]:
    if not isinstance(names, Mapping):
        raise TallyError("relabel takes a mapping, such as {'old': 'new'}")
    renames = {to_builtin(old): to_builtin(new) for old, new in names.items()}
    if as_text and classes:
        renames = {cast_label(old, classes[0]): new for old, new in renames.items()}
        try:
            renames = {old: cast_label(new, classes[0]) for old, new in renames.items()}
        except TallyError:
            if len(renames) < len(classes):  # Labels may become text only if they all do.
                raise
    if unknown := [old for old in renames if old not in classes]:
        raise TallyError(f"the model has no class {quote_all(unknown)}; it has {quote_all(classes)}")
    for new in renames.values():
        if new == "" or not (isinstance(new, str) or (isinstance(new, int) and fits_int64(new))):
            raise TallyError(f"{new!r} cannot be a label, which is text or a whole number")
    return renames
