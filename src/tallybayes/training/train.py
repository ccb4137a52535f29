"""Training a new model: count the rows, and tune on a sample of them."""

from dataclasses import dataclass

from tallybayes.errors import notice
from tallybayes.features.schema import Schema
from tallybayes.io.source import Source
from tallybayes.kinds.crosses import can_have_crosses
from tallybayes.model.model import Model
from tallybayes.training.first_pass import count_for_training
from tallybayes.training.notices import report_leaking_columns, report_presence_columns
from tallybayes.training.options import TrainOptions
from tallybayes.tuning.sample import Sample
from tallybayes.tuning.tune import tune


@dataclass(frozen=True, eq=False)
class Trained:
    model: Model
    sample: Sample | None
    """The rows that the model was tuned on. A classic rule is not tuned unless it has a target."""


def train_model(source: Source, options: TrainOptions) -> Trained:
    trained = _train(source, options)
    report_presence_columns(trained.model)
    report_leaking_columns(trained.model)
    return trained


def _train(source: Source, options: TrainOptions) -> Trained:
    searches = options.interactions and not options.is_like_another
    with count_for_training(source, options, options.settings.needs_tuning, searches) as counted:
        if searches and counted.crossed is None:
            _report_no_crosses(counted.plain.tally.schema)
        best = counted.crossed or counted.plain
        tally, sample = best.tally, best.sample
        settings = options.settings.match_classes(tally.classes, tally.schema.multilabel)
        if sample is None:
            return Trained(Model(tally, settings), None)
        if not options.refine:
            return Trained(tune(tally, settings, counted.make_tuning_rows(best), options.threads), sample)
        from tallybayes.training.refine import refine

        assert counted.spool is not None
        model = refine(tally, settings, sample, counted.spool, counted.validation, options.threads)
        return Trained(model, sample)


def _report_no_crosses(schema: Schema) -> None:
    if can_have_crosses(schema.columns):
        notice("no interactions were kept, as none clearly helped on rows that the search had not seen")
    else:
        notice("no interactions were kept, as they need two or more columns of categories, numbers or dates")
