"""Finding wrong labels: each row is scored by a model that has not seen it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa

from tallybayes._util.progress import start_stage
from tallybayes._util.threads import ordered_map
from tallybayes._util.typing import Flags, Floats
from tallybayes.errors import TallyError, notice, quote_all
from tallybayes.features.examples import Examples
from tallybayes.features.schema import Schema
from tallybayes.io import format_column, header
from tallybayes.io.batch import Batch
from tallybayes.io.buffered import BufferedSource
from tallybayes.io.source import Source
from tallybayes.io.writers.output_columns import OutputColumn, to_arrow
from tallybayes.kinds.classes import ClassPairs
from tallybayes.kinds.interfaces import Contributions
from tallybayes.linear import argmax_last
from tallybayes.model.decisions import Decisions
from tallybayes.model.model import Model
from tallybayes.model.predictions import Predictions
from tallybayes.tally import Tally
from tallybayes.training.count import CountSpec, count_on_threads
from tallybayes.training.labelled_source import LabelledSource
from tallybayes.training.options import TrainOptions
from tallybayes.training.train import train_model
from tallybayes.tuning.loo import LeaveOneOut, make_leave_one_out
from tallybayes.tuning.loo.rows import HoldoutRows, split_for_leave_one_out
from tallybayes.tuning.prior import make_default_recipe
from tallybayes.tuning.sample import Sample
from tallybayes.tuning.tune import tune

MAX_REASONS = 5


@dataclass(frozen=True, eq=False)
class LabelIssues:
    """What the model makes of some rows, each without itself."""

    predictions: Predictions
    error_odds: Floats
    """The log-odds against each row's label: infinite if the model lacks it, and NaN if the row has none."""
    is_disputed: Flags
    """Which rows the model would label otherwise."""
    reasons: list[str]
    """The words and values that most favour each row's predicted label."""

    @property
    def n_labelled(self) -> int:
        return int(np.count_nonzero(~np.isnan(self.error_odds)))


@dataclass(frozen=True, eq=False)
class Audit:
    model: Model
    source: BufferedSource
    issues: LabelIssues

    def batches(self, prefix: str = "") -> Iterator[tuple[Batch, dict[str, OutputColumn]]]:
        """Yield the rows and the columns to add to them: the most doubtful first, and the unlabelled last."""
        issues = self.issues
        for rows, batch in self.source.reorder(np.argsort(-issues.error_odds, kind="stable")):
            answers = issues.predictions.take(rows).to_columns(self.model.classes)
            added: dict[str, OutputColumn] = {
                "row": rows + 1,
                "predicted": answers["predicted"],
                "probability": answers["probability"],
                "words": [issues.reasons[row] for row in rows.tolist()],
            }
            yield batch, {prefix + name: column for name, column in added.items()}

    def to_table(self) -> pa.Table:
        tables = []
        for batch, added in self.batches():
            assert batch.raw_rows is not None
            names, columns = zip(*batch.raw_rows.all_fields(), strict=True)
            if taken := [name for name in names if name in added]:
                raise TallyError(
                    f"the data already has a column {quote_all(taken)}, which audit adds; rename it"
                )
            arrays = [
                format_column.from_python(cells) if isinstance(cells, list) else cells for cells in columns
            ]
            arrays += map(to_arrow, added.values())
            tables.append(pa.Table.from_arrays(arrays, header.deduplicate([*names, *added])))
        return pa.concat_tables(tables, promote_options="permissive")


def audit_untrained(source: Source, options: TrainOptions) -> Audit:
    """Train a model on the rows, and score each without itself."""
    buffered = BufferedSource(options.columns.read(source, all_columns=True), options.columns.template.label)
    model = train_model(buffered, replace(options, refine=False, cluster=None)).model
    spec = CountSpec(model.schema, known_classes=model.classes)
    return _audit(model, buffered, [part.examples for part in spec.extract(buffered.stored)], options.threads)


def audit_model(model: Model, rows: LabelledSource) -> Audit:
    """Score each row by a model that exists, without the row if the model has learned it."""
    tally, is_refined = model.require_tally("audit", allow_refined=True), model.refinement is not None
    spec, batches = rows.open(model, keep_sample=is_refined, only=False)
    buffered = BufferedSource(batches, spec.schema.label)
    labelled = list(spec.extract(buffered.stored))
    parts, counted = [part.examples for part in labelled], count_on_threads(labelled, spec, rows.threads)
    learned_sample = counted.sample
    if not tally.could_contain(counted.tally):
        parts, learned_sample = _unweigh_unlearned(parts, tally), None
    if is_refined:
        notice("a row cannot be taken out of a refinement, so the audit uses the model's counts alone")
        model = _drop_refinement(model, tally, learned_sample)
    return _audit(model, buffered, parts, rows.threads)


def _drop_refinement(model: Model, tally: Tally, learned_sample: Sample | None) -> Model:
    """Make a model of the counts alone. It needs a new recipe, because refining scaled the old one."""
    settings = replace(model.settings, precision=None)
    if not learned_sample:
        return Model(tally, settings, make_default_recipe(tally.schema), model.thresholds)
    return tune(tally, settings, learned_sample.to_holdout(tally.schema, tally.classes))


def _unweigh_unlearned(parts: list[Examples], tally: Tally) -> list[Examples]:
    """Give a weight of 0 to the rows that the tally seems not to hold, so that they are not subtracted.

    Counts can show that a row was not learned, but never that it was. A text whose every feature has been
    counted for its label is taken to be learned, unless such texts are so few that chance explains them.
    """
    weights = [0 * part.weights for part in parts]
    if tally.schema.has_text:
        likely = [part.weights * _may_be_learned(part, tally) for part in parts]
        if sum(each.sum() for each in likely) >= tally.totals.all_rows / 2:
            weights = likely
    n_learned = sum(map(np.count_nonzero, weights))
    n_others = sum(np.count_nonzero(part.weights) for part in parts) - n_learned
    if not n_learned:
        notice("these are not the rows that the model has learned, so it scores them as they are")
    elif n_others:
        notice(f"the model has not learned {n_others:,} of these rows, so it scores those as they are")
    else:
        notice("some rows repeat more often than the model has learned them; one copy is left out at a time")
    return [replace(part, weights=each) for part, each in zip(parts, weights, strict=True)]


def _may_be_learned(examples: Examples, tally: Tally) -> Flags:
    """Return which rows could each be taken out of the tally, and leave no count below zero."""
    possible, rows = ~_has_unknown_label(examples, tally), HoldoutRows.from_examples(examples, tally)
    for part in split_for_leave_one_out(rows.values, tally.totals):
        values, removed = rows.take(part, tally.totals)
        for (column, counts), own in zip(tally.columns, values, strict=True):
            possible[part] &= column.could_hold(counts, own, removed)
    return possible


def _has_unknown_label(examples: Examples, tally: Tally) -> Flags:
    labels = examples.labels
    return np.bincount(labels.rows, labels.to_indices(tally.classes) < 0, len(examples)) > 0


def _audit(model: Model, source: BufferedSource, parts: list[Examples], threads: int) -> Audit:
    tally = model.require_tally("audit")
    if not sum(map(len, parts)):
        raise TallyError("there are no rows to audit")
    model.require_classes()
    # A recall or a cost moves answers on purpose, which is no reason to doubt a label.
    model = replace(model, thresholds=replace(model.thresholds, shifts={}))
    start_stage("checking labels")
    find_issues = partial(_find_issues, model, tally, make_leave_one_out(tally, model.settings, model.recipe))
    small_parts = (
        part[rows] for part in parts for rows in split_for_leave_one_out(part.values, tally.totals)
    )
    found = list(ordered_map(find_issues, small_parts, threads))
    issues = LabelIssues(
        Predictions.concat([each.predictions for each in found]),
        np.concatenate([each.error_odds for each in found]),
        np.concatenate([each.is_disputed for each in found]),
        [reasons for each in found for reasons in each.reasons],
    )
    return Audit(model, source, issues)


def _find_issues(model: Model, tally: Tally, leave_one_out: LeaveOneOut, examples: Examples) -> LabelIssues:
    rows = HoldoutRows.from_examples(examples, tally)
    decisions = model.decide_from(leave_one_out.score(rows))
    truth, is_unknown = rows.truth(len(model.classes)), _has_unknown_label(examples, tally)
    is_labelled = truth.any(axis=1) | is_unknown | (examples.weights > 0)
    if model.schema.multilabel:
        error_odds, pairs = _doubt_label_sets(decisions, truth, is_labelled)
    else:
        error_odds, pairs = _doubt_labels(decisions, truth)
    by_column = leave_one_out.find_reasons(rows, pairs, MAX_REASONS)
    return LabelIssues(
        Predictions.from_decisions(decisions),
        np.where(is_unknown, np.inf, np.where(is_labelled, error_odds, np.nan)),
        is_unknown | (is_labelled & (decisions.given() != truth).any(axis=1)),
        [_join_reasons(model.schema, row) for row in zip(*by_column, strict=True)],
    )


def _doubt_labels(decisions: Decisions, truth: Flags) -> tuple[Floats, ClassPairs]:
    """Return the log-odds against each row's label, and the two classes to explain.

    Those are the predicted class against the row's own or, where they are the same, against the runner-up.
    """
    logits, favoured = decisions.logits(), decisions.predicted()
    error_odds = np.logaddexp.reduce(np.where(truth, -np.inf, logits), axis=1) - (logits * truth).sum(axis=1)
    rivals = np.where(truth, np.inf, logits)
    rivals[np.arange(len(logits)), favoured] = -np.inf
    return error_odds, ClassPairs(favoured, argmax_last(rivals))


def _doubt_label_sets(decisions: Decisions, truth: Flags, is_labelled: Flags) -> tuple[Floats, ClassPairs]:
    """A row is as doubtful as its worst label, given or withheld. That one is explained if it is disputed."""
    assert decisions.cutoffs is not None
    margins, given = decisions.logits() - decisions.cutoffs, decisions.given()
    error_odds, is_disputed = np.where(truth, -margins, margins), (given != truth) & is_labelled[:, None]
    worst = argmax_last(np.where(is_disputed, error_odds, -np.inf))
    label = np.where(is_disputed.any(axis=1), worst, decisions.best())
    is_given, no_class = given[np.arange(len(label)), label], truth.shape[1]
    return error_odds.max(axis=1), ClassPairs(
        np.where(is_given, label, no_class), np.where(is_given, no_class, label)
    )


def _join_reasons(schema: Schema, by_column: tuple[Contributions, ...]) -> str:
    """List the strongest of one row's reasons, from all its columns."""
    reasons = [
        (schema.name_feature(column, name), margin)
        for column, contributions in zip(schema.columns, by_column, strict=True)
        for name, margin in contributions
    ]
    return ", ".join(name for name, _ in sorted(reasons, key=lambda reason: -reason[1])[:MAX_REASONS])
