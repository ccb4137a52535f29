"""Counting rows for a model that exists already: to learn them, to forget them or to tune on them."""

from collections.abc import Iterator
from dataclasses import replace

from tallybayes._native import NegativeCount
from tallybayes.errors import TallyError, notice, quote_all
from tallybayes.features.context import RANDOM_COLUMN
from tallybayes.features.label_types import joined_labels_hint
from tallybayes.io.batch import Batch
from tallybayes.io.memory import put_back
from tallybayes.model.model import Model
from tallybayes.tally import Tally
from tallybayes.training.count import CountResult, CountSpec, LabelledBatch, count_on_threads
from tallybayes.training.labelled_source import LabelledSource
from tallybayes.training.notices import report_skipped
from tallybayes.tuning.loo.rows import HoldoutRows
from tallybayes.tuning.sample import Sample


def count_for(model: Model, rows: LabelledSource, keep_sample: bool = False) -> CountResult:
    spec, batches = rows.open(model, keep_sample)
    return _count(model, rows, spec, spec.extract(batches))


def _count(
    model: Model, rows: LabelledSource, spec: CountSpec, batches: Iterator[LabelledBatch]
) -> CountResult:
    counted = count_on_threads(batches, spec, rows.threads)
    may_be_unsplit = spec.schema.multilabel and not spec.schema.label_separator and rows.source.from_file
    if may_be_unsplit and (hint := joined_labels_hint(counted.tally.classes, model.classes)):
        raise TallyError(f"{hint}, or to keep it whole, a separator that it lacks")
    report_skipped(counted.skipped)
    return counted


def subtract_learned(tally: Tally, other: Tally, action: str, advice: str) -> Tally:
    try:
        return tally.minus(other)
    except NegativeCount as error:
        raise TallyError(f"cannot {action} rows that the model has not learned: {error}. {advice}") from error


def read_tuning_rows(model: Model, tally: Tally, rows: LabelledSource, holdout: bool) -> HoldoutRows:
    """Return a sample of rows that the model has learned or, with `holdout`, that it has not."""
    from tallybayes.training.spool import Spool, open_temporary_file
    from tallybayes.training.validation import plan_validation

    spec, batches = rows.open(model, keep_sample=True)
    first = [next(batches)]
    # New rows need not be set apart from the model's. But hard ones that were picked still cannot judge it.
    group, time = (
        None if holdout else _find_column(name, first[0]) for name in (spec.schema.group, spec.schema.time)
    )
    reads_context = bool(group or time or RANDOM_COLUMN in first[0].columns)
    spec = replace(spec, schema=replace(spec.schema, group=group, time=time), reads_context=reads_context)
    labelled = spec.extract(put_back(first, batches))
    if reads_context:
        with open_temporary_file() as file:
            spool = Spool(file)
            sample = _check_rows(tally, _count(model, rows, spec, map(spool.keep, labelled)), holdout)
            if (validation := plan_validation(spool, spec.schema, rows.threads)) is not None:
                return validation.make_rows(tally, are_counted=not holdout)
    else:
        sample = _check_rows(tally, _count(model, rows, spec, labelled), holdout)
    return sample.to_holdout(tally.schema, tally.classes, are_counted=not holdout)


def _find_column(name: str | None, batch: Batch) -> str | None:
    """Return the name of a column of groups or times that training had, if these rows have it too."""
    if name is None or name in batch.columns:
        return name
    notice(
        f"{batch.origin} has no column {name!r}, so each row is left out alone and the estimate may be high"
    )
    return None


def _check_rows(tally: Tally, counted: CountResult, holdout: bool) -> Sample:
    """Return the sample of the rows, if they are what the user has said that they are."""
    if not counted.sample or not tally.classes:
        raise TallyError("cannot tune: there are no labelled rows")
    if not holdout:
        advice = "Learn them first, or pass --holdout (holdout=True in Python)"
        subtract_learned(tally, counted.tally, "tune on", advice)
    elif tally.schema.has_text and tally.could_contain(counted.tally):  # A table's values recur by nature.
        notice("the model seems to have learned these rows; if so, --holdout makes it too sure of itself")
    if unknown := sorted(set(counted.tally.classes) - set(tally.classes)):
        notice(f"the model has no class {quote_all(unknown)}, so it cannot be right about those rows")
    return counted.sample
