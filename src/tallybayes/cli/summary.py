"""A model in a few lines, for the commands that make, change or describe one."""

from collections.abc import Iterator

from tallybayes.errors import count_of
from tallybayes.kinds import KINDS
from tallybayes.model.model import Model

_MAX_NAMES = 40


def describe_size(model: Model) -> str:
    nouns = ("label", "labels") if model.schema.multilabel else ("class", "classes")
    rule = model.settings.rule + (", refined" if model.refinement else "")
    return f"{count_of(model.n_rows, 'row')}, {count_of(len(model.classes), *nouns)}, rule {rule}"


def describe_columns(model: Model) -> Iterator[str]:
    for kind in KINDS:
        if names := [column.name for column in model.schema.columns if column.kind == kind]:
            more = f" and {len(names) - _MAX_NAMES:,} more" if len(names) > _MAX_NAMES else ""
            yield f"Read as {kind}: {', '.join(names[:_MAX_NAMES])}{more}"


def describe_estimate(model: Model) -> Iterator[str]:
    if (estimate := model.estimate) is None:
        return
    method = "held out" if estimate.holdout or model.refinement else "each left out in turn"
    what = "accuracy" if estimate.micro_f1 is None else "accuracy (all of a row's labels right)"
    yield (
        f"Estimated {what}: {estimate.accuracy:.1%} (95% interval {estimate.low:.1%} to {estimate.high:.1%}) "
        f"on data like this, from {count_of(estimate.sample_rows, 'row')} {method}"
    )
    if estimate.micro_f1 is not None:
        yield f"Estimated micro-F1: {estimate.micro_f1:.3f}"
    if model.settings.precision is not None:
        target = model.settings.precision
        yield f"At a precision of {target:g}, expects to answer {estimate.coverage:.1%} of rows"
