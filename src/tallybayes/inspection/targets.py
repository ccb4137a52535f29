"""What a model's targets for single classes cost, in words."""

from collections.abc import Iterator

from tallybayes.errors import quote
from tallybayes.model.model import Model


def describe_targets(model: Model) -> Iterator[str]:
    """Yield a line for each target, with what the held-out rows said of it."""
    targets, estimate = model.settings.targets, model.estimate
    if estimate is None:
        return
    for label, outcome in estimate.outcomes.items():
        asked = [f"a recall of {100 * targets.recall[label]:g}%"] if label in targets.recall else []
        asked += [f"a cost of {targets.cost[label]:g}"] if label in targets.cost else []
        if asked:
            yield (
                f"For {' and '.join(asked)} on {quote(label)}: "
                f"recall {_compare(outcome.recall, outcome.plain_recall)}, "
                f"precision {_compare(outcome.precision, outcome.plain_precision)}"
            )
        if label in targets.precision:
            effect = "sure of none of the rows that are given it"
            if outcome.coverage and outcome.sure_precision is not None:
                effect = (
                    f"sure of {outcome.coverage:.1%} of the rows that are given it, "
                    f"and {outcome.sure_precision:.1%} of those are right"
                )
            yield f"For a precision of {100 * targets.precision[label]:g}% on {quote(label)}: {effect}"
    if targets.precision and model.settings.precision is not None and not model.schema.multilabel:
        yield f"The precision of {100 * model.settings.precision:g}% is for the other classes only"
    if (targets.recall or targets.cost) and estimate.plain_accuracy is not None:
        yield f"With these targets: accuracy {_compare(estimate.accuracy, estimate.plain_accuracy)}"
    if targets.reject is not None and model.thresholds.default_min_lead is not None:
        yield f"Gives up at most {100 * targets.reject:g}% of rows like these, to catch unknown classes"


def _compare(share: float | None, plain: float | None) -> str:
    now, before = ("unknown" if each is None else f"{each:.1%}" for each in (share, plain))
    return now if plain is None else f"{now} (unchanged)" if now == before else f"{now} instead of {before}"
