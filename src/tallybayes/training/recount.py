"""Counting rows for a model that exists already: to learn them, to forget them or to tune on them."""

from tallybayes._native import NegativeCount
from tallybayes.errors import TallyError, notice, quote_all
from tallybayes.features.label_types import joined_labels_hint
from tallybayes.model.model import Model
from tallybayes.tally import Tally
from tallybayes.training.count import CountResult, count_on_threads
from tallybayes.training.labelled_source import LabelledSource
from tallybayes.training.notices import report_skipped
from tallybayes.tuning.loo.rows import HoldoutRows


def count_for(model: Model, rows: LabelledSource, keep_sample: bool = False) -> CountResult:
    spec, batches = rows.open(model, keep_sample)
    counted = count_on_threads(spec.extract(batches), spec, rows.threads)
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
    counted = count_for(model, rows, keep_sample=True)
    if not counted.sample or not tally.classes:
        raise TallyError("cannot tune: there are no labelled rows")
    if not holdout:
        advice = "Learn them first, or pass --holdout (holdout=True in Python)"
        subtract_learned(tally, counted.tally, "tune on", advice)
    elif tally.schema.has_text and tally.could_contain(counted.tally):  # A table's values recur by nature.
        notice("the model seems to have learned these rows; if so, --holdout makes it too sure of itself")
    if unknown := sorted(set(counted.tally.classes) - set(tally.classes)):
        notice(f"the model has no class {quote_all(unknown)}, so it cannot be right about those rows")
    return counted.sample.to_holdout(tally.schema, tally.classes, are_counted=not holdout)
