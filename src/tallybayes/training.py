"""From a source of rows to a new model."""

import shlex
from dataclasses import dataclass

from tallybayes import cluster
from tallybayes.counting import Count, Job, Source
from tallybayes.errors import TallyError, listed, notice
from tallybayes.features import inference
from tallybayes.features.schema import Label
from tallybayes.model import Model
from tallybayes.plan import Plan
from tallybayes.tuning.sample import Sample
from tallybayes.tuning.tune import tuned


@dataclass(frozen=True, eq=False)
class Trained:
    model: Model
    sample: Sample | None
    """The rows that it was tuned on, if it was."""


def train(source: Source, plan: Plan) -> Trained:
    settings = plan.settings
    counted = count(source, plan, settings.rule == "auto" or settings.precision is not None)
    tally, sample = counted.tally, counted.sample
    settings = settings.for_classes(tally.classes, tally.schema.multilabel)
    if sample is None:
        return Trained(Model(tally, settings), None)
    return Trained(tuned(tally, settings, sample.trial(tally.schema, tally.classes)), sample)


def count(source: Source, plan: Plan, sampled: bool) -> Count:
    """Decide the schema and count the rows, in one pass."""
    layout = plan.layout
    schema, batches = inference.infer(layout, source.batches(layout.wanted, only=bool(layout.kinds)))
    counted = cluster.count(source, batches, Job(schema, sampled), plan)
    report_skipped(counted.skipped)
    classes = counted.tally.classes
    if not classes:
        raise TallyError(
            f"there is nothing to learn from: no row has a label in {schema.label!r} and a weight"
        )
    if len(classes) == 1 and not schema.multilabel:
        notice(f"all rows have the label {listed(classes)}, so that is every answer until another is learned")
    report_lookalikes(classes)
    return counted


def report_skipped(rows: int) -> None:
    if rows:
        notice(f"skipped {rows:,} row{'s' * (rows > 1)} with an empty label")


def report_lookalikes(classes: tuple[Label, ...]) -> None:
    """Give notice of labels that differ only in case or in how an accent is stored."""
    import unicodedata

    alike: dict[str, list[str]] = {}
    for label in classes:
        if isinstance(label, str):
            alike.setdefault(unicodedata.normalize("NFD", label.casefold()), []).append(label)
    for *others, last in [labels for labels in alike.values() if len(labels) > 1][:5]:
        renames = " ".join(shlex.quote(f"{label}={last}") for label in others)
        notice(
            f"the labels {listed([*others, last])} look alike but are separate classes; "
            f"to join them, run: tallybayes relabel MODEL {renames}"
        )
