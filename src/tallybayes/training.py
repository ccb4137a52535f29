"""From a source of rows to a new model."""

import shlex
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from tallybayes import cluster, counting
from tallybayes.counting import Count, Job, Source
from tallybayes.errors import TallyError, listed, notice
from tallybayes.features import inference
from tallybayes.features.labels import without_point
from tallybayes.features.rows import Examples
from tallybayes.features.schema import Label
from tallybayes.io import convert
from tallybayes.io.batch import Batch
from tallybayes.io.memory import MemorySource
from tallybayes.model import Model
from tallybayes.plan import Plan
from tallybayes.tuning.assessment import assessed
from tallybayes.tuning.sample import Sample
from tallybayes.tuning.tune import tuned


@dataclass(frozen=True, eq=False)
class Trained:
    model: Model
    sample: Sample | None
    """The rows that it was tuned on, if it was."""


def train(source: Source, plan: Plan) -> Trained:
    if plan.refine:
        return _refined(source, plan)
    settings = plan.settings
    counted = count(source, plan, settings.rule == "auto" or settings.precision is not None)
    tally, sample = counted.tally, counted.sample
    settings = settings.for_classes(tally.classes, tally.schema.multilabel)
    if sample is None:
        return Trained(Model(tally, settings), None)
    return Trained(tuned(tally, settings, sample.trial(tally.schema, tally.classes)), sample)


def _refined(source: Source, plan: Plan) -> Trained:
    from tallybayes.tuning import refining, spill

    if plan.cluster is not None:
        notice("refining needs every row on this machine, so the cluster is not used")
    with spill.scratch() as file:
        spool = spill.Spool(file)
        counted = count(source, plan, True, spool.add)
        tally, sample = counted.tally, counted.sample
        assert sample is not None
        settings = plan.settings.for_classes(tally.classes, tally.schema.multilabel)
        return Trained(assessed(*refining.refined(tally, settings, sample, spool)), sample)


def count(source: Source, plan: Plan, sampled: bool, keep: Callable[[Examples], None] | None = None) -> Count:
    """Decide the schema and count the rows, in one pass. With `keep`, do it here and give it them all."""
    layout = plan.layout
    schema, batches = inference.infer(layout, source.batches(layout.wanted, only=bool(layout.kinds)))
    job = Job(schema, sampled)
    if keep is None:
        counted = cluster.count(source, batches, job, plan)
    else:
        counted = counting.count(_shown(batches, job, keep), job, plan.threads)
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


def _shown(batches: Iterator[Batch], job: Job, keep: Callable[[Examples], None]) -> Iterator[Batch]:
    for batch, examples, _ in job.examples(batches):
        keep(examples)
        yield batch


def report_skipped(rows: int) -> None:
    if rows:
        notice(f"skipped {rows:,} row{'s' * (rows > 1)} with an empty label")


def report_leaks(source: MemorySource, model: Model) -> None:
    """Give notice of evidence that is a copy of the labels."""
    schema = model.schema
    if schema.multilabel or len(model.classes) < 2 or schema.label not in source.extra_columns:
        return
    columns = next(source.batches(schema.names)).columns
    copies = [name for name in schema.names if name in columns]
    for rows in (slice(32), slice(None)):  # The first few rows clear nearly every column.
        if copies:
            labels = convert.to_strings(columns[schema.label][rows]).to_bytes()
            copies = [name for name in copies if convert.to_strings(columns[name][rows]).to_bytes() == labels]
    if copies:
        notice(f"column {listed(copies)} of X equals y, so it gives the answer away; drop it, or use ignore=")


def report_lookalikes(classes: tuple[Label, ...]) -> None:
    """Give notice of labels that differ only in case, in how an accent is stored, or as 1 and 1.0 do."""
    import unicodedata

    alike: dict[str, list[str]] = {}
    for label in classes:
        if isinstance(label, str):
            alike.setdefault(unicodedata.normalize("NFD", without_point(label).casefold()), []).append(label)
    for *others, last in [labels for labels in alike.values() if len(labels) > 1][:5]:
        renames = " ".join(shlex.quote(f"{label}={last}") for label in others)
        notice(
            f"the labels {listed([*others, last])} look alike but are separate classes; "
            f"to join them, run: tallybayes relabel MODEL {renames}"
        )
