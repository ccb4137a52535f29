"""The judgements behind the report's opening sentences. The template words them."""

from dataclasses import dataclass
from math import hypot, sqrt

from tallybayes._util.typing import Label
from tallybayes.inspection.class_sizes import find_commonest_class, find_rarer_class
from tallybayes.inspection.metrics import Metrics
from tallybayes.model.model import Model

_Z = 1.96  # For 95% intervals.
_SMALL_CHANGE = 0.02  # However many rows there are, a change in accuracy below this is not remarked on.


@dataclass(frozen=True)
class Verdict:
    commonest: Label
    beats_baseline: bool
    """Whether the accuracy is above the baseline by more than chance explains."""
    misses_rarer: bool
    """Whether, of two classes, the model misses most rows of the rarer."""
    change: float
    """The accuracy less the model's estimate of it, or 0 if it has none."""
    has_fallen: bool
    has_risen: bool

    @property
    def is_warning(self) -> bool:
        return self.has_fallen or self.misses_rarer or not self.beats_baseline


def judge_model(model: Model, metrics: Metrics) -> Verdict:
    accuracy, label = metrics["accuracy"], find_rarer_class(model)
    rarer = None if label is None else metrics["per_class"].get(label)
    smoothed = (accuracy * metrics["rows"] + 2) / (metrics["rows"] + 4)  # As in Agresti and Coull's interval.
    test_error = _Z * sqrt(smoothed * (1 - smoothed) / (metrics["rows"] + 4))
    change, limit = 0.0, _SMALL_CHANGE
    if (estimate := model.estimate) is not None:
        change = accuracy - estimate.accuracy
        limit = max(hypot(test_error, (estimate.high - estimate.low) / 2), limit)
    return Verdict(
        commonest=model.classes[find_commonest_class(model)],
        beats_baseline=accuracy - test_error > metrics["baseline"],
        misses_rarer=rarer is not None and rarer["rows"] > 0 and rarer["recall"] < 0.5,
        change=change,
        has_fallen=change < -limit,
        has_risen=change > limit,
    )
