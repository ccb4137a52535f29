"""Learning, forgetting, merging, relabelling and tuning. Each gives a new model, and leaves the old whole."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from tallybayes import counting
from tallybayes._native import NegativeCount
from tallybayes.counting import Count, Rows
from tallybayes.errors import TallyError, listed, notice
from tallybayes.features.labels import like, run_together
from tallybayes.features.schema import Label
from tallybayes.io.convert import to_builtin
from tallybayes.io.files import FileSource
from tallybayes.model import Model
from tallybayes.settings import checked_precision
from tallybayes.tally import Tally
from tallybayes.training import report_lookalikes, report_skipped
from tallybayes.tuning.tune import tuned


def learn(model: Model, rows: Rows) -> Model:
    tally = model.tally("learn")
    grown = tally.plus(_count(model, rows).tally)
    if len(grown.classes) > len(tally.classes):
        _report_new_classes(model, grown)
    return _with(model, grown)


def forget(model: Model, rows: Rows) -> Model:
    tally = model.tally("forget")
    return _with(model, _less(tally, _count(model, rows).tally, "forget", "Nothing has changed"))


def merge(models: Sequence[Model]) -> Model:
    """All the counts, under the settings and recipe of the model with most rows."""
    tallies = [model.tally("merge") for model in models]
    for tally in tallies[1:]:
        if difference := tallies[0].schema.difference(tally.schema):
            raise TallyError(f"cannot merge models with different schemas: {difference}")
    most = max(tally.total for tally in tallies)
    largest = [at for at, tally in enumerate(tallies) if tally.total == most]
    leader = min(largest, key=lambda at: tallies[at].digest) if len(largest) > 1 else largest[0]
    merged = tallies.pop(leader)
    for tally in tallies:
        merged = merged.plus(tally)
    if len({model.settings.rule for model in models}) > 1:
        notice(f"the models have different rules; the merged one has {models[leader].settings.rule!r}")
    _report_new_classes(models[leader], merged)
    return _with(models[leader], merged)


def relabel(model: Model, names: Mapping[Any, Any], spelled: bool = False) -> Model:
    """Rename classes, all at once. With `spelled`, the names are text that stands for labels of any type."""
    tally = model.tally("relabel")
    renames = _renames(tally.classes, names, spelled)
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
    # A joined class keeps what was tuned for its largest part, and the sum of its parts' priors.
    by_size = [label for _, label in sorted(zip(tally.rows.tolist(), tally.classes, strict=False))]

    def moved(values: Mapping[Label, float]) -> dict[Label, float]:
        return {renamed[label]: values[label] for label in by_size if label in values}

    settings, recipe = model.settings, model.recipe
    if not isinstance(settings.prior, str):
        prior: dict[Label, float] = {}
        for label, share in settings.prior.items():
            prior[renamed[label]] = prior.get(renamed[label], 0.0) + share
        settings = replace(settings, prior=prior)
    recipe = recipe and replace(recipe, offsets=moved(recipe.offsets))
    policy = replace(model.policy, cutoffs=moved(model.policy.cutoffs))
    return Model(tally.relabelled(renames), settings, recipe, policy, model.estimate)


def tune(model: Model, rows: Rows, precision: Any = None, holdout: bool = False) -> Model:
    """Refit on rows that the model has learned or, with `holdout`, on rows that it has not."""
    tally = model.tally("tune")
    settings = replace(model.settings, precision=checked_precision(precision) or model.settings.precision)
    counted = _count(model, rows, sampled=True)
    if counted.sample is None or not len(counted.sample.hashes) or not tally.classes:
        raise TallyError("cannot tune: there are no labelled rows")
    if not holdout:
        _less(tally, counted.tally, "tune on", "Learn them first, or pass --holdout")
    elif _holds(tally, counted.tally):
        notice("the model seems to have learned these rows; if so, --holdout makes it too sure of itself")
    if strangers := sorted(set(counted.tally.classes) - set(tally.classes)):
        notice(f"the model has no class {listed(strangers)}, so it cannot be right about those rows")
    return tuned(tally, settings, counted.sample.trial(tally.schema, tally.classes, not holdout))


def report_if_tuning_is_due(model: Model) -> bool:
    if (made := model.estimate) is None or not model.tuning_is_due:
        return False
    then = (
        f"{made.rows:,.0f} row{'s' * (made.rows != 1)} and {made.classes} class{'es' * (made.classes != 1)}"
    )
    notice(
        f"tuning is due: the model was tuned at {then}, and now "
        f"has {model.body.total:,.0f} and {len(model.classes)}. Run `tune` on rows that it has learned"
    )
    return True


def _count(model: Model, rows: Rows, sampled: bool = False) -> Count:
    job, batches = rows.read(model, sampled)
    counted = counting.count(batches, job, rows.threads)
    unsplit = job.schema.multilabel and not job.schema.label_separator and isinstance(rows.source, FileSource)
    if unsplit and (message := run_together(counted.tally.classes, model.classes)):
        raise TallyError(f"{message}, or to keep it whole, a separator that it lacks")
    report_skipped(counted.skipped)
    return counted


def _less(tally: Tally, other: Tally, action: str, advice: str) -> Tally:
    try:
        return tally.minus(other)
    except NegativeCount as error:
        raise TallyError(f"cannot {action} rows that the model has not learned: {error}. {advice}") from error


def _holds(tally: Tally, other: Tally) -> bool:
    try:
        tally.minus(other)
    except NegativeCount:
        return False
    return tally.schema.has_text  # A table's values recur, so its counts say little about its rows.


def _with(model: Model, tally: Tally) -> Model:
    """The model over another tally. A class that has gone leaves no trace."""
    settings, recipe, policy = model.settings, model.recipe, model.policy
    if len(tally.classes) < len(model.classes):
        classes = set(tally.classes)

        def kept(values: Mapping[Label, float]) -> dict[Label, float]:
            return {label: value for label, value in values.items() if label in classes}

        if not isinstance(settings.prior, str):
            settings = replace(settings, prior=kept(settings.prior))
        recipe = recipe and replace(recipe, offsets=kept(recipe.offsets))
        policy = replace(policy, cutoffs=kept(policy.cutoffs))
    return Model(tally, settings, recipe, policy, model.estimate)


def _report_new_classes(model: Model, tally: Tally) -> None:
    new = sorted(set(tally.classes) - set(model.classes))
    if new and not isinstance(model.settings.prior, str):
        notice(f"the prior does not name {listed(new)}, which will have its share of the rows")
    if new:
        report_lookalikes(tally.classes)


def _renames(classes: tuple[Label, ...], names: Mapping[Any, Any], spelled: bool) -> dict[Label, Label]:
    if not isinstance(names, Mapping):
        raise TallyError("relabel takes a mapping, such as {'old': 'new'}")
    renames = {to_builtin(old): to_builtin(new) for old, new in names.items()}
    if spelled and classes:
        renames = {like(old, classes[0]): new for old, new in renames.items()}
        try:
            renames = {old: like(new, classes[0]) for old, new in renames.items()}
        except TallyError:
            if len(renames) < len(classes):  # Labels become text only if they all do.
                raise
    if strangers := [old for old in renames if old not in classes]:
        raise TallyError(f"the model has no class {listed(strangers)}; it has {listed(classes)}")
    for new in renames.values():
        if new == "" or not (isinstance(new, str) or (isinstance(new, int) and -(2**63) <= new < 2**63)):
            raise TallyError(f"{new!r} cannot be a label, which is text or a whole number")
    return renames
