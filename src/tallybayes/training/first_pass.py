"""Reading the rows for a new model: infer the schema, count the rows, and keep them if they are needed."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from tallybayes._util.chunks import chunk_slices
from tallybayes._util.typing import Label
from tallybayes.errors import TallyError, notice, quote_all
from tallybayes.features.context import RANDOM_COLUMN, list_context_columns
from tallybayes.features.extract import no_such_column
from tallybayes.features.inference import infer_schema
from tallybayes.features.schema import Schema
from tallybayes.io.batch import Batch
from tallybayes.io.files import FileSource
from tallybayes.io.memory import put_back
from tallybayes.io.sizes import MAX_BATCH_ROWS
from tallybayes.io.source import Source
from tallybayes.kinds import KINDS
from tallybayes.kinds.crosses import can_have_crosses
from tallybayes.model.refinement import REFINABLE_KINDS
from tallybayes.training.count import CountResult, CountSpec, count_on_threads
from tallybayes.training.date_flags import suggest_date_flags
from tallybayes.training.like import complete_columns
from tallybayes.training.notices import (
    report_leaks,
    report_lookalikes,
    report_skipped,
)
from tallybayes.training.options import TrainOptions
from tallybayes.tuning.loo.rows import HoldoutRows

if TYPE_CHECKING:
    from tallybayes.training.spool import Spool
    from tallybayes.training.validation import Validation


@dataclass(frozen=True, eq=False)
class Counted:
    plain: CountResult
    crossed: CountResult | None = None
    """The counts with crosses, if they were sought and some help."""
    spool: "Spool | None" = None
    validation: "Validation | None" = None

    def make_tuning_rows(self, counted: CountResult) -> HoldoutRows:
        """Return the rows to tune on, for either `plain` or `crossed`."""
        if self.validation is not None:
            return self.validation.make_rows(counted.tally)
        assert counted.sample is not None
        return counted.sample.to_holdout(counted.tally.schema, counted.tally.classes)


@contextmanager
def count_for_training(
    source: Source, options: TrainOptions, keep_sample: bool, searches: bool = False
) -> Iterator[Counted]:
    """Infer the schema and count the rows. With `searches`, look for crosses and count those too.

    Most training needs each row once. If it needs them again, they wait in a temporary file until the block
    ends, so that even a pipe will do.
    """
    spec, batches = _open(source, options, keep_sample)
    searches = searches and can_have_crosses(spec.schema.columns)
    cluster_searches = options.cluster is not None and source.rereadable
    if not (options.refine or spec.reads_context or (searches and not cluster_searches)):
        plain = _check(_count(source, spec, batches, options))
        if not searches or (schema := _search(plain)) is None:
            yield Counted(plain)
        else:
            yield Counted(
                plain, _count(source, replace(spec, schema=schema), options.columns.read(source), options)
            )
        return
    from tallybayes.training.interactions import add_cross_counts
    from tallybayes.training.spool import Spool, open_temporary_file
    from tallybayes.training.validation import plan_validation

    if options.cluster is not None:
        reason = (
            "refining"
            if options.refine
            else "setting rows apart"
            if spec.reads_context
            else "a search of a stream"
        )
        notice(f"{reason} needs every row on this machine, so the cluster is not used")
    with open_temporary_file() as file:
        spool, crossed = Spool(file), None
        batches = (part for batch in batches for part in _cut_batch(batch))
        plain = _check(count_on_threads(map(spool.keep, spec.extract(batches)), spec, options.threads))
        validation = plan_validation(spool, spec.schema, options.threads) if spec.reads_context else None
        if searches:
            # The latest rows can judge the crosses only if the search has not seen them.
            is_timed = validation is not None and spec.schema.time is not None
            if (
                schema := _search(validation.count_earlier() if validation and is_timed else plain)
            ) is not None:
                crossed = add_cross_counts(plain, schema, spool.read(), options.threads)
        yield Counted(plain, crossed, spool, validation)


def _cut_batch(batch: Batch) -> Iterator[Batch]:
    """Cut a large frame into parts, so that the values of all its rows are never in memory at once."""
    if batch.from_file or batch.rows <= MAX_BATCH_ROWS:
        yield batch
        return
    for rows in chunk_slices(batch.rows, 1, MAX_BATCH_ROWS):
        columns = {name: cells[rows] for name, cells in batch.columns.items()}
        yield replace(
            batch, columns=columns, rows=rows.stop - rows.start, first_row=batch.first_row + rows.start
        )


def _search(counted: CountResult) -> Schema | None:
    from tallybayes.training.interactions import search_schema

    return search_schema(counted)


def _count(source: Source, spec: CountSpec, batches: Iterator[Batch], options: TrainOptions) -> CountResult:
    """Count the source, whose batches these are: on the options' cluster, or else on threads."""
    if options.cluster is None:
        return count_on_threads(spec.extract(batches), spec, options.threads)
    from tallybayes.training.dask import count_on_cluster

    return count_on_cluster(source, batches, spec, options)


def _open(source: Source, options: TrainOptions, keep_sample: bool) -> tuple[CountSpec, Iterator[Batch]]:
    """Infer the schema, and refuse a kind of column that the options cannot use before any row is counted."""
    schema, batches = options.columns.template, options.columns.read(source)
    first = [next(batches)]
    derived = tuple(sorted(first[0].derived))
    context = list_context_columns(schema)
    if options.is_like_another and (absent := [name for name in context if name not in first[0].columns]):
        raise no_such_column(first[0], absent, "was asked for")
    reads_context = bool(context) or (keep_sample and RANDOM_COLUMN in first[0].columns)
    head, batches = first[0], put_back(first, batches)
    if options.is_like_another:
        schema, batches = complete_columns(schema, batches)
    else:
        schema, batches = infer_schema(options.columns, batches)
    if not options.columns.is_explicit:
        suggest_date_flags(head, schema, options.columns.wanted)
    schema = replace(
        schema,
        file_columns=(isinstance(source, FileSource) and source.columns) or schema.file_columns,
        derived=tuple(name for name in derived if name in (*schema.inputs, schema.label, schema.weight)),
    )
    if options.refine:
        schema.require_kinds(REFINABLE_KINDS, "refine the model")
    if options.settings.rule != "auto":
        classic_kinds = [name for name, kind in KINDS.items() if kind.has_classic_rules]
        schema.require_kinds(classic_kinds, f"use the rule {options.settings.rule!r}")
    if schema.label in getattr(source, "extra_columns", ()):  # The caller passed y apart from X.
        batches = _check_first_for_leaks(batches, schema)
    return CountSpec(
        schema, keep_sample or reads_context, threads=options.threads, reads_context=reads_context
    ), batches


def _check_first_for_leaks(batches: Iterator[Batch], schema: Schema) -> Iterator[Batch]:
    for index, batch in enumerate(batches):
        yield batch
        if not index:
            report_leaks(batch, schema)


def _check(counted: CountResult) -> CountResult:
    """Refuse counts that no model can be made of, and give notice of any that look like a mistake."""
    report_skipped(counted.skipped)
    schema, classes = counted.tally.schema, counted.tally.classes
    if not classes:
        raise TallyError(
            f"there is nothing to learn from: no row has a label in {schema.label!r} and a weight"
        )
    if len(classes) == 1 and not schema.multilabel:
        notice(
            f"all rows have the label {quote_all(classes)}, so that is every answer until another is learned"
        )
    report_lookalikes(classes)
    _report_unset_labels(schema, classes)
    return counted


def _report_unset_labels(schema: Schema, classes: tuple[Label, ...]) -> None:
    """Give notice of those of several label columns that are 0 in every row."""
    if "," not in schema.label or schema.label not in schema.derived:
        return
    known = {piece.strip() for label in classes for piece in str(label).split(",")}
    if unset := [name for name in map(str.strip, schema.label.split(",")) if name and name not in known]:
        notice(f"no row has the label {quote_all(unset)}, so the model cannot give it until one is learned")
