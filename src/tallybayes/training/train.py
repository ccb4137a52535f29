"""Training a new model: infer the schema, count the rows, and tune on a sample of them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from tallybayes._util.typing import Label
from tallybayes.errors import TallyError, notice, quote_all
from tallybayes.features.inference import infer_schema
from tallybayes.features.schema import Schema
from tallybayes.io.batch import Batch
from tallybayes.io.files import FileSource
from tallybayes.io.memory import put_back
from tallybayes.io.source import Source
from tallybayes.kinds import KINDS
from tallybayes.kinds.crosses import can_have_crosses
from tallybayes.model.model import Model
from tallybayes.model.refinement import REFINABLE_KINDS
from tallybayes.model.settings import Settings
from tallybayes.training.count import CountResult, CountSpec, count_on_threads
from tallybayes.training.notices import (
    report_leaks,
    report_lookalikes,
    report_presence_columns,
    report_skipped,
)
from tallybayes.training.options import TrainOptions
from tallybayes.tuning.sample import Sample
from tallybayes.tuning.tune import tune


@dataclass(frozen=True, eq=False)
class Trained:
    model: Model
    sample: Sample | None
    """The rows that the model was tuned on. A classic rule is not tuned unless a precision is asked for."""


def train_model(source: Source, options: TrainOptions) -> Trained:
    trained = _train(source, options)
    report_presence_columns(trained.model)
    return trained


def _train(source: Source, options: TrainOptions) -> Trained:
    if options.refine:
        return _train_refined(source, options)
    settings = options.settings
    if options.interactions and not options.is_like_another:
        plain, crossed = count_with_crosses(source, options)
        if crossed is None:
            _report_no_crosses(plain.tally.schema)
        return tune_counts(crossed or plain, settings)
    keep_sample = settings.rule == "auto" or settings.precision is not None
    return tune_counts(count_rows(source, options, keep_sample), settings)


def tune_counts(counted: CountResult, settings: Settings) -> Trained:
    tally, sample = counted.tally, counted.sample
    settings = settings.match_prior(tally.classes, tally.schema.multilabel)
    if sample is None:
        return Trained(Model(tally, settings), None)
    return Trained(tune(tally, settings, sample.to_holdout(tally.schema, tally.classes)), sample)


def count_rows(source: Source, options: TrainOptions, keep_sample: bool) -> CountResult:
    """Infer the schema and count the rows, in one pass."""
    return _count(source, *_open(source, options, keep_sample), options)


def count_with_crosses(source: Source, options: TrainOptions) -> tuple[CountResult, CountResult | None]:
    """Return the counts of the columns alone and, if some crosses help, the counts with those crosses.

    Crosses are chosen once all the rows have gone by. So a cluster reads the rows again, and otherwise they
    wait in a temporary file.
    """
    spec, batches = _open(source, options, keep_sample=True)
    if not can_have_crosses(spec.schema.columns):
        return _count(source, spec, batches, options), None
    from tallybayes.training.interactions import add_cross_counts, search_schema
    from tallybayes.training.spool import Spool, open_temporary_file

    if options.cluster is not None and source.rereadable:
        from tallybayes.training.dask import count_on_cluster

        plain = _count(source, spec, batches, options)
        if (schema := search_schema(plain)) is None:
            return plain, None
        return plain, count_on_cluster(
            source, options.columns.read(source), replace(spec, schema=schema), options
        )
    if options.cluster is not None:
        notice("interactions need the rows twice, and a stream gives them once, so the cluster is not used")
    with open_temporary_file() as file:
        spool = Spool(file)
        plain = _check(count_on_threads(map(spool.keep, spec.extract(batches)), spec, options.threads))
        if (schema := search_schema(plain)) is None:
            return plain, None
        return plain, add_cross_counts(plain, schema, spool.drain(), options.threads)


def _count(source: Source, spec: CountSpec, batches: Iterator[Batch], options: TrainOptions) -> CountResult:
    """Count the source, whose batches these are: on the options' cluster, or else on threads."""
    if options.cluster is None:
        return _check(count_on_threads(spec.extract(batches), spec, options.threads))
    from tallybayes.training.dask import count_on_cluster

    return _check(count_on_cluster(source, batches, spec, options))


def _train_refined(source: Source, options: TrainOptions) -> Trained:
    """Refining passes over the rows several times, so they go to a temporary file as they are counted."""
    from tallybayes.training.refine import refine
    from tallybayes.training.spool import Spool, open_temporary_file

    if options.cluster is not None:
        notice("refining needs every row on this machine, so the cluster is not used")
    spec, batches = _open(source, options, keep_sample=True)
    with open_temporary_file() as file:
        spool = Spool(file)
        counted = _check(count_on_threads(map(spool.keep, spec.extract(batches)), spec, options.threads))
        tally, sample = counted.tally, counted.sample
        assert sample is not None
        settings = options.settings.match_prior(tally.classes, tally.schema.multilabel)
        return Trained(refine(tally, settings, sample, spool), sample)


def _open(source: Source, options: TrainOptions, keep_sample: bool) -> tuple[CountSpec, Iterator[Batch]]:
    """Infer the schema, and refuse a kind of column that the options cannot use before any row is counted."""
    schema, batches = options.columns.template, options.columns.read(source)
    first = [next(batches)]
    derived = tuple(sorted(first[0].derived))
    batches = put_back(first, batches)
    if not options.is_like_another:
        schema, batches = infer_schema(options.columns, batches)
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
    return CountSpec(schema, keep_sample, threads=options.threads), batches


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


def _report_no_crosses(schema: Schema) -> None:
    if can_have_crosses(schema.columns):
        notice("no interactions were kept, as none clearly helped on rows that the search had not seen")
    else:
        notice("no interactions were kept, as they need two or more columns of categories, numbers or dates")
