"""How well a model does on labelled rows. They are read once, a part at a time."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NotRequired, TypedDict

import numpy as np

from tallybayes._util.typing import Flags, Floats, Ints, Label
from tallybayes.errors import TallyError, notice, quote_all
from tallybayes.features.examples import Examples
from tallybayes.features.label_types import check_class_count, joined_labels_hint, sort_labels
from tallybayes.inspection.class_sizes import find_commonest_class, find_rarer_class
from tallybayes.inspection.info import to_count
from tallybayes.inspection.ranking import Curve, open_ranking
from tallybayes.io.batch import Batch
from tallybayes.model.decisions import Decisions
from tallybayes.model.model import Model
from tallybayes.training.labelled_source import LabelledSource
from tallybayes.training.notices import report_skipped

CALIBRATION_BINS = 15
_MAX_LOSS = -float(np.log(np.finfo(np.float64).eps))  # Probabilities are clipped, as in scikit-learn.


class ClassMetrics(TypedDict):
    precision: float
    recall: float
    f1: float
    rows: float
    auc: float | None
    """The area under the ROC curve of the class's probability. It needs rows with the class, and without."""
    average_precision: float | None
    """It is None, as `auc` is, if no row has the class or the model lacks it."""


class Metrics(TypedDict):
    """The fields of `test --json`. A row counts as much as its weight, and all shares are fractions of 1."""

    rows: float
    accuracy: float
    """With several labels a row, the share of rows whose labels are all right."""
    baseline: float
    """The accuracy of always answering the commonest class of the training rows."""
    micro_f1: NotRequired[float]
    """It is there only if a row may have several labels."""
    macro_f1: float
    auc: float | None
    """The mean over the classes that have one or, in a model of two, that of the rarer in training."""
    average_precision: float | None
    """Likewise."""
    log_loss: float
    ece: float
    """The expected calibration error of the top label."""
    coverage: float
    """The share of rows that are sure."""
    precision: float | None
    """The accuracy of the sure rows, or None if there are none."""
    per_class: dict[Label, ClassMetrics]
    """It has each label that some row has or was given."""


@dataclass(frozen=True, eq=False)
class ScoredRows:
    """Some consecutive labelled rows, with what the model made of them."""

    batch: Batch
    start: int
    """Where in the batch they start."""
    examples: Examples
    decisions: Decisions
    probabilities: Floats
    given: Flags
    """Which labels the model gave, by row and class."""
    truth: Flags
    """Which labels the rows have, likewise."""
    unknown_labels: Ints
    """The indices, within `examples.labels`, of the labels that the model lacks."""
    is_right: Flags


class MetricSums:
    """The weighted sums that the metrics are made of. Their size follows the classes, and not the rows."""

    def __init__(self, model: Model) -> None:
        self._classes, self._multilabel = model.classes, model.schema.multilabel
        self.rows = self._right = self._sure = self._sure_and_right = self._loss = 0.0
        self._commonest, self._rarer = find_commonest_class(model), find_rarer_class(model)
        self._of_commonest = 0.0
        self._hits, self._given, self._true = np.zeros((3, len(model.classes)))
        self.unknown_labels: dict[Label, float] = {}
        """How many rows have each label that the model lacks."""
        self.reliability = np.zeros((3, CALIBRATION_BINS))
        """By bin of the top label's probability: the rows, their summed probability, and the right rows."""

    @property
    def accuracy(self) -> float:
        return self._right / self.rows

    def add(self, part: ScoredRows) -> None:
        weights, labels, is_sure = part.examples.weights, part.examples.labels, part.decisions.is_sure()
        self.rows += float(weights.sum())
        self._right += float(weights[part.is_right].sum())
        self._sure += float(weights[is_sure].sum())
        self._sure_and_right += float(weights[is_sure & part.is_right].sum())
        has_one_label = np.bincount(labels.rows, minlength=len(weights)) == 1
        self._of_commonest += float(weights[has_one_label & part.truth[:, self._commonest]].sum())
        for sums, flags in (
            (self._hits, part.given & part.truth),
            (self._given, part.given),
            (self._true, part.truth),
        ):
            rows, classes = np.divmod(np.flatnonzero(flags), len(sums))
            sums += np.bincount(classes, weights[rows], len(sums))

        unknown = np.bincount(labels.codes[part.unknown_labels], weights[labels.rows[part.unknown_labels]])
        for code in np.flatnonzero(unknown):
            label = labels.classes[code]
            self.unknown_labels[label] = self.unknown_labels.get(label, 0.0) + float(unknown[code])
        check_class_count(len(self.unknown_labels))

        probabilities = part.probabilities
        if self._multilabel:
            losses = _log_loss(np.where(part.truth, probabilities, 1 - probabilities)).sum(axis=1)
            self._loss += float(unknown.sum()) * _MAX_LOSS
        else:
            losses = _log_loss(probabilities.sum(axis=1, where=part.truth))
        self._loss += float((losses * weights).sum())

        top = np.arange(len(weights)), part.decisions.best()
        bins = (np.ceil(probabilities[top] * CALIBRATION_BINS).astype(np.int64) - 1).clip(
            0, CALIBRATION_BINS - 1
        )
        summed = weights, weights * probabilities[top], weights * part.truth[top]
        self.reliability += [np.bincount(bins, each, CALIBRATION_BINS) for each in summed]

    def to_metrics(self, curves: Mapping[Label, Curve]) -> Metrics:
        by_class = np.column_stack([self._hits, self._given, self._true]).tolist()
        counts = dict(zip(self._classes, by_class, strict=True))
        counts.update({label: [0.0, 0.0, rows] for label, rows in self.unknown_labels.items()})
        per_class = {
            label: _measure_class(counts[label], curves.get(label))
            for label in sort_labels(counts)
            if any(counts[label])
        }
        pooled = _measure_class(list(map(sum, zip(*counts.values(), strict=True))), None)
        ranked = [own for label, own in per_class.items() if self._rarer in (None, label)]
        metrics = Metrics(
            rows=to_count(self.rows),
            accuracy=self.accuracy,
            baseline=self._of_commonest / self.rows,
            micro_f1=pooled["f1"],
            macro_f1=_divide(sum(each["f1"] for each in per_class.values()), len(per_class)),
            auc=_average(own["auc"] for own in ranked),
            average_precision=_average(own["average_precision"] for own in ranked),
            log_loss=self._loss / self.rows / (len(counts) if self._multilabel else 1),
            ece=float(abs(self.reliability[1] - self.reliability[2]).sum()) / self.rows,
            coverage=self._sure / self.rows,
            precision=self._sure_and_right / self._sure if self._sure else None,
            per_class=per_class,
        )
        if not self._multilabel:  # With one label a row, it is only the accuracy again.
            del metrics["micro_f1"]
        return metrics


def evaluate(model: Model, rows: LabelledSource) -> Metrics:
    sums, curves = sum_and_rank(model, rows)
    return sums.to_metrics(curves)


def measure_accuracy(model: Model, rows: LabelledSource) -> float:
    """Return the accuracy alone, which needs no ranking of the rows."""
    return sum_metrics(model, rows).accuracy


def sum_and_rank(
    model: Model, rows: LabelledSource, *watchers: Callable[[ScoredRows], None]
) -> tuple[MetricSums, dict[Label, Curve]]:
    """Read the rows once, and show each part of them to the `watchers` too."""
    with open_ranking(model) as ranking:

        def rank(part: ScoredRows) -> None:
            ranking.add(part.examples, part.probabilities, part.truth)

        return sum_metrics(model, rows, rank, *watchers), ranking.trace_curves()


def sum_metrics(model: Model, rows: LabelledSource, *watchers: Callable[[ScoredRows], None]) -> MetricSums:
    sums = MetricSums(model)
    for part in _score_rows(model, rows):
        sums.add(part)
        for watch in watchers:
            watch(part)
    if not sums.rows:
        raise TallyError("there are no labelled rows to test on")
    if unknown := sums.unknown_labels:
        notice(f"the model has no class {quote_all(sort_labels(unknown))}; rows so labelled count as wrong")
        if model.schema.multilabel and (hint := joined_labels_hint(unknown, model.classes)):
            notice(hint)
    return sums


def _score_rows(model: Model, rows: LabelledSource) -> Iterator[ScoredRows]:
    spec, batches = rows.open(model)
    all_skipped = 0
    for batch, examples, skipped in replace(spec, keep_misfit_labels=True).extract(batches):
        all_skipped += skipped
        start = 0
        for decisions in model.map_decisions(lambda part: part, examples.values, rows.threads):
            stop = start + len(decisions.scores)
            yield _compare_with_labels(model, batch, start, examples[start:stop], decisions)
            start = stop
    report_skipped(all_skipped)


def _compare_with_labels(
    model: Model, batch: Batch, start: int, examples: Examples, decisions: Decisions
) -> ScoredRows:
    rows, classes = examples.labels.rows, examples.labels.to_indices(model.classes)
    given, unknown = decisions.given(), np.flatnonzero(classes < 0)
    truth = np.zeros(given.shape, bool)
    truth[rows[classes >= 0], classes[classes >= 0]] = True
    is_right = (given == truth).all(axis=1)
    is_right[rows[unknown]] = False
    return ScoredRows(
        batch, start, examples, decisions, decisions.probabilities(), given, truth, unknown, is_right
    )


def _log_loss(probabilities: Floats) -> Floats:
    losses: Floats = -np.log(probabilities.clip(np.exp(-_MAX_LOSS)))
    return losses


def _measure_class(counts: Sequence[float], curve: Curve | None) -> ClassMetrics:
    hits, given, true = counts
    return ClassMetrics(
        precision=_divide(hits, given),
        recall=_divide(hits, true),
        f1=_divide(2 * hits, given + true),
        rows=to_count(true),
        auc=None if curve is None else curve.auc,
        average_precision=None if curve is None else curve.average_precision,
    )


def _average(figures: Iterable[float | None]) -> float | None:
    known = [figure for figure in figures if figure is not None]
    return sum(known) / len(known) if known else None


def _divide(part: float, total: float) -> float:
    return part / total if total else 0.0
