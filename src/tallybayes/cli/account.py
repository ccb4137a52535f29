"""A model in a few lines, for the commands that make, change or describe one."""

from collections.abc import Iterator

from tallybayes.cli.console import counted
from tallybayes.model import Model

_MOST_NAMES = 40


def size(model: Model) -> str:
    classes = counted(len(model.classes), *(("label",) if model.schema.multilabel else ("class", "classes")))
    rule = model.settings.rule + (", refined" if model.refinement else "")
    return f"{counted(model.body.total, 'row')}, {classes}, rule {rule}"


def columns(model: Model) -> Iterator[str]:
    for kind in ("text", "category", "number"):
        if names := [column.name for column in model.schema.columns if column.kind == kind]:
            more = f" and {len(names) - _MOST_NAMES:,} more" if len(names) > _MOST_NAMES else ""
            yield f"Read as {kind}: {', '.join(names[:_MOST_NAMES])}{more}"


def estimate(model: Model) -> Iterator[str]:
    if (made := model.estimate) is None:
        return
    method = "held out" if made.holdout or model.refinement else "each left out in turn"
    what = "accuracy" if made.micro_f1 is None else "accuracy (all of a row's labels right)"
    yield (
        f"Estimated {what}: {made.accuracy:.1%} (95% interval {made.low:.1%} to {made.high:.1%}) "
        f"on data like this, from {counted(made.sample, 'row')} {method}"
    )
    if made.micro_f1 is not None:
        yield f"Estimated micro-F1: {made.micro_f1:.3f}"
    if model.settings.precision is not None:
        yield f"At a precision of {model.settings.precision:g}, expects to answer {made.coverage:.1%} of rows"
