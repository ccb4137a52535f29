"""A model in a few lines, for the commands that make, change or describe one."""

from collections.abc import Iterator

from tallybayes.errors import count_of, quote
from tallybayes.inspection.class_sizes import find_commonest_class
from tallybayes.kinds import list_flags
from tallybayes.kinds.column import list_inputs
from tallybayes.kinds.crosses import count_crosses
from tallybayes.model.model import AccuracyEstimate, Model
from tallybayes.model.settings import Settings

_MAX_NAMES = 40


def describe_size(model: Model) -> str:
    """Give the rows and the classes, and say how the model was trained unless that was the default way."""
    nouns = ("label", "labels") if model.schema.multilabel else ("class", "classes")
    size = f"{count_of(model.n_rows, 'row')}, {count_of(len(model.classes), *nouns)}"
    if model.settings.rule != Settings.rule:
        return f"{size}, trained with --rule {model.settings.rule}"
    return f"{size}, trained with --refine" if model.refinement else size


def describe_columns(model: Model) -> Iterator[str]:
    for kind in list_flags():
        if names := list_inputs(model.schema.columns, kind):
            more = f" and {len(names) - _MAX_NAMES:,} more" if len(names) > _MAX_NAMES else ""
            yield f"Read as {kind}: {', '.join(names[:_MAX_NAMES])}{more}"
    if (encoder := model.schema.encoder) is not None:
        yield f"Text is also embedded by {encoder.name}"
    if n_crosses := count_crosses(model.schema.columns):
        yield f"Interactions: {count_of(n_crosses, 'cross', 'crosses')} of columns"


def describe_estimate(model: Model) -> Iterator[str]:
    if (estimate := model.estimate) is None:
        return
    what = "accuracy" if estimate.micro_f1 is None else "accuracy (all of a row's labels right)"
    yield (
        f"Estimated {what}: {estimate.accuracy:.1%} on new rows like these "
        f"(95% interval {estimate.low:.1%} to {estimate.high:.1%})"
    )
    if estimate.micro_f1 is not None:
        yield f"Estimated micro-F1: {estimate.micro_f1:.3f}"
    elif model.classes:
        commonest = find_commonest_class(model)
        yield (
            f"Baseline: always answering {quote(model.classes[commonest])} is right on "
            f"{model.state.rows[commonest] / model.n_rows:.1%} of the training rows"
        )
    if (target := model.settings.precision) is not None:
        yield (
            f"Expects to be sure of {estimate.coverage:.1%} of rows, so that at least {100 * target:g}% of "
            "the sure answers are right"
        )
    yield _describe_method(model, estimate)


def _describe_method(model: Model, estimate: AccuracyEstimate) -> str:
    """Say which rows the estimate came from, and what they were predicted from."""
    schema, basis = model.schema, estimate.basis
    drawn = " drawn at random" if "random" in basis else ""
    if estimate.holdout:
        return f"Measured on {count_of(estimate.sample_rows, 'row')}{drawn} held out from training"
    rows = count_of(estimate.sample_rows, "training row") + drawn
    others = f" with another {quote(schema.group)}" if "group" in basis else ""
    if "time" in basis:
        return (
            f"Measured by predicting {rows} of the latest by {quote(schema.time)} from earlier rows{others}"
        )
    unseen = ", which no search for interactions saw," if count_crosses(schema.columns) else ""
    return f"Measured by predicting {rows}{unseen} " + (
        f"from rows{others}" if others else "as if they were new"
    )
