"""How well a model does on labelled rows, worked out a few rows at a time."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from tallybayes._util import limits
from tallybayes._util.typing import Flags, Floats, Ints
from tallybayes.counting import Rows
from tallybayes.decisions import Decisions
from tallybayes.errors import TallyError, listed, notice
from tallybayes.features.labels import in_order, run_together, too_many_classes
from tallybayes.features.rows import Examples
from tallybayes.features.schema import Label
from tallybayes.io.batch import Batch
from tallybayes.model import Model
from tallybayes.summary import whole
from tallybayes.training import report_skipped

BINS = 15
_MOST_LOSS = -float(np.log(np.finfo(np.float64).eps))  # Probabilities are clipped, as in scikit-learn.


@dataclass(frozen=True)
class ClassScore:
    precision: float
    recall: float
    f1: float
    rows: float


@dataclass(frozen=True, eq=False)
class Evaluation:
    """Rows count by their weights, and all shares are fractions."""

    rows: float
    accuracy: float
    """With several labels a row, the share of rows whose labels are all right."""
    micro_f1: float | None
    """Only where a row may have several labels."""
    macro_f1: float
    log_loss: float
    ece: float
    coverage: float
    precision: float | None
    """The accuracy of the sure rows, if there are any."""
    per_class: dict[Label, ClassScore]
    """The labels that some row has or was given."""
    reliability: Floats
    """By bin of the top label's probability: the rows, the sum of that probability, and the right rows."""

    def to_dict(self) -> dict[str, Any]:
        """The fields of `test --json`."""
        hidden = ("reliability", "micro_f1") if self.micro_f1 is None else ("reliability",)
        return {name: value for name, value in asdict(self).items() if name not in hidden}


@dataclass(frozen=True, eq=False)
class Outcomes:
    """A few consecutive rows, with what the model made of them."""

    batch: Batch
    start: int
    """Where in the batch they start."""
    examples: Examples
    decisions: Decisions
    given: Flags
    """By row and class."""
    truth: Flags
    strangers: Ints
    """The places in `examples.labels` of the labels that the model lacks."""
    right: Flags

    @staticmethod
    def of(model: Model, batch: Batch, start: int, examples: Examples, decisions: Decisions) -> "Outcomes":
        rows, codes = examples.labels.rows, examples.labels.indices(model.classes)
        given, strangers = decisions.chosen(), np.flatnonzero(codes < 0)
        truth = np.zeros(given.shape, bool)
        truth[rows[codes >= 0], codes[codes >= 0]] = True
        right = (given == truth).all(axis=1)
        right[rows[strangers]] = False
        return Outcomes(batch, start, examples, decisions, given, truth, strangers, right)


def evaluate(model: Model, rows: Rows, watch: Callable[[Outcomes], None] | None = None) -> Evaluation:
    """Score the model in one pass over the rows. `watch` is shown each part of them."""
    totals = _Totals(model)
    for outcomes in _outcomes(model, rows):
        totals.add(outcomes)
        if watch is not None:
            watch(outcomes)
    if not totals.rows:
        raise TallyError("there are no labelled rows to test on")
    if totals.strangers:
        notice(
            f"the model has no class {listed(in_order(totals.strangers))}; rows so labelled count as wrong"
        )
        if model.schema.multilabel and (message := run_together(totals.strangers, model.classes)):
            notice(message)
    return totals.evaluation()


def _outcomes(model: Model, rows: Rows) -> Iterator[Outcomes]:
    job, batches = rows.read(model)
    unlabelled = 0
    for batch, examples, skipped in replace(job, lenient=True).examples(batches):
        unlabelled += skipped
        start = 0
        for decisions in model.each_part(examples.values, lambda part: part, rows.threads):
            stop = start + len(decisions.scores)
            yield Outcomes.of(model, batch, start, examples.part(start, stop), decisions)
            start = stop
    report_skipped(unlabelled)


class _Totals:
    """Weighted sums, whose size follows the classes and not the rows."""

    def __init__(self, model: Model) -> None:
        self.classes, self.multilabel = model.classes, model.schema.multilabel
        self.rows = self.right = self.sure = self.sure_and_right = self.loss = 0.0
        self.hits, self.given, self.held = np.zeros((3, len(self.classes)))
        self.strangers: dict[Label, float] = {}
        self.reliability = np.zeros((3, BINS))

    def add(self, part: Outcomes) -> None:
        weights, labels, sure = part.examples.weights, part.examples.labels, part.decisions.sure()
        self.rows += float(weights.sum())
        self.right += float(weights[part.right].sum())
        self.sure += float(weights[sure].sum())
        self.sure_and_right += float(weights[sure & part.right].sum())
        for sums, flags in (
            (self.hits, part.given & part.truth),
            (self.given, part.given),
            (self.held, part.truth),
        ):
            rows, classes = np.divmod(np.flatnonzero(flags), len(sums))
            sums += np.bincount(classes, weights[rows], len(sums))

        lacking = np.bincount(labels.codes[part.strangers], weights[labels.rows[part.strangers]])
        for code in np.flatnonzero(lacking):
            label = labels.classes[code]
            self.strangers[label] = self.strangers.get(label, 0.0) + float(lacking[code])
        if len(self.strangers) > limits.CLASSES:
            raise too_many_classes()

        probabilities = part.decisions.probabilities()
        if self.multilabel:
            losses = _loss(np.where(part.truth, probabilities, 1 - probabilities)).sum(axis=1)
            self.loss += float(lacking.sum()) * _MOST_LOSS
        else:
            losses = _loss(probabilities.sum(axis=1, where=part.truth))
        self.loss += float((losses * weights).sum())

        top = np.arange(len(weights)), part.decisions.best()
        bins = (np.ceil(probabilities[top] * BINS).astype(np.int64) - 1).clip(0, BINS - 1)
        summed = weights, weights * probabilities[top], weights * part.truth[top]
        self.reliability += [np.bincount(bins, each, BINS) for each in summed]

    def evaluation(self) -> Evaluation:
        counts = dict(
            zip(self.classes, np.column_stack([self.hits, self.given, self.held]).tolist(), strict=True)
        )
        counts.update({label: [0.0, 0.0, held] for label, held in self.strangers.items()})
        per_class = {label: _score(*counts[label]) for label in in_order(counts) if any(counts[label])}
        pooled = _score(*map(sum, zip(*counts.values(), strict=True)))
        return Evaluation(
            rows=whole(self.rows),
            accuracy=self.right / self.rows,
            micro_f1=pooled.f1 if self.multilabel else None,
            macro_f1=_share(sum(score.f1 for score in per_class.values()), len(per_class)),
            log_loss=self.loss / self.rows / (len(counts) if self.multilabel else 1),
            ece=float(abs(self.reliability[1] - self.reliability[2]).sum()) / self.rows,
            coverage=self.sure / self.rows,
            precision=self.sure_and_right / self.sure if self.sure else None,
            per_class=per_class,
            reliability=self.reliability,
        )


def _loss(probabilities: Floats) -> Floats:
    losses: Floats = -np.log(probabilities.clip(np.exp(-_MOST_LOSS)))
    return losses


def _score(hits: float, given: float, held: float) -> ClassScore:
    return ClassScore(_share(hits, given), _share(hits, held), _share(2 * hits, given + held), whole(held))


def _share(part: float, total: float) -> float:
    return part / total if total else 0.0
