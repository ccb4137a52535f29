"""Finding wrong labels: each row is judged by a model that has not seen it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from tallybayes import counting, training
from tallybayes._native import NegativeCount
from tallybayes._util.threads import ordered_map
from tallybayes._util.typing import Flags, Floats, Ints
from tallybayes.answers import Answers, answered
from tallybayes.counting import Job, Rows, Source
from tallybayes.counts import TokenCounts, as_tokens
from tallybayes.decisions import Decisions
from tallybayes.errors import TallyError, listed, notice
from tallybayes.features.rows import Examples
from tallybayes.io import format_column, header
from tallybayes.io.batch import Batch
from tallybayes.io.buffered import BufferedSource
from tallybayes.io.writers import output_columns
from tallybayes.linear import best
from tallybayes.model import Model
from tallybayes.plan import Plan
from tallybayes.tally import Tally
from tallybayes.tuning.expectation import default_recipe
from tallybayes.tuning.judges import BlendJudge, Judge, NamedJudge
from tallybayes.tuning.named import stretches
from tallybayes.tuning.named_tokens import Bag
from tallybayes.tuning.sample import Sample
from tallybayes.tuning.trial import Trial
from tallybayes.tuning.tune import tuned

COLUMNS = ("row", "predicted", "probability", "words")


@dataclass(frozen=True, eq=False)
class Verdicts:
    """What the model makes of some rows."""

    answers: Answers
    doubts: Floats
    """The log-odds against each row's label: infinite if the model lacks it, and NaN if the row has none."""
    disputed: Flags
    """Which rows the model would label otherwise."""
    words: list[str]


@dataclass(frozen=True, eq=False)
class Audit:
    model: Model
    rows: BufferedSource
    verdicts: Verdicts

    def batches(self) -> Iterator[tuple[Batch, dict[str, output_columns.OutputColumn]]]:
        """The rows and their added `COLUMNS`, the most doubtful first, and those without a label last."""
        verdicts = self.verdicts
        for rows, batch in self.rows.reorder(np.argsort(-verdicts.doubts, kind="stable")):
            answers = verdicts.answers.taken(rows).columns(self.model.classes)
            words = [verdicts.words[row] for row in rows.tolist()]
            cells = rows + 1, answers["predicted"], answers["probability"], words
            yield batch, dict(zip(COLUMNS, cells, strict=True))

    def table(self) -> Any:
        tables = []
        for batch, ours in self.batches():
            assert batch.raw_rows is not None
            names, cells = zip(*batch.raw_rows.all_fields(), strict=True)
            if taken := [name for name in names if name in ours]:
                raise TallyError(
                    f"the data already has a column {listed(taken)}, which audit adds; rename it"
                )
            arrays = [
                format_column.from_python(column) if isinstance(column, list) else column for column in cells
            ]
            arrays += map(output_columns.to_arrow, ours.values())
            tables.append(pa.Table.from_arrays(arrays, header.deduplicate([*names, *ours])))
        return pa.concat_tables(tables, promote_options="permissive")


def afresh(source: Source, plan: Plan) -> Audit:
    """Train on the rows, and judge each without itself."""
    held = BufferedSource(source.batches(plan.layout.wanted), plan.layout.template.label)
    model = training.train(held, replace(plan, refine=False, cluster=None)).model
    examples = [examples for _, examples, _ in Job(model.schema, classes=model.classes).examples(held.stored)]
    return _audit(model, held, examples, plan.threads)


def by_model(model: Model, rows: Rows) -> Audit:
    """Judge each row by the model, without the row if the model has learned it."""
    refined = model.refinement is not None
    tally = replace(model, refinement=None).tally("audit")
    job, batches = rows.read(model, sampled=refined, only=False)
    held = BufferedSource(batches, job.schema.label)
    examples = [examples for _, examples, _ in job.examples(held.stored)]
    counted = counting.count(held.stored, job, rows.threads)
    learned = counted.sample
    try:
        tally.minus(counted.tally)
    except NegativeCount:
        examples, learned = _as_learned(examples, tally), None
    if refined:
        notice("a row cannot be taken out of a refinement, so the audit uses the model's counts alone")
        model = _unrefined(model, tally, learned)
    return _audit(model, held, examples, rows.threads)


def _unrefined(model: Model, tally: Tally, learned: Sample | None) -> Model:
    """A model of the counts alone. Its own recipe will not do: refining scaled that, perhaps to nothing."""
    settings = replace(model.settings, precision=None)
    if learned is None or not len(learned.hashes):
        return Model(tally, settings, default_recipe(tally.schema), model.policy)
    return tuned(tally, settings, learned.trial(tally.schema, tally.classes))


def _as_learned(batches: list[Examples], tally: Tally) -> list[Examples]:
    """Rows that the tally cannot all hold, with no weight on those that it seems not to.

    Counts can show that a row was not learned, never that it was. A text whose every feature has been counted
    for its label is taken to be learned, unless such texts are so few that chance explains them.
    """
    weights = [0 * examples.weights for examples in batches]
    if tally.schema.has_text:
        likely = [examples.weights * _may_be_learned(examples, tally) for examples in batches]
        weights = likely if sum(part.sum() for part in likely) >= tally.total / 2 else weights
    learned = sum(map(np.count_nonzero, weights))
    rest = sum(np.count_nonzero(examples.weights) for examples in batches) - learned
    notice(
        f"the model has not learned {rest:,} of these rows, so it scores those as they are"
        if learned and rest
        else "some rows repeat more often than the model has learned them; one copy is left out at a time"
        if learned
        else "these are not the rows that the model has learned, so it scores them as they are"
    )
    return [replace(examples, weights=part) for examples, part in zip(batches, weights, strict=True)]


def _may_be_learned(examples: Examples, tally: Tally) -> Flags:
    """Which rows could each be taken out of the tally, and leave no count below zero."""
    possible, trial = ~_strange(examples, tally), Trial.of(examples, tally)
    for start, stop in stretches(trial.values, tally):
        values, own = trial.part(start, stop, tally)
        for column, counts, cells in zip(tally.schema.columns, tally.columns, values, strict=True):
            tokens = cells if isinstance(counts, TokenCounts) else as_tokens(cells, counts.dropped)
            for family, table in enumerate(counts.counted):
                bag = Bag.of(table, tokens, tally.schema.reading(column), family, False, own)
                for some, _, left in bag.blocks():
                    possible[start + bag.rows[some][(left < 0).any(axis=1)]] = False
    return possible


def _strange(examples: Examples, tally: Tally) -> Flags:
    """Which rows have a label that the tally lacks."""
    labels = examples.labels
    return np.bincount(labels.rows, labels.indices(tally.classes) < 0, len(examples)) > 0


def _audit(model: Model, held: BufferedSource, batches: list[Examples], threads: int) -> Audit:
    tally, settings, recipe = model.tally("audit"), model.settings, model.recipe
    if not sum(map(len, batches)):
        raise TallyError("there are no rows to audit")
    sharpness = model.scoring.sharpness
    judge = NamedJudge(tally, settings) if recipe is None else BlendJudge(tally, settings, recipe)
    parts = (examples.part(*rows) for examples in batches for rows in stretches(examples.values, tally))
    found = list(ordered_map(partial(_verdicts, model, sharpness, judge), parts, threads))
    verdicts = Verdicts(
        Answers.joined([part.answers for part in found]),
        np.concatenate([part.doubts for part in found]),
        np.concatenate([part.disputed for part in found]),
        [words for part in found for words in part.words],
    )
    return Audit(model, held, verdicts)


def _verdicts(model: Model, sharpness: float, judge: Judge, examples: Examples) -> Verdicts:
    trial = Trial.of(examples, judge.tally)
    decisions = Decisions(*judge.scores(trial), sharpness, model.policy, model.cutoffs)
    truth, strange = trial.truth(len(model.classes)), _strange(examples, judge.tally)
    labelled = truth.any(axis=1) | strange | (examples.weights > 0)
    doubts, favoured, against = (_several if model.schema.multilabel else _one)(decisions, truth, labelled)
    return Verdicts(
        answered(decisions, 1),
        np.where(strange, np.inf, np.where(labelled, doubts, np.nan)),
        strange | (labelled & (decisions.chosen() != truth).any(axis=1)),
        judge.reasons(trial, favoured, against),
    )


def _one(decisions: Decisions, truth: Flags, labelled: Flags) -> tuple[Floats, Ints, Ints]:
    """Each row's doubt, and the two classes to explain: the predicted against the given, or the runner-up."""
    odds, favoured = decisions.scores * decisions.sharpness, decisions.best()
    doubts = np.logaddexp.reduce(np.where(truth, -np.inf, odds), axis=1) - (odds * truth).sum(axis=1)
    rivals = np.where(truth, np.inf, odds)
    rivals[np.arange(len(odds)), favoured] = -np.inf
    return doubts, favoured, best(rivals)


def _several(decisions: Decisions, truth: Flags, labelled: Flags) -> tuple[Floats, Ints, Ints]:
    """A row is as doubtful as its worst label, given or withheld. That one is explained if it is disputed."""
    assert decisions.cutoffs is not None
    margins, chosen = decisions.scores * decisions.sharpness - decisions.cutoffs, decisions.chosen()
    doubts, disputed = np.where(truth, -margins, margins), (chosen != truth) & labelled[:, None]
    label = np.where(disputed.any(axis=1), best(np.where(disputed, doubts, -np.inf)), decisions.best())
    given, none = chosen[np.arange(len(label)), label], truth.shape[1]
    return doubts.max(axis=1), np.where(given, label, none), np.where(given, none, label)
